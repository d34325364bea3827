"""Settling a conflict for which `sync` kept both sides."""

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

_MANDATE = WritePolicy("settle", lambda path: True, restoring=True, recording=True)


def settle(git: Git, progress: Progress, keep: str) -> Settled:
    """`keep` is the id of the wording to keep, a file as it stands, or the record of its other version."""
    with open_writer(git, progress) as writer:
        tree = writer.tree
        if not (_keep_wording(tree, keep) or _keep_file(tree, keep)):
            raise NotFoundError(
                f"{keep!r} is no side of a conflict between clones. `brain status` lists them."
            )
        commit = writer.land(_MANDATE, Message(f"Settle a conflict for {keep}"))
        return Settled(kept=keep, commit=commit, conflicts=tuple(find_conflicts(World(tree))))


def _keep_wording(tree: Tree, typed: str) -> bool:
    kept = claims.lookup(tree, typed)
    if kept is None:
        return False
    others = {each for pair in rival_wordings(tree) if kept.id in pair for each in pair} - {kept.id}
    for held in filter(None, (claims.get(tree, each) for each in sorted(others))):
        duplicates.close_into(tree, held, kept.id)
    return bool(others)


def _keep_file(tree: Tree, path: str) -> bool:
    found = [
        each for each in conflict_records(tree) if path == each.about or (path == each.path and each.whole)
    ]
    for record in found:
        if path == record.path:
            data = tree.read(record.path)
            if record.about == layout.POLICY:
                Policy.parse(data or b"")
            tree.write(record.about, data)
        tree.write(record.path, None)
    return bool(found)
