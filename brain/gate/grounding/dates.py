"""Whether the dates in a statement, and its `since` and `until`, are given by its evidence."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, date
from functools import lru_cache

from brain.gate.grounding import vocabulary
from brain.gate.grounding.inputs import Fault, Statement
from brain.gate.grounding.parsing import ParsedText, intentions, parse_text
from brain.gate.grounding.sources import EvidenceSet, Source
from brain.gate.grounding.vocabulary import roots
from brain.text.dates import DateMention, Period, find_dates, parse_period, shift
from brain.text.english import is_past, root


@lru_cache(maxsize=512)
def _dates(text: str, today: date | None) -> tuple[DateMention, ...]:
    return tuple(find_dates(text, today))


def _said(source: Source) -> tuple[DateMention, ...]:
    """The dates in a turn, each once for every way to read it."""
    found = _dates(source.text, source.time.date() if source.time else None)
    others = (
        replace(said, period=said.alternative, alternative=said.period) for said in found if said.alternative
    )
    return (*found, *others)


def _all_said(grounds: EvidenceSet) -> list[DateMention]:
    return [mention for source in grounds.sources for mention in _said(source)]


def turn_dates(grounds: EvidenceSet) -> set[date]:
    """The days of the cited turns and of their sessions, in their own zone and in UTC."""
    times = [time for source in grounds.cited for time in (source.time, source.session.started) if time]
    return {day for time in times for day in (time.date(), time.astimezone(UTC).date())}


def supports_year(year: int, grounds: EvidenceSet) -> bool:
    period = parse_period(str(year))
    return period is not None and supports_period(period, grounds)


def supports_period(period: Period, grounds: EvidenceSet) -> bool:
    return any(day in period for day in turn_dates(grounds)) or _is_stated(period, grounds)


def _is_stated(period: Period, grounds: EvidenceSet) -> bool:
    return any(_fits(period, mention) for mention in _all_said(grounds))


def _fits(period: Period, said: DateMention) -> bool:
    """A claim may be vaguer than what was said, but not more exact."""
    if said.period is None:
        return False
    if said.kind == "duration":
        return said.period.start in period
    if said.kind == "weekday" and period.days == 1:
        return (period.start - said.period.start).days in (-7, 0, 7)
    if period.days >= said.period.days or ".." in said.key:
        return period.overlaps(said.period) and (period.days > 1 or said.period.days <= 7)
    # A week may go by its first or middle day, and a weekend by either of its days.
    named_by = (said.period.start, shift(said.period.start, said.period.days // 2, "day"))
    return said.period.days <= 7 and period.start in named_by


def check_dates(claim: ParsedText, grounds: EvidenceSet) -> Iterator[Fault]:
    for mention in claim.dates:
        text = claim.text[mention.start : mention.end]
        if mention.kind == "duration":  # its count is checked as a number
            if root(mention.key.split()[-1]) not in grounds.roots and not _is_given(mention, text, grounds):
                yield unsupported_date(text, claim.text, grounds)
        elif re.match(r"(?i)the (?:next|following|previous) ", text):
            continue  # counted from some event, and not from the day of the telling
        elif not _is_given(mention, text, grounds):
            yield unsupported_date(text, claim.text, grounds)
        elif len(claim.dates) == 1 and _misdates(claim, mention, grounds):
            yield replace(unsupported_date(text, claim.text, grounds), heuristic=True)


def _is_given(mention: DateMention, text: str, grounds: EvidenceSet) -> bool:
    said = _all_said(grounds)
    if any(other.key == mention.key for other in said):
        return True
    if re.search(rf"(?<!\w){re.escape(text.lower())}(?!\w)", grounds.folded):
        return True
    if mention.key == "-1 weekend" and text.lower().endswith("the weekend") and "weekend" in grounds.roots:
        return not any(other.key.endswith("weekend") for other in said)
    if mention.kind == "weekday":
        named = [other.period.start for other in said if other.period and other.period.days == 1]
        weekdays = [day.weekday() for day in named or turn_dates(grounds)]
        return mention.weekday in (*weekdays, *(other.weekday for other in said))
    if mention.kind == "calendar":
        return any(supports_period(period, grounds) for period in _candidates(mention, grounds)) or any(
            _restates(mention, other) for other in said
        )
    days = {source.time.date() if source.time else None for source in grounds.cited}
    periods = [found.period for day in days for found in _dates(text, day) if found.period]
    if mention.key.startswith("0 ") and not any(map(_said, grounds.cited)):
        return True  # "today" or "this week", of a turn that names no other time
    return any(_agrees(period, other) for period in periods for other in said)


def _agrees(period: Period, said: DateMention) -> bool:
    if said.period is None:
        return False
    if said.kind == "duration":
        return said.period.start in period
    return (period.covers(said.period) and period.days <= 7 * said.period.days) or (
        said.kind == "calendar" and period.covers(said.period)
    )


def _restates(mention: DateMention, said: DateMention) -> bool:
    """Whether every part that the claim states was said, as "June" was in "1 June"."""
    parts = ((mention.year, said.year), (mention.month, said.month), (mention.day, said.day))
    return all(part is None or part == other for part, other in parts)


def _candidates(mention: DateMention, grounds: EvidenceSet) -> Iterator[Period]:
    if mention.period:
        yield mention.period
        return
    days = [*turn_dates(grounds), *(said.period.start for said in _all_said(grounds) if said.period)]
    for year, month in {(day.year, mention.month or day.month) for day in days}:
        if period := parse_period(f"{year:04}-{month:02}" + (f"-{mention.day:02}" if mention.day else "")):
            yield period


def _misdates(claim: ParsedText, mention: DateMention, grounds: EvidenceSet) -> bool:
    """Whether the claim dates an event by the day of the telling, though the teller gave another."""
    if mention.kind != "calendar" or not re.search(r"(?i)\b(?:on|in) $", claim.text[: mention.start]):
        return False
    if any(_is_stated(period, grounds) for period in _candidates(mention, grounds)):
        return False
    if any(word.root in roots(vocabulary.REPORTING) for word in claim.words if word.root != "support"):
        return False
    wanted = {word.root for word in claim.words if word.content}
    sentences = [(sentence, source) for source in grounds.cited for sentence in source.reading.sentences()]
    if not sentences:
        return False
    sentence, source = max(sentences, key=lambda pair: len(wanted & {word.root for word in pair[0]}))
    return any(
        said.kind == "relative"
        and said.key.startswith("-")
        and sentence[0].start <= said.start < sentence[-1].end
        for said in _said(source)
    )


def check_validity(statement: Statement, grounds: EvidenceSet) -> Iterator[Fault]:
    if statement.since and not _gives_since(statement.since, grounds):
        yield unsupported_date(f"since={statement.since}", statement.text, grounds)
    if statement.until and not _gives_until(statement.until, grounds):
        yield Fault(
            "unsupported-date",
            f"The evidence does not state until={statement.until}.",
            "Give `until` only when a cited turn says when this ends; otherwise leave it out.",
        )


def _gives_since(since: str, grounds: EvidenceSet) -> bool:
    period = parse_period(since)
    if period is None:
        return False
    return (
        supports_period(period, grounds)
        or any(said.period and said.period.start == period.start for said in _all_said(grounds))
        or _is_written(since, grounds)
    )


def _gives_until(until: str, grounds: EvidenceSet) -> bool:
    period = parse_period(until)
    if period is None:
        return False
    for source in grounds.sources:
        for said in _said(source):
            if said.kind == "duration" and said.period and source.time:
                end = shift(source.time.date(), said.period.days - 1, "day")
                if period.overlaps(Period(shift(end, -2, "day"), shift(end, 3, "day"))):
                    return True
            # `until` is exclusive, so "through June" ends on 1 July.
            elif said.period and (
                _fits(period, said) or period.start in (said.period.start, said.period.end)
            ):
                return True
    return _is_written(until, grounds)


def _is_written(value: str, grounds: EvidenceSet) -> bool:
    return re.search(rf"(?<![\d-]){re.escape(value.lower())}(?!\d)", grounds.folded) is not None


def unsupported_date(text: str, claim: str, grounds: EvidenceSet) -> Fault:
    """Of two readings of a date, a claim in the past tense is offered only the earlier."""
    found = parse_text(claim).words
    past = any(is_past(word.folded) for word in found) and not intentions(found)
    given = [f"{day} (when it was said)" for day in sorted(turn_dates(grounds))[:3]]
    given += [
        f"{_spell(said.period)} (“{source.text[said.start : said.end]}”)"
        for source in grounds.sources
        for said in _said(source)
        if said.period and not (past and said.alternative and said.alternative.start < said.period.start)
    ][:5]
    return Fault(
        "unsupported-date",
        f"The evidence does not give the date “{text}” for this.",
        f"Use a date that it gives, no more exactly than it does, or none. "
        f"It gives: {'; '.join(given) or 'none'}.",
    )


def _spell(period: Period) -> str:
    return str(period.start) if period.days == 1 else f"{period.start} to {shift(period.end, -1, 'day')}"
