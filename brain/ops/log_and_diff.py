"""The `log` and `diff` operations, and which commits have been undone."""

import difflib
from collections.abc import Iterator
from dataclasses import replace

from brain.ops.definition import checked_limit, operation
from brain.ops.erasure.scrubbed_history import ScrubbedHistory
from brain.ops.workspace import Workspace
from brain.results import Diff, LogEntry
from brain.store import history
from brain.store.git import Git
from brain.store.history import Commit
from brain.wiki.tree import Tree

UNDOES = "Brain-Undoes"
"""The trailer in which an undo names the commit that it reverts."""


def operation_of(commit: Commit) -> str:
    """The name of the operation that made a commit; `edit` for a person's commit."""
    return commit.trailers.get(history.OPERATION, "edit")


def undone_commits(git: Git) -> set[str]:
    """The ids of the commits that were undone, unless that undo was itself undone."""
    ids: set[str] = set()
    for commit in history.commits(git, f"--grep=^{UNDOES}: ", "HEAD", "--"):
        if commit.id not in ids:
            ids.add(commit.trailers.get(UNDOES, ""))
    return ids


@operation("reads")
def log(workspace: Workspace, *, limit: int = 20, path: str | None = None) -> list[LogEntry]:
    """Commits, newest first; with `path`, those that changed that file or folder of the tree."""
    if workspace.audience:
        with workspace.tree() as tree:
            return _scoped_log(tree, checked_limit(limit), path)
    with workspace.git() as git:
        return _log(git, checked_limit(limit), path)


@operation("reads")
def diff(workspace: Workspace, commit: str = "HEAD") -> Diff:
    """Show what a commit changed; by default the last."""
    if workspace.audience:
        with workspace.tree() as tree:
            return _scoped_diff(tree, commit)
    with workspace.git() as git:
        return _diff(git, commit)


def _log(git: Git, limit: int, path: str | None) -> list[LogEntry]:
    commits = history.commits(git, f"--max-count={limit}", "HEAD", "--", *filter(None, [path]))
    return [
        LogEntry(
            commit=commit.id,
            time=commit.time.isoformat(),
            author=commit.author,
            operation=operation_of(commit),
            subject=commit.subject,
            checks=_checks(commit),
        )
        for commit in map(ScrubbedHistory(git).commit, commits)
    ]


def _checks(commit: Commit) -> tuple[str, ...]:
    names = commit.trailers.get(history.CHECKS, "").split(", ")
    return tuple(name for name in names if name not in ("", "none"))


def _diff(git: Git, revision: str) -> Diff:
    commit = history.find_commit(git, revision)
    files, patches = ScrubbedHistory(git).patch(commit)
    return Diff(commit=commit.id, files=tuple(files), patch="".join(patches))


# Old versions of a file have no origin labels, so an audience sees only the lines that it can see today.


def _scoped_log(tree: Tree, limit: int, path: str | None) -> list[LogEntry]:
    if not tree.filtered_paths():
        return _log(tree.git, limit, path)
    entries = _log(tree.git, limit, path) if not path or tree.paths(path) else []
    # Hide the subjects: they may name a hidden page or session.
    return [replace(entry, subject=entry.operation.capitalize()) for entry in entries]


def _scoped_diff(tree: Tree, revision: str) -> Diff:
    if not tree.filtered_paths():
        return _diff(tree.git, revision)
    commit = history.find_commit(tree.git, revision)
    patches = dict(visible_patches(tree, commit))
    return Diff(commit=commit.id, files=tuple(patches), patch="".join(patches.values()))


def visible_patches(tree: Tree, commit: Commit) -> Iterator[tuple[str, str]]:
    """Each changed file's path and diff, limited to the lines that the tree's audience can see today."""
    for delta in history.changes_of(tree.git, commit):
        if visible := set(_lines(tree.read(delta.path))) - {""}:
            old, new = (
                [line for line in _lines(data) if line in visible] for data in delta.contents(tree.git)
            )
            if lines := list(
                difflib.unified_diff(old, new, f"a/{delta.path}", f"b/{delta.path}", lineterm="")
            ):
                yield delta.path, "".join(f"{line}\n" for line in lines)


def _lines(data: bytes | None) -> list[str]:
    return (data or b"").decode(errors="replace").splitlines()
