"""A quote cut into clauses, each with its own subject and date."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date

from brain.text.dates import DateMention, find_dates
from dream.offline.reading.language import Language
from dream.offline.reading.prose import sentences

_ENCLOSED = re.compile(r"""["“]([^"“”]+)["”]|`([^`]+)`|\*+([^*]+)\*+|(?<!\w)['‘](\w[^'‘’]*)['’](?!\w)""")
_STRESSED = re.compile(r"\*+([a-z]+)\*+")
_PLACEHOLDER = re.compile(r"§(\d+)")
_SUBJECT = re.compile(r"(?:i|we) ", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Clause:
    text: str
    """Less its date and lead-in. A quotation is a placeholder, so that nobody else's words are read."""
    dated_text: str
    """The same with its date."""
    sentence: str
    quote: str
    when: DateMention | None
    """The date that it gives, or that opens its sentence."""
    quotations: tuple[str, ...]
    is_reason: bool = False


def restored(text: str, quotations: tuple[str, ...]) -> str:
    """Part of a clause, with each quotation back in its place."""
    return _PLACEHOLDER.sub(lambda mark: quotations[int(mark[1])], text)


def clauses(quote: str, today: date | None, spoken: Language) -> Iterator[Clause]:
    quotations: list[str] = []

    def put_aside(span: re.Match[str]) -> str:
        inside = next(filter(None, span.groups()))
        quotations.append(inside.rstrip(".,!"))
        # A digit straight after it would change the placeholder's number.
        gap = " " if span.string[span.end() : span.end() + 1].isdigit() else ""
        return f"§{len(quotations) - 1}" + ("." if inside.endswith(".") else "") + gap

    text = spoken.spelt_out(_ENCLOSED.sub(put_aside, _STRESSED.sub(r"\1", quote.replace("§", " "))))
    for sentence in sentences(text, spoken, stop_at_paste=False):
        subject, last, opening = "", "", None
        for part in spoken.pattern("clause_break").split(sentence.text.rstrip(".!… ")):
            words = _unled(part.strip(" ,"), spoken)
            if subject and (verb := spoken.pattern("bare_verb").match(words)):
                # Nobody repeats the verb: in "I love the hope and love theme" it is a noun.
                words = words if f" {verb[0]}" in last else subject + words
            clause = _dated(
                Clause(words, words, sentence.text, text, opening, tuple(quotations)), today, spoken
            )
            reason = spoken.pattern("before_a_reason").search(sentence.text[: sentence.text.find(part)])
            clause = replace(clause, text=_unled(clause.text, spoken), is_reason=bool(reason))
            subject = own[0] if (own := _SUBJECT.match(clause.text)) else ""
            last = clause.text
            if clause.text:
                yield clause
            else:
                opening = clause.when


def project_clauses(quote: str, today: date | None, spoken: Language) -> Iterator[Clause]:
    """In notes on a project, a label and its value are one clause: "Backups: done", "CI: Jenkins"."""
    # A template is compiled even if nothing matches, and a language without this pattern has no group.
    return clauses(spoken.pattern("label").sub(lambda label: f"{label[1]} is ", quote), today, spoken)


def without_asides(clause: Clause, spoken: Language) -> Clause:
    """A date that is taken out takes its comma with it, so the dated text is searched too."""
    aside = spoken.pattern("aside").search(clause.dated_text)
    text = clause.text.removesuffix(aside[0].lstrip(", ")).rstrip(", ") if aside else clause.text
    return replace(clause, text=spoken.pattern("aside").sub("", text))


def _unled(text: str, spoken: Language) -> str:
    lead = spoken.pattern("clause_lead").match(f"{text} ")
    return text[lead.end() :] if lead else text


def _dated(clause: Clause, today: date | None, spoken: Language) -> Clause:
    """The clause with its first date taken out. A decade, or "yesterday's", describes a thing."""
    text = clause.text
    for mention in find_dates(text, today)[:1]:
        before = spoken.pattern("before_a_date").sub("", text[: mention.start]).rstrip(" ,")
        after = text[mention.end :]
        if not re.match(r"'?s\b", after) and not text[mention.start : mention.end].endswith("0s"):
            rest = f"{before} {after.lstrip(' ,')}".strip()
            when = _by_tense(mention, _unled(rest, spoken), spoken)
            return replace(clause, text=rest, when=when)
    return clause


def _by_tense(mention: DateMention, text: str, spoken: Language) -> DateMention:
    """In "I tried it this weekend", the weekend is the one past."""
    period, other = mention.period, mention.alternative
    if period and other and other.start < period.start and spoken.pattern("in_the_past").match(text):
        return replace(mention, period=other, alternative=period)
    return mention
