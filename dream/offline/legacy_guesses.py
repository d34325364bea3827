"""Closes the claims that the first release's offline engine guessed. Every Dream does this first."""

from collections import defaultdict
from dataclasses import replace

from brain.formats import layout, markup
from brain.formats.claim import Claim
from brain.formats.statements import typed_statements
from brain.gate.edits import Edit, WritePolicy
from brain.progress import Progress, track
from brain.results import DreamResult
from brain.store.history import Message
from brain.store.legacy_guesses import GUESSED_NOTE, SPLIT_NOTE, quotes_overlap
from brain.text.words import counted
from brain.wiki import claims
from brain.wiki.claims import StoredClaim
from brain.wiki.tree import Tree
from brain.write.writer import Writer
from dream.backlog import last_covered_turn
from dream.offline import quotes
from dream.offline.engine import is_unread_by_model, update_wiki
from dream.offline.filing import file_statements
from dream.offline.quotes import remove_from_pages
from dream.record.summary import add_lines
from dream.stage import is_writable

# Not `unattended`: code decides these closings, so the gate does not cap their share.
_WRITE_POLICY = WritePolicy("dream", is_writable, recording=True)


def close_guesses(writer: Writer, progress: Progress) -> DreamResult:
    """Close the guesses, and dream their sessions offline again unless a model has read them since."""
    tree = writer.tree
    verdicts = dict(tree.rows("SELECT id, guessed FROM {db}.old_quotes WHERE {seen}"))
    old = [stored for claim_id in sorted(verdicts) if (stored := claims.get(tree, claim_id))]
    if not old:
        return DreamResult()
    updated = {stored.id: _reclassify(tree, stored.claim, guessed=verdicts[stored.id]) for stored in old}
    closed = [stored for stored in old if updated[stored.id].closed == "unsupported"]
    _keep_ended(tree, updated, closed)
    for claim in track(list(updated.values()), "Closing guesses", progress):
        claims.update(tree, claim)
    events = (stored for stored in old if dict(updated[stored.id].extra).get(quotes.QUOTED) == "event")
    remove_from_pages(tree, (*closed, *events))
    projects = set()
    for path in track(
        sorted({source.path for stored in old for source in stored.claim.citations}), "Dreaming", progress
    ):
        session, summary = tree.session(path), tree.document(layout.summary_of(path))
        if session and summary and not summary.problems and is_unread_by_model(tree, path):
            add_lines(tree, summary, session, last_covered_turn(tree, path))
            tree.save(summary)
            file_statements(tree, session, path)
            projects.add(session.project)
    update_wiki(tree, projects)
    changed = tuple(sorted(filter(layout.is_page, tree.change)))
    edits = [Edit.of(tree, path) for path in list(tree.change) if layout.holds_claims(path)]
    written = {claim.id for edit in edits for _, claim in edit.added_claims() if claim.id}
    added = sum(claims.get(tree.base, claim_id) is None for claim_id in written)
    subject = f"Close {counted(len(closed), 'claim')} that an earlier offline engine guessed"
    commit = writer.land(_WRITE_POLICY, Message(subject))
    if commit is None:
        return DreamResult()
    return DreamResult(commit=commit, commits=(commit,), added=added, closed=len(closed), pages=changed)


def _reclassify(tree: Tree, claim: Claim, *, guessed: bool) -> Claim:
    """The claim closed as a guess, or else marked as a quote of the current engine."""
    sorts_by_turn: defaultdict[str, list[str]] = defaultdict(list)
    for citation in claim.citations if claim.text.startswith("“") else ():
        session = tree.session(citation.path)
        for typed in typed_statements(session) if session else ():
            if typed.turn.number == citation.turn and quotes_overlap(typed.statement.quote, citation.quote):
                sorts_by_turn[f"{citation.path}#{citation.turn}"].append(typed.statement.kind)
    sorts = next(iter(sorts_by_turn.values()), [])
    if guessed or len(sorts) != 1:
        return claim.reopen().close("unsupported", SPLIT_NOTE if sorts else GUESSED_NOTE)
    # Remove its links, which lead to pages built from guesses.
    text = markup.replace_links(claim.text, lambda link: markup.escape_inline(link.label or link.target))
    return replace(claim, text=text, extra=((quotes.QUOTED, sorts[0]),))


def _keep_ended(tree: Tree, updated: dict[str, Claim], closed: list[StoredClaim]) -> None:
    """Keep closed the claims that a guess ended.

    Normalising would reopen them, but "We dropped Jest" may well have been meant.
    """
    gone = {stored.id for stored in closed}
    for claim_id, successor in tree.rows(
        "SELECT id, successor FROM {db}.claims WHERE {seen} AND closed = 'ended'"
    ):
        if successor in gone and claim_id not in gone and (stored := claims.get(tree, claim_id)):
            updated[claim_id] = replace(updated.get(claim_id, stored.claim), by=None)
