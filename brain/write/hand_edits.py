"""Following a person's edits through to the other copies of their claims, and to the deletion log."""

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
from brain.gate.edits import Edit
from brain.store import history, last_good
from brain.store.catalog import is_text_path
from brain.store.git import Git
from brain.store.history import Delta
from brain.truth import maintenance
from brain.wiki import claims, indexes, sessions
from brain.wiki.tree import Tree
from brain.write.normalize import SESSION_DELETED, keep_or_close, restore_claims

_VERSIONS_SEARCHED = 20

_FROM_ROOT = re.compile(r".*/(sessions/(?:\d{4}/\d\d|undated)/[^/]+/transcript\.md)")


def propagate(tree: Tree, commit: str | None = None) -> bool:
    """Lay over the tree what follows from edits since Brain's last commit. True if the books need doing.

    `commit` is for a tree over which another clone's commit has been laid.
    """
    commit = commit or tree.commit
    last = history.last_write(tree.git, commit)
    if last is None or last.id == commit:
        return last is None or maintenance.is_due(tree, last.time.timestamp())
    deltas = history.deltas(tree.git, last.id, commit)
    saved = {delta.path: _saved(tree, delta) for delta in deltas if layout.holds_claims(delta.path)}
    added, removed = set[str](), list[tuple[str, Claim]]()
    for path, document in saved.items():
        new, gone = _follow_file(tree, last.id, path, document)
        added |= new
        removed += ((path, claim) for claim in gone)
    entries = [entry for path, claim in removed for entry in _deleted(tree, path, claim, claim.id in added)]
    _repair_citations(tree, deltas)
    if entries:
        tree.write(layout.DELETIONS, deletions.amend(tree.read(layout.DELETIONS), add=entries))
    indexes.refresh(tree, (delta.path for delta in deltas))
    return True


def close_deleted(tree: Tree) -> None:
    """For readers: close what a person's uncommitted deletions will close at the next write."""
    paths = list(tree.change)
    edits = [Edit.of(tree, path) for path in paths if layout.holds_claims(path)]
    added = {claim.id for edit in edits for _, claim in edit.added_claims()}
    for edit in edits:
        for _, claim in () if edit.new and edit.new.problems else edit.removed_claims():
            if claim.id not in added:
                _deleted(tree, edit.path, claim, moved=False)
    for path in filter(layout.is_transcript, paths):
        if (old := sessions.by_path(tree.base, path)) and not sessions.by_id(tree, old.id):
            _close_claims_citing(tree, path)


def _saved(tree: Tree, delta: history.Delta) -> Document | None:
    """The saved file, not the tree's: following another file's edit may touch this one."""
    if not (delta.new and delta.regular and is_text_path(delta.path)):
        return None
    saved = Document(delta.path, tree.git.blob(delta.new) or b"")
    relinked = _with_fixed_citations(saved)
    if relinked is not saved:
        tree.write(delta.path, relinked.to_bytes())
    return relinked


def _last_good(git: Git, commit: str, path: str) -> Document | None:
    """The newest version that parses, if the commit has the file at all."""
    if not git.blob(f"{commit}:{path}"):
        return None
    versions = (Document(path, data) for data in history.versions(git, commit, path, _VERSIONS_SEARCHED))
    return next((each for each in versions if not each.problems), None)


def _follow_file(tree: Tree, commit: str, path: str, saved: Document | None) -> tuple[set[str], list[Claim]]:
    """Gives the ids of the claims that are new to the file, and the claims that have left it."""
    if saved and saved.problems:
        return set(), []
    before = _last_good(tree.git, commit, path)
    known = before.claims() if before else []
    if before and before.to_bytes() != tree.git.blob(f"{commit}:{path}"):
        known = last_good.without_forgotten(tree.git, commit, known)
    # Merging with a version from before a forgetting would bring the text back.
    if saved and before and known == before.claims():
        saved = _rebased(tree, commit, before, saved)
    old = {claim.id: claim for claim in known}
    added = {claim.id for claim in saved.claims() if claim.id and claim.id not in old} if saved else set()
    for claim in saved.claims() if saved else ():
        _follow_claim(tree, old.pop(claim.id, None), claim)
    # Deleting a summary asks for its session to be dreamt again; it does not say that it was false.
    if saved is None and layout.is_summary(path):
        return set(), []
    return added, list(old.values())


def _rebased(tree: Tree, commit: str, before: Document, saved: Document) -> Document:
    """If an editor saved an old version over Brain's: the person's changes to it, and Brain's since."""
    now = {claim.id: claim for claim in saved.claims()}
    reopened = any(old.closed and old.id in now and not now[old.id].closed for old in before.claims())
    missing = [old for old in before.claims() if old.id not in now]
    if not (reopened or missing):
        return saved
    data = saved.to_bytes()
    opened = max(
        history.versions(tree.git, commit, saved.path, _VERSIONS_SEARCHED),
        key=lambda version: SequenceMatcher(None, version.splitlines(), data.splitlines()).ratio(),
    )
    # Deleting the newest claim also gives an old version, but tends to leave its citation behind, and
    # never turns the date back. In doubt the claim returns: it is easier to delete again than to notice.
    dates = [each.front.text("updated") or "" for each in (saved, before)]
    left_behind = {each for old in missing for each in old.citations} & {*saved.definitions().values()}
    if not (reopened or "" < dates[0] < dates[1] or (opened != data and not left_behind)):
        return saved
    merged = merge_file(saved.path, opened, data, before.to_bytes()) or data
    tree.write(saved.path, merged)
    return Document(saved.path, merged)


def _follow_claim(tree: Tree, old: Claim | None, new: Claim) -> None:
    assert new.id
    claim = new
    if not new.closed and (parts := split_struck(new.text)):
        claim = replace(new, text=parts[0]).close("retracted", parts[1])
    elif old and old.closed and not new.closed:
        claim = new.closed_as(old)
    if old and (claim.text, claim.facts) != (old.text, old.facts):
        claim = replace(claim, by_hand=True, reviewed=False)
    held = claims.get(tree, new.id)
    if held is None:
        return
    if old is not None and new != old:
        claims.update(tree, claim.closed_as(held.claim) if held.claim.closed else claim)
    elif held.claim.closed and not new.closed:
        claims.update(tree, held.claim)


def _deleted(tree: Tree, path: str, claim: Claim, moved: bool) -> list[Deletion]:
    """A claim is retracted unless it was moved, or still stands in a file as prominent as this one."""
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
    held = claims.get(tree, claim.id)
    if held and not (moved or held.claim.closed) and max(map(_prominence, remaining)) < _prominence(path):
        claims.update(tree, held.claim.close("retracted"))
    return [Deletion(today(), "removed", claim.id, file=path)]


def _prominence(path: str) -> int:
    return 2 if layout.is_page(path) else 1 if layout.is_note(path) else 0


def _with_fixed_citations(document: Document) -> Document:
    """A file that has moved to another depth, with its citations leading to their sessions again."""
    parts = [block.raw for block in document.blocks]
    for index, block in enumerate(document.blocks):
        if block.citation and (meant := _FROM_ROOT.fullmatch(block.citation.path)):
            definition = format_definition(
                block.labels[0], replace(block.citation, path=meant[1]), document.path
            )
            parts[index] = definition + block.raw[len(block.raw.rstrip("\r\n")) :]
    if document.problems or parts == [block.raw for block in document.blocks]:
        return document
    encoding, _ = Encoding.read(document.to_bytes())
    return Document(document.path, encoding.encode("".join((document.front.raw, *parts))))


def _repair_citations(tree: Tree, deltas: Sequence[Delta]) -> None:
    """Covers edits that were committed before `deltas` too."""
    for delta in deltas:
        if layout.is_transcript(delta.path) and not delta.old:
            restore_claims(tree, delta.path)
    gone = {delta.path: delta.old for delta in deltas if layout.is_transcript(delta.path) and not delta.new}
    cited = {path for (path,) in tree.rows("SELECT DISTINCT transcript FROM {db}.cites WHERE {seen}")}
    missing = cited - {info.path for info in sessions.list_all(tree)}
    deleted = {*gone, *sessions.deleted_by_hand(tree)} if missing - gone.keys() else gone.keys()
    for path in sorted(missing):
        if path not in deleted:
            _relink(tree, path)
        elif (blob := gone.get(path)) and (moved := _moved_to(tree, path, blob)):
            _repoint(tree, path, moved)
        else:
            _close_claims_citing(tree, path)


def _close_claims_citing(tree: Tree, transcript: str) -> None:
    """A claim stays if the rest of its evidence carries it."""
    for held in claims.citing(tree, transcript):
        rest = [citation for citation in held.claim.citations if citation.path != transcript]
        if rest or not held.claim.closed:
            keep_or_close(tree, held, rest, SESSION_DELETED)


def _relink(tree: Tree, miscited: str) -> None:
    for path in {path for held in claims.citing(tree, miscited) for path in held.files}:
        if document := tree.parsed(path):
            tree.write(path, _with_fixed_citations(document).to_bytes())


def _moved_to(tree: Tree, path: str, blob: str) -> str | None:
    session = tree.catalog.session_in(path, tree.git.blob(blob) or b"")
    info = session and sessions.by_id(tree, session.id)
    return info.path if info else None


def _repoint(tree: Tree, old: str, new: str) -> None:
    for held in claims.citing(tree, old):
        citations = (
            replace(cited, path=new) if cited.path == old else cited for cited in held.claim.citations
        )
        claims.update(tree, replace(held.claim, citations=tuple(dict.fromkeys(citations))))
