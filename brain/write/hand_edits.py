"""Following a person's edits through to the other copies of their claims, and to the deletion log."""

from dataclasses import replace
from difflib import SequenceMatcher

from brain.formats import deletions, layout
from brain.formats.claim import Claim
from brain.formats.claim_syntax import struck
from brain.formats.deletions import Deletion
from brain.formats.document import Document
from brain.formats.merge import merge_file
from brain.formats.times import today
from brain.store import history
from brain.store.catalog import is_nameable
from brain.store.git import Git
from brain.truth import upkeep
from brain.wiki import claims, indexes
from brain.wiki.tree import Tree

_VERSIONS_SEARCHED = 20


def follow(tree: Tree, commit: str | None = None) -> bool:
    """Lay over the tree what follows from edits since Brain's last commit. True if the books need doing.

    `commit` is for a tree over which another clone's commit has been laid.
    """
    commit = commit or tree.commit
    last = history.last_write(tree.git, commit)
    if last is None or last.id == commit:
        return last is None or upkeep.is_due(tree, last.time.timestamp())
    deltas = history.deltas(tree.git, last.id, commit)
    entries = [
        entry
        for delta in deltas
        if layout.holds_claims(delta.path)
        for entry in _follow_file(tree, last.id, delta.path, _saved(tree.git, delta))
    ]
    if entries:
        tree.write(layout.DELETIONS, deletions.amended(tree.read(layout.DELETIONS), add=entries))
    indexes.refresh(tree, (delta.path for delta in deltas))
    return True


def _saved(git: Git, delta: history.Delta) -> Document | None:
    """The saved file, not the tree's: following another file's edit may already have touched this one."""
    readable = delta.regular and is_nameable(delta.path)
    return Document(delta.path, git.blob(delta.new) or b"") if delta.new and readable else None


def _last_good(git: Git, commit: str, path: str) -> Document | None:
    """The newest version that parses, if the commit has the file at all."""
    if not git.blob(f"{commit}:{path}"):
        return None
    versions = (Document(path, data) for data in history.versions(git, commit, path, _VERSIONS_SEARCHED))
    return next((each for each in versions if not each.problems), None)


def _follow_file(tree: Tree, commit: str, path: str, saved: Document | None) -> list[Deletion]:
    if saved and saved.problems:
        return []
    before = _last_good(tree.git, commit, path)
    if saved and before:
        saved = _rebased(tree, commit, before, saved)
    old = {claim.id: claim for claim in before.claims()} if before else {}
    for claim in saved.claims() if saved else ():
        _follow_claim(tree, old.pop(claim.id, None), claim)
    # Deleting a summary asks for its session to be dreamt again; it does not say that it was false.
    if saved is None and layout.is_summary(path):
        return []
    return [entry for claim in old.values() for entry in _deleted(tree, path, claim)]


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
    if not new.closed and (parts := struck(new.text)):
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


def _deleted(tree: Tree, path: str, claim: Claim) -> list[Deletion]:
    assert claim.id
    remaining = claims.copies(tree, claim.id)
    if not remaining:
        return [Deletion(today(), "removed", claim.id)] if claim.closed else claims.retraction_of(tree, claim)
    return [] if path in remaining else [Deletion(today(), "removed", claim.id, file=path)]
