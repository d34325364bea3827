"""Reads a checkout's main branch, whichever branch is checked out and whatever its files hold.

Only the listing of branches runs in the checkout's repository. Objects are read through an empty repository
that borrows them, so no setting of the checkout applies: nothing is run, locked, fetched or written there.
"""

import contextlib
import re
import tempfile
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from brain.formats.layout import short_hash
from brain.store.git import Git, decode_path, encode_path

_USUAL_NAMES = ("main", "master", "trunk", "develop")
_NO_TRANSPORT = {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1"}
_COMMITS_AT_ONCE = 200
_EARLIER_COMMITS = 500
_MAX_SIDE_COMMITS = 250
_MAX_BYTES = 1 << 20
_REFLOG_ENTRY = re.compile(rb"^[0-9a-f]+ ([0-9a-f]{40,64}) [^\t\n]*> (\d+) [+-]\d+", re.MULTILINE)
_DAY = 86400


class File(NamedTuple):
    path: str
    blob: str | None
    """None for a link or a submodule."""


class Change(NamedTuple):
    old: File | None
    new: File | None


class Commit(NamedTuple):
    id: str
    time: int
    """When it was committed, which for a rebase or a squash is when it reached the branch."""
    parents: tuple[str, ...]


@contextlib.contextmanager
def open_mainline(git_folder: Path) -> Iterator["Mainline | None"]:
    """`git_folder` is the one that a repository's worktrees share. Yields None if it has no main branch."""
    with Git(git_folder, git_folder) as git:
        listing = git.run("for-each-ref", "--format=%(refname) %(objectname) %(symref)", env=_NO_TRANSPORT)
    branch, tips = _main_branch([line.split(" ") for line in decode_path(listing).split("\n")[:-1]])
    if not tips:
        yield None
        return
    with tempfile.TemporaryDirectory(prefix="brain-") as folder, Git(Path(folder), Path(folder)) as git:
        shallow = (git_folder / "shallow").read_bytes() if (git_folder / "shallow").is_file() else b""
        sha256 = b"[core]\nrepositoryformatversion=1\n[extensions]\nobjectformat=sha256\n"
        for name, data in {
            "HEAD": b"ref: refs/heads/none\n",
            "config": sha256 if len(tips[0]) == 64 else b"",
            "refs/.keep": b"",
            "objects/info/alternates": encode_path(f"{git_folder.as_posix()}/objects\n"),
            **({"shallow": shallow} if shallow else {}),
        }.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(data)
        yield Mainline(git, git_folder, branch, tips, short_hash(shallow.hex(), 12))


def _main_branch(refs: Sequence[Sequence[str]]) -> tuple[str, list[str]]:
    """The main branch's name and commits: the remote's first, then the local one."""
    commits = {name: commit for name, commit, _ in refs}
    default = next((target for name, _, target in refs if name == "refs/remotes/origin/HEAD"), "")
    places = ("refs/remotes/origin/", "refs/heads/")
    branches = {ref.removeprefix(place) for ref in commits for place in places if ref.startswith(place)}
    for name in (default.removeprefix(places[0]), *_USUAL_NAMES, *(branches if len(branches) == 1 else ())):
        if name in branches:
            return name, [commits[place + name] for place in places if place + name in commits]
    return "", []


class Mainline:
    def __init__(self, git: Git, git_folder: Path, branch: str, tips: Sequence[str], depth: str) -> None:
        self._git, self._git_folder = git, git_folder
        self.branch = branch
        self.depth = depth
        """Changes when a shallow clone gains or loses history."""
        self.files_read = 0
        self._before: dict[int, list[Commit]] = {}
        # Local commits count unless the remote has others, in which case the remote's branch is the truth.
        self.tip = tips[-1] if self.is_ancestor(tips[0], tips[-1]) else tips[0]

    def is_ancestor(self, commit: str, of: str) -> bool:
        return commit == of or self._git.attempt("merge-base", "--is-ancestor", commit, of) is not None

    def commits(self, *arguments: str) -> list[Commit]:
        """What `rev-list` selects along first parents, newest first."""
        return self._rev_list("--first-parent", *arguments)

    def commits_before(self, time: int) -> list[Commit]:
        """The branch's last commits up to that time."""
        if time not in self._before:
            self._before[time] = self.commits(f"-{_EARLIER_COMMITS}", f"--min-age={time}", self.tip)
        return self._before[time]

    @cached_property
    def _reflogs(self) -> list[list[tuple[int, str]]]:
        """For each worktree, when its HEAD moved and to which commit."""
        files = (self._git_folder / "logs/HEAD", *self._git_folder.glob("worktrees/*/logs/HEAD"))
        logs = (_REFLOG_ENTRY.findall(file.read_bytes()) for file in files if file.is_file())
        return [[(int(time), commit.decode()) for commit, time in log] for log in logs]

    def checked_out(self, time: float) -> set[str]:
        """The commit that each worktree was at then, as far as the reflogs go back."""
        earlier = ([commit for moved, commit in log if moved < int(time)] for log in self._reflogs)
        return {commits[-1] for commits in earlier if commits and self._git.read(commits[-1])}

    def was_in_use(self, time: float) -> bool:
        return any(abs(moved - time) <= _DAY for log in self._reflogs for moved, _ in log)

    def caught_up_to(self, time: int) -> int:
        """The date of the branch's newest commit that was checked out at `time`, or `time` if unknown."""
        bases = filter(None, (self._git.attempt("merge-base", at, self.tip) for at in self.checked_out(time)))
        return min(time, max((self.commits("-1", base)[0].time for base in bases), default=time))

    @cached_property
    def linked_folders(self) -> tuple[str, ...]:
        """The submodules and links at the tip. What is below them cannot be seen."""
        return tuple(f"{file.path}/" for file in self.files(self.tip) if not file.blob)

    def merged_by(self, merge: Commit) -> list[Commit]:
        if len(merge.parents) < 2:
            return []
        return self._rev_list("--no-merges", f"-{_MAX_SIDE_COMMITS}", merge.id, f"^{merge.parents[0]}")

    def _rev_list(self, *arguments: str) -> list[Commit]:
        output = self._git.text("rev-list", "--timestamp", "--parents", *arguments)
        lines = (line.split() for line in output.splitlines())
        return [Commit(commit, int(time), tuple(parents)) for time, commit, *parents in lines]

    def message(self, commit: str) -> str:
        found = self._git.read(commit)
        return found[1].partition(b"\n\n")[2].decode(errors="replace") if found else ""

    def files(self, commit: str, only: Sequence[str] = ()) -> list[File]:
        records = decode_path(self._git.run("ls-tree", "-r", "-z", commit, "--", *only)).split("\0")[:-1]
        entries = (record.partition("\t") for record in records)
        return [_file(path, *details.split()[::2]) for details, _, path in entries]

    def files_with(self, commit: str, words: Collection[str]) -> set[str] | None:
        """The paths of the files that hold any of the words. None if Git could not read them all."""
        patterns = (part for word in words for part in ("-e", word))
        output = self._git.search("grep", "-l", "-z", "-I", "-w", "-F", *patterns, commit)
        return (
            None if output is None else {name.partition(":")[2] for name in decode_path(output).split("\0")}
        )

    def read(self, file: File | None) -> bytes | None:
        """None if a partial clone lacks the file. One that is too large to be written by hand is empty."""
        if not (file and file.blob):
            return b""
        self.files_read += 1
        data = self._git.blob(file.blob)
        return b"" if data and len(data) > _MAX_BYTES else data

    def text_at(self, commit: str, path: str) -> str:
        return (self._git.blob(f"{commit}:{path}") or b"").decode(errors="replace")

    def diff(self, old: str, new: str, *, renames: bool = False) -> list[Change]:
        """Renames are left out where a partial clone lacks the files to compare."""
        arguments = ("diff-tree", "-r", "-z", old, new)
        output = self._git.search(*arguments, "-M", "-l2000") if renames else None
        return _changes(output or self._git.run(*arguments)).get("", [])

    def walk(self, commits: Sequence[Commit]) -> Iterator[tuple[Commit, list[Change]]]:
        """Each commit with its changes. A shallow clone's oldest commit has no parent, and is left out."""
        for start in range(0, len(commits), _COMMITS_AT_ONCE):
            batch = [commit for commit in commits[start : start + _COMMITS_AT_ONCE] if commit.parents]
            feed = "".join(f"{commit.id} {commit.parents[0]}\n" for commit in batch).encode()
            changes = _changes(self._git.run("diff-tree", "--stdin", "-r", "-z", feed=feed))
            yield from ((commit, changes.get(commit.id, [])) for commit in batch)


def _file(path: str, mode: str, blob: str) -> File:
    return File(path, blob if mode.startswith("100") else None)


def _changes(output: bytes) -> dict[str, list[Change]]:
    """Raw diffs by the id of the commit that heads them."""
    by_commit: dict[str, list[Change]] = {}
    fields, commit = iter(decode_path(output).split("\0")[:-1]), ""
    for field in fields:
        if not field.startswith(":"):
            commit = field
            continue
        old_mode, new_mode, old, new, status = field[1:].split()
        old_path = next(fields)
        new_path = next(fields) if status.startswith("R") else old_path
        by_commit.setdefault(commit, []).append(
            Change(
                None if status == "A" else _file(old_path, old_mode, old),
                None if status == "D" else _file(new_path, new_mode, new),
            )
        )
    return by_commit
