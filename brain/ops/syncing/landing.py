"""Taking in the remote's commit: as it is, by a merge, or as content alone where one history is stale."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from brain.errors import Finding
from brain.formats import layout
from brain.gate.check import CHECKS
from brain.ops.forgetting import enforcing, finishing, marks, purging
from brain.ops.syncing import chores
from brain.ops.syncing.lineage import Lineage, purges
from brain.ops.syncing.merging import merge
from brain.progress import Progress
from brain.store import history
from brain.store.history import Message
from brain.text.words import counted
from brain.wiki.tree import Tree
from brain.write.writer import Writer

_TRAILERS = {history.OPERATION: history.SYNC, history.CHECKS: ", ".join(CHECKS)}


@dataclass(frozen=True, slots=True)
class _Files(Mapping[str, bytes | None]):
    """Read one at a time, as a first sync can bring a whole memory."""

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
        # The remote has only the old version of what is here.
        return []
    if lineage.ours_stale and lineage.theirs_stale:
        purging.require_possible(git)
    warnings = merge(tree, lineage.base, theirs, progress)
    if lineage.ours_stale:
        commit = _carried(writer, theirs, lineage, "Carry over what was written before a purge arrived")
    elif lineage.theirs_stale:
        commit = _carried(writer, ours, lineage, "Carry over what another clone wrote before the purge")
    elif lineage.base == ours:
        files = _against(tree, theirs)
        message = Message("Bring the books up to date with what arrived", (), _TRAILERS)
        commit = writer.held.build(theirs, files, message) if files else theirs
    else:
        count = int(git.text("rev-list", "--count", "--no-merges", f"{ours}..{theirs}", "--"))
        message = Message(f"Merge {counted(count, 'write')} from another clone", (), _TRAILERS)
        commit = writer.held.build(ours, tree.change, message, theirs)
    if lineage.ours_stale and lineage.theirs_stale:
        # Each side has purged something else, so neither history is clean until it is rewritten again.
        finishing.owe(git, min(purges(git, ours) - purges(git, theirs)))
    elif lineage.ours_stale or enforcing.forgets_more(tree):
        finishing.owe(git, None)
    if lineage.ours_stale and not lineage.theirs_stale:
        chores.owe_drop(git)
    if commit != ours:
        writer.held.advance(ours, commit)
    return warnings


def _against(tree: Tree, commit: str) -> _Files:
    """The files in which the tree differs from a commit."""
    paths = {*tree.change, *(delta.path for delta in history.deltas(tree.git, commit, tree.commit))}
    return _Files(
        tree, [path for path in sorted(paths) if tree.read(path) != tree.git.blob(f"{commit}:{path}")]
    )


def _carried(writer: Writer, parent: str, lineage: Lineage, subject: str) -> str:
    tree, git = writer.tree, writer.tree.git
    paths = _against(tree, parent).paths
    # Dream heeds only those instructions that Git says a person wrote.
    if layout.INSTRUCTIONS in paths:
        message = Message(f"Edit {layout.INSTRUCTIONS} by hand", (), {history.OPERATION: "edit"})
        draft = writer.held.build(parent, _Files(tree, [layout.INSTRUCTIONS]), message)
        identity = {
            "GIT_AUTHOR_NAME": "Owner",
            "GIT_AUTHOR_EMAIL": "owner@localhost",
            "GIT_COMMITTER_NAME": history.BRAIN_IDENTITY[0],
            "GIT_COMMITTER_EMAIL": history.BRAIN_IDENTITY[1],
        }
        parent = git.text(
            "commit-tree", f"{draft}^{{tree}}", "-p", parent, feed=str(message).encode(), env=identity
        )
    # Even work that comes to nothing is named: a third clone may have a write of it and lack its undo.
    message = Message(subject, (), _TRAILERS | marks.carrying(lineage.carried))
    return writer.held.build(parent, _Files(tree, paths), message) if paths or lineage.carried else parent
