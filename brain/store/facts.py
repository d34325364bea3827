"""Facts as the catalog holds them: quick to load by the hundred thousand."""

import json
from collections.abc import Callable, Iterable, Iterator
from datetime import date
from decimal import Decimal

from brain.formats.claim import Claim
from brain.formats.times import start_of
from brain.logic.parser import parse_fact
from brain.logic.terms import Symbol, Value


def fact_rows(claim: Claim) -> Iterator[tuple[object, ...]]:
    ends = [start_of(time).timestamp() for time in (claim.until, claim.ended) if time]
    start = start_of(claim.since).timestamp() if claim.since else None
    for fact in map(parse_fact, claim.facts):
        args = json.dumps([_dump(value) for value in fact.args])
        yield fact.relation, len(fact.args), args, claim.closed, start, min(ends, default=None)


def _dump(value: Value) -> int | str:
    """The first character of a string gives its type."""
    if isinstance(value, int):
        return value
    return {Symbol: "y", str: "s", date: "d", Decimal: "n"}[type(value)] + str(value)


class _Values(dict[int | str, Value]):
    """Reads each distinct value once."""

    def __init__(self, symbol: Callable[[str], Symbol]) -> None:
        self._readers: dict[str, Callable[[str], Value]] = {
            "y": symbol,
            "s": str,
            "d": date.fromisoformat,
            "n": Decimal,
        }

    def __missing__(self, dumped: int | str) -> Value:
        value = self[dumped] = dumped if isinstance(dumped, int) else self._readers[dumped[0]](dumped[1:])
        return value


def load_arguments(dumped: Iterable[str], symbol: Callable[[str], Symbol]) -> list[tuple[Value, ...]]:
    load = _Values(symbol).__getitem__
    return [tuple(map(load, args)) for args in json.loads(f"[{','.join(dumped)}]")]
