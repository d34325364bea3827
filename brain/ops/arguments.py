"""Parses the facts, goals and times that a caller typed. A syntax error becomes a `UsageError`."""

import contextlib
from collections.abc import Iterator

from brain.errors import FormatError, UsageError
from brain.formats.times import start_of
from brain.logic.checks import check_goal
from brain.logic.parser import parse_fact, parse_goal
from brain.logic.syntax import Goal
from brain.logic.terms import Fact


@contextlib.contextmanager
def _as_usage_error() -> Iterator[None]:
    try:
        yield
    except FormatError as error:
        raise UsageError(str(error)) from None


def fact(text: str) -> Fact:
    with _as_usage_error():
        return parse_fact(text)


def goal(text: str) -> Goal:
    with _as_usage_error():
        parsed = parse_goal(text)
        check_goal(parsed)
        return parsed


def moment(time: str | None) -> float | None:
    """The start of a year, month, date or instant, as a Unix time."""
    with _as_usage_error():
        return start_of(time).timestamp() if time else None
