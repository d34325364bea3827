"""Crash-safe commits: the writer's lock, the journal, and recovery.

A write first builds its commit in Git's object store, with no ref pointing to it. It then records the
commit's id in the journal, which is the point of no return. Moving the branch and updating the files are
idempotent, so any process that finds a journal completes them. The journal and the lock are in `.git`,
because `.brain` may be deleted at any time.
"""

import contextlib
import os
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping, MutableMapping
from operator import attrgetter
from pathlib import Path

from brain.disk import write_atomically
from brain.errors import StoreError
from brain.formats import layout
from brain.progress import Progress, silent, track
from brain.store import history, worktree
from brain.store.git import Git, os_string, quote_path
from brain.store.history import BRAIN_IDENTITY, OPERATION, Message
from brain.store.paths import JOURNAL, is_journalled, local_folder

_IN_MEMORY_BYTES = 8 << 20

_LOCK = "brain-writer"
_LOCK_WAIT_SECONDS = 600
WAITING_FOR_LOCK = "Waiting for another write"
"""The task that a writer reports as its progress while another has the lock."""
_ORPHAN_SECONDS = 2.0
_MAX_PACKS = 40
_MERGE_FACTOR, _MERGE_ALL = 8, 1000
"""A pack stays apart if it has this many times the objects of the smaller ones."""
_MAX_DELTAS = 200
"""A growing file is stored whole once in this many versions."""
_PATHS_LISTED = 20
_BYTE_EXACT = b"* -text -filter -ident -working-tree-encoding\n"
# Git 3 defaults to SHA-256 and reftable. Not every host or editor supports those, and hooks read the branch
# from the ref files without running Git.
_FORMATS = {"GIT_DEFAULT_HASH": "sha1", "GIT_DEFAULT_REF_FORMAT": "files"}
_GIT_LOCKS = ("*.lock", "refs/heads/**/*.lock", "reftable/*.lock")
_UNFINISHED = {"MERGE_HEAD": "merge", "rebase-merge": "rebase", "rebase-apply": "rebase"}


class Change(MutableMapping[str, bytes | None]):
    """A mapping from paths to their new content, or None to delete. A large change spills to disk."""

    def __init__(self, folder: str | None = None) -> None:
        self._spool = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES, dir=folder)  # noqa: SIM115
        self._extents: dict[str, tuple[int, int] | None] = {}

    def close(self) -> None:
        self._spool.close()

    def __getitem__(self, path: str) -> bytes | None:
        extent = self._extents[path]
        if extent is None:
            return None
        self._spool.seek(extent[0])
        return self._spool.read(extent[1])

    def __setitem__(self, path: str, data: bytes | None) -> None:
        self._extents[path] = (
            None if data is None else (self._spool.seek(0, os.SEEK_END), self._spool.write(data))
        )

    def __delitem__(self, path: str) -> None:
        del self._extents[path]

    def __contains__(self, path: object) -> bool:
        return path in self._extents

    def __iter__(self) -> Iterator[str]:
        return iter(self._extents)

    def __len__(self) -> int:
        return len(self._extents)


class Transaction:
    """Makes commits while the writer's lock is held. Get one from `transaction()`."""

    def __init__(self, git: Git, progress: Progress) -> None:
        self._git = git
        self._progress = progress
        self._journal = git.directory / JOURNAL
        self._max_packs = _MAX_PACKS

    def repack_afterwards(self) -> None:
        """A commit stores each file whole. Merging small packs turns a grown file's versions into deltas."""
        self._max_packs = 1

    def commit(self, parent: str | None, files: Mapping[str, bytes | None], message: Message) -> str:
        return self.advance(parent, self.build(parent, files, message))

    def build(
        self,
        parent: str | None,
        files: Mapping[str, bytes | None],
        message: Message,
        merged: str | None = None,
    ) -> str:
        """Create a commit without moving any ref. `merged` is its second parent."""
        script = self._fast_import_script(parent, files, message, merged)
        # Git would try each file as a delta of the unrelated one before it, which doubles the time.
        return self._git.stream(["fast-import", "--quiet", "--done", "--depth=0"], script)

    def advance(self, parent: str | None, commit: str) -> str:
        """Move the branch and the working tree from `parent` to `commit`."""
        self._write_journal(f"{commit} {parent or ''}")
        try:
            self._replay_journal()
        except (OSError, StoreError) as error:
            raise StoreError(
                f"The change is recorded, but its files could not all be written: {error}. "
                "The next command will finish them."
            ) from error
        if self._git.head() != commit:
            raise StoreError("Git moved the branch during this write, so nothing was written. Try again.")
        return commit

    def commit_edits(self, owner: str) -> str | None:
        """Commit hand edits, unchecked, with the user as author. Returns None if there are none."""
        git = self._git
        paths = worktree.paths_to_commit(git)
        if not paths:
            return None
        _reject_conflict_markers(git, paths)
        worktree.stage_paths(git, paths)
        parent = git.text("rev-parse", "HEAD")
        tree = worktree.write_tree(git, parent, paths)
        # If Git's index was lost, every file looked edited. Keep only the real changes.
        paths = [delta.path for delta in history.deltas(git, parent, tree)]
        if not paths:
            return None
        name = git.attempt("config", "user.name", isolated=False) or owner
        email = git.attempt("config", "user.email", isolated=False) or "owner@localhost"
        identity = {
            "GIT_AUTHOR_NAME": os_string(name) if any(map(str.isalnum, name)) else "Owner",
            "GIT_AUTHOR_EMAIL": os_string(email),
            "GIT_COMMITTER_NAME": BRAIN_IDENTITY[0],
            "GIT_COMMITTER_EMAIL": BRAIN_IDENTITY[1],
        }
        subject = f"Edit {paths[0] if len(paths) == 1 else f'{len(paths)} files'} by hand"
        message = Message(
            subject, tuple(paths[:_PATHS_LISTED]) if len(paths) > 1 else (), {OPERATION: "edit"}
        )
        commit = git.text("commit-tree", tree, "-p", parent, feed=str(message).encode(), env=identity)
        git.run("update-ref", "HEAD", commit, parent)
        return commit

    def _fast_import_script(
        self, parent: str | None, files: Mapping[str, bytes | None], message: Message, merged: str | None
    ) -> Iterator[bytes]:
        text = str(message).encode()
        yield b"commit refs/brain/new\nmark :1\n"
        name, email = BRAIN_IDENTITY
        yield f"committer {name} <{email}> {int(time.time())} {time.strftime('%z')}\n".encode()
        yield b"data %d\n%s\n" % (len(text), text)
        if parent:
            yield f"from {parent}\n".encode()
        if merged:
            yield f"merge {merged}\n".encode()
        for path in track(files.keys(), "Committing", self._progress):
            quoted = quote_path(path)
            data = files[path]
            yield (
                b"D %s\n" % quoted
                if data is None
                else b"M 644 inline %s\ndata %d\n%s\n" % (quoted, len(data), data)
            )
        # Resetting the ref stops Git from writing it, so a fast-import that outlives a killed writer changes
        # nothing.
        yield b"\nget-mark :1\nreset refs/brain/new\n\ndone\n"

    def _write_journal(self, entry: str) -> None:
        scratch = self._journal.with_suffix(".tmp")
        write_atomically(self._journal, entry.encode(), scratch=scratch, sync=bool(entry))

    def _replay_journal(self) -> None:
        """Complete the commit that the journal names, if any."""
        git = self._git
        commit, _, parent = self._journal.read_text(encoding="ascii", errors="replace").partition(" ")
        if not commit:
            return
        if (git.head() or "") == parent:
            try:
                git.run("update-ref", "HEAD", commit, parent)
                git.known_commit = commit
            except StoreError:
                if (git.head() or "") == parent:
                    raise
        if git.head() == commit or history.is_ancestor(git, commit, "HEAD"):
            # Imported late: it loads the parsers, and every reader imports this module.
            from brain.store.checkout import check_out

            check_out(git, history.deltas(git, parent or None, commit), self._progress)
        self._write_journal("")

    def _recover(self) -> None:
        if not self._journal.exists():
            return
        directory = self._git.directory
        for lock in [lock for pattern in _GIT_LOCKS for lock in directory.glob(pattern)]:
            # A Git child of the killed writer exits quickly, so an older lock file is stale.
            with contextlib.suppress(FileNotFoundError):
                while 0 <= time.time() - lock.stat().st_mtime < _ORPHAN_SECONDS:
                    time.sleep(0.05)
                lock.unlink()
        if has_pending_commit(self._git) and self._git.head():
            worktree.repair_index(self._git)
        self._replay_journal()

    def _prepare(self) -> None:
        directory = self._git.directory
        for entry, operation in _UNFINISHED.items():
            if (directory / entry).exists():
                raise StoreError(
                    f"A Git {operation} is unfinished in {self._git.root}. Finish or abort it first."
                )
        if not (directory / "HEAD").read_bytes().startswith(b"ref:") or (
            (directory / "reftable").is_dir() and not self._git.attempt("symbolic-ref", "--quiet", "HEAD")
        ):
            raise self._git.not_on_a_branch()
        attributes = directory / "info" / "attributes"
        existing = attributes.read_bytes() if attributes.exists() else b""
        # The last line that matches a path wins.
        if not existing.endswith(_BYTE_EXACT):
            attributes.parent.mkdir(exist_ok=True)
            attributes.write_bytes(existing + b"\n" + _BYTE_EXACT)
        self._write_journal("")

    def _release(self) -> None:
        # fast-import writes a crash report when the process feeding it dies.
        for report in self._git.directory.glob("fast_import_crash_*"):
            report.unlink(missing_ok=True)
        if self._journal.exists() and not self._journal.stat().st_size:
            self._repack()
            # Keep the empty journal after Git was killed: it tells the next write to clear stale lock files.
            if not self._git.was_killed:
                self._journal.unlink()

    def _repack(self) -> None:
        """Merge the packs with few objects. Each pack that stays apart has its own copy of a grown file."""
        packs = list(self._git.directory.glob("objects/pack/*.pack"))
        if len(packs) <= self._max_packs:
            return
        with contextlib.suppress(OSError):
            sizes = [
                status.st_size for status in sorted(map(Path.stat, packs), key=attrgetter("st_mtime_ns"))
            ]
            # Merge them all if that writes only a few times what the last commit did.
            factor = _MERGE_ALL if sum(sizes) <= _MERGE_FACTOR * sizes[-1] else _MERGE_FACTOR
            self._git.attempt("repack", "-d", "-q", f"--geometric={factor}", f"--depth={_MAX_DELTAS}")


def _reject_conflict_markers(git: Git, paths: list[str]) -> None:
    """Markers are the only sign of some unfinished merges, such as a failed `git stash pop`."""
    for path in paths:
        data = worktree.read(git.root, path) or b""
        # The conflict records that `sync` writes may quote markers.
        if b"<<<<<<< " not in data or layout.CONFLICT_RECORD.fullmatch(path):
            continue
        from brain.formats.merge import conflict_lines  # Keeps the Markdown code off the hooks' path.

        lines = conflict_lines(data)
        if len(lines) > len(conflict_lines(git.blob(f"HEAD:{path}") or b"")):
            raise StoreError(
                f"{path}:{lines[0]}: Git's conflict markers are in this file, so nothing was written. "
                "Keep the lines that you want, delete the markers, and try again."
            )


@contextlib.contextmanager
def transaction(
    git: Git, progress: Progress = silent, wait: float = _LOCK_WAIT_SECONDS
) -> Iterator[Transaction]:
    """Take the writer's lock, and first complete any interrupted write."""
    with writer_lock(git, progress, wait):
        opened = Transaction(git, progress)
        opened._recover()
        opened._prepare()
        try:
            yield opened
        finally:
            opened._release()


@contextlib.contextmanager
def writer_lock(git: Git, progress: Progress, wait: float) -> Iterator[None]:
    """Take the writer's lock without recovering an interrupted write."""
    from filelock import FileLock, Timeout

    lock, deadline = FileLock(git.directory / _LOCK), time.monotonic() + wait
    while not lock.is_locked:
        try:
            lock.acquire(timeout=min(wait, 0.25), poll_interval=0.02)
        except Timeout:
            if time.monotonic() >= deadline:
                raise StoreError(
                    f"Another process has been writing to {git.root} for {wait:.0f} s. Try again later."
                ) from None
            progress(WAITING_FOR_LOCK, 0, None)
    try:
        yield
    finally:
        lock.release()


def has_pending_commit(git: Git) -> bool:
    """Whether a journalled commit is still being checked out, so that the files may be inconsistent."""
    return is_journalled(git.directory)


def recover(git: Git) -> None:
    """For readers: complete an interrupted write, unless a live writer holds the lock."""
    if (git.directory / JOURNAL).exists():
        with contextlib.suppress(StoreError, OSError), transaction(git, wait=0):
            pass


def create_repository(root: Path, files: Mapping[str, bytes], message: Message) -> None:
    """Build the repository in a temporary folder, with its first commit journalled, and rename it."""
    root.mkdir(parents=True, exist_ok=True)
    root.chmod(0o700)
    # Use a unique name: a Git child of a killed attempt may still be writing to the old folder.
    scratch = Path(tempfile.mkdtemp(".git", "new-", local_folder(root)))
    with Git(root, scratch) as git:
        git.run("init", "--quiet", "--template=", "--initial-branch=main", env=_FORMATS)
        git.attempt("config", "--unset", "core.worktree")
        first = Transaction(git, silent)
        first._write_journal(first.build(None, files, message))
    scratch.rename(root / ".git")
    with Git(root) as git, transaction(git):
        for abandoned in scratch.parent.glob("new-*.git"):
            shutil.rmtree(abandoned, ignore_errors=True)
