"""Runs `git grep` over a tree. A pattern runs only in a child process, which is killed if it is too slow."""

import heapq
import itertools
import subprocess
import tempfile
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from brain.errors import UsageError
from brain.formats import layout
from brain.store.git import Git, decode_path
from brain.store.guess_filter import without_guesses
from brain.wiki.tree import Tree
from sandbox.exploring.paths import is_under, is_visible

SECONDS = 15.0

_BEFORE_BYTES = 120
_SHOWN_BYTES = 400
_MAX_PATTERN_CHARS = 1000


@dataclass(frozen=True, slots=True, order=True)
class Match:
    path: str
    line: int
    text: str
    """The line, or its part around the match between ellipses."""


def git_grep(
    tree: Tree, pattern: str, prefix: str, limit: int, *, ignore_case: bool, fixed: bool
) -> list[Match]:
    """The first `limit` matching lines under the prefix, in order of path."""
    if not pattern or len(pattern) > _MAX_PATTERN_CHARS or "\n" in pattern:
        raise UsageError(f"A pattern is one line of 1 to {_MAX_PATTERN_CHARS} characters.")
    options = ["-F" if fixed else "-P", *["-i"] * ignore_case, "-e", pattern]
    change = {path: tree.read(path) for path in tree.change if is_under(path, prefix)}
    guessed = {path for (path,) in tree.rows("SELECT path FROM {db}.old_quotes WHERE {seen} AND guessed")}
    for path in (*guessed, layout.KNOWLEDGE_INDEX) if guessed else ():
        if is_under(path, prefix):
            change[path] = without_guesses(tree, path, tree.read(path) or b"")
    for path in tree.filtered_paths() - change.keys():
        if is_under(path, prefix):
            change[path] = tree.read(path)
    git = _Grepper(tree.git.root, tree.git.directory)
    shows = cache(tree.shows)
    selection = [*options, tree.commit, "--", *filter(None, [prefix])]
    committed = git.matches(
        selection, f"{tree.commit}:", limit, lambda path: path not in change and shows(path)
    )
    return list(
        itertools.islice(heapq.merge(committed, _grep_uncommitted(tree, change, options, limit)), limit)
    )


def _grep_uncommitted(
    tree: Tree, change: dict[str, bytes | None], options: list[str], limit: int
) -> list[Match]:
    """Search uncommitted files, also with Git, so that a pattern means the same everywhere.

    The files are written under numbers, so that none of their paths reaches the disk.
    """
    files = {f"{number:09}": path for number, path in enumerate(sorted(change)) if is_visible(path)}
    if not files:
        return []
    with tempfile.TemporaryDirectory() as folder:
        for name, path in files.items():
            Path(folder, name).write_bytes(change[path] or b"")
        git = _Grepper(Path(folder), tree.git.directory)
        results = git.matches(["--no-index", *options], "", limit, lambda path: True)
    return [Match(files[match.path], match.line, match.text) for match in results]


class _Grepper(Git):
    def matches(
        self, arguments: Sequence[str], path_prefix: str, limit: int, include: Callable[[str], bool]
    ) -> list[Match]:
        command = ["grep", "-z", "-n", "-I", "--column", "--no-color", *arguments]
        # In the C locale, case would be ignored only in ASCII.
        with (
            tempfile.TemporaryFile() as errors,
            self._start(command, errors, {"LC_ALL": "C.UTF-8"}) as process,
        ):
            results = _collect(process, path_prefix, limit, include)
            errors.seek(0)
            stderr = errors.read().decode(errors="replace").strip().removeprefix("fatal: ")
        if len(results) == limit or process.returncode in (0, 1):
            return results
        if "USE_LIBPCRE" in stderr and "-P" in arguments:
            dialect = arguments.index("-P")
            return self.matches(
                [*arguments[:dialect], "-E", *arguments[dialect + 1 :]], path_prefix, limit, include
            )
        cause = stderr[:300] or f"it took more than {SECONDS:g} seconds"
        raise UsageError(
            f"The pattern could not be used: {cause}. Simplify it, or set `fixed` for plain text."
        )


def _collect(
    process: "subprocess.Popen[bytes]", path_prefix: str, limit: int, include: Callable[[str], bool]
) -> list[Match]:
    assert process.stdout
    timer = threading.Timer(SECONDS, process.kill)
    timer.start()
    try:
        matches = filter(None, (_parse_match(record, path_prefix) for record in process.stdout))
        wanted = (match for match in matches if include(match.path) and is_visible(match.path))
        results = list(itertools.islice(wanted, limit))
        if len(results) < limit:
            process.wait()
        return results
    finally:
        timer.cancel()
        process.kill()


def _parse_match(record: bytes, path_prefix: str) -> Match | None:
    fields = record.rstrip(b"\r\n").split(b"\0", 3)
    # A file name with a newline arrives in pieces. Such a file is not part of the memory.
    if len(fields) < 4 or not fields[0].startswith(path_prefix.encode()):
        return None
    path, line, column, text = fields
    start = max(0, int(column) - _BEFORE_BYTES) if len(text) > _SHOWN_BYTES else 0
    shown = text[start : start + _SHOWN_BYTES].decode(errors="ignore")
    excerpt = "…" * (start > 0) + shown + "…" * (start + _SHOWN_BYTES < len(text))
    return Match(decode_path(path).removeprefix(path_prefix), int(line), excerpt)
