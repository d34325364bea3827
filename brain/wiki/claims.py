"""Finding and updating claims across all the files that hold them."""

import contextlib
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import reduce

from brain.errors import FormatError
from brain.formats import layout
from brain.formats.claim import Citation, Claim
from brain.formats.deletions import Deletion, span_of
from brain.formats.document import Document
from brain.formats.session import DOCUMENT
from brain.formats.times import today
from brain.store import history
from brain.store.catalog import is_text_path
from brain.store.catalog_tables import load_claim
from brain.wiki.tree import Tree


@dataclass(frozen=True, slots=True)
class StoredClaim:
    """A claim with its copies united, and the files that hold them."""

    id: str
    claim: Claim
    files: tuple[str, ...]


def copies(tree: Tree, claim_id: str) -> dict[str, Claim]:
    rows = tree.rows("SELECT path, data FROM {db}.claims WHERE {seen} AND id = ?", claim_id)
    return {path: tree.as_shown(load_claim(data)) for path, data in sorted(rows)}


def _held(claim_id: str, found: dict[str, Claim]) -> StoredClaim:
    return StoredClaim(claim_id, reduce(Claim.united, found.values()), tuple(found))


def get(tree: Tree, claim_id: str) -> StoredClaim | None:
    found = copies(tree, claim_id)
    return _held(claim_id, found) if found else None


def lookup(tree: Tree, typed: str) -> StoredClaim | None:
    """The claim whose id someone typed, with or without its `c:`."""
    claim_id = typed.strip().removeprefix("c:")
    return get(tree, claim_id) if claim_id.isalnum() else None


def _get_all(tree: Tree, rows: Iterable[tuple[str]]) -> list[StoredClaim]:
    return [held for (claim_id,) in sorted(set(rows)) if (held := get(tree, claim_id))]


def list_all(tree: Tree) -> list[StoredClaim]:
    found: dict[str, dict[str, Claim]] = {}
    rows = tree.rows("SELECT path, id, data FROM {db}.claims WHERE {seen} ORDER BY rowid")
    for path, claim_id, data in sorted(rows, key=lambda row: row[0]):
        found.setdefault(claim_id, {})[path] = tree.as_shown(load_claim(data))
    return [_held(claim_id, each) for claim_id, each in found.items()]


def count_current(tree: Tree, *, summaries: bool = True) -> int:
    where = "" if summaries else " AND path < 'sessions/'"
    rows = tree.rows("SELECT id, closed FROM {db}.claims WHERE {seen}" + where)
    return len({claim_id for claim_id, _ in rows} - {claim_id for claim_id, closed in rows if closed})


def unreviewed(tree: Tree) -> list[str]:
    """The ids of the current claims that are in a model's words, and have not had a review."""
    return sorted(
        {claim_id for (claim_id,) in tree.rows("SELECT id FROM {db}.claims WHERE {seen} AND unreviewed")}
    )


def citing(tree: Tree, transcript: str) -> list[StoredClaim]:
    return _get_all(tree, tree.rows("SELECT id FROM {db}.cites WHERE {seen} AND transcript = ?", transcript))


def replaced_by(tree: Tree, claim_id: str) -> list[StoredClaim]:
    """The closed claims whose successor this is."""
    query = "SELECT id FROM {db}.claims WHERE {seen} AND closed IS NOT NULL AND successor = ?"
    return _get_all(tree, tree.rows(query, claim_id))


def with_terms(tree: Tree, terms: Collection[str], limit: int) -> list[StoredClaim]:
    """Up to about `limit` of the newest claims in notes and pages that have all these stems."""
    if not terms:
        return []
    # Long words are rare, so the longest leads and the search stays short in a large memory.
    first, *others = sorted(set(terms), key=lambda term: (-len(term), term))[:12]
    one = " AND EXISTS (SELECT 1 FROM {db}.terms WHERE path = found.path AND id = found.id AND +term = ?)"
    also = one * len(others)
    query = (
        "SELECT id FROM {db}.terms AS found WHERE {seen} AND term = ?" + also + " ORDER BY rowid DESC LIMIT ?"
    )
    return _get_all(tree, tree.rows(query, first, *others, limit))


def update(tree: Tree, claim: Claim) -> bool:
    """Make every copy of a claim this one, and say whether any changed.

    A file that does not parse, or is too oddly laid out to edit, catches up when it is mended.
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
    """The entry of the deletion log that rules this evidence out."""
    session = tree.session(citation.path) if tree.deletions else None
    turn = session.turn(citation.turn) if session else None
    if session is None or turn is None:
        return None
    for entry in (each for each in tree.deletions if each.session == session.id):
        # Editing a paragraph moves its other words to a new turn, and what was retracted stays so.
        earlier = session.turn(entry.turn or 0)
        moved = earlier and earlier.withdrawn and span_of(citation.quote, earlier.text)
        said = earlier if earlier and moved and session.kind == DOCUMENT else turn
        if entry.bars(session.id, said.number, span_of(citation.quote, said.text)):
            return entry
    return None


def is_deleted_from(tree: Tree, claim_id: str, path: str) -> bool:
    """Whether the deletion log keeps a claim off a file, or out of the memory."""
    return any(entry.claim == claim_id and entry.file in (None, path) for entry in tree.deletions)


def retraction_entries(tree: Tree, claim: Claim) -> list[Deletion]:
    """Entries that keep a claim from being learnt again from the same words."""
    entries = []
    for citation in claim.citations:
        session = tree.session(citation.path) if layout.is_transcript(citation.path) else None
        if session and (turn := session.turn(citation.turn)) and (span := span_of(citation.quote, turn.text)):
            entries.append(
                Deletion(today(), "retracted", claim.id, session=session.id, turn=turn.number, span=span)
            )
    return entries or [Deletion(today(), "retracted", claim.id)]


def reworded(tree: Tree) -> dict[str, Claim]:
    """By id, whether or not the person has committed the edit. For readers: it is worked out once a tree."""
    if tree.reworded is None:
        tree.reworded = _since_the_last_write(tree)
    return tree.reworded


def is_by_hand(tree: Tree, claim: Claim) -> bool:
    return claim.by_hand or claim.id in reworded(tree)


def _since_the_last_write(tree: Tree) -> dict[str, Claim]:
    last = history.last_write(tree.git, tree.commit)
    if last is None:
        return {}
    committed = history.deltas(tree.git, last.id, tree.commit) if last.id != tree.commit else []
    found = {}
    for path in sorted({*tree.change, *(delta.path for delta in committed)}):
        if is_text_path(path) and layout.holds_claims(path) and (saved := tree.parsed(path)):
            before = Document(path, tree.git.blob(f"{last.id}:{path}") or b"")
            old = {claim.id: (claim.text, claim.facts) for claim in before.claims()}
            for claim in saved.claims():
                if claim.id and claim.id in old and old[claim.id] != (claim.text, claim.facts):
                    found[claim.id] = replace(claim, by_hand=True)
    return found
