"""Git history: commit messages and trailers, diffs, old versions of a file, and blame."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache, partial

from brain.errors import NotFoundError
from brain.store.git import Git, decode_path
from brain.text.words import clip

BRAIN_IDENTITY = ("Brain", "brain@localhost")
OPERATION = "Brain-Operation"
CHECKS = "Brain-Checks"
RUN = "Brain-Run"
INBOX = "Brain-Inbox"
"""Marks the commit of a Dream whose changes stay in the inbox until the owner decides on them."""
BY_HOOK = "Brain-Hook"
"""Marks an import of what the hooks found, which nobody asked for."""
SYNC = "sync"
CHECK_CODE = "check-code"

_SYMLINK, _REPOSITORY = "120000", "160000"
_TRAILER = re.compile(r"^(Brain-[\w-]+): (.*)$", re.MULTILINE)
_BLAME_ENTRY = re.compile(
    rb"^([0-9a-f]{40,64}) .*\n.*\nauthor-mail <(.*)>\n(?:.*\n)*?summary (.*)\n(?:.*\n)*?\t(.*)", re.MULTILINE
)
# What a page merge may rewrite: link targets, citation numbers, and the suffix of a duplicate field.
_CHANGED_BY_MERGE = re.compile(rb"(?<=\]\()[^)]*|(?<=\[cite:)\d+|(?:-merged)+(?=:)")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class Message:
    subject: str
    details: tuple[str, ...] = ()
    trailers: Mapping[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        """User text is clipped to one line after a prefix, so that it cannot be read as a trailer."""
        body = "\n".join(f"- {_one_line(detail, 100)}" for detail in self.details)
        trailers = "\n".join(f"{key}: {_one_line(value, 200)}" for key, value in self.trailers.items())
        return "\n\n".join(filter(None, (_one_line(self.subject, 72), body, trailers))) + "\n"


def _one_line(text: str, limit: int) -> str:
    return clip(_CONTROL.sub(" ", text), limit)


@dataclass(frozen=True, slots=True)
class Commit:
    id: str
    parents: tuple[str, ...]
    author: str
    time: datetime
    subject: str
    body: str
    trailers: Mapping[str, str]

    @property
    def first_parent(self) -> str | None:
        return self.parents[0] if self.parents else None


@dataclass(frozen=True, slots=True)
class Delta:
    """A changed path, with its blob id before and after. None means that the path is absent."""

    path: str
    old: str | None
    new: str | None
    regular: bool
    """False if the path is now a symlink or a submodule."""

    def contents(self, git: Git) -> tuple[bytes | None, bytes | None]:
        """The file's bytes before and after."""
        return git.blob(self.old) if self.old else None, git.blob(self.new) if self.new else None


def commits(git: Git, *selection: str, first_parent: bool = False) -> Iterator[Commit]:
    """Commits, newest first. With `first_parent`, skip the merged side of each merge."""
    order = "--first-parent" if first_parent else "--date-order"
    output = git.run("log", "-z", order, "--format=%H%n%P%n%an%n%aI%n%B", *selection)
    for record in filter(None, output.decode(errors="replace").split("\0")):
        identifier, parents, author, time, message = record.split("\n", 4)
        subject, _, rest = message.strip().partition("\n")
        trailers = dict(_TRAILER.findall(rest.rpartition("\n\n")[2]))
        body = _TRAILER.sub("", rest).strip()
        yield Commit(
            identifier, tuple(parents.split()), author, datetime.fromisoformat(time), subject, body, trailers
        )


def find_commit(git: Git, revision: str) -> Commit:
    identifier = git.attempt("rev-parse", "--quiet", "--verify", "--end-of-options", f"{revision}^{{commit}}")
    # rev-parse also accepts an exclusion such as `^HEAD`, which is not a commit.
    if not (identifier and identifier.isalnum()):
        raise NotFoundError(f"There is no commit {revision!r} in this memory. `brain log` lists them.")
    return next(commits(git, "-1", identifier, "--", first_parent=True))


def last_write(git: Git, commit: str) -> Commit | None:
    """The newest commit written by Brain. Any later commit was made by a person."""
    return next(commits(git, "-1", f"--grep=^{CHECKS}: ", commit, "--", first_parent=True), None)


def is_ancestor(git: Git, commit: str, of: str) -> bool:
    return git.attempt("merge-base", "--is-ancestor", commit, of) is not None


def empty_tree(git: Git) -> str:
    return git.text("hash-object", "-t", "tree", "--stdin")


def deltas(git: Git, old: str | None, new: str) -> list[Delta]:
    fields = git.raw_diff(old or empty_tree(git), new).split(b"\0")
    changes = []
    for header, path in zip(fields[0::2], fields[1::2], strict=False):
        _, mode, before, after, _ = header.decode().split()
        old_blob, new_blob = (blob if blob.strip("0") else None for blob in (before, after))
        changes.append(
            Delta(decode_path(path), old_blob, new_blob, regular=mode not in (_SYMLINK, _REPOSITORY))
        )
    return changes


def changes_of(git: Git, commit: Commit) -> list[Delta]:
    """What a commit changed, compared with its first parent."""
    return deltas(git, commit.first_parent, commit.id)


def versions(git: Git, commit: str, path: str, limit: int) -> Iterator[bytes]:
    """Up to `limit` versions of a file, newest first."""
    for identifier in git.text("rev-list", f"--max-count={limit}", commit, "--", path).split():
        if (data := git.blob(f"{identifier}:{path}")) is not None:
            yield data


def hand_written_lines(git: Git, commit: str, path: str) -> set[int]:
    """Numbers of the lines that a person wrote, including those that a page merge moved here."""
    return set(_hand_written_text(git, commit, path))


def _hand_written_text(git: Git, commit: str, path: str) -> dict[int, bytes]:
    """The text of hand-written lines by line number, without the parts that a merge rewrites."""
    blame = git.run("blame", "--line-porcelain", "--ignore-revs-file=", commit, "--", path)
    moved = cache(partial(_hand_written_in_deleted_files, git))
    lines = {}
    for line, (identifier, author, subject, text) in enumerate(_BLAME_ENTRY.findall(blame), 1):
        words = _CHANGED_BY_MERGE.sub(b"", text).strip()
        is_merged = bool(words) and subject.startswith(b"Merge ")
        if author != BRAIN_IDENTITY[1].encode() or (is_merged and words in moved(identifier.decode())):
            lines[line] = words
    return lines


def _hand_written_in_deleted_files(git: Git, commit: str) -> set[bytes]:
    names = git.run("diff-tree", "-r", "-z", "--no-commit-id", "--name-only", "--diff-filter=D", commit)
    paths = map(decode_path, filter(None, names.split(b"\0")))
    return {text for path in paths for text in _hand_written_text(git, f"{commit}^", path).values()}
