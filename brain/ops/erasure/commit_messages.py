"""Commit messages in a rewritten history: scrubbing them, and the marks that identify a rewritten commit.

A mark is a hash of the commit's original id. The id itself is never written, because a host that has not
pruned yet would serve the old commit to anyone who names it.
"""

import re
from collections.abc import Collection
from hashlib import sha256

from brain.formats.phrases import Phrases
from brain.store import history
from brain.store.history import Commit

_WAS = "Brain-Was"
_CARRIES = "Brain-Carries"
_MARK_LINE = re.compile(rf"\n+{_WAS}: ([0-9a-f]+)\s*\Z")
_MARKS_PER_TRAILER = 10
OPERATION = re.compile(rf"^{history.OPERATION}: ([\w-]+)$", re.MULTILINE)
COUNT_ONLY_OPERATIONS = ("import", "dream", "forget", "init", "follow", history.SYNC)
"""The operations whose subject lines hold only counts, and no user text."""


def mark_of_id(identifier: str) -> str:
    return sha256(identifier.encode()).hexdigest()[:16]


def mark_of(commit: Commit) -> str:
    return commit.trailers.get(_WAS) or mark_of_id(commit.id)


def split_mark(message: str) -> tuple[str, str | None]:
    """The message without the mark that an earlier purge added, and that mark."""
    match = _MARK_LINE.search(message)
    return (f"{message[: match.start()]}\n", match[1]) if match else (message, None)


def mark_trailer(mark: str) -> str:
    return f"{_WAS}: {mark}\n"


def carries_trailers(marks: Collection[str]) -> dict[str, str]:
    """The trailers for a commit that contains other commits' changes without descending from them."""
    ordered = sorted(marks)
    rows = (
        ordered[start : start + _MARKS_PER_TRAILER] for start in range(0, len(ordered), _MARKS_PER_TRAILER)
    )
    return {f"{_CARRIES}-{number}": " ".join(row) for number, row in enumerate(rows, 1)}


def carried_marks(commit: Commit) -> list[str]:
    return [mark for key, row in commit.trailers.items() if key.startswith(_CARRIES) for mark in row.split()]


# Scrubbing messages


def generic_subject(operation: str) -> str:
    return f"{operation.capitalize()} (details forgotten)"


def scrub_message(phrases: Phrases, text: str, *, touched: bool) -> str:
    """Remove forgotten text from a commit message.

    Brain's messages list titles and paths, clipped so that a phrase may not match. A commit that `touched`
    forgotten text therefore loses the whole list.
    """
    operation = OPERATION.search(text)
    if not operation:
        return phrases.scrub(text)
    body, _, trailers = text.rstrip().rpartition("\n\n")
    new_body = body
    if touched:
        new_body = (
            body.partition("\n")[0]
            if operation[1] in COUNT_ONLY_OPERATIONS
            else generic_subject(operation[1])
        )
    new_body = phrases.scrub(new_body)
    return text if new_body == body else f"{new_body}\n\n{trailers}\n"
