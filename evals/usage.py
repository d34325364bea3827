"""Refusing arguments before any work is done."""

from collections.abc import Collection, Iterable
from pathlib import Path

from brain.errors import UsageError

MODES = ("lexical", "hybrid")
"""Without `auto`, under which a report could not say what was measured."""

_MOST_LISTED = 20


def require_known(what: str, given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            listed = ", ".join(list(known)[:_MOST_LISTED]) + (", …" if len(known) > _MOST_LISTED else "")
            raise UsageError(f"There is no {what} {name!r}. Choose from {listed}.")


def require_empty(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{folder} is not an empty folder. Name a new or empty one.")
