"""Checks that the evidence supports the dates in a statement, and its `since` and `until`."""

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


def _dates_in(source: Source) -> tuple[DateMention, ...]:
    """Return the dates in a turn. An ambiguous date appears once for each interpretation."""
    mentions = _dates(source.text, source.time.date() if source.time else None)
    others = (
        replace(stated, period=stated.alternative, alternative=stated.period)
        for stated in mentions
        if stated.alternative
    )
    return (*mentions, *others)


def _evidence_dates(evidence: EvidenceSet) -> list[DateMention]:
    return [mention for source in evidence.sources for mention in _dates_in(source)]


def turn_dates(evidence: EvidenceSet) -> set[date]:
    """Return the dates of the cited turns and their sessions, in their own time zone and in UTC."""
    times = [time for source in evidence.cited for time in (source.time, source.session.started) if time]
    return {day for time in times for day in (time.date(), time.astimezone(UTC).date())}


def supports_year(year: int, evidence: EvidenceSet) -> bool:
    period = parse_period(str(year))
    return period is not None and supports_period(period, evidence)


def supports_period(period: Period, evidence: EvidenceSet) -> bool:
    return any(day in period for day in turn_dates(evidence)) or _is_stated(period, evidence)


def _is_stated(period: Period, evidence: EvidenceSet) -> bool:
    return any(_fits(period, mention) for mention in _evidence_dates(evidence))


def _fits(period: Period, stated: DateMention) -> bool:
    """Whether a period matches a date in the evidence. A claim may be less precise, but not more."""
    if stated.period is None:
        return False
    if stated.kind == "duration":
        return stated.period.start in period
    if stated.kind == "weekday" and period.days == 1:
        return (period.start - stated.period.start).days in (-7, 0, 7)
    if period.days >= stated.period.days or ".." in stated.key:
        return period.overlaps(stated.period) and (period.days > 1 or stated.period.days <= 7)
    # A week may be named by its first or middle day, and a weekend by either day.
    named_by = (stated.period.start, shift(stated.period.start, stated.period.days // 2, "day"))
    return stated.period.days <= 7 and period.start in named_by


def check_dates(claim: ParsedText, evidence: EvidenceSet) -> Iterator[Fault]:
    for mention in claim.dates:
        text = claim.text[mention.start : mention.end]
        if mention.kind == "duration":  # its count is checked as a number
            if root(mention.key.split()[-1]) not in evidence.roots and not _is_supported(
                mention, text, evidence
            ):
                yield unsupported_date(text, claim.text, evidence)
        elif re.match(r"(?i)the (?:next|following|previous) ", text):
            continue  # Relative to some event, not to the date of the turn.
        elif not _is_supported(mention, text, evidence):
            yield unsupported_date(text, claim.text, evidence)
        elif len(claim.dates) == 1 and _is_misdated(claim, mention, evidence):
            yield replace(unsupported_date(text, claim.text, evidence), heuristic=True)


def _is_supported(mention: DateMention, text: str, evidence: EvidenceSet) -> bool:
    evidence_dates = _evidence_dates(evidence)
    if any(other.key == mention.key for other in evidence_dates):
        return True
    if re.search(rf"(?<!\w){re.escape(text.lower())}(?!\w)", evidence.folded):
        return True
    if mention.key == "-1 weekend" and text.lower().endswith("the weekend") and "weekend" in evidence.roots:
        return not any(other.key.endswith("weekend") for other in evidence_dates)
    if mention.kind == "weekday":
        named = [other.period.start for other in evidence_dates if other.period and other.period.days == 1]
        weekdays = [day.weekday() for day in named or turn_dates(evidence)]
        return mention.weekday in (*weekdays, *(other.weekday for other in evidence_dates))
    if mention.kind == "calendar":
        return any(supports_period(period, evidence) for period in _candidates(mention, evidence)) or any(
            _restates(mention, other) for other in evidence_dates
        )
    days = {source.time.date() if source.time else None for source in evidence.cited}
    periods = [resolved.period for day in days for resolved in _dates(text, day) if resolved.period]
    if mention.key.startswith("0 ") and not any(map(_dates_in, evidence.cited)):
        return True  # "today" or "this week", of a turn that names no other time
    return any(_agrees(period, other) for period in periods for other in evidence_dates)


def _agrees(period: Period, stated: DateMention) -> bool:
    if stated.period is None:
        return False
    if stated.kind == "duration":
        return stated.period.start in period
    return (period.covers(stated.period) and period.days <= 7 * stated.period.days) or (
        stated.kind == "calendar" and period.covers(stated.period)
    )


def _restates(mention: DateMention, stated: DateMention) -> bool:
    """Whether the evidence has every date part that the claim has, as "1 June" has "June"."""
    parts = ((mention.year, stated.year), (mention.month, stated.month), (mention.day, stated.day))
    return all(part is None or part == other for part, other in parts)


def _candidates(mention: DateMention, evidence: EvidenceSet) -> Iterator[Period]:
    if mention.period:
        yield mention.period
        return
    days = [
        *turn_dates(evidence),
        *(stated.period.start for stated in _evidence_dates(evidence) if stated.period),
    ]
    for year, month in {(day.year, mention.month or day.month) for day in days}:
        if period := parse_period(f"{year:04}-{month:02}" + (f"-{mention.day:02}" if mention.day else "")):
            yield period


def _is_misdated(claim: ParsedText, mention: DateMention, evidence: EvidenceSet) -> bool:
    """Whether the claim dates an event by the day of the turn, although the speaker gave another date."""
    if mention.kind != "calendar" or not re.search(r"(?i)\b(?:on|in) $", claim.text[: mention.start]):
        return False
    if any(_is_stated(period, evidence) for period in _candidates(mention, evidence)):
        return False
    if any(word.root in roots(vocabulary.REPORTING) for word in claim.words if word.root != "support"):
        return False
    wanted = {word.root for word in claim.words if word.content}
    sentences = [(sentence, source) for source in evidence.cited for sentence in source.parsed.sentences()]
    if not sentences:
        return False
    sentence, source = max(sentences, key=lambda pair: len(wanted & {word.root for word in pair[0]}))
    return any(
        stated.kind == "relative"
        and stated.key.startswith("-")
        and sentence[0].start <= stated.start < sentence[-1].end
        for stated in _dates_in(source)
    )


def check_validity(statement: Statement, evidence: EvidenceSet) -> Iterator[Fault]:
    if statement.since and not _supports_since(statement.since, evidence):
        yield unsupported_date(f"since={statement.since}", statement.text, evidence)
    if statement.until and not _supports_until(statement.until, evidence):
        yield Fault(
            "unsupported-date",
            f"The evidence does not state until={statement.until}.",
            "Give `until` only when a cited turn says when this ends; otherwise leave it out.",
        )


def _supports_since(since: str, evidence: EvidenceSet) -> bool:
    period = parse_period(since)
    if period is None:
        return False
    return (
        supports_period(period, evidence)
        or any(stated.period and stated.period.start == period.start for stated in _evidence_dates(evidence))
        or _is_written(since, evidence)
    )


def _supports_until(until: str, evidence: EvidenceSet) -> bool:
    period = parse_period(until)
    if period is None:
        return False
    for source in evidence.sources:
        for stated in _dates_in(source):
            if stated.kind == "duration" and stated.period and source.time:
                end = shift(source.time.date(), stated.period.days - 1, "day")
                if period.overlaps(Period(shift(end, -2, "day"), shift(end, 3, "day"))):
                    return True
            # `until` is exclusive, so "through June" ends on 1 July.
            elif stated.period and (
                _fits(period, stated) or period.start in (stated.period.start, stated.period.end)
            ):
                return True
    return _is_written(until, evidence)


def _is_written(value: str, evidence: EvidenceSet) -> bool:
    return re.search(rf"(?<![\d-]){re.escape(value.lower())}(?!\d)", evidence.folded) is not None


def unsupported_date(text: str, claim: str, evidence: EvidenceSet) -> Fault:
    """Build a fault that lists the supported dates. A past-tense claim gets the earlier of two readings."""
    claim_words = parse_text(claim).words
    past = any(is_past(word.folded) for word in claim_words) and not intentions(claim_words)
    options = [f"{day} (when it was said)" for day in sorted(turn_dates(evidence))[:3]]
    options += [
        f"{_format_period(stated.period)} (“{source.text[stated.start : stated.end]}”)"
        for source in evidence.sources
        for stated in _dates_in(source)
        if stated.period
        and not (past and stated.alternative and stated.alternative.start < stated.period.start)
    ][:5]
    return Fault(
        "unsupported-date",
        f"The evidence does not give the date “{text}” for this.",
        f"Use a date that it gives, no more exactly than it does, or none. "
        f"It gives: {'; '.join(options) or 'none'}.",
    )


def _format_period(period: Period) -> str:
    return str(period.start) if period.days == 1 else f"{period.start} to {shift(period.end, -1, 'day')}"
