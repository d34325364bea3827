"""The `promote` operation: shares a claim with all projects."""

from brain.errors import BrainError, UsageError
from brain.formats.claim import Claim
from brain.formats.scope import SHARED_NOTES
from brain.formats.times import today
from brain.gate.edits import WritePolicy
from brain.ops import access
from brain.ops.definition import operation
from brain.ops.suggestions import claim_not_found
from brain.ops.workspace import Workspace
from brain.results import Promoted
from brain.store.history import Message
from brain.text.words import counted
from brain.wiki import claims, pages
from brain.wiki.claims import StoredClaim
from brain.wiki.tree import Tree
from brain.write.writer import open_writer

_PROMOTE_POLICY = WritePolicy("promote", lambda path: path.startswith(SHARED_NOTES), restoring=True)


@operation("adds")
def promote(workspace: Workspace, *claims: str, undo: bool = False) -> Promoted:
    """Share claims, by id, with all projects; with `undo`, stop. Their quotes stay in their own project."""
    access.require_owner(workspace.audience, "promote")
    if not claims:
        raise UsageError("Name a claim by its id. `brain claims` lists them.")
    with workspace.git() as git, open_writer(git, workspace.progress) as writer:
        tree = writer.tree
        by_id = {stored.id: stored for stored in (_find_claim(tree, name) for name in claims)}
        for stored in by_id.values():
            if undo:
                _unshare(tree, stored)
            elif stored.claim.closed:
                raise UsageError(f"Claim {stored.id} is closed, as {stored.claim.status}.")
            else:
                share_claim(tree, stored.claim)
        subject = f"{'Stop giving' if undo else 'Give'} {counted(len(by_id), 'claim')} to all projects"
        commit = writer.land(_PROMOTE_POLICY, Message(subject, tuple(by_id)))
        return Promoted(claims=tuple(by_id), promoted=not undo, commit=commit)


def _find_claim(tree: Tree, name: str) -> StoredClaim:
    if stored := claims.lookup(tree, name):
        return stored
    raise claim_not_found(tree, name)


def share_claim(tree: Tree, claim: Claim) -> None:
    """Put a copy of the claim among the shared notes."""
    if not any(path.startswith(SHARED_NOTES) for path in claims.copies(tree, claim.id or "")):
        note = pages.note_for(tree, "All projects", today())
        note.add(claim)
        tree.save(note)


def _unshare(tree: Tree, stored: StoredClaim) -> None:
    shared = [path for path in stored.files if path.startswith(SHARED_NOTES)]
    if len(shared) == len(stored.files):
        raise BrainError(f"Claim {stored.id} is only in {shared[0]}. Move its line to a page, or retract it.")
    for note in filter(None, map(tree.document, shared)):
        note.remove(stored.id)
        tree.save(note)
