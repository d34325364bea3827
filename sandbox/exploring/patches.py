"""Unified diffs of a commit or of a staged change, for the files that an agent may see."""

import difflib
import re

from brain.errors import NotFoundError
from brain.ops.erasure.scrubbed_history import ScrubbedHistory
from brain.ops.log_and_diff import visible_patches
from brain.store import history
from brain.wiki.tree import Tree
from sandbox.exploring.paths import is_under, is_visible

_REVISION = re.compile(r"(?:[0-9a-f]{4,64}|HEAD)(?:~\d{0,6}|\^)?")
_NOT_SHOWN = re.compile(
    r"\A[^\n]*/\.|^(?:new file mode|deleted file mode|index \S+) 1[26]0000$", re.MULTILINE
)


def committed_patch(tree: Tree, revision: str, prefix: str) -> str:
    """A commit's diff. The commit must be in the tree's own history, not on another or a discarded branch."""
    git = tree.git
    commit = (
        history.find_commit(git, revision.replace("HEAD", tree.commit))
        if _REVISION.fullmatch(revision)
        else None
    )
    if commit is None or not history.is_ancestor(git, commit.id, tree.commit):
        raise NotFoundError(f"There is no commit {revision!r} in this memory's history. `log` lists them.")
    if tree.filtered_paths():
        patches = visible_patches(tree, commit)
        return "".join(patch for path, patch in patches if is_visible(path) and is_under(path, prefix))
    _, files = ScrubbedHistory(git).patch(commit, prefix)
    return "".join(file for file in files if not _NOT_SHOWN.search(file))


def staged_patch(tree: Tree, prefix: str) -> str:
    lines: list[str] = []
    for path in sorted(tree.change):
        if is_visible(path) and is_under(path, prefix):
            old, new = _lines(tree.base.read(path)), _lines(tree.read(path))
            lines += difflib.unified_diff(old, new, f"a/{path}", f"b/{path}", lineterm="")
    return "\n".join(lines)


def _lines(data: bytes | None) -> list[str]:
    return data.decode(errors="replace").removesuffix("\n").split("\n") if data else []
