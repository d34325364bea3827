"""Checks that the evidence supports every argument of a claim's facts. Relation names are not checked."""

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


def check_facts(statement: Statement, evidence: EvidenceSet, people: People) -> Iterator[Fault]:
    for fact in statement.facts:
        if not _is_recorded(fact, evidence):
            for value in fact.args:
                if fault := _check_value(value, statement, evidence, people):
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
    claim_words = parse_text(text).words
    verb = root(fact.relation.partition("_")[0].lower())
    objects = {root(token) for value in fact.args[-1:] for token in words(str(value))}
    positions = [
        i
        for i, word in enumerate(claim_words)
        if word.root == verb and objects & {other.root for other in claim_words[i + 1 : i + 4]}
    ]
    return bool(positions) and all(
        any(other.negator for other in claim_words[max(i - 2, 0) : i]) for i in positions
    )


def _is_recorded(fact: Fact, evidence: EvidenceSet) -> bool:
    """Whether a cited `remember` was given exactly this fact."""
    turns = (source.turn for source in evidence.cited if source.session.kind == "remember")
    return any(f"\nfact: {fact}\n" in f"{turn.text}\n" for turn in turns)


def _check_value(value: Value, statement: Statement, evidence: EvidenceSet, people: People) -> Fault | None:
    if isinstance(value, date):
        supported = value < date.max and supports_period(period_of(value), evidence)
        return None if supported else unsupported_date(str(value), statement.text, evidence)
    if isinstance(value, int | Decimal):
        supported = supports_number(abs(Decimal(value)), evidence) or (
            isinstance(value, int) and supports_year(value, evidence)
        )
        return None if supported else unsupported_number(str(value))
    name = value.name if isinstance(value, Symbol) else value
    if name in evidence.projects:
        return None
    if isinstance(value, str) and (identifiers(name) or re.search("[a-z][A-Z]", name)):
        known = people.party_named(name) or _is_subject(name, statement, evidence)
        return None if known else check_identifier(name, evidence)
    if _is_subject(name, statement, evidence) or _is_supported(name, evidence, people):
        return None
    if name != name.lower() or name in vocabulary.TOOLS:
        return unsupported_name(name, evidence)
    # A writer may coin a label such as metadata_branch from the words of the claim or evidence.
    known_roots = evidence.roots | parse_text(statement.text).roots
    if (label := content_roots(name)) and shared_roots(label, known_roots) == label:
        return None
    return unsupported_name(name, evidence, heuristic=True)


def _is_subject(name: str, statement: Statement, evidence: EvidenceSet) -> bool:
    aliases = evidence.all_names(statement.subject) if statement.subject else []
    return any(words(alias) == words(name) for alias in aliases)


def _is_supported(name: str, evidence: EvidenceSet, people: People) -> bool:
    spaced = name.replace("_", " ")
    if (period := parse_period(name)) and supports_period(period, evidence):
        return True
    spellings = dict.fromkeys((name, spaced, name.replace("_", "-")))
    if name.replace("_", "").isalnum() and supports_name(spaced.title(), evidence):
        return True
    return not name or any(people.party_named(text) or supports_phrase(text, evidence) for text in spellings)
