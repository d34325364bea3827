"""Knowing a commit again after a purge has changed its id.

A mark is a hash of the id that the commit first had. The id itself is never written: a host that has not
pruned yet would give the old commit to anyone who names it.
"""

import re
from collections.abc import Collection
from hashlib import sha256

from brain.store.history import Commit

_WAS = "Brain-Was"
_CARRIES = "Brain-Carries"
_LINE = re.compile(rf"\n+{_WAS}: ([0-9a-f]+)\s*\Z")
_IN_A_TRAILER = 10


def of_id(identifier: str) -> str:
    return sha256(identifier.encode()).hexdigest()[:16]


def of(commit: Commit) -> str:
    return commit.trailers.get(_WAS) or of_id(commit.id)


def split(message: str) -> tuple[str, str | None]:
    """A message without the mark that an earlier purge gave it, and that mark."""
    found = _LINE.search(message)
    return (f"{message[: found.start()]}\n", found[1]) if found else (message, None)


def trailer(mark: str) -> str:
    return f"{_WAS}: {mark}\n"


def carrying(marks: Collection[str]) -> dict[str, str]:
    """The trailers of a commit that holds the work of others without descending from them."""
    ordered = sorted(marks)
    rows = (ordered[start : start + _IN_A_TRAILER] for start in range(0, len(ordered), _IN_A_TRAILER))
    return {f"{_CARRIES}-{number}": " ".join(row) for number, row in enumerate(rows, 1)}


def carried_by(commit: Commit) -> list[str]:
    return [mark for key, row in commit.trailers.items() if key.startswith(_CARRIES) for mark in row.split()]
