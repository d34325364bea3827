"""Splits a long list into pages. The second page of `sessions.html` is `sessions.2.html`."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from brain.errors import NotFoundError

PER_PAGE = 50

_NUMBERED = re.compile(r"(.+)\.([2-9]|[1-9][0-9]{1,5})\.html")
_NEARBY = 2
_T = TypeVar("_T")


def split_url(url: str) -> tuple[str, int]:
    """The URL of a list's first page, and the number of the page that `url` names."""
    match = _NUMBERED.fullmatch(url)
    return (f"{match[1]}.html", int(match[2])) if match else (url, 1)


@dataclass(frozen=True, slots=True)
class Paged(Generic[_T]):
    first_url: str
    items: Sequence[_T]
    number: int = 1

    def __post_init__(self) -> None:
        if self.number > self.last:
            raise NotFoundError("The list does not have this many pages.")

    @property
    def last(self) -> int:
        return max(len(self.items) - 1, 0) // PER_PAGE + 1

    @property
    def shown(self) -> Sequence[_T]:
        return self.items[(self.number - 1) * PER_PAGE : self.number * PER_PAGE]

    @property
    def nearby(self) -> list[int]:
        """The numbers of the pages to link to."""
        around = range(max(self.number - _NEARBY, 1), min(self.number + _NEARBY, self.last) + 1)
        return sorted({1, *around, self.last})

    def url(self, number: int) -> str:
        return self.first_url if number == 1 else f"{self.first_url.removesuffix('.html')}.{number}.html"

    def urls(self) -> Iterator[str]:
        return map(self.url, range(1, self.last + 1))
