"""Validate arguments before an eval does any work."""

from collections.abc import Collection, Iterable
from pathlib import Path

from brain.errors import UsageError

MODES = ("lexical", "hybrid")
"""`auto` is excluded, because a report could not say which mode was measured."""

_MAX_LISTED = 20


def require_known(noun: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            listed = ", ".join(list(known)[:_MAX_LISTED]) + (", …" if len(known) > _MAX_LISTED else "")
            raise UsageError(f"There is no {noun} {name!r}. Choose from {listed}.")


def require_empty(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{folder} is not an empty folder. Name a new or empty one.")
