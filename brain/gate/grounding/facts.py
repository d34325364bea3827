"""Whether every argument of a claim's facts is given by its evidence. Relation names are free."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from decimal import Decimal

from brain.gate.grounding import vocabulary
from brain.gate.grounding.dates import supports_period, supports_year, unsupported_date
from brain.gate.grounding.inputs import Fault, Statement
from brain.gate.grounding.names import (
    check_identifier,
    identifiers,
    supports_name,
    supports_phrase,
    unsupported_name,
)
from brain.gate.grounding.numbers import supports_number, unsupported_number
from brain.gate.grounding.parsing import parse_text, shared_roots
from brain.gate.grounding.people import People
from brain.gate.grounding.sources import EvidenceSet
from brain.logic.terms import Fact, Symbol, Value
from brain.text.dates import parse_period, period_of
from brain.text.english import content_roots, root
from brain.text.words import words


def check_facts(statement: Statement, grounds: EvidenceSet, people: People) -> Iterator[Fault]:
    for fact in statement.facts:
        if not _is_recorded(fact, grounds):
            for value in fact.args:
                if fault := _check_value(value, statement, grounds, people):
                    yield replace(fault, message=f"In {fact}: {fault.message}")
            if not statement.until and _is_denied(fact, statement.text):
                yield Fault(
                    "negation",
                    f"The claim denies its own fact {fact}.",
                    "Remove the fact, or name its opposite.",
                    heuristic=True,
                )


def _is_denied(fact: Fact, text: str) -> bool:
    """Whether the claim has the fact's verb and object only in the form "does not VERB OBJECT"."""
    said = parse_text(text).words
    verb = root(fact.relation.partition("_")[0].lower())
    objects = {root(each) for value in fact.args[-1:] for each in words(str(value))}
    places = [
        i
        for i, word in enumerate(said)
        if word.root == verb and objects & {each.root for each in said[i + 1 : i + 4]}
    ]
    return bool(places) and all(any(each.negator for each in said[max(i - 2, 0) : i]) for i in places)


def _is_recorded(fact: Fact, grounds: EvidenceSet) -> bool:
    turns = (source.turn for source in grounds.cited if source.session.kind == "remember")
    return any(f"\nfact: {fact}\n" in f"{turn.text}\n" for turn in turns)


def _check_value(value: Value, statement: Statement, grounds: EvidenceSet, people: People) -> Fault | None:
    if isinstance(value, date):
        given = value < date.max and supports_period(period_of(value), grounds)
        return None if given else unsupported_date(str(value), statement.text, grounds)
    if isinstance(value, int | Decimal):
        given = supports_number(abs(Decimal(value)), grounds) or (
            isinstance(value, int) and supports_year(value, grounds)
        )
        return None if given else unsupported_number(str(value))
    name = value.name if isinstance(value, Symbol) else value
    if name in grounds.projects:
        return None
    if isinstance(value, str) and (identifiers(name) or re.search("[a-z][A-Z]", name)):
        known = people.called(name) or _is_subject(name, statement, grounds)
        return None if known else check_identifier(name, grounds)
    if _is_subject(name, statement, grounds) or _is_given(name, grounds, people):
        return None
    if name != name.lower() or name in vocabulary.TOOLS:
        return unsupported_name(name, grounds)
    # The writer coins a label such as metadata_branch, and may take its words from the claim.
    said = grounds.roots | parse_text(statement.text).roots
    if (label := content_roots(name)) and shared_roots(label, said) == label:
        return None
    return unsupported_name(name, grounds, heuristic=True)


def _is_subject(name: str, statement: Statement, grounds: EvidenceSet) -> bool:
    aliases = grounds.known_as(statement.subject) if statement.subject else []
    return any(words(alias) == words(name) for alias in aliases)


def _is_given(name: str, grounds: EvidenceSet, people: People) -> bool:
    spaced = name.replace("_", " ")
    if (period := parse_period(name)) and supports_period(period, grounds):
        return True
    spellings = dict.fromkeys((name, spaced, name.replace("_", "-")))
    if name.replace("_", "").isalnum() and supports_name(spaced.title(), grounds):
        return True
    return not name or any(people.called(text) or supports_phrase(text, grounds) for text in spellings)
