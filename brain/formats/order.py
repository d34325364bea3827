"""The order in which a session's turns were said, where it differs from the order of their numbers.

A turn that a later import finds gets the next number, wherever it was said. Times cannot place it:
many turns have none, and a quarter of those in an agent's log share their second with a neighbour.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby

_RUN = re.compile(r"t([1-9]\d{0,8})(?:-t([1-9]\d{0,8}))?")


@dataclass(frozen=True, slots=True)
class Order:
    runs: tuple[range, ...] = ()
    """Runs of turn numbers, which together hold each of 1 to N once. Later turns follow by number."""

    @classmethod
    def of(cls, numbers: Sequence[int]) -> "Order":
        """The order that lists all of a session's turns as given."""
        groups = (list(run) for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]))
        runs = [range(group[0][1], group[-1][1] + 1) for group in groups]
        # Without the last run, the order stays the same as the session grows.
        return cls(tuple(runs[:-1] if runs and runs[-1][-1] == len(numbers) else runs))

    @classmethod
    def parse(cls, texts: Iterable[str], turns: int) -> "Order":
        """Read runs such as `t1-t12`. If a hand edit made them lose or repeat a turn, they are ignored."""
        matches = filter(None, map(_RUN.fullmatch, texts))
        runs = tuple(range(int(match[1]), int(match[2] or match[1]) + 1) for match in matches)
        by_number = sorted(runs, key=lambda run: run.start)
        *starts, end = accumulate(map(len, by_number), initial=1)
        is_whole = all(runs) and starts == [run.start for run in by_number] and end <= turns + 1
        return cls(runs if is_whole else ())

    def texts(self) -> list[str]:
        return [f"t{run[0]}-t{run[-1]}" if len(run) > 1 else f"t{run[0]}" for run in self.runs]

    def position(self, number: int) -> int:
        """Where the turn comes, from 1."""
        passed = 0
        for run in self.runs:
            if number in run:
                return passed + number - run.start + 1
            passed += len(run)
        return number

    def numbers(self, positions: Iterable[int]) -> Iterator[int]:
        """The turns that come at these positions."""
        listed = [number for run in self.runs for number in run]
        return (listed[position - 1] if position <= len(listed) else position for position in positions)
