"""Reads the history with forgotten text removed, as a purge would leave it. Every history view uses this."""

import difflib
import re
from collections.abc import Iterator
from dataclasses import replace

from brain.formats import deletions, layout
from brain.formats.encoding import split_lines
from brain.formats.tombstones import TombstoneFilter
from brain.ops.erasure import commit_messages, file_scrubbing
from brain.ops.erasure.scrubber import Scrubber
from brain.store import history
from brain.store.git import Git
from brain.store.history import Commit, Delta

_FILE_START = re.compile(r"^(?=diff --git )", re.MULTILINE)
_PATCH = ("-p", "--no-renames", "--no-ext-diff", "--no-textconv", "--no-color")

_Versions = tuple[bytes | None, bytes | None]


class ScrubbedHistory:
    def __init__(self, git: Git) -> None:
        self._git = git
        self.tombstones = tombstones_at(git, "HEAD")
        self._scrubbers: dict[str | None, tuple[Scrubber, bool]] = {}

    def file(self, commit: str | None, path: str, blob: str | None) -> bytes | None:
        """A commit's file, shown as `tombstones.scrub_path(path)`. None if absent or wholly forgotten."""
        data = self._git.blob(blob) if blob else None
        if data is None or not self.tombstones:
            return data
        if commit not in self._scrubbers:
            has_all_tombstones = set(self.tombstones.entries) <= set(tombstones_at(self._git, commit).entries)
            self._scrubbers[commit] = Scrubber(self.tombstones), has_all_tombstones
        scrubber, has_all_tombstones = self._scrubbers[commit]
        if layout.is_generated(path) and not has_all_tombstones:
            return file_scrubbing.scrub_old_index(scrubber, data, self._git.blob(f"HEAD:{path}"))
        file_scrubbing.load_cited_transcripts(
            scrubber, path, data, lambda cited: self._git.blob(f"{commit}:{cited}")
        )
        return file_scrubbing.scrub_file(scrubber, path, data)

    def commit(self, commit: Commit) -> Commit:
        """The commit with its subject and author scrubbed, and without its body."""
        if not self.tombstones:
            return commit
        scrub, operation = self.tombstones.phrases.scrub, commit.trailers.get(history.OPERATION)
        subject = scrub(commit.subject)
        if operation and operation not in commit_messages.COUNT_ONLY_OPERATIONS:
            deltas = (
                delta
                for delta in history.changes_of(self._git, commit)
                if not layout.is_generated(delta.path)
            )
            if any(self._scrubbed_versions(commit, delta) for delta in deltas):
                subject = commit_messages.generic_subject(operation)
        return replace(commit, subject=subject, author=scrub(commit.author), body="")

    def patch(self, commit: Commit, prefix: str = "") -> tuple[list[str], list[str]]:
        """The paths that a commit changed, and a unified diff for each of those under the prefix."""
        paths, replaced = [], {}
        deltas = history.changes_of(self._git, commit)
        for delta in deltas:
            sides = self._scrubbed_versions(commit, delta) if self.tombstones else None
            if sides:
                replaced[delta.path] = sides
            if not sides or sides[0] != sides[1]:
                paths.append(self.tombstones.scrub_path(delta.path))
        parent = commit.first_parent or history.empty_tree(self._git)
        if not replaced:
            output = self._git.run("diff-tree", *_PATCH, parent, commit.id, "--", *filter(None, [prefix]))
            return paths, list(filter(None, _FILE_START.split(output.decode(errors="replace"))))
        patches = []
        for delta in deltas:
            if delta.regular and f"{delta.path}/".startswith(prefix and f"{prefix}/"):
                old, new = replaced.get(delta.path) or delta.contents(self._git)
                if old != new:
                    patches.append("".join(_unified_diff(self.tombstones.scrub_path(delta.path), old, new)))
        return list(dict.fromkeys(paths)), patches

    def _scrubbed_versions(self, commit: Commit, delta: Delta) -> _Versions | None:
        """The scrubbed file before and after a commit, or None if scrubbing changes nothing."""
        old = self.file(commit.first_parent, delta.path, delta.old)
        sides = old, self.file(commit.id, delta.path, delta.new)
        return (
            sides
            if sides != delta.contents(self._git) or self.tombstones.scrub_path(delta.path) != delta.path
            else None
        )


def _unified_diff(path: str, old: bytes | None, new: bytes | None) -> Iterator[str]:
    yield f"diff --git a/{path} b/{path}\n"
    names = ("/dev/null" if old is None else f"a/{path}", "/dev/null" if new is None else f"b/{path}")
    if b"\0" in (old or b"") + (new or b""):
        yield f"Binary files {names[0]} and {names[1]} differ\n"
        return
    before, after = (list(split_lines((data or b"").decode(errors="replace"))) for data in (old, new))
    for line in difflib.unified_diff(before, after, *names):
        yield line if line.endswith("\n") else f"{line}\n"


def tombstones_at(git: Git, commit: str | None) -> TombstoneFilter:
    return TombstoneFilter(deletions.parse(git.blob(f"{commit}:{layout.DELETIONS}")) if commit else ())
