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
from brain.wiki import claims, indexes
from brain.wiki.tree import Tree
from brain.write.books import close_dependants

_VERSIONS_SEARCHED = 20


def follow(tree: Tree) -> None:
    """Lay over the tree what follows from every edit since Brain's last commit."""
    last = next(history.commits(tree.git, "-1", f"--grep=^{history.CHECKS}: ", tree.commit, "--"), None)
    if last is None or last.id == tree.commit:
        return
    paths = [delta.path for delta in history.deltas(tree.git, last.id, tree.commit)]
    entries = [
        entry for path in filter(layout.holds_claims, paths) for entry in _follow_file(tree, last.id, path)
    ]
    if entries:
        tree.write(layout.DELETIONS, deletions.amended(tree.read(layout.DELETIONS), add=entries))
        close_dependants(
            tree, [entry.claim for entry in entries if entry.action == "retracted" and entry.claim]
        )
    indexes.refresh(tree, paths)


def _follow_file(tree: Tree, commit: str, path: str) -> list[Deletion]:
    # The saved file, not the tree's: following another file's edit may already have touched this one.
    saved = tree.base.parsed(path)
    versions = (Document(path, data) for data in history.versions(tree.git, commit, path, _VERSIONS_SEARCHED))
    before = (
        next((each for each in versions if not each.problems), None)
        if tree.git.blob(f"{commit}:{path}")
        else None
    )
    if saved and saved.problems:
        return []
    if saved and before and _is_stale(before, saved):
        saved = _rebased(tree, commit, before, saved)
    old = {claim.id: claim for claim in before.claims()} if before else {}
    for claim in saved.claims() if saved else ():
        _follow_claim(tree, old.pop(claim.id, None), claim)
    # Deleting a summary asks for its session to be dreamt again; it does not say that it was false.
    if saved is None and layout.is_summary(path):
        return []
    return [entry for claim in old.values() for entry in _deleted(tree, path, claim)]


def _is_stale(before: Document, saved: Document) -> bool:
    """Whether an editor saved a version from before Brain's last write over it."""
    reopened = any(
        old.closed and (new := saved.claim(old.id or "")) and not new.closed for old in before.claims()
    )
    dates = [each.front.text("updated") for each in (saved, before)]
    return reopened or bool(dates[0] and dates[1] and dates[0] < dates[1])


def _rebased(tree: Tree, commit: str, before: Document, saved: Document) -> Document:
    """The person's changes to the version that they had open, and Brain's changes since."""
    data = saved.to_bytes()
    versions = history.versions(tree.git, commit, saved.path, _VERSIONS_SEARCHED)
    opened = max(
        versions, key=lambda version: SequenceMatcher(None, version.splitlines(), data.splitlines()).ratio()
    )
    merged = merge_file(saved.path, opened, data, before.to_bytes()) or data
    tree.write(saved.path, merged)
    return Document(saved.path, merged)


def _follow_claim(tree: Tree, old: Claim | None, new: Claim) -> None:
    assert new.id
    claim = new
    if not new.closed and (parts := struck(new.text)):
        claim = replace(new, text=parts[0]).close("retracted", parts[1])
    elif old and old.closed and not new.closed:
        claim = new.close(old.closed, old.note, old.by)
    if old and (claim.text, claim.facts) != (old.text, old.facts):
        claim = replace(claim, by_hand=True, reviewed=False)
    held = claims.get(tree, new.id)
    if held is None:
        return
    if old is not None and new != old:
        claims.update(
            tree,
            claim.close(held.claim.closed, held.claim.note, held.claim.by) if held.claim.closed else claim,
        )
    elif held.claim.closed and not new.closed:
        claims.update(tree, held.claim)


def _deleted(tree: Tree, path: str, claim: Claim) -> list[Deletion]:
    assert claim.id
    remaining = claims.copies(tree, claim.id)
    if not remaining:
        return (
            claims.retraction_of(tree, claim)
            if not claim.closed
            else [Deletion(today(), "removed", claim.id)]
        )
    return [] if path in remaining else [Deletion(today(), "removed", claim.id, file=path)]
