"""Propagates a person's edits to other copies of their claims, to citations and to the deletion log."""

import re
from collections.abc import Sequence
from dataclasses import replace
from difflib import SequenceMatcher

from brain.formats import deletions, layout
from brain.formats.claim import Claim, format_definition
from brain.formats.claim_syntax import split_struck
from brain.formats.deletions import Deletion
from brain.formats.document import Document
from brain.formats.encoding import Encoding
from brain.formats.merge import merge_file
from brain.formats.times import today
from brain.gate.edits import claim_edits
from brain.store import history, last_good
from brain.store.catalog import is_text_path
from brain.store.git import Git
from brain.store.history import Delta
from brain.truth import maintenance
from brain.wiki import claims, indexes, sessions
from brain.wiki.tree import Tree
from brain.write.normalize import SESSION_DELETED, keep_or_close, restore_claims

_MAX_VERSIONS = 20

_FROM_ROOT = re.compile(r".*/(sessions/(?:\d{4}/\d\d|undated)/[^/]+/transcript\.md)")


def propagate(tree: Tree, commit: str | None = None) -> bool:
    """Apply the consequences of hand edits since Brain's last commit. Return True if `normalize` must run.

    Pass `commit` when another clone's commit has been applied on top of the tree.
    """
    commit = commit or tree.commit
    last = history.last_write(tree.git, commit)
    if last is None or last.id == commit:
        return last is None or maintenance.is_due(tree, last.time.timestamp())
    deltas = history.deltas(tree.git, last.id, commit)
    saved = {delta.path: _load_saved(tree, delta) for delta in deltas if layout.holds_claims(delta.path)}
    added, removed = set[str](), list[tuple[str, Claim]]()
    for path, document in saved.items():
        new, vanished = _propagate_file(tree, last.id, path, document)
        added |= new
        removed += ((path, claim) for claim in vanished)
    entries = [
        entry for path, claim in removed for entry in _handle_deletion(tree, path, claim, claim.id in added)
    ]
    _repair_citations(tree, deltas)
    if entries:
        tree.write(layout.DELETIONS, deletions.amend(tree.read(layout.DELETIONS), add=entries))
    indexes.refresh(tree, (delta.path for delta in deltas))
    return True


def close_deleted(tree: Tree) -> None:
    """Close the claims that uncommitted deletions will close at the next write, so that reads agree."""
    paths = list(tree.change)
    edits = claim_edits(tree)
    added = {claim.id for edit in edits for _, claim in edit.added_claims()}
    for edit in edits:
        for _, claim in () if edit.new and edit.new.problems else edit.removed_claims():
            if claim.id not in added:
                _handle_deletion(tree, edit.path, claim, moved=False)
    for path in filter(layout.is_transcript, paths):
        if (old := sessions.by_path(tree.base, path)) and not sessions.by_id(tree, old.id):
            _close_claims_citing(tree, path)


def _load_saved(tree: Tree, delta: history.Delta) -> Document | None:
    """Load the file as the person saved it. The tree's copy may already have edits from another file."""
    if not (delta.new and delta.regular and is_text_path(delta.path)):
        return None
    saved = Document(delta.path, tree.git.blob(delta.new) or b"")
    relinked = _with_fixed_citations(saved)
    if relinked is not saved:
        tree.write(delta.path, relinked.to_bytes())
    return relinked


def _last_good(git: Git, commit: str, path: str) -> Document | None:
    """Return the newest version of a file that parses, or None if the commit lacks the file."""
    if not git.blob(f"{commit}:{path}"):
        return None
    versions = (Document(path, data) for data in history.versions(git, commit, path, _MAX_VERSIONS))
    return next((version for version in versions if not version.problems), None)


def _propagate_file(
    tree: Tree, commit: str, path: str, saved: Document | None
) -> tuple[set[str], list[Claim]]:
    """Propagate one file's edits. Return the ids of its new claims, and the claims removed from it."""
    if saved and saved.problems:
        return set(), []
    before = _last_good(tree.git, commit, path)
    known = before.claims() if before else []
    if before and before.to_bytes() != tree.git.blob(f"{commit}:{path}"):
        known = last_good.without_forgotten(tree.git, commit, known)
    # Skip the merge if something was forgotten since that version: merging would restore the text.
    if saved and before and known == before.claims():
        saved = _merge_stale_save(tree, commit, before, saved)
    old = {claim.id: claim for claim in known}
    added = {claim.id for claim in saved.claims() if claim.id and claim.id not in old} if saved else set()
    for claim in saved.claims() if saved else ():
        _propagate_claim(tree, old.pop(claim.id, None), claim)
    # Deleting a summary asks Dream to redo the session. It does not retract the summary's claims.
    if saved is None and layout.is_summary(path):
        return set(), []
    return added, list(old.values())


def _merge_stale_save(tree: Tree, commit: str, before: Document, saved: Document) -> Document:
    """If an editor saved a stale buffer over the file, merge the person's changes with Brain's newer ones."""
    now = {claim.id: claim for claim in saved.claims()}
    reopened = any(old.closed and old.id in now and not now[old.id].closed for old in before.claims())
    missing = [old for old in before.claims() if old.id not in now]
    if not (reopened or missing):
        return saved
    data = saved.to_bytes()
    opened_version = max(
        history.versions(tree.git, commit, saved.path, _MAX_VERSIONS),
        key=lambda version: SequenceMatcher(None, version.splitlines(), data.splitlines()).ratio(),
    )
    # Deleting the newest claim also resembles an old version, but usually leaves its citation behind and
    # never turns the date back. If in doubt, restore the claim: deleting it again is easier than noticing its
    # loss.
    dates = [document.front.text("updated") or "" for document in (saved, before)]
    orphaned_citations = {citation for old in missing for citation in old.citations} & {
        *saved.definitions().values()
    }
    if not (reopened or "" < dates[0] < dates[1] or (opened_version != data and not orphaned_citations)):
        return saved
    merged = merge_file(saved.path, opened_version, data, before.to_bytes()) or data
    tree.write(saved.path, merged)
    return Document(saved.path, merged)


def _propagate_claim(tree: Tree, old: Claim | None, new: Claim) -> None:
    assert new.id
    claim = new
    if not new.closed and (parts := split_struck(new.text)):
        claim = replace(new, text=parts[0]).close("retracted", parts[1])
    elif old and old.closed and not new.closed:
        claim = new.closed_as(old)
    if old and (claim.text, claim.facts) != (old.text, old.facts):
        claim = replace(claim, by_hand=True, reviewed=False)
    stored = claims.get(tree, new.id)
    if stored is None:
        return
    if old is not None and new != old:
        claims.update(tree, claim.closed_as(stored.claim) if stored.claim.closed else claim)
    elif stored.claim.closed and not new.closed:
        claims.update(tree, stored.claim)


def _handle_deletion(tree: Tree, path: str, claim: Claim, moved: bool) -> list[Deletion]:
    """Handle a claim deleted from a file, and return its deletion log entries.

    The claim is retracted unless it was moved, or a copy remains in a file at least as prominent.
    """
    assert claim.id
    remaining = claims.copies(tree, claim.id)
    if not remaining:
        return (
            [Deletion(today(), "removed", claim.id)]
            if claim.closed
            else claims.retraction_entries(tree, claim)
        )
    if path in remaining:
        return []
    stored = claims.get(tree, claim.id)
    if stored and not (moved or stored.claim.closed) and max(map(_prominence, remaining)) < _prominence(path):
        claims.update(tree, stored.claim.close("retracted"))
    return [Deletion(today(), "removed", claim.id, file=path)]


def _prominence(path: str) -> int:
    return 2 if layout.is_page(path) else 1 if layout.is_note(path) else 0


def _with_fixed_citations(document: Document) -> Document:
    """Rewrite the relative citation paths of a file that was moved to another folder depth."""
    parts = [block.raw for block in document.blocks]
    for index, block in enumerate(document.blocks):
        if block.citation and (match := _FROM_ROOT.fullmatch(block.citation.path)):
            definition = format_definition(
                block.labels[0], replace(block.citation, path=match[1]), document.path
            )
            parts[index] = definition + block.raw[len(block.raw.rstrip("\r\n")) :]
    if document.problems or parts == [block.raw for block in document.blocks]:
        return document
    encoding, _ = Encoding.read(document.to_bytes())
    return Document(document.path, encoding.encode("".join((document.front.raw, *parts))))


def _repair_citations(tree: Tree, deltas: Sequence[Delta]) -> None:
    """Fix or close claims whose session was moved, deleted or restored, in `deltas` or any earlier commit."""
    for delta in deltas:
        if layout.is_transcript(delta.path) and not delta.old:
            restore_claims(tree, delta.path)
    vanished = {
        delta.path: delta.old for delta in deltas if layout.is_transcript(delta.path) and not delta.new
    }
    cited = {path for (path,) in tree.rows("SELECT DISTINCT transcript FROM {db}.cites WHERE {seen}")}
    missing = cited - {info.path for info in sessions.list_all(tree)}
    deleted = {*vanished, *sessions.deleted_by_hand(tree)} if missing - vanished.keys() else vanished.keys()
    for path in sorted(missing):
        if path not in deleted:
            _relink(tree, path)
        elif (blob := vanished.get(path)) and (moved := _moved_to(tree, path, blob)):
            _repoint(tree, path, moved)
        else:
            _close_claims_citing(tree, path)


def _close_claims_citing(tree: Tree, transcript: str) -> None:
    """Close the claims that cite a deleted transcript, unless their other evidence supports them."""
    for stored in claims.citing(tree, transcript):
        rest = [citation for citation in stored.claim.citations if citation.path != transcript]
        if rest or not stored.claim.closed:
            keep_or_close(tree, stored, rest, SESSION_DELETED)


def _relink(tree: Tree, miscited: str) -> None:
    for path in {path for stored in claims.citing(tree, miscited) for path in stored.files}:
        if document := tree.parsed(path):
            tree.write(path, _with_fixed_citations(document).to_bytes())


def _moved_to(tree: Tree, path: str, blob: str) -> str | None:
    session = tree.catalog.session_in(path, tree.git.blob(blob) or b"")
    info = session and sessions.by_id(tree, session.id)
    return info.path if info else None


def _repoint(tree: Tree, old: str, new: str) -> None:
    for stored in claims.citing(tree, old):
        citations = (
            replace(cited, path=new) if cited.path == old else cited for cited in stored.claim.citations
        )
        claims.update(tree, replace(stored.claim, citations=tuple(dict.fromkeys(citations))))
