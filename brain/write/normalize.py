"""Completes a change before the gate checks it: assigns ids, syncs copies, closes claims, sets dates."""

import contextlib
import re
from collections.abc import Iterable
from dataclasses import replace
from functools import reduce

from brain.formats import deletions, layout
from brain.formats.blocks import Block
from brain.formats.claim import Citation, Claim
from brain.formats.claim_syntax import split_struck
from brain.formats.document import Document
from brain.formats.outdated import UNMARKED
from brain.gate import evidence
from brain.gate.edits import Edit, WritePolicy, claim_edits
from brain.logic.diagnostics import RuleError
from brain.truth.conditions import is_revivable
from brain.truth.maintenance import reconcile_claims
from brain.truth.outdated import drop_answered_marks, mark_conclusions
from brain.wiki import claims, indexes, sessions
from brain.wiki.claims import StoredClaim
from brain.wiki.tree import Tree
from brain.write import closings, projects
from brain.write.withdrawn_turns import (
    EVIDENCE_WITHDRAWN,
    carry_retractions,
    follow_quote,
    loses_the_owners_word,
)

SESSION_DELETED = "Its session was deleted."

_PLAIN_NOTE = re.compile(r"[A-Z][a-z]+(?: \d{4}[\d:TZ+-]*)?\.")
_DATE_SUFFIX = re.compile(r"\d{4}-\d\d-\d\d(?=\)$)")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def normalize(tree: Tree, write_policy: WritePolicy) -> None:
    """Apply every automatic step to the tree's change. The order matters: later steps read earlier ones."""
    written = list(tree.change)
    if layout.POLICY in written or layout.PROJECTS in written:
        projects.inherit_privacy(tree)
    if not write_policy.restoring:
        for path in sorted(filter(layout.holds_claims, written)):
            _normalize_file(tree, Edit.of(tree, path), write_policy)
        _merge_copies(tree)
    if write_policy.by_model:
        projects.complete_claims(tree, write_policy.audience)
        closings.add_reasons(tree)
    for path in filter(layout.is_transcript, written):
        recheck_withdrawn_turns(tree, path)
        if sessions.by_path(tree.base, path) is None:
            restore_claims(tree, path)
    if not write_policy.unattended:
        _log_retractions(tree)
    everything = write_policy.operation in ("follow", "sync")
    drop_answered_marks(tree, everything=everything)
    # If the rules do not compile, leave the claims alone. The consistency check and `lint` report it.
    with contextlib.suppress(RuleError):
        reconcile_claims(tree, everything=everything)
        mark_conclusions(tree, everything=everything)
    if not write_policy.restoring:
        closings.update_history_sections(tree, move_closed=write_policy.by_model)
        for path in filter(layout.is_page, list(tree.change)):
            _set_page_dates(tree, path)
    indexes.refresh(tree, tree.change)


def _normalize_file(tree: Tree, edit: Edit, write_policy: WritePolicy) -> None:
    """Give each new claim an id, and rewrite it in canonical, escaped form."""
    document = edit.new
    if document is None or document.problems:
        return
    before, definitions = list(document.blocks), document.definitions()
    for block in edit.added:
        # Rewriting would drop an undefined citation, which the gate must report.
        if block.claim and all(definitions.get(label) for label in block.labels):
            _rewrite_block(document, block, _with_id(tree, block.claim, edit.path, write_policy))
    for block in (*edit.added, *edit.removed):
        document.drop_unused(block.labels)
    if document.blocks != before:
        tree.save(document)


def _rewrite_block(document: Document, block: Block, claim: Claim) -> None:
    """Replace a block with the claim, or merge it into an identical claim elsewhere in the file."""
    assert claim.id
    index, first = document.position_of(block), document.index_of(claim.id)
    duplicate = document.claim(claim.id)
    if duplicate and first is not None and first != index and duplicate.content == claim.content:
        document.replace_at(first, duplicate.merged_with(claim))
        document.remove_at(document.position_of(block))
    elif document.claim_block(claim, block.prefix).raw != block.raw:
        document.replace_at(index, claim)


def _with_id(tree: Tree, claim: Claim, path: str, write_policy: WritePolicy) -> Claim:
    """Assign its id and state. A writer's own `reviewed`, `by_hand`, `pinned` and `mark` are ignored."""
    claim = _find_original(tree, claim) or replace(claim, id=claim.id or claim.fresh_id())
    if not claim.closed and (parts := split_struck(claim.text)):
        claim = replace(claim, text=parts[0]).close("ended")
    stored = claims.get(tree.base, claim.id or "")
    old = stored.claim if stored else None
    reviewed = bool(old and old.reviewed and old.content == claim.content)
    if stored and write_policy.by_model:
        # A review covers specific citations and one page: on another page a pronoun means someone else.
        in_place = path in stored.files or not layout.is_page(path)
        reviewed = reviewed and in_place and {*stored.claim.citations} <= {*claim.citations}
    claim = replace(
        claim, by_hand=bool(old and old.by_hand), reviewed=reviewed, pinned=bool(old and old.pinned)
    )
    claim = replace(claim, mark=old.mark if old else UNMARKED)
    if not claim.closed:
        return claim.reopen()
    trusted = (
        not write_policy.unattended or (old and old.note == claim.note) or _PLAIN_NOTE.fullmatch(claim.note)
    )
    return claim.close(claim.closed, claim.note if trusted else "", claim.by)


def _find_original(tree: Tree, claim: Claim) -> Claim | None:
    """Find the claim that a line without an id repeats with the same text and quote. The line is a copy."""
    if claim.id or not claim.citations or claim != Claim(claim.text, claim.citations):
        return None
    others = (stored.claim for stored in claims.citing(tree, claim.citations[0].path))
    same = (other for other in others if other.text == claim.text and claim.citations[0] in other.citations)
    return next((other.with_citations(*claim.citations) for other in same if not other.closed), None)


def _merge_copies(tree: Tree) -> None:
    """Make the copies of each changed claim agree: new wording and closed state win, and citations merge."""
    for claim_id in {claim.id for edit in claim_edits(tree) for _, claim in edit.added_claims() if claim.id}:
        copies = list(claims.copies(tree, claim_id).values())
        if len(set(copies)) > 1:
            earlier = claims.copies(tree.base, claim_id).values()
            old_contents = {copy.content for copy in earlier}
            copies.sort(key=lambda copy: (copy.content in old_contents, copy in earlier))
            claims.update(tree, reduce(Claim.merged_with, copies))


def recheck_withdrawn_turns(tree: Tree, transcript: str) -> None:
    """Update claims that cite a withdrawn turn: keep those that other evidence supports, close the rest."""
    before = sessions.by_path(tree.base, transcript)
    if before is None or tree.session(transcript) is None:
        return
    carry_retractions(tree, transcript)
    for stored in claims.citing(tree, transcript):
        claim, session = stored.claim, tree.session(transcript)
        assert session
        followed = {
            old: follow_quote(session, old) if old.path == transcript else old for old in claim.citations
        }
        if all(old == new for old, new in followed.items()):
            continue
        moves = {
            old: new
            for old, new in followed.items()
            if new and (new == old or not claims.blocking_deletion(tree, new))
        }
        # The quote has reappeared in a new turn, as when a deleted note is restored.
        is_back = any(new.path == transcript and new.turn > before.turns for new in moves.values())
        if is_back and (claim.closed, claim.note) == ("unsupported", EVIDENCE_WITHDRAWN):
            stored = replace(stored, claim=claim.reopen())
        # A turn that now has another speaker may spoil a claim that its other citations support.
        same_role = [
            new
            for old, new in moves.items()
            if new == old or session.turns[old.turn - 1].role == session.turns[new.turn - 1].role
        ]
        if len(same_role) < len(moves) and loses_the_owners_word(tree, claim, moves.values()):
            keep_or_close(tree, stored, (), EVIDENCE_WITHDRAWN)
            continue
        spoils = len(same_role) < len(moves) and not _supported(tree, stored, moves.values())
        keep_or_close(tree, stored, same_role if spoils else moves.values(), EVIDENCE_WITHDRAWN)


def restore_claims(tree: Tree, transcript: str) -> None:
    """Reopen the claims that were closed when this session was deleted, now that it is restored."""
    for stored in claims.citing(tree, transcript):
        claim = stored.claim
        if claim.note == SESSION_DELETED and not any(evidence.quote_faults(tree, claim.citations)):
            claims.update(tree, claim.reopen())


def keep_or_close(tree: Tree, stored: StoredClaim, citations: Iterable[Citation], note: str) -> None:
    """Reduce a claim to these citations if they still support it. Otherwise close it with `note`."""
    if is_revivable(stored.claim):
        claims.update(tree, _supported(tree, stored, citations) or stored.claim.close("unsupported", note))


def _supported(tree: Tree, stored: StoredClaim, citations: Iterable[Citation]) -> Claim | None:
    """The claim with only these citations, if the gate would accept each of its copies."""
    reduced = replace(stored.claim, citations=tuple(dict.fromkeys(citations)))
    # Never change a person's wording, not even its date.
    forms = [reduced] if reduced.by_hand else [reduced, with_earliest_date(tree, reduced)]
    grounded = (form for form in forms if not any(evidence.faults(tree, form, path) for path in stored.files))
    return next(grounded, None) if reduced.citations or reduced.premises else None


def with_earliest_date(tree: Tree, claim: Claim) -> Claim:
    """Update the date that ends a claim's text, as in `(2026-03-02)`, to that of its earliest evidence."""
    day, suffix = min(evidence.evidence_dates(tree, claim), default=None), _DATE_SUFFIX.search(claim.text)
    if not (day and suffix):
        return claim
    since = day if (claim.since or "").startswith(suffix[0]) else claim.since
    return replace(claim, text=f"{claim.text[: suffix.start()]}{day})", since=since)


def _log_retractions(tree: Tree) -> None:
    """Add newly retracted claims to the deletion log."""
    logged = {entry.claim for entry in tree.deletions if entry.action == "retracted"}
    changed = {claim.id: claim for edit in claim_edits(tree) for _, claim in edit.added_claims()}
    retracted = [claim for claim in changed.values() if claim.owner_retracted and claim.id not in logged]
    if entries := [entry for claim in retracted for entry in claims.retraction_entries(tree, claim)]:
        tree.write(layout.DELETIONS, deletions.amend(tree.read(layout.DELETIONS), add=entries))
    # Close summary claims that rest only on the retracted words.
    for transcript in {citation.path for claim in retracted for citation in claim.citations}:
        for stored in claims.citing(tree, transcript):
            only_summarised = all(map(layout.is_summary, stored.files)) and not stored.claim.closed
            if only_summarised and all(
                claims.blocking_deletion(tree, citation) for citation in stored.claim.citations
            ):
                claims.update(tree, stored.claim.close("unsupported", "What it quotes was retracted."))


def _set_page_dates(tree: Tree, path: str) -> None:
    """Set a page's `created` and `updated` from the sessions it cites, never from when Dream ran."""
    page = tree.document(path)
    if page is None or page.problems or page.front.text("type") not in layout.PAGE_FOLDERS:
        return
    cited = {citation.path for claim in page.claims() for citation in claim.citations}
    dates = [info.date for transcript in cited if (info := sessions.by_path(tree, transcript)) and info.date]
    old = tree.base.parsed(path)
    for key, pick in (("created", min), ("updated", max)):
        previous = old.front.text(key) if old else None
        if dates and (previous is None or _DATE.fullmatch(previous)):
            date = pick([*dates, previous] if previous else dates)
            if date != page.front.text(key):
                page.set_field(key, date)
                tree.save(page)
