"""Grep over a tree, by Git. A pattern runs only in a child process, which is stopped if it takes too long."""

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
from sandbox.exploring.naming import is_under, is_visible

SECONDS = 15.0

_BEFORE_BYTES = 120
_SHOWN_BYTES = 400
_LONGEST_PATTERN = 1000


@dataclass(frozen=True, slots=True, order=True)
class Match:
    path: str
    line: int
    text: str
    """The line, or its part around the match between ellipses."""


def grep(tree: Tree, pattern: str, prefix: str, limit: int, *, ignore_case: bool, fixed: bool) -> list[Match]:
    """The first `limit` matching lines under the prefix, in order of path."""
    if not pattern or len(pattern) > _LONGEST_PATTERN or "\n" in pattern:
        raise UsageError(f"A pattern is one line of 1 to {_LONGEST_PATTERN} characters.")
    options = ["-F" if fixed else "-P", *["-i"] * ignore_case, "-e", pattern]
    change = {path: tree.read(path) for path in tree.change if is_under(path, prefix)}
    guessed = {path for (path,) in tree.rows("SELECT path FROM {db}.old_quotes WHERE {seen} AND guessed")}
    for path in (*guessed, layout.KNOWLEDGE_INDEX) if guessed else ():
        if is_under(path, prefix):
            change[path] = without_guesses(tree, path, tree.read(path) or b"")
    for path in tree.abridged() - change.keys():
        if is_under(path, prefix):
            change[path] = tree.read(path)
    git = _Grepper(tree.git.root, tree.git.directory)
    shows = cache(tree.shows)
    selection = [*options, tree.commit, "--", *filter(None, [prefix])]
    committed = git.matches(
        selection, f"{tree.commit}:", limit, lambda path: path not in change and shows(path)
    )
    return list(itertools.islice(heapq.merge(committed, _in_change(tree, change, options, limit)), limit))


def _in_change(tree: Tree, change: dict[str, bytes | None], options: list[str], limit: int) -> list[Match]:
    """By Git too, so that a pattern means the same in every file. No path of the change reaches the disk."""
    files = {f"{number:09}": path for number, path in enumerate(sorted(change)) if is_visible(path)}
    if not files:
        return []
    with tempfile.TemporaryDirectory() as folder:
        for name, path in files.items():
            Path(folder, name).write_bytes(change[path] or b"")
        git = _Grepper(Path(folder), tree.git.directory)
        found = git.matches(["--no-index", *options], "", limit, lambda path: True)
    return [Match(files[match.path], match.line, match.text) for match in found]


class _Grepper(Git):
    def matches(
        self, arguments: Sequence[str], lead: str, limit: int, takes: Callable[[str], bool]
    ) -> list[Match]:
        command = ["grep", "-z", "-n", "-I", "--column", "--no-color", *arguments]
        # In the C locale, case would be ignored only in ASCII.
        with (
            tempfile.TemporaryFile() as errors,
            self._start(command, errors, {"LC_ALL": "C.UTF-8"}) as process,
        ):
            found = _collect(process, lead, limit, takes)
            errors.seek(0)
            complaint = errors.read().decode(errors="replace").strip().removeprefix("fatal: ")
        if len(found) == limit or process.returncode in (0, 1):
            return found
        if "USE_LIBPCRE" in complaint and "-P" in arguments:
            dialect = arguments.index("-P")
            return self.matches([*arguments[:dialect], "-E", *arguments[dialect + 1 :]], lead, limit, takes)
        cause = complaint[:300] or f"it took more than {SECONDS:g} seconds"
        raise UsageError(
            f"The pattern could not be used: {cause}. Simplify it, or set `fixed` for plain text."
        )


def _collect(
    process: "subprocess.Popen[bytes]", lead: str, limit: int, takes: Callable[[str], bool]
) -> list[Match]:
    assert process.stdout
    timer = threading.Timer(SECONDS, process.kill)
    timer.start()
    try:
        matches = filter(None, (_match(record, lead) for record in process.stdout))
        wanted = (match for match in matches if takes(match.path) and is_visible(match.path))
        found = list(itertools.islice(wanted, limit))
        if len(found) < limit:
            process.wait()
        return found
    finally:
        timer.cancel()
        process.kill()


def _match(record: bytes, lead: str) -> Match | None:
    fields = record.rstrip(b"\r\n").split(b"\0", 3)
    # A file with a line end in its name arrives in pieces, and is no part of the memory.
    if len(fields) < 4 or not fields[0].startswith(lead.encode()):
        return None
    path, line, column, text = fields
    start = max(0, int(column) - _BEFORE_BYTES) if len(text) > _SHOWN_BYTES else 0
    shown = text[start : start + _SHOWN_BYTES].decode(errors="ignore")
    excerpt = "…" * (start > 0) + shown + "…" * (start + _SHOWN_BYTES < len(text))
    return Match(decode_path(path).removeprefix(lead), int(line), excerpt)
