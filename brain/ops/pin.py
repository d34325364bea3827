"""The `pin` operation: puts a claim first in the start text."""

from dataclasses import replace

from brain.errors import BrainError, UsageError
from brain.formats import layout
from brain.gate.edits import WritePolicy
from brain.ops import access
from brain.ops.definition import operation
from brain.ops.suggestions import claim_not_found
from brain.ops.workspace import Workspace
from brain.results import Pinned
from brain.store.history import Message
from brain.text.words import counted
from brain.wiki import claims
from brain.wiki.tree import Tree
from brain.write.writer import open_writer

_PIN_POLICY = WritePolicy("pin", layout.holds_claims, restoring=True)


@operation("adds")
def pin(workspace: Workspace, *claims: str, undo: bool = False) -> Pinned:
    """Pin claims, by id, to the top of the start text; with `undo`, unpin them. Their scope is unchanged."""
    access.require_owner(workspace.audience, "pin")
    if not claims:
        raise UsageError("Name a claim by its id. `brain claims` lists them.")
    with workspace.git() as git, open_writer(git, workspace.progress) as writer:
        ids = tuple(dict.fromkeys(set_pin(writer.tree, name, pinned=not undo) for name in claims))
        subject = f"{'Unpin' if undo else 'Pin'} {counted(len(ids), 'claim')}"
        return Pinned(claims=ids, pinned=not undo, commit=writer.land(_PIN_POLICY, Message(subject, ids)))


def set_pin(tree: Tree, name: str, *, pinned: bool) -> str:
    """Mark every copy of the claim, and return its id."""
    stored = claims.lookup(tree, name)
    if stored is None:
        raise claim_not_found(tree, name)
    if pinned and stored.claim.closed:
        raise UsageError(f"Claim {stored.id} is closed, as {stored.claim.status}.")
    claims.update(tree, replace(stored.claim, pinned=pinned))
    for path, copy in claims.copies(tree, stored.id).items():
        if copy.pinned != pinned:
            raise BrainError(f"{path} has an error, so it cannot be edited. `brain lint` names the line.")
    return stored.id
