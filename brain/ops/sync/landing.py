"""Commits the result of a sync: a fast-forward, a merge, or only the content if one history is stale.

A history is stale if it lacks a purge that the other side made. Its objects are dropped afterwards.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from brain.disk import write_atomically
from brain.errors import Finding
from brain.formats import layout
from brain.gate.check import CHECKS
from brain.ops import copy_registry
from brain.ops.erasure import cleanup, commit_messages, purging, sweeping
from brain.ops.erasure.scrubbed_history import tombstones_at
from brain.ops.sync.lineage import Lineage, purge_ids
from brain.ops.sync.merge_steps import merge
from brain.progress import Progress
from brain.store import history
from brain.store.git import Git
from brain.store.history import Message
from brain.store.transaction import transaction
from brain.text.words import counted
from brain.wiki.tree import Tree
from brain.write.writer import Writer

_TRAILERS = {history.OPERATION: history.SYNC, history.CHECKS: ", ".join(CHECKS)}
_STALE_OBJECTS_FILE = "brain-stale-objects"


@dataclass(frozen=True, slots=True)
class _LazyFiles(Mapping[str, bytes | None]):
    """A tree's files, read one at a time, because a first sync can bring a whole memory."""

    tree: Tree
    paths: list[str]

    def __getitem__(self, path: str) -> bytes | None:
        return self.tree.read(path)

    def __iter__(self) -> Iterator[str]:
        return iter(self.paths)

    def __len__(self) -> int:
        return len(self.paths)


def land(writer: Writer, theirs: str, lineage: Lineage, progress: Progress) -> list[Finding]:
    tree, git = writer.tree, writer.tree.git
    ours = tree.commit
    if lineage.theirs_stale and not (lineage.ours_stale or lineage.carried):
        # The remote has only the unpurged version of what is here.
        return []
    if lineage.ours_stale and lineage.theirs_stale:
        purging.require_possible(git)
    warnings = merge(tree, lineage.base, theirs, progress)
    if lineage.ours_stale:
        commit = _commit_content(
            writer, theirs, lineage, "Carry over what was written before a purge arrived"
        )
    elif lineage.theirs_stale:
        commit = _commit_content(
            writer, ours, lineage, "Carry over what another clone wrote before the purge"
        )
    elif lineage.base == ours:
        files = _files_differing_from(tree, theirs)
        message = Message("Update indexes and claims after a sync", (), _TRAILERS)
        commit = writer.transaction.build(theirs, files, message) if files else theirs
    else:
        count = int(git.text("rev-list", "--count", "--no-merges", f"{ours}..{theirs}", "--"))
        message = Message(f"Merge {counted(count, 'write')} from another clone", (), _TRAILERS)
        commit = writer.transaction.build(ours, tree.change, message, theirs)
    if lineage.ours_stale and lineage.theirs_stale:
        # Each side has purged something else, so neither history is clean until it is rewritten again.
        cleanup.mark_pending(git, min(purge_ids(git, ours) - purge_ids(git, theirs)))
    elif lineage.ours_stale or sweeping.adds_tombstones(tree):
        cleanup.mark_pending(git, None)
    if lineage.ours_stale and not lineage.theirs_stale:
        mark_stale_objects(git)
    changes_privacy = tree.policy.private != tree.base.policy.private
    if commit != ours:
        writer.transaction.advance(ours, commit)
    if changes_privacy:
        copy_registry.mark_stale(git.root)
    return warnings


def _files_differing_from(tree: Tree, commit: str) -> _LazyFiles:
    """The files in which the tree differs from a commit."""
    paths = {*tree.change, *(delta.path for delta in history.deltas(tree.git, commit, tree.commit))}
    return _LazyFiles(
        tree, [path for path in sorted(paths) if tree.read(path) != tree.git.blob(f"{commit}:{path}")]
    )


def _commit_content(writer: Writer, parent: str, lineage: Lineage, subject: str) -> str:
    """Commit the merged files on top of `parent` alone, so that the stale history is not linked in."""
    tree, git = writer.tree, writer.tree.git
    paths = _files_differing_from(tree, parent).paths
    # Dream follows only the instructions that Git attributes to a person.
    if layout.INSTRUCTIONS in paths:
        message = Message(f"Edit {layout.INSTRUCTIONS} by hand", (), {history.OPERATION: "edit"})
        draft = writer.transaction.build(parent, _LazyFiles(tree, [layout.INSTRUCTIONS]), message)
        identity = {
            "GIT_AUTHOR_NAME": "Owner",
            "GIT_AUTHOR_EMAIL": "owner@localhost",
            "GIT_COMMITTER_NAME": history.BRAIN_IDENTITY[0],
            "GIT_COMMITTER_EMAIL": history.BRAIN_IDENTITY[1],
        }
        parent = git.text(
            "commit-tree", f"{draft}^{{tree}}", "-p", parent, feed=str(message).encode(), env=identity
        )
    # Name even the commits that cancel out: a third clone may have a write and lack its undo.
    message = Message(subject, (), _TRAILERS | commit_messages.carries_trailers(lineage.carried))
    return (
        writer.transaction.build(parent, _LazyFiles(tree, paths), message)
        if paths or lineage.carried
        else parent
    )


# Clean-up after a purge


def mark_stale_objects(git: Git) -> None:
    """Record that objects from before a purge are here, or may arrive. The marker survives a kill."""
    write_atomically(git.directory / _STALE_OBJECTS_FILE, b"")


def unmark_stale_objects(git: Git) -> None:
    (git.directory / _STALE_OBJECTS_FILE).unlink(missing_ok=True)


def is_purge_pending(git: Git) -> bool:
    """Whether the log names a purge that has not rewritten the history yet. Hold the writer's lock."""
    pending = cleanup.pending_tasks(git)
    return bool(pending) and not purge_ids(git, git.head()).isdisjoint(pending)


def finish_cleanup(git: Git, progress: Progress) -> None:
    """Finish a pending `forget`, and drop stale objects. Call this without the writer's lock."""
    cleanup.finish(git, progress)
    if (git.directory / _STALE_OBJECTS_FILE).exists():
        with transaction(git, progress):
            progress("Dropping the old history", 0, None)
            # Other branches, tags and stashes may still reach the history from before the purge.
            head = git.text("rev-parse", "HEAD")
            purging.rewrite_refs(git, tombstones_at(git, head), progress, unchanged=[head])
            purging.drop_unreachable(git)
            unmark_stale_objects(git)
