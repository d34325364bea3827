"""The history as every reader is shown it: without what was forgotten since, whether or not it was purged."""

import difflib
import re
from collections.abc import Iterator
from dataclasses import replace

from brain.formats import deletions, layout
from brain.formats.encoding import split_lines
from brain.formats.tombstones import TombstoneFilter
from brain.ops.forgetting import messages, versions
from brain.ops.forgetting.scrubbing import Scrubber
from brain.store import history
from brain.store.git import Git
from brain.store.history import Commit, Delta

_FILE_START = re.compile(r"^(?=diff --git )", re.MULTILINE)
_PATCH = ("-p", "--no-renames", "--no-ext-diff", "--no-textconv", "--no-color")

Sides = tuple[bytes | None, bytes | None]


class ScrubbedHistory:
    def __init__(self, git: Git) -> None:
        self._git = git
        self.barrier = self._barrier_at("HEAD")
        self._scrubbers: dict[str | None, tuple[Scrubber, bool]] = {}

    def file(self, commit: str | None, path: str, blob: str | None) -> bytes | None:
        """A commit's file, which belongs at `barrier.path(path)`. None if it is absent or forgotten whole."""
        data = self._git.blob(blob) if blob else None
        if data is None or not self.barrier:
            return data
        if commit not in self._scrubbers:
            knew_all = set(self.barrier.entries) <= set(self._barrier_at(commit).entries)
            self._scrubbers[commit] = Scrubber(self.barrier), knew_all
        scrubber, knew_all = self._scrubbers[commit]
        if layout.is_generated(path) and not knew_all:
            return versions.old_index(scrubber, data, self._git.blob(f"HEAD:{path}"))
        versions.read_evidence(scrubber, path, data, lambda cited: self._git.blob(f"{commit}:{cited}"))
        return versions.scrubbed(scrubber, path, data)

    def commit(self, commit: Commit) -> Commit:
        """With its subject and author as a purge would leave them, and without its body."""
        if not self.barrier:
            return commit
        scrub, operation = self.barrier.phrases.scrub, commit.trailers.get(history.OPERATION)
        subject = scrub(commit.subject)
        if operation and operation not in messages.ONLY_COUNTING:
            deltas = (
                each for each in history.changes_of(self._git, commit) if not layout.is_generated(each.path)
            )
            if any(self._scrubbed(commit, delta) for delta in deltas):
                subject = messages.without_details(operation)
        return replace(commit, subject=subject, author=scrub(commit.author), body="")

    def patch(self, commit: Commit, prefix: str = "") -> tuple[list[str], list[str]]:
        """The paths that a commit changed, and a unified diff for each of those under the prefix."""
        paths, replaced = [], {}
        deltas = history.changes_of(self._git, commit)
        for delta in deltas:
            sides = self._scrubbed(commit, delta) if self.barrier else None
            if sides:
                replaced[delta.path] = sides
            if not sides or sides[0] != sides[1]:
                paths.append(self.barrier.path(delta.path))
        parent = commit.first_parent or history.empty_tree(self._git)
        if not replaced:
            output = self._git.run("diff-tree", *_PATCH, parent, commit.id, "--", *filter(None, [prefix]))
            return paths, list(filter(None, _FILE_START.split(output.decode(errors="replace"))))
        patches = []
        for delta in deltas:
            if delta.regular and f"{delta.path}/".startswith(prefix and f"{prefix}/"):
                old, new = replaced.get(delta.path) or self._stored(delta)
                if old != new:
                    patches.append("".join(_unified(self.barrier.path(delta.path), old, new)))
        return list(dict.fromkeys(paths)), patches

    def _barrier_at(self, commit: str | None) -> TombstoneFilter:
        return TombstoneFilter(deletions.parse(self._git.blob(f"{commit}:{layout.DELETIONS}")))

    def _stored(self, delta: Delta) -> Sides:
        old, new = (self._git.blob(blob) if blob else None for blob in (delta.old, delta.new))
        return old, new

    def _scrubbed(self, commit: Commit, delta: Delta) -> Sides | None:
        """The file before and after a commit, unless nothing of it is forgotten."""
        old = self.file(commit.first_parent, delta.path, delta.old)
        sides = old, self.file(commit.id, delta.path, delta.new)
        return sides if sides != self._stored(delta) or self.barrier.path(delta.path) != delta.path else None


def _unified(path: str, old: bytes | None, new: bytes | None) -> Iterator[str]:
    yield f"diff --git a/{path} b/{path}\n"
    names = ("/dev/null" if old is None else f"a/{path}", "/dev/null" if new is None else f"b/{path}")
    if b"\0" in (old or b"") + (new or b""):
        yield f"Binary files {names[0]} and {names[1]} differ\n"
        return
    before, after = (list(split_lines((data or b"").decode(errors="replace"))) for data in (old, new))
    for line in difflib.unified_diff(before, after, *names):
        yield line if line.endswith("\n") else f"{line}\n"
