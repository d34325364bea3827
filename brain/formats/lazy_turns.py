"""A transcript's turns, read only on access, so that adding to a long session costs what is added."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar, overload

from brain.formats.session import Session, Turn

_Item = TypeVar("_Item")
_NO_PROMPT = re.compile(rb"## t\d+\n\n(?:tool|assistant)")


class Lazy(Sequence[_Item]):
    """One item for each turn in a valid transcript's UTF-8 bytes."""

    def __init__(self, data: bytes, offsets: Sequence[int], read: Callable[[int, str], _Item]) -> None:
        """`offsets` has the start of each turn, and the file's end. `read` takes a turn's number and text."""
        self.data, self.offsets, self._read = data, offsets, read
        self._items: dict[int, _Item] = {}

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @overload
    def __getitem__(self, index: int) -> _Item: ...
    @overload
    def __getitem__(self, index: slice) -> tuple[_Item, ...]: ...
    def __getitem__(self, index: int | slice) -> _Item | tuple[_Item, ...]:
        if isinstance(index, slice):
            return tuple(self[position] for position in range(len(self))[index])
        index = range(len(self))[index]
        if index not in self._items:
            text = self.data[self.offsets[index] : self.offsets[index + 1]].decode()
            self._items[index] = self._read(index + 1, text)
        return self._items[index]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and len(self) == len(other) and self[:] == tuple(other)

    def __hash__(self) -> int:
        return hash(self[:])

    def end_in(self, data: bytes, start: int) -> int | None:
        """Where all these turns but the last end in `data`, if they are there from `start` on.

        The last is left out because it gains a blank line when another follows.
        """
        settled = memoryview(self.data)[self.offsets[0] : self.offsets[-2]] if self else None
        return start + len(settled) if settled is not None and data.startswith(settled, start) else None


def unchanged_turns(old: Session | None, new: Session) -> int:
    """How many leading turns have the same bytes in both. It is 0 unless both were read lazily."""
    if not (old and isinstance(old.turns, Lazy) and isinstance(new.turns, Lazy)):
        return 0
    count, offsets = len(old.turns) - 1, new.turns.offsets
    is_same = count < len(new.turns) and old.turns.end_in(new.turns.data, offsets[0]) == offsets[count]
    return count if is_same else 0


def user_turns(session: Session) -> Iterator[Turn]:
    """The user's live turns, in the order in which they were said. Most other turns are not parsed."""
    turns = session.turns
    numbers = session.order.numbers(range(1, len(turns) + 1))
    if isinstance(turns, Lazy):
        data, offsets = turns.data, turns.offsets
        numbers = (number for number in numbers if not _NO_PROMPT.match(data, offsets[number - 1]))
    return (turn for number in numbers if (turn := turns[number - 1]).role == "user" and turn.live)
