"""Counts, sums, derived facts and conflicts, over all the facts that a question is about."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set
from datetime import UTC, date, datetime, time
from decimal import Decimal
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING

from brain.logic.parser import parse_fact, parse_goal
from brain.logic.syntax import Signature, signature_of
from brain.logic.terms import Fact, Value, format_value
from brain.ops.context.date_notes import format_period
from brain.text.dates import Period, find_dates
from brain.text.english import content_roots
from brain.text.words import clip, counted
from brain.wiki import claims, rules
from brain.wiki.claims import StoredClaim
from brain.wiki.tree import Tree

if TYPE_CHECKING:
    from brain.truth.world import World

_Row = tuple[Value, ...]

_RELATIONS = 3
_GROUPS = 6
_LISTED = 12
_VALUE_CHARACTERS = 60
_SIGNS = {
    "dollar": "$",
    "buck": "$",
    "usd": "$",
    "euro": "€",
    "eur": "€",
    "gbp": "£",
    "yen": "¥",
    "rupee": "₹",
}
_CURRENCY = re.compile(rf"[$€£¥₹₩₽]|(?<![a-z])(?:{'|'.join(_SIGNS)})(?=s?\b)")


class Aggregator:
    """Reads a relation only when the question names it, or names a value in one of its facts."""

    def __init__(self, tree: Tree, question: str, now: datetime) -> None:
        self._tree = tree
        self._terms = content_roots(question)
        # A fact dated today holds from 00:00 UTC, which east of Greenwich may be yet to come.
        start = datetime.combine(now.date(), time.min, UTC)
        self._moment = max(now, start).timestamp()
        periods = [each.period for each in find_dates(question, now) if each.period]
        self._period = Period(min(p.start for p in periods), max(p.end for p in periods)) if periods else None

    @cached_property
    def _world(self) -> "World":
        from brain.truth.world import World  # Slow to load, and most questions name no relation.

        return World(self._tree, self._moment)

    def totals(self, found: Iterable[StoredClaim]) -> Iterator[str]:
        """`found` are the claims that best match the question."""
        facts = (parse_fact(fact) for held in found for fact in held.claim.facts)
        measured = (signature_of(f) for f in facts if _amounts(f.args) and self._named(f.args[1:]))
        named = (each for each in self._relations() if self._asks_for(each.name))
        for signature in list(dict.fromkeys((*measured, *named)))[:_RELATIONS]:
            if signature.arity > 1:
                yield from self._totals(signature)

    def derived(self) -> Iterator[str]:
        heads = {rule.head.signature for program in rules.programs(self._tree) for rule in program.rules}
        for signature in sorted(each for each in heads if self._asks_for(each.name))[:_RELATIONS]:
            variables = [f"X{index}" for index in range(signature.arity)]
            goal = f"{signature.name}({', '.join(variables)})" if variables else signature.name
            answers = self._world.answer(parse_goal(goal))
            rows = self._nearest([tuple(answer[name] for name in variables) for answer in answers])
            if facts := [str(Fact(signature.name, row)) for row in rows]:
                yield f"By the rules, as of today: {_listed(facts)}"

    def conflicts(self, shown: Iterable[StoredClaim]) -> Iterator[tuple[str, Sequence[str]]]:
        """Each open conflict that one of these claims is in, with the ids of all its claims."""
        ids = {held.id for held in shown if held.claim.facts and not held.claim.closed}
        if not ids:
            return
        from brain.truth.conflicts import find_conflicts  # Slow to load.

        for conflict in find_conflicts(self._world):
            if ids.intersection(conflict.claims):
                yield conflict.message, conflict.claims

    def _relations(self) -> Iterator[Signature]:
        """One step in the index for each relation, however many facts it has."""
        query = (
            "SELECT relation, arity FROM {db}.facts WHERE {seen} AND (relation, arity) >= (?, ?)"
            " ORDER BY relation, arity LIMIT 1"
        )
        last = Signature("", 0)
        while rows := self._tree.rows(query, last.name, last.arity + 1):
            last = Signature(*min(rows))
            yield last

    def _asks_for(self, relation: str) -> bool:
        terms = content_roots(relation)
        return bool(terms) and terms <= self._terms

    def _named(self, values: Iterable[Value]) -> Set[str]:
        return content_roots(" ".join(map(str, _labels(values)))) & self._terms

    def _nearest(self, rows: list[_Row]) -> list[_Row]:
        """In each place, the rows with a value that the question names; all, if it names none there."""
        for place in range(len(rows[0]) if rows else 0):
            named = {value for value in {row[place] for row in rows} if self._named([value])}
            rows = [row for row in rows if row[place] in named] or rows
        return rows

    def _totals(self, signature: Signature) -> Iterator[str]:
        moment = self._world.moment
        spans = sorted(self._world.spans(signature), key=lambda span: span.start)
        holding = {span.args: span for span in spans if span.start <= moment < span.end}
        alike: dict[tuple[Value, str], dict[_Row, date | None]] = defaultdict(dict)
        for row in self._nearest(list(holding)):
            currency = self._currency(holding[row].claim) if _amounts(row) else ""
            alike[row[0], currency][row] = _day_of(row, holding[row].start)
        for (_, currency), days in sorted(alike.items(), key=lambda item: -len(item[1]))[:_RELATIONS]:
            if len(days) > 1 or any(map(_amounts, days)):
                yield from self._scoped(signature.name, days, currency)

    def _currency(self, claim_id: str) -> str:
        """A fact's amount has no unit, but its claim's words do, and dollars are not added to euros."""
        held = claims.get(self._tree, claim_id)
        named = _CURRENCY.findall(held.claim.text.casefold()) if held else []
        return "/".join(sorted({_SIGNS.get(each, each) for each in named}))

    def _scoped(self, relation: str, days: dict[_Row, date | None], currency: str) -> Iterator[str]:
        """In the period that the question names, and in all: "this week" may not start when code thinks."""
        within = [row for row, day in days.items() if day and self._period and day in self._period]
        if self._period and any(days.values()):
            scope = f"in {format_period(self._period)}"
            yield from _summed(relation, within, scope, currency)
            if not within:
                yield f"{_pattern(relation, list(days))}: none recorded {scope}"
        if len(within) < len(days):
            yield from islice(_summed(relation, list(days), "in all", currency), 1 if within else None)


def _summed(relation: str, rows: list[_Row], scope: str, currency: str) -> Iterator[str]:
    """A count; where the facts hold amounts, a sum for each thing and one for all."""
    if not all(_amounts(row) for row in rows):
        values = [
            " ".join(clip(format_value(v), _VALUE_CHARACTERS) for v in row[1:]) for row in reversed(rows)
        ]
        yield f"{_pattern(relation, rows)}: {counted(len(rows), 'fact')} {scope}: {_listed(values)}"
        return
    groups: dict[_Row, list[_Row]] = defaultdict(list)
    for row in rows:
        groups[_labels(row)].append(row)
    largest = sorted(groups.values(), key=len, reverse=True)[:_GROUPS]
    for group in [rows, *largest] if len(groups) > 1 else largest:
        amounts = [_amounts(row)[0] for row in group]
        total = format_value(sum(amounts))
        line = f"{_pattern(relation, group)}: {counted(len(group), 'fact')} {scope}, sum {currency}{total}"
        yield line + (_working(amounts) if len(groups) == 1 or group is not rows else "")


def _working(amounts: list[Decimal]) -> str:
    if len(amounts) == 1:
        return ""
    mean = f"mean {format_value(Decimal(f'{sum(amounts) / len(amounts):.2f}'))}"
    if len(amounts) <= _LISTED:
        return f" = {' + '.join(map(format_value, amounts))}; {mean}"
    return f"; {mean}, least {format_value(min(amounts))}, most {format_value(max(amounts))}"


def _pattern(relation: str, rows: list[_Row]) -> str:
    """The values that all the rows share, and `_` where they differ."""
    columns = (set(column) for column in zip(*rows, strict=True))
    shared = (clip(format_value(*each), _VALUE_CHARACTERS) if len(each) == 1 else "_" for each in columns)
    return f"{relation}({', '.join(shared)})"


def _listed(items: list[str]) -> str:
    return ", ".join(items[:_LISTED]) + (f" and {len(items) - _LISTED:,} more" if items[_LISTED:] else "")


def _amounts(row: _Row) -> list[Decimal]:
    return [Decimal(value) for value in row[1:] if isinstance(value, int | Decimal)]


def _labels(values: Iterable[Value]) -> _Row:
    return tuple(value for value in values if not isinstance(value, int | Decimal | date))


def _day_of(row: _Row, start: float) -> date | None:
    stated = next((value for value in row if isinstance(value, date)), None)
    return stated or (datetime.fromtimestamp(start, UTC).date() if start > float("-inf") else None)
