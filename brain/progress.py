"""The callback through which long operations report progress. Only the CLI displays it."""

from collections.abc import Callable, Collection, Iterator
from typing import TypeVar

Progress = Callable[[str, int, int | None], None]
"""Called with the task's name, the number of items done, and the total if it is known."""

_T = TypeVar("_T")


def silent(task: str, done: int, total: int | None) -> None:
    """Reports nothing."""


def track(items: Collection[_T], task: str, progress: Progress) -> Iterator[_T]:
    """Yield the items, reporting progress before each and at the end."""
    for done, item in enumerate(items):
        progress(task, done, len(items))
        yield item
    if items:
        progress(task, len(items), len(items))
