"""Reading what a caller typed. A mistake here is bad usage, not a fault in the memory."""

import contextlib
from collections.abc import Iterator

from brain.errors import FormatError, UsageError
from brain.formats.times import start_of
from brain.logic.checks import check_goal
from brain.logic.parser import parse_fact, parse_goal
from brain.logic.syntax import Goal
from brain.logic.terms import Fact


@contextlib.contextmanager
def _typed() -> Iterator[None]:
    try:
        yield
    except FormatError as error:
        raise UsageError(str(error)) from None


def fact(text: str) -> Fact:
    with _typed():
        return parse_fact(text)


def goal(text: str) -> Goal:
    with _typed():
        parsed = parse_goal(text)
        check_goal(parsed)
        return parsed


def moment(time: str | None) -> float | None:
    with _typed():
        return start_of(time).timestamp() if time else None
