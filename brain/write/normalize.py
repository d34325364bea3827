"""The bookkeeping that code does on every change before the gate sees it: ids, copies, closings, dates."""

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
from brain.formats.session import Session
from brain.gate import evidence
from brain.gate.edits import Edit, WritePolicy
from brain.logic.diagnostics import RuleError
from brain.text.words import fold_space
from brain.truth.conditions import is_revivable
from brain.truth.maintenance import reconcile_claims
from brain.wiki import claims, indexes, sessions
from brain.wiki.claims import StoredClaim
from brain.wiki.tree import Tree
from brain.write import closings, projects

SESSION_DELETED = "Its session was deleted."

_WITHDRAWN = "Its evidence was withdrawn."
_PLAIN_NOTE = re.compile(r"[A-Z][a-z]+(?: \d{4}[\d:TZ+-]*)?\.")
_SIGNED = re.compile(r"\d{4}-\d\d-\d\d(?=\)$)")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def normalize(tree: Tree, mandate: WritePolicy) -> None:
    written = list(tree.change)
    if layout.POLICY in written or layout.PROJECTS in written:
        projects.inherit_privacy(tree)
    if not mandate.restoring:
        for path in sorted(filter(layout.holds_claims, written)):
            _normalise(tree, Edit.of(tree, path), mandate)
        _unite_copies(tree)
    if mandate.by_model:
        projects.complete_claims(tree, mandate.audience)
        closings.add_reasons(tree)
    for path in filter(layout.is_transcript, written):
        recheck_withdrawn_turns(tree, path)
        if sessions.by_path(tree.base, path) is None:
            restore_claims(tree, path)
    if not mandate.unattended:
        _log_retractions(tree)
    # Rules that do not compile leave every claim as it is; the consistency check and `lint` say why.
    with contextlib.suppress(RuleError):
        reconcile_claims(tree, everything=mandate.operation in ("follow", "sync"))
    if not mandate.restoring:
        closings.update_history_sections(tree, closed_too=mandate.by_model)
        for path in filter(layout.is_page, list(tree.change)):
            _date(tree, path)
    indexes.refresh(tree, tree.change)


def _edits(tree: Tree) -> Iterable[Edit]:
    return (Edit.of(tree, path) for path in list(tree.change) if layout.holds_claims(path))


def _normalise(tree: Tree, edit: Edit, mandate: WritePolicy) -> None:
    """Give each new claim its id and its one safe spelling."""
    document = edit.new
    if document is None or document.problems:
        return
    before, definitions = list(document.blocks), document.definitions()
    for block in edit.added:
        # Spelling a claim again would drop an undefined citation, which the gate must see.
        if block.claim and all(definitions.get(label) for label in block.labels):
            _respell(document, block, _with_id(tree, block.claim, edit.path, mandate))
    for block in (*edit.added, *edit.removed):
        document.drop_unused(block.labels)
    if document.blocks != before:
        tree.save(document)


def _respell(document: Document, block: Block, claim: Claim) -> None:
    assert claim.id
    index, first = document.position_of(block), document.index_of(claim.id)
    twin = document.claim(claim.id)
    if twin and first is not None and first != index and twin.content == claim.content:
        document.replace_at(first, twin.united(claim))
        document.remove_at(document.position_of(block))
    elif document.claim_block(claim, block.prefix).raw != block.raw:
        document.replace_at(index, claim)


def _with_id(tree: Tree, claim: Claim, path: str, mandate: WritePolicy) -> Claim:
    """Marks that record a review or a person's wording are code's to give, so a writer's own are ignored."""
    claim = _twin_of(tree, claim) or replace(claim, id=claim.id or claim.fresh_id())
    if not claim.closed and (parts := split_struck(claim.text)):
        claim = replace(claim, text=parts[0]).close("ended")
    held = claims.get(tree.base, claim.id or "")
    old = held.claim if held else None
    reviewed = bool(old and old.reviewed and old.content == claim.content)
    if held and mandate.by_model:
        # A review was of these citations, and on another page a pronoun means someone else.
        in_place = path in held.files or not layout.is_page(path)
        reviewed = reviewed and in_place and {*held.claim.citations} <= {*claim.citations}
    claim = replace(claim, by_hand=bool(old and old.by_hand), reviewed=reviewed)
    if not claim.closed:
        return claim.reopen()
    trusted = not mandate.unattended or (old and old.note == claim.note) or _PLAIN_NOTE.fullmatch(claim.note)
    return claim.close(claim.closed, claim.note if trusted else "", claim.by)


def _twin_of(tree: Tree, claim: Claim) -> Claim | None:
    """The claim that a bare line repeats word for word, on the same quote. The line is then its copy."""
    if claim.id or not claim.citations or claim != Claim(claim.text, claim.citations):
        return None
    others = (held.claim for held in claims.citing(tree, claim.citations[0].path))
    same = (other for other in others if other.text == claim.text and claim.citations[0] in other.citations)
    return next((other.citing(*claim.citations) for other in same if not other.closed), None)


def _unite_copies(tree: Tree) -> None:
    """Copies agree: a new wording reaches all of them, citations unite, and closed wins."""
    for claim_id in {claim.id for edit in _edits(tree) for _, claim in edit.added_claims() if claim.id}:
        found = list(claims.copies(tree, claim_id).values())
        if len(set(found)) > 1:
            earlier = claims.copies(tree.base, claim_id).values()
            said = {copy.content for copy in earlier}
            found.sort(key=lambda copy: (copy.content in said, copy in earlier))
            claims.update(tree, reduce(Claim.united, found))


def recheck_withdrawn_turns(tree: Tree, transcript: str) -> None:
    """A claim whose turn was withdrawn stays if the rest of its evidence carries it, and else closes."""
    before = sessions.by_path(tree.base, transcript)
    if before is None or tree.session(transcript) is None:
        return
    for held in claims.citing(tree, transcript):
        claim, session = held.claim, tree.session(transcript)
        assert session
        gone = [
            c for c in claim.citations if c.path == transcript and (t := session.turn(c.turn)) and not t.live
        ]
        if gone:
            found = [_said_again(session, each) if each in gone else each for each in claim.citations]
            # The words are back, as when a deleted note is restored.
            is_back = any(c and c.path == transcript and c.turn > before.turns for c in found)
            if is_back and (claim.closed, claim.note) == ("unsupported", _WITHDRAWN):
                held = replace(held, claim=claim.reopen())
            keep_or_close(tree, held, filter(None, found), _WITHDRAWN)


def restore_claims(tree: Tree, transcript: str) -> None:
    """Reopen the claims that closed when this session was deleted, now that it is back."""
    for held in claims.citing(tree, transcript):
        claim = held.claim
        if claim.note == SESSION_DELETED and not any(evidence.quote_faults(tree, claim.citations)):
            claims.update(tree, claim.reopen())


def keep_or_close(tree: Tree, held: StoredClaim, citations: Iterable[Citation], note: str) -> None:
    """Leave a claim only these citations if they carry it, and else close it."""
    if is_revivable(held.claim):
        rest = replace(held.claim, citations=tuple(dict.fromkeys(citations)))
        # A person's wording is theirs, down to its date.
        forms = [rest] if rest.by_hand else [rest, with_earliest_date(tree, rest)]
        sound = (each for each in forms if not evidence.faults(tree, each, held.files[0]))
        carried = next(sound, None) if rest.citations or rest.premises else None
        claims.update(tree, carried or held.claim.close("unsupported", note))


def with_earliest_date(tree: Tree, claim: Claim) -> Claim:
    """A claim that is signed with the day on which it was first said, signed with the first that is left."""
    day, signed = min(evidence.evidence_dates(tree, claim), default=None), _SIGNED.search(claim.text)
    if not (day and signed):
        return claim
    since = day if (claim.since or "").startswith(signed[0]) else claim.since
    return replace(claim, text=f"{claim.text[: signed.start()]}{day})", since=since)


def _said_again(session: Session, citation: Citation) -> Citation | None:
    """The same words in the turn that took the withdrawn one's place, as when a message or file is edited."""
    old, quote = session.turns[citation.turn - 1], fold_space(citation.quote)
    for turn in reversed(session.turns[citation.turn :]):
        if (
            turn.live
            and (turn.role, turn.speaker) == (old.role, old.speaker)
            and quote in fold_space(turn.text)
        ):
            return replace(citation, turn=turn.number)
    return None


def _log_retractions(tree: Tree) -> None:
    logged = {entry.claim for entry in tree.deletions if entry.action == "retracted"}
    changed = {claim.id: claim for edit in _edits(tree) for _, claim in edit.added_claims()}
    retracted = [claim for claim in changed.values() if claim.owner_retracted and claim.id not in logged]
    if entries := [entry for claim in retracted for entry in claims.retraction_entries(tree, claim)]:
        tree.write(layout.DELETIONS, deletions.amend(tree.read(layout.DELETIONS), add=entries))
    # A summary that quotes retracted words must not go on serving them.
    for transcript in {citation.path for claim in retracted for citation in claim.citations}:
        for held in claims.citing(tree, transcript):
            only_summarised = all(map(layout.is_summary, held.files)) and not held.claim.closed
            if only_summarised and all(claims.blocking_deletion(tree, each) for each in held.claim.citations):
                claims.update(tree, held.claim.close("unsupported", "What it quotes was retracted."))


def _date(tree: Tree, path: str) -> None:
    """A page is dated by its sessions, never by when Dream ran."""
    page = tree.document(path)
    if page is None or page.problems or page.front.text("type") not in layout.PAGE_FOLDERS:
        return
    cited = {citation.path for claim in page.claims() for citation in claim.citations}
    dates = [info.date for transcript in cited if (info := sessions.by_path(tree, transcript)) and info.date]
    old = tree.base.parsed(path)
    for key, pick in (("created", min), ("updated", max)):
        held = old.front.text(key) if old else None
        if dates and (held is None or _DATE.fullmatch(held)):
            date = pick([*dates, held] if held else dates)
            if date != page.front.text(key):
                page.set_field(key, date)
                tree.save(page)
