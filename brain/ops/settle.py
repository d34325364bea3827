"""The `settle` operation: resolves a conflict for which `sync` kept both sides."""

from brain.errors import NotFoundError
from brain.formats import layout
from brain.formats.policy import Policy
from brain.gate.edits import WritePolicy
from brain.ops.definition import operation
from brain.ops.pages import duplicates
from brain.ops.workspace import Workspace
from brain.results import Settled
from brain.store.history import Message
from brain.truth.conflicts import conflict_records, find_conflicts, rival_wordings
from brain.truth.world import World
from brain.wiki import claims
from brain.wiki.tree import Tree
from brain.write.writer import open_writer

_SETTLE_POLICY = WritePolicy("settle", lambda path: True, restoring=True, recording=True)


@operation("destroys")
def settle(workspace: Workspace, keep: str) -> Settled:
    """Resolve a conflict that `sync` queued, by naming the claim or file to keep."""
    workspace.require_owner_if_private("sync --keep")
    with workspace.git() as git, open_writer(git, workspace.progress) as writer:
        tree = writer.tree
        if not (_keep_wording(tree, keep) or _keep_file(tree, keep)):
            raise NotFoundError(
                f"{keep!r} is not part of a conflict between clones. `brain status` lists them."
            )
        commit = writer.land(_SETTLE_POLICY, Message(f"Settle a conflict for {keep}"))
        return Settled(kept=keep, commit=commit, conflicts=tuple(find_conflicts(World(tree))))


def _keep_wording(tree: Tree, name: str) -> bool:
    kept = claims.lookup(tree, name)
    if kept is None:
        return False
    others = {claim_id for pair in rival_wordings(tree) if kept.id in pair for claim_id in pair} - {kept.id}
    for stored in filter(None, (claims.get(tree, claim_id) for claim_id in sorted(others))):
        duplicates.close_into(tree, stored, kept.id)
    return bool(others)


def _keep_file(tree: Tree, path: str) -> bool:
    """`path` is the file itself, to keep it as it is, or the conflict record with its other version."""
    records = [
        record
        for record in conflict_records(tree)
        if path == record.about or (path == record.path and record.whole)
    ]
    for record in records:
        if path == record.path:
            data = tree.read(record.path)
            if record.about == layout.POLICY:
                Policy.parse(data or b"")
            tree.write(record.about, data)
        tree.write(record.path, None)
    return bool(records)
