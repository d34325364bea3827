"""Chooses and runs the grounding checks for a claim, depending on whether it quotes or paraphrases."""

import re
from collections.abc import Iterator, Sequence

from brain.gate.grounding.attribution import check_quoted_speaker, check_speaker
from brain.gate.grounding.authority import check_agent_attribution, check_authority, check_quoted_authority
from brain.gate.grounding.dates import check_dates, check_validity, turn_dates
from brain.gate.grounding.facts import check_facts
from brain.gate.grounding.inputs import GUESS_KINDS, Evidence, Fault, Names, Statement
from brain.gate.grounding.names import check_names, supports_name
from brain.gate.grounding.negation import check_negation
from brain.gate.grounding.numbers import check_numbers
from brain.gate.grounding.parsing import QUOTED, Word, has_root, parse_text
from brain.gate.grounding.people import People
from brain.gate.grounding.quotes import (
    Quotation,
    check_code,
    check_cut_negation,
    check_quotes,
    frame_assertions,
    is_remembered,
    parse_quotation,
)
from brain.gate.grounding.relevance import check_relevance, unrelated_fault
from brain.gate.grounding.sources import EvidenceSet, plain
from brain.text.words import clip, words

_ISO_DAY = re.compile(r"\b\d{4}-\d\d-\d\d\b")
_POINTER = re.compile(r"(?:[;,.] | \()[Ss]ee (?:also )?([^;()]+?)\)?\.?$")
_LABEL = re.compile(r"[A-Z]?[a-z]+(?: [a-z]+){0,2}")
_MIN_QUOTE_WORDS = 4  # Shorter text in quotation marks may be a title or a term.


def ground(statement: Statement, evidence: Sequence[Evidence], names: Names) -> list[Fault]:
    """Return the reasons why the evidence does not support the statement. Empty means grounded."""
    return list(dict.fromkeys(_faults(statement, evidence, names)))


def is_grounded(statement: Statement, evidence: Sequence[Evidence], names: Names) -> bool:
    """Whether `ground` would find no fault. Faster, because it stops at the first."""
    return not any(_faults(statement, evidence, names))


def _faults(statement: Statement, citations: Sequence[Evidence], names: Names) -> Iterator[Fault]:
    evidence = EvidenceSet(citations, names)
    remembered = is_remembered(statement, evidence)
    if misquoted := list(check_quotes(citations, remembered)):
        yield from misquoted
        return
    people = People(evidence)
    if not remembered:
        if quoted := parse_quotation(statement, evidence):
            yield from _check_quotation(quoted, statement, evidence, people)
        else:
            yield from _check_paraphrase(statement, evidence, people)
    yield from check_agent_attribution(statement, evidence, people)
    yield from check_facts(statement, evidence, people)
    yield from check_validity(statement, evidence)
    yield from check_code(statement.code, evidence)


def _check_quotation(
    quoted: Quotation, statement: Statement, evidence: EvidenceSet, people: People
) -> Iterator[Fault]:
    if missing := [span.text for span in quoted.spans if not span.sources]:
        yield from map(_misquoted, missing)
        return
    for span in quoted.spans:
        yield from check_cut_negation(span)
    yield from _check_frame(quoted, statement, evidence, people)
    yield from check_quoted_speaker(quoted, statement, evidence, people)
    yield from check_quoted_authority(quoted, statement, evidence, people)


def _check_frame(
    quoted: Quotation, statement: Statement, evidence: EvidenceSet, people: People
) -> Iterator[Fault]:
    """Check the claim's own words around its quotes, such as a speaker, date or label."""
    days = {day.isoformat() for day in turn_dates(evidence)}
    frame = parse_text(_ISO_DAY.sub(lambda day: "" if day[0] in days else day[0], quoted.frame))
    replies = [source.turn.part for source in evidence.cited if source.turn.part in ("result", "error")]
    if frame.text.startswith("Worked") and replies and "result" not in replies:
        yield Fault(
            "negation",
            "The claim says “Worked”, but the cited call failed.",
            "Write “Failed”.",
            heuristic=True,
        )
    has_figures = any(word.folded[0].isdigit() for word in frame.words)
    if not has_figures and not frame_assertions(frame.text, evidence, people):
        return
    yield from check_names(frame, evidence, people)
    yield from check_numbers(frame, evidence, people)
    yield from check_dates(frame, evidence)
    stated = _asserted_words(frame.text, evidence, people)
    if negators := [word.text for word in stated if word.negator and word.root not in evidence.cited_roots]:
        yield Fault(
            "negation",
            f"“{negators[0]}” denies the words that the claim quotes.",
            "Leave it out.",
            heuristic=True,
        )
    missing = [
        word.text
        for word in stated
        if word.content and not has_root(word.root, evidence.roots) and not supports_name(word.text, evidence)
    ]
    if missing and statement.kind not in GUESS_KINDS:
        yield unrelated_fault(missing)
    elif any(word.content and word.text.islower() for word in stated):
        yield from check_negation(frame, evidence, people)
        yield from check_authority(frame, statement, evidence, people)


def _asserted_words(frame: str, evidence: EvidenceSet, people: People) -> list[Word]:
    stated = frame_assertions(frame, evidence, people)
    dates = parse_text(frame).dates if stated else []
    return [word for word in stated if not any(date.start <= word.start < date.end for date in dates)]


def _check_paraphrase(statement: Statement, evidence: EvidenceSet, people: People) -> Iterator[Fault]:
    claim = parse_text(_without_pointer(plain(statement.text), evidence))
    guess = statement.kind in GUESS_KINDS
    quotes = [match for match in QUOTED.finditer(claim.text) if len(words(match[0])) >= _MIN_QUOTE_WORDS]
    own_words = claim.text
    for match in quotes:
        own_words = own_words.replace(match[0], "")
        source_texts = (" ".join(words(source.text)) for source in evidence.sources)
        if not any(" ".join(words(match[0])) in text for text in source_texts):
            yield _misquoted(match[0][1:-1])
    yield from check_relevance(claim, evidence, people, guess)
    if quotes and len([word for word in _asserted_words(own_words, evidence, people) if word.content]) > 1:
        yield from check_relevance(parse_text(own_words), evidence, people, guess)
    yield from check_names(claim, evidence, people)
    yield from check_numbers(claim, evidence, people)
    yield from check_dates(claim, evidence)
    if not guess:
        yield from check_negation(claim, evidence, people)
        yield from check_speaker(claim, statement, evidence.narrowed_to(claim), people)
    yield from check_authority(claim, statement, evidence, people)


def _without_pointer(text: str, evidence: EvidenceSet) -> str:
    """Strip a trailing "; see Releases" if it names a page or is a short link label: it asserts nothing."""
    pointer = _POINTER.search(text)
    if pointer and (evidence.names.aliases(pointer[1]) or _LABEL.fullmatch(pointer[1])):
        return text[: pointer.start()]
    return text


def _misquoted(text: str) -> Fault:
    return Fault(
        "quote-not-in-turn",
        f"The claim quotes “{clip(text, 80)}”, which no cited turn says.",
        "Copy the words exactly, or drop the quotation marks and paraphrase.",
    )
