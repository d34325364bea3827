"""How long work reports on itself. Only the CLI draws it."""

from collections.abc import Callable, Collection, Iterator
from typing import TypeVar

Progress = Callable[[str, int, int | None], None]
"""Called with what is being done, how many items are done, and how many there are, if that is known."""

_T = TypeVar("_T")


def silent(task: str, done: int, total: int | None) -> None:
    """Reports nothing."""


def track(items: Collection[_T], task: str, progress: Progress) -> Iterator[_T]:
    for done, item in enumerate(items):
        progress(task, done, len(items))
        yield item
    if items:
        progress(task, len(items), len(items))
