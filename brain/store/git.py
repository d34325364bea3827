"""Running Git commands in isolation from the user's environment and configuration."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import IO, Any, Self

from brain.errors import StoreError, UsageError
from brain.store.paths import git_folder, read_head

OBJECT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")

# Applied to every Git process, including those that contact a remote.
_BASE_SETTINGS = {"core.hooksPath": os.devnull, "core.fsmonitor": "false", "core.fsync": "committed"}
_SETTINGS = {
    "core.attributesFile": os.devnull,
    "core.excludesFile": os.devnull,
    "core.autocrlf": "false",
    "core.fileMode": "false",
    "core.ignoreStat": "false",
    "core.longpaths": "true",
    "core.useReplaceRefs": "false",
    "commit.gpgSign": "false",
    "grep.patternType": "basic",
    "log.follow": "false",
    "log.showSignature": "false",
    "i18n.commitEncoding": "UTF-8",
    "i18n.logOutputEncoding": "UTF-8",
    "core.quotePath": "false",
    # One pack per commit costs two fsyncs; loose objects would cost one each.
    "fastimport.unpackLimit": "0",
    "pack.compression": "3",
    "pack.windowMemory": "64m",
    # Without these limits, `cat-file` uses more memory with every pack that it reads.
    "core.deltaBaseCacheLimit": "16m",
    "core.packedGitWindowSize": "4m",
    "core.packedGitLimit": "32m",
}
_BUSY_SECONDS = 10.0
_LOW_DISK_BYTES = 1 << 18
# These commands load Git's index without needing it, and would fail on a damaged one.
_WITHOUT_INDEX = ("diff-tree", "log")


def decode_path(raw: bytes) -> str:
    return raw.decode(errors="surrogateescape")


def encode_path(path: str) -> bytes:
    return path.encode(errors="surrogateescape")


def quote_path(path: str) -> bytes:
    """Quote any path for fast-import."""
    return b'"%s"' % b"".join(b"\\%03o" % byte for byte in encode_path(path))


def os_string(text: str) -> str:
    """Convert text so that the operating system receives it as UTF-8, whatever the locale."""
    with contextlib.suppress(UnicodeError):
        if "\0" not in text:
            return os.fsdecode(encode_path(text))
    raise UsageError(f"{text!r} has a character that no path or name can have.")


def start_git(
    location: Sequence[str], settings: Mapping[str, str], arguments: Sequence[str], **options: Any
) -> "subprocess.Popen[bytes]":
    """Start Git. `location` holds the options that select the repository; `options` go to `Popen`."""
    configured = [
        part for name, value in {**_BASE_SETTINGS, **settings}.items() for part in ("-c", f"{name}={value}")
    ]
    try:
        return subprocess.Popen(["git", *location, *configured, *map(os_string, arguments)], **options)
    except FileNotFoundError:
        if (folder := options.get("cwd")) and not folder.is_dir():
            raise StoreError(f"The memory's folder {folder} is gone.") from None
        raise StoreError("Brain needs Git, and `git` is not on the PATH. Install Git.") from None


def _environment(*, isolated: bool) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    if not isolated:
        return inherited | {
            name: value for name, value in os.environ.items() if name.startswith("GIT_CONFIG_")
        }
    return inherited | {
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_ATTR_NOSYSTEM": "1",
        "GIT_LITERAL_PATHSPECS": "1",
        "GIT_OPTIONAL_LOCKS": "0",
        "LC_ALL": "C",
    }


class Git:
    """A Git repository. Close it after use: reading blobs keeps a child process running."""

    def __init__(self, root: Path, directory: Path | None = None) -> None:
        self.root = root
        self.directory = directory or git_folder(root)
        self.was_killed = False
        """Whether a command was killed by a signal, and so may have left a lock file."""
        self.known_commit: str | None = None
        """The commit that Git last gave or accepted as HEAD. `head` need not verify it again."""
        self._reader: subprocess.Popen[bytes] | None = None
        self._last_diff: dict[tuple[str, str], bytes] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        if reader := self._reader:
            self._reader = None
            with contextlib.suppress(OSError), reader:
                reader.kill()

    @cached_property
    def _isolated_environment(self) -> dict[str, str]:
        return _environment(isolated=True)

    def _start(
        self,
        arguments: Sequence[str],
        errors: int | IO[bytes],
        env: Mapping[str, str] | None = None,
        *,
        isolated: bool = True,
    ) -> "subprocess.Popen[bytes]":
        if arguments[0] in _WITHOUT_INDEX:
            env = {"GIT_INDEX_FILE": str(self.directory / "no-index"), **(env or {})}
        return start_git(
            [f"--git-dir={self.directory}", f"--work-tree={self.root}"],
            _SETTINGS,
            arguments,
            cwd=self.root,
            env=(self._isolated_environment if isolated else _environment(isolated=False)) | dict(env or {}),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
        )

    def run(self, *arguments: str, feed: bytes = b"", env: Mapping[str, str] | None = None) -> bytes:
        """Run a command and return its output. Retries while another Git, such as an editor's, has a lock."""
        deadline = time.monotonic() + _BUSY_SECONDS
        while True:
            with self._start(arguments, subprocess.PIPE, env) as process:
                output, errors = process.communicate(feed)
            if process.returncode == 0:
                return output
            if b".lock': File exists" not in errors or time.monotonic() > deadline:
                raise self._failure(arguments[0], errors, process.returncode)
            time.sleep(0.1)

    def text(self, *arguments: str, feed: bytes = b"", env: Mapping[str, str] | None = None) -> str:
        return self.run(*arguments, feed=feed, env=env).decode(errors="replace").strip()

    def attempt(self, *arguments: str, isolated: bool = True) -> str | None:
        """Run a command and return its output, or None if it fails."""
        with self._start(arguments, subprocess.DEVNULL, isolated=isolated) as process:
            output, _ = process.communicate()
        return output.decode(errors="replace").strip() if process.returncode == 0 else None

    def search(self, *arguments: str) -> bytes | None:
        """Run a command for which status 1 means "no match". None if it fails, or reports any problem."""
        with self._start(arguments, subprocess.PIPE) as process:
            output, errors = process.communicate()
        return output if process.returncode in (0, 1) and not errors else None

    def stream(self, arguments: Sequence[str], pieces: Iterable[bytes]) -> str:
        """Run a command, streaming `pieces` to its input. Its output must be small, or it deadlocks."""
        with tempfile.TemporaryFile() as errors, self._start(arguments, errors) as process:
            assert process.stdin
            with contextlib.suppress(BrokenPipeError):
                process.stdin.writelines(pieces)
            output, _ = process.communicate()
            if process.returncode:
                errors.seek(0)
                raise self._failure(arguments[0], errors.read(), process.returncode)
        return output.decode().strip()

    def head(self) -> str | None:
        """The id of the current commit, or None if there is none that Git can read."""
        commit = read_head(self.directory)
        if commit is None or commit != self.known_commit:
            commit = self.known_commit = self.attempt("rev-parse", "--quiet", "--verify", "HEAD^{commit}")
        return commit

    def raw_diff(self, old: str, new: str) -> bytes:
        """Run `diff-tree`. The last result is cached: the checkout and the catalog both need a write's."""
        output = self._last_diff.get((old, new)) or self.run(
            "diff-tree", "-r", "-z", "--no-renames", old, new
        )
        if OBJECT_ID.fullmatch(old) and OBJECT_ID.fullmatch(new):
            self._last_diff = {(old, new): output}
        return output

    def has(self, name: str) -> bool:
        """Whether the named object exists in this repository."""
        return self.attempt("cat-file", "-e", "--", name) is not None

    def not_on_a_branch(self) -> StoreError:
        return StoreError(f"{self.root} is not on a branch. Run `git switch -` there first.")

    def blob(self, name: str) -> bytes | None:
        """Read a blob by id or as `commit:path`. Returns None if it does not exist."""
        git_object = self.read(name)
        return git_object[1] if git_object and git_object[0] == "blob" else None

    def read(self, name: str) -> tuple[str, bytes] | None:
        """Read any object's type and content."""
        if "\n" in name:
            return None
        if self._reader is None:
            self._reader = self._start(["cat-file", "--batch"], subprocess.DEVNULL)
        request, reply = self._reader.stdin, self._reader.stdout
        assert request and reply
        try:
            request.write(encode_path(name) + b"\n")
            request.flush()
            header = reply.readline().split()
            # The header ends with the content's size. A newline follows the content.
            size = int(header[-1]) + 1 if header and header[-1].isdigit() else 0
            data = reply.read(size)
            if not header or len(data) < size:
                raise StoreError(f"Git could not read {name}. Run `git fsck` in {self.root}.")
        except BaseException:
            # Restart the reader, or the rest of this reply would be read as the next one.
            self.close()
            raise
        return (header[-2].decode(), data[:-1]) if size else None

    def _failure(self, command: str, errors: bytes, status: int) -> StoreError:
        self.was_killed |= status < 0
        stopped = f"it was stopped ({signal.strsignal(-status)})" if status < 0 else "it was stopped"
        cause = errors.decode(errors="replace").strip() or stopped
        # Git does not always say why it could not write.
        with contextlib.suppress(OSError):
            if shutil.disk_usage(self.directory).free < _LOW_DISK_BYTES:
                cause += " (the disk is full)"
        return StoreError(f"git {command} failed: {cause}")
