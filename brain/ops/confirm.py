"""The `confirm` operation: the owner says that an outdated claim still holds."""

from dataclasses import replace

from brain.errors import BrainError, UsageError
from brain.formats import layout
from brain.gate.edits import WritePolicy
from brain.ops import access
from brain.ops.definition import operation
from brain.ops.suggestions import claim_not_found
from brain.ops.workspace import Workspace
from brain.results import Confirmed
from brain.store.history import Message
from brain.text.words import counted
from brain.wiki import claims
from brain.wiki.tree import Tree
from brain.write.writer import open_writer

_POLICY = WritePolicy("confirm", layout.holds_claims, restoring=True, recording=True)


@operation("adds")
def confirm(workspace: Workspace, *claims: str) -> Confirmed:
    """Say that outdated claims, by id, still hold. The same names do not mark them again."""
    access.require_owner(workspace.audience, "outdated --holds")
    if not claims:
        raise UsageError("Name a claim by its id. `brain outdated` lists them.")
    with workspace.git() as git, open_writer(git, workspace.progress) as writer:
        ids = tuple(dict.fromkeys(dismiss_mark(writer.tree, name) for name in claims))
        message = Message(f"Confirm {counted(len(ids), 'claim')}", ids)
        return Confirmed(claims=ids, commit=writer.land(_POLICY, message))


def dismiss_mark(tree: Tree, name: str) -> str:
    """Take the mark, if any, off every copy of the claim for good, and return its id.

    Land this with a `restoring` policy: any other write keeps a claim's mark.
    """
    stored = claims.lookup(tree, name)
    if stored is None:
        raise claim_not_found(tree, name)
    if stored.claim.outdated:
        claims.update(tree, replace(stored.claim, mark=stored.claim.mark.dismissed()))
    for path, copy in claims.copies(tree, stored.id).items():
        if copy.outdated:
            raise BrainError(f"{path} has an error, so it cannot be edited. `brain lint` names the line.")
    return stored.id
