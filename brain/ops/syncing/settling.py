"""Settles a conflict for which `sync` kept both sides."""

from brain.errors import NotFoundError
from brain.formats import layout
from brain.formats.policy import Policy
from brain.gate.edits import WritePolicy
from brain.ops.pages import duplicates
from brain.progress import Progress
from brain.results import Settled
from brain.store.git import Git
from brain.store.history import Message
from brain.truth.conflicts import conflict_records, find_conflicts, rival_wordings
from brain.truth.world import World
from brain.wiki import claims
from brain.wiki.tree import Tree
from brain.write.writer import open_writer

_SETTLE_POLICY = WritePolicy("settle", lambda path: True, restoring=True, recording=True)


def settle(git: Git, progress: Progress, keep: str) -> Settled:
    """`keep` is a claim id, the path of a file as it is, or the conflict record with its other version."""
    with open_writer(git, progress) as writer:
        tree = writer.tree
        if not (_keep_wording(tree, keep) or _keep_file(tree, keep)):
            raise NotFoundError(
                f"{keep!r} is no side of a conflict between clones. `brain status` lists them."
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
