"""A Git repository as a connector: the files and history of its HEAD.

Git is asked only for objects and commit messages, and diffs are computed here, so no filter, diff driver or
hook that the repository configures can run.
"""

import difflib
import posixpath
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

from brain.disk import absolute
from brain.errors import FormatError, NotFoundError, StoreError, UsageError
from brain.ops.sanitize import safe_text
from brain.store.git import Git, decode_path
from brain.text.words import counted
from dream.connectors.files import MAX_FILE_BYTES, IsHidden, MissingFileError, is_offered, text_of, too_large

# A partial clone would otherwise fetch a missing object with any command that its config names.
_NO_TRANSPORT = {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1"}
_FILE_MODES = ("100644", "100755")
_LOG = ("log", "--no-patch", "--no-notes", "--no-show-signature", "--no-color", "--date=short")
_BLOBS_AT_ONCE = 64
_FILES_SHOWN = 30
_COMMITS_SHOWN = 30


class Repository:
    def __init__(self, root: Path, memory: Path | None, is_hidden: IsHidden = lambda path: False) -> None:
        self._is_hidden = is_hidden
        self._root = root
        self._memory = memory

    def _git(self, *arguments: str, feed: bytes = b"") -> bytes:
        try:
            with Git(self._root, None if (self._root / ".git").exists() else self._root) as git:
                return git.run(*arguments, feed=feed, env=_NO_TRANSPORT)
        except OSError as error:
            raise StoreError(f"{self._root} cannot be read: {error.strerror}.") from None

    def _text(self, *arguments: str) -> str:
        return self._git(*arguments).decode(errors="replace").strip()

    def check(self) -> None:
        if self._memory and self._root == absolute(self._memory):
            raise UsageError(f"{self._root} is the memory itself, which is not evidence.")
        try:
            self._git("rev-parse", "--verify", "HEAD^{tree}")
        except StoreError:
            raise NotFoundError(f"{self._root} is not the top of a Git repository with a commit.") from None

    def _blobs(self, under: str) -> dict[str, tuple[str, int]]:
        """The id and size of each offered file at or below a path."""
        blobs = {}
        for record in self._git("ls-tree", "-r", "-z", "-l", "HEAD", *_pathspec(under)).split(b"\0")[:-1]:
            details, _, path = decode_path(record).partition("\t")
            mode, _, blob, size = details.split()
            if mode in _FILE_MODES and is_offered(path) and not self._is_hidden(posixpath.dirname(path)):
                if not size.isdecimal():
                    raise StoreError(f"This clone does not hold {path}, and a connector never fetches.")
                blobs[path] = blob, int(size)
        if under and not blobs:
            raise MissingFileError(f"No {under} is committed. List its folder to see what there is.")
        return blobs

    def _data(self, blobs: Sequence[str]) -> Iterator[bytes]:
        output, start = self._git("cat-file", "--batch", feed="\n".join((*blobs, "")).encode()), 0
        for _ in blobs:
            body = output.index(b"\n", start) + 1
            start = body + int(output[start:body].split()[-1]) + 1
            yield output[body : start - 1]

    def entries(self, folder: str) -> list[str]:
        paths = self._blobs(folder)
        if folder in paths:
            raise UsageError(f"{folder} is a file. Read it.")
        below = (path[len(folder) :].removeprefix("/").partition("/") for path in paths)
        return sorted({name + slash for name, slash, _ in below})

    def contents(self, under: str) -> Iterator[tuple[str, bytes]]:
        files = [(path, blob) for path, (blob, size) in self._blobs(under).items() if size <= MAX_FILE_BYTES]
        for start in range(0, len(files), _BLOBS_AT_ONCE):
            paths, blobs = zip(*files[start : start + _BLOBS_AT_ONCE], strict=True)
            yield from zip(paths, self._data(blobs), strict=True)

    def read(self, path: str) -> bytes:
        # Not MissingFileError, which would withdraw the turns of a file that is already cited.
        if self._is_hidden(posixpath.dirname(path)):
            raise UsageError(f"{path} belongs to another project, so it is not offered.")
        blob = self._blobs(path).get(path)
        if blob is None:
            raise MissingFileError(f"{path or 'The top'} is a folder. List it.")
        if blob[1] > MAX_FILE_BYTES:
            raise too_large(path)
        return self._git("cat-file", "blob", blob[0])

    def changed(self, path: str, commit: str = "HEAD") -> datetime:
        seconds = self._text(*_LOG, "-1", "--format=%ct", commit, *_pathspec(path))
        return datetime.fromtimestamp(int(seconds or 0), UTC)

    def log(self, path: str, skip: int) -> str:
        window = (f"--skip={skip}", f"--max-count={_COMMITS_SHOWN}")
        lines = self._text(*_LOG, *window, "--format=%h %ad %an: %s", "HEAD", *_pathspec(path)).split("\n")
        return "\n\n".join(line for line in lines if line and not self._changes_hidden_file(line.split()[0]))

    def _changes_hidden_file(self, commit: str) -> bool:
        """Such a commit is left out whole, because its message may describe the other project."""
        return any(self._is_hidden(posixpath.dirname(path)) for _, path in self._changes(commit, ""))

    def _changes(self, commit: str, path: str) -> list[tuple[str, str]]:
        """The raw diff entry and path of each file that differs from the commit's first parent."""
        parent = self._text("rev-list", "--parents", "-1", commit, "--").split()[1:2]
        raw = self._git(
            "diff-tree", "-r", "-z", "--root", "--no-commit-id", *parent, commit, *_pathspec(path)
        )
        fields = decode_path(raw).split("\0")[:-1]
        return list(zip(fields[::2], fields[1::2], strict=True))

    def commit(self, name: str) -> str:
        """The full id of a commit in HEAD's history. Stashes and other branches are not offered."""
        if not re.fullmatch(r"[0-9a-fA-F]{4,64}|HEAD(?:~\d{1,6})?", name):
            raise UsageError("Name a commit by its id, as the log gives it, or as HEAD or HEAD~N.")
        try:
            commit = self._text("rev-parse", "--verify", f"{name}^{{commit}}")
            self._git("merge-base", "--is-ancestor", commit, "HEAD")
        except StoreError:
            raise NotFoundError(f"There is no commit {name} in the history of HEAD.") from None
        if self._changes_hidden_file(commit):
            raise UsageError(f"Commit {name} changes another project's files, so it is not offered.")
        return commit

    def show(self, commit: str, path: str) -> str:
        """A commit's message, and its diff against its first parent."""
        message = self._text(*_LOG, "-1", "--format=commit %H%nAuthor: %an%nDate: %ad%n%n%B", commit, "--")
        changes = [change for change in self._changes(commit, path) if is_offered(change[1])]
        parts = [message, *(self._diff(*change) for change in changes[:_FILES_SHOWN])]
        if rest := changes[_FILES_SHOWN:]:
            names = "\n".join(name for _, name in rest)
            parts.append(f"{counted(len(rest), 'more file')} changed; give `path` to see one:\n{names}")
        return "\n\n".join(parts)

    def _diff(self, details: str, path: str) -> str:
        old_mode, new_mode, old, new, _ = details.removeprefix(":").split()
        try:
            before, after = self._lines(path, old_mode, old), self._lines(path, new_mode, new)
        except FormatError as error:
            return f"{path} changed. {error}"
        lines = difflib.unified_diff(before, after, f"a/{path}", f"b/{path}", lineterm="")
        return "\n".join(lines) or f"{path} changed."

    def _lines(self, path: str, mode: str, blob: str) -> list[str]:
        """Redact the whole file before diffing: a hunk may hold too little of a key to recognise it."""
        if mode not in _FILE_MODES:
            return []
        if int(self._text("cat-file", "-s", blob)) > MAX_FILE_BYTES:
            raise too_large(path)
        return safe_text(text_of(path, self._git("cat-file", "blob", blob))).splitlines()


def _pathspec(path: str) -> tuple[str, ...]:
    return ("--", path) if path else ("--",)
