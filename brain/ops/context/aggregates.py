"""Counts, sums, derived facts and conflicts, computed over all the facts that a question is about."""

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

_MAX_RELATIONS = 3
_MAX_GROUPS = 6
_MAX_LISTED = 12
_VALUE_CHARACTERS = 60
_CURRENCY_SIGNS = {
    "dollar": "$",
    "buck": "$",
    "usd": "$",
    "euro": "€",
    "eur": "€",
    "gbp": "£",
    "yen": "¥",
    "rupee": "₹",
}
_CURRENCY = re.compile(rf"[$€£¥₹₩₽]|(?<![a-z])(?:{'|'.join(_CURRENCY_SIGNS)})(?=s?\b)")


class Aggregator:
    """Reads a relation only when the question names it, or names a value in one of its facts."""

    def __init__(self, tree: Tree, question: str, now: datetime) -> None:
        self._tree = tree
        self._terms = content_roots(question)
        # A fact dated today holds from 00:00 UTC, which may still be in the future east of Greenwich.
        start = datetime.combine(now.date(), time.min, UTC)
        self._moment = max(now, start).timestamp()
        periods = [mention.period for mention in find_dates(question, now) if mention.period]
        self._period = (
            Period(min(period.start for period in periods), max(period.end for period in periods))
            if periods
            else None
        )

    @cached_property
    def _world(self) -> "World":
        from brain.truth.world import World  # Slow to load, and most questions name no relation.

        return World(self._tree, self._moment)

    def totals(self, best_claims: Iterable[StoredClaim]) -> Iterator[str]:
        """`best_claims` are the claims that best match the question."""
        facts = (parse_fact(fact) for stored in best_claims for fact in stored.claim.facts)
        measured = (
            signature_of(fact) for fact in facts if _amounts(fact.args) and self._terms_named(fact.args[1:])
        )
        named = (signature for signature in self._relations() if self._asks_for(signature.name))
        for signature in list(dict.fromkeys((*measured, *named)))[:_MAX_RELATIONS]:
            if signature.arity > 1:
                yield from self._totals(signature)

    def derived(self) -> Iterator[str]:
        heads = {rule.head.signature for program in rules.programs(self._tree) for rule in program.rules}
        for signature in sorted(head for head in heads if self._asks_for(head.name))[:_MAX_RELATIONS]:
            variables = [f"X{index}" for index in range(signature.arity)]
            goal = f"{signature.name}({', '.join(variables)})" if variables else signature.name
            answers = self._world.answer(parse_goal(goal))
            rows = self._narrow_rows([tuple(answer[name] for name in variables) for answer in answers])
            if facts := [str(Fact(signature.name, row)) for row in rows]:
                yield f"By the rules, as of today: {_format_list(facts)}"

    def conflicts(self, shown: Iterable[StoredClaim]) -> Iterator[tuple[str, Sequence[str]]]:
        """The message and claim ids of each open conflict that involves a shown claim."""
        ids = {stored.id for stored in shown if stored.claim.facts and not stored.claim.closed}
        if not ids:
            return
        from brain.truth.conflicts import find_conflicts  # Slow to load.

        for conflict in find_conflicts(self._world):
            if ids.intersection(conflict.claims):
                yield conflict.message, conflict.claims

    def _relations(self) -> Iterator[Signature]:
        """List the relations with one index seek each, however many facts they have."""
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

    def _terms_named(self, values: Iterable[Value]) -> Set[str]:
        return content_roots(" ".join(map(str, _labels(values)))) & self._terms

    def _narrow_rows(self, rows: list[_Row]) -> list[_Row]:
        """For each column, keep the rows whose value the question names, if it names any."""
        for column in range(len(rows[0]) if rows else 0):
            named = {value for value in {row[column] for row in rows} if self._terms_named([value])}
            rows = [row for row in rows if row[column] in named] or rows
        return rows

    def _totals(self, signature: Signature) -> Iterator[str]:
        moment = self._world.moment
        spans = sorted(self._world.spans(signature), key=lambda span: span.start)
        holding = {span.args: span for span in spans if span.start <= moment < span.end}
        groups: dict[tuple[Value, str], dict[_Row, date | None]] = defaultdict(dict)
        for row in self._narrow_rows(list(holding)):
            currency = self._currency(holding[row].claim) if _amounts(row) else ""
            groups[row[0], currency][row] = _day_of(row, holding[row].start)
        for (_, currency), days in sorted(groups.items(), key=lambda item: -len(item[1]))[:_MAX_RELATIONS]:
            if len(days) > 1 or any(map(_amounts, days)):
                yield from self._totals_by_period(signature.name, days, currency)

    def _currency(self, claim_id: str) -> str:
        """Facts have no units, so read the currency from the claim, to avoid adding dollars to euros."""
        stored = claims.get(self._tree, claim_id)
        named = _CURRENCY.findall(stored.claim.text.casefold()) if stored else []
        return "/".join(sorted({_CURRENCY_SIGNS.get(name, name) for name in named}))

    def _totals_by_period(self, relation: str, days: dict[_Row, date | None], currency: str) -> Iterator[str]:
        """Totals for the named period and overall, because "this week" is ambiguous."""
        in_period = [row for row, day in days.items() if day and self._period and day in self._period]
        if self._period and any(days.values()):
            scope = f"in {format_period(self._period)}"
            yield from _total_lines(relation, in_period, scope, currency)
            if not in_period:
                yield f"{_pattern(relation, list(days))}: none recorded {scope}"
        if len(in_period) < len(days):
            yield from islice(
                _total_lines(relation, list(days), "in all", currency), 1 if in_period else None
            )


def _total_lines(relation: str, rows: list[_Row], scope: str, currency: str) -> Iterator[str]:
    """A count or, if the facts have amounts, a sum for each item and an overall sum."""
    if not all(_amounts(row) for row in rows):
        values = [
            " ".join(clip(format_value(v), _VALUE_CHARACTERS) for v in row[1:]) for row in reversed(rows)
        ]
        yield f"{_pattern(relation, rows)}: {counted(len(rows), 'fact')} {scope}: {_format_list(values)}"
        return
    groups: dict[_Row, list[_Row]] = defaultdict(list)
    for row in rows:
        groups[_labels(row)].append(row)
    largest = sorted(groups.values(), key=len, reverse=True)[:_MAX_GROUPS]
    for group in [rows, *largest] if len(groups) > 1 else largest:
        amounts = [_amounts(row)[0] for row in group]
        total = format_value(sum(amounts))
        line = f"{_pattern(relation, group)}: {counted(len(group), 'fact')} {scope}, sum {currency}{total}"
        yield line + (_sum_details(amounts) if len(groups) == 1 or group is not rows else "")


def _sum_details(amounts: list[Decimal]) -> str:
    if len(amounts) == 1:
        return ""
    mean = f"mean {format_value(Decimal(f'{sum(amounts) / len(amounts):.2f}'))}"
    if len(amounts) <= _MAX_LISTED:
        return f" = {' + '.join(map(format_value, amounts))}; {mean}"
    return f"; {mean}, least {format_value(min(amounts))}, most {format_value(max(amounts))}"


def _pattern(relation: str, rows: list[_Row]) -> str:
    """The values that all the rows share, and `_` where they differ."""
    columns = (set(column) for column in zip(*rows, strict=True))
    shared = (
        clip(format_value(*values), _VALUE_CHARACTERS) if len(values) == 1 else "_" for values in columns
    )
    return f"{relation}({', '.join(shared)})"


def _format_list(items: list[str]) -> str:
    return ", ".join(items[:_MAX_LISTED]) + (
        f" and {len(items) - _MAX_LISTED:,} more" if items[_MAX_LISTED:] else ""
    )


def _amounts(row: _Row) -> list[Decimal]:
    return [Decimal(value) for value in row[1:] if isinstance(value, int | Decimal)]


def _labels(values: Iterable[Value]) -> _Row:
    return tuple(value for value in values if not isinstance(value, int | Decimal | date))


def _day_of(row: _Row, start: float) -> date | None:
    stated = next((value for value in row if isinstance(value, date)), None)
    return stated or (datetime.fromtimestamp(start, UTC).date() if start > float("-inf") else None)
