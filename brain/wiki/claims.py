"""Finds and updates claims. A claim can have copies in several files, all with the same id."""

import contextlib
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from functools import reduce

from brain.errors import FormatError
from brain.formats import layout
from brain.formats.claim import Citation, Claim
from brain.formats.deletions import Deletion, span_of
from brain.formats.document import Document
from brain.formats.session import DOCUMENT, is_same_message
from brain.formats.times import today
from brain.store import history
from brain.store.catalog import is_text_path
from brain.store.catalog_tables import load_claim
from brain.wiki.tree import Tree


@dataclass(frozen=True, slots=True)
class StoredClaim:
    """A claim with its copies merged, and the paths of the files that contain it."""

    id: str
    claim: Claim
    files: tuple[str, ...]


def copies(tree: Tree, claim_id: str) -> dict[str, Claim]:
    """Return each copy of a claim, by path."""
    rows = tree.rows("SELECT path, data FROM {db}.claims WHERE {seen} AND id = ?", claim_id)
    return {path: tree.without_hidden_parts(load_claim(data)) for path, data in sorted(rows)}


def _merge_copies(claim_id: str, by_path: dict[str, Claim]) -> StoredClaim:
    return StoredClaim(claim_id, reduce(Claim.merged_with, by_path.values()), tuple(by_path))


def get(tree: Tree, claim_id: str) -> StoredClaim | None:
    by_path = copies(tree, claim_id)
    return _merge_copies(claim_id, by_path) if by_path else None


def lookup(tree: Tree, typed: str) -> StoredClaim | None:
    """Find a claim by an id that a user typed, with or without the `c:` prefix."""
    claim_id = typed.strip().removeprefix("c:")
    return get(tree, claim_id) if claim_id.isalnum() else None


def _get_all(tree: Tree, rows: Iterable[tuple[str]]) -> list[StoredClaim]:
    return [stored for (claim_id,) in sorted(set(rows)) if (stored := get(tree, claim_id))]


def list_all(tree: Tree) -> list[StoredClaim]:
    by_id: dict[str, dict[str, Claim]] = {}
    rows = tree.rows("SELECT path, id, data FROM {db}.claims WHERE {seen} ORDER BY rowid")
    for path, claim_id, data in sorted(rows, key=lambda row: row[0]):
        by_id.setdefault(claim_id, {})[path] = tree.without_hidden_parts(load_claim(data))
    return [_merge_copies(claim_id, by_path) for claim_id, by_path in by_id.items()]


def count_current(tree: Tree, *, summaries: bool = True) -> int:
    where = "" if summaries else " AND path < 'sessions/'"
    rows = tree.rows("SELECT id, closed FROM {db}.claims WHERE {seen}" + where)
    return len({claim_id for claim_id, _ in rows} - {claim_id for claim_id, closed in rows if closed})


def unreviewed(tree: Tree) -> list[str]:
    """Return the ids of current claims that a model worded and that have not been reviewed."""
    return sorted(
        {claim_id for (claim_id,) in tree.rows("SELECT id FROM {db}.claims WHERE {seen} AND unreviewed")}
    )


def outdated(tree: Tree) -> list[StoredClaim]:
    """Return the current claims that are in doubt because the code has changed. `Claim.outdated` says why."""
    marked = _get_all(tree, tree.rows("SELECT id FROM {db}.marks WHERE {seen} AND closed IS NULL"))
    return [stored for stored in marked if stored.claim.outdated]


def citing(tree: Tree, transcript: str) -> list[StoredClaim]:
    return _get_all(tree, tree.rows("SELECT id FROM {db}.cites WHERE {seen} AND transcript = ?", transcript))


def said_at(tree: Tree, citation: Citation) -> datetime | None:
    """When the cited turn was said. A session can last for days, so its start is only the fallback."""
    session = tree.lazy_session(citation.path) if layout.is_transcript(citation.path) else None
    turn = session.turn(citation.turn) if session else None
    return session.time_of(turn) if session and turn else None


def replaced_by(tree: Tree, claim_id: str) -> list[StoredClaim]:
    """Return the closed claims that have this claim as their successor."""
    query = "SELECT id FROM {db}.claims WHERE {seen} AND closed IS NOT NULL AND successor = ?"
    return _get_all(tree, tree.rows(query, claim_id))


def with_terms(tree: Tree, terms: Collection[str], limit: int) -> list[StoredClaim]:
    """Return up to about `limit` of the newest claims in notes and pages that contain all these stems."""
    if not terms:
        return []
    # Long words are rare, so filter on the longest first to keep the query fast in a large memory.
    first, *others = sorted(set(terms), key=lambda term: (-len(term), term))[:12]
    has_term = (
        " AND EXISTS (SELECT 1 FROM {db}.terms WHERE path = found.path AND id = found.id AND +term = ?)"
    )
    has_others = has_term * len(others)
    query = (
        "SELECT id FROM {db}.terms AS found WHERE {seen} AND term = ?"
        + has_others
        + " ORDER BY rowid DESC LIMIT ?"
    )
    return _get_all(tree, tree.rows(query, first, *others, limit))


def update(tree: Tree, claim: Claim) -> bool:
    """Replace every copy of a claim with this version, and return whether any file changed.

    Files that do not parse or cannot be edited safely are skipped. They catch up once they are fixed.
    """
    assert claim.id
    changed = False
    for path, copy in copies(tree, claim.id).items():
        if copy != claim and (document := tree.document(path)):
            with contextlib.suppress(FormatError):
                document.replace(claim)
                if not document.problems:
                    tree.save(document)
                    changed = True
    return changed


def blocking_deletion(tree: Tree, citation: Citation) -> Deletion | None:
    """Return the deletion log entry that forbids citing these words, if there is one."""
    session = tree.session(citation.path) if tree.deletions else None
    turn = session.turn(citation.turn) if session else None
    if session is None or turn is None:
        return None
    for entry in (deletion for deletion in tree.deletions if deletion.session == session.id):
        # Editing a paragraph, or reading a message again, moves words to a new turn. They stay retracted.
        earlier = session.turn(entry.turn or 0)
        moved = earlier and earlier.withdrawn and span_of(citation.quote, earlier.text)
        follows = earlier and moved and (session.kind == DOCUMENT or is_same_message(earlier, turn))
        source_turn = earlier if earlier and follows else turn
        if entry.covers(session.id, source_turn.number, span_of(citation.quote, source_turn.text)):
            return entry
    return None


def is_deleted_from(tree: Tree, claim_id: str, path: str) -> bool:
    """Whether the deletion log excludes the claim from this file, or from the whole memory."""
    return any(entry.claim == claim_id and entry.file in (None, path) for entry in tree.deletions)


def retraction_entries(tree: Tree, claim: Claim) -> list[Deletion]:
    """Return the deletion log entries that stop a claim being learnt again from the same quotes."""
    entries = []
    for citation in claim.citations:
        session = tree.session(citation.path) if layout.is_transcript(citation.path) else None
        if session and (turn := session.turn(citation.turn)) and (span := span_of(citation.quote, turn.text)):
            entries.append(
                Deletion(today(), "retracted", claim.id, session=session.id, turn=turn.number, span=span)
            )
    return entries or [Deletion(today(), "retracted", claim.id)]


def reworded(tree: Tree) -> dict[str, Claim]:
    """Return, by id, the claims that a person has reworded since the last write, committed or not.

    The result is cached on the tree. The next write marks these claims and updates their copies.
    """
    if tree.reworded is None:
        tree.reworded = _find_reworded(tree)
    return tree.reworded


def is_by_hand(tree: Tree, claim: Claim) -> bool:
    """Whether a person worded the claim, even if no write has marked it yet."""
    return claim.by_hand or claim.id in reworded(tree)


def _find_reworded(tree: Tree) -> dict[str, Claim]:
    last = history.last_write(tree.git, tree.commit)
    if last is None:
        return {}
    committed = history.deltas(tree.git, last.id, tree.commit) if last.id != tree.commit else []
    edited = {}
    for path in sorted({*tree.change, *(delta.path for delta in committed)}):
        if is_text_path(path) and layout.holds_claims(path) and (saved := tree.parsed(path)):
            before = Document(path, tree.git.blob(f"{last.id}:{path}") or b"")
            old = {claim.id: (claim.text, claim.facts) for claim in before.claims()}
            for claim in saved.claims():
                if claim.id and claim.id in old and old[claim.id] != (claim.text, claim.facts):
                    edited[claim.id] = replace(claim, by_hand=True)
    return edited
