"""The grounding check: which tests a claim must pass, by its shape."""

import re
from collections.abc import Iterator, Sequence

from brain.gate.grounding.attribution import check_quoted_speaker, check_speaker
from brain.gate.grounding.authority import check_agents_word, check_authority, check_quoted_authority
from brain.gate.grounding.dates import check_dates, check_validity, turn_dates
from brain.gate.grounding.facts import check_facts
from brain.gate.grounding.inputs import GUESSES, Evidence, Fault, Names, Statement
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
    is_remembered,
    parse_quotation,
    stated_in_frame,
)
from brain.gate.grounding.relevance import check_relevance, unrelated
from brain.gate.grounding.sources import EvidenceSet, plain
from brain.text.words import clip, words

_ISO_DAY = re.compile(r"\b\d{4}-\d\d-\d\d\b")
_POINTER = re.compile(r"(?:[;,.] | \()[Ss]ee (?:also )?([^;()]+?)\)?\.?$")
_LABEL = re.compile(r"[A-Z]?[a-z]+(?: [a-z]+){0,2}")
_WORDS_IN_A_QUOTE = 4  # fewer, in quotation marks, are as likely a title or a term


def ground(statement: Statement, evidence: Sequence[Evidence], names: Names) -> list[Fault]:
    """Why the evidence does not carry the statement; nothing if it does."""
    return list(dict.fromkeys(_faults(statement, evidence, names)))


def is_grounded(statement: Statement, evidence: Sequence[Evidence], names: Names) -> bool:
    """The verdict of `ground`, without looking past the first fault."""
    return not any(_faults(statement, evidence, names))


def _faults(statement: Statement, evidence: Sequence[Evidence], names: Names) -> Iterator[Fault]:
    grounds = EvidenceSet(evidence, names)
    remembered = is_remembered(statement, grounds)
    if misquoted := list(check_quotes(evidence, remembered)):
        yield from misquoted
        return
    people = People(grounds)
    if not remembered:
        if quoted := parse_quotation(statement, grounds):
            yield from _check_quotation(quoted, statement, grounds, people)
        else:
            yield from _check_paraphrase(statement, grounds, people)
    yield from check_agents_word(statement, grounds, people)
    yield from check_facts(statement, grounds, people)
    yield from check_validity(statement, grounds)
    yield from check_code(statement.code, grounds)


def _check_quotation(
    quoted: Quotation, statement: Statement, grounds: EvidenceSet, people: People
) -> Iterator[Fault]:
    if missing := [span.text for span in quoted.spans if not span.holders]:
        yield from map(_misquoted, missing)
        return
    for span in quoted.spans:
        yield from check_cut_negation(span)
    yield from _check_frame(quoted, statement, grounds, people)
    yield from check_quoted_speaker(quoted, statement, grounds, people)
    yield from check_quoted_authority(quoted, statement, grounds, people)


def _check_frame(
    quoted: Quotation, statement: Statement, grounds: EvidenceSet, people: People
) -> Iterator[Fault]:
    days = {day.isoformat() for day in turn_dates(grounds)}
    frame = parse_text(_ISO_DAY.sub(lambda day: "" if day[0] in days else day[0], quoted.frame))
    replies = [source.turn.part for source in grounds.cited if source.turn.part in ("result", "error")]
    if frame.text.startswith("Worked") and replies and "result" not in replies:
        yield Fault(
            "negation",
            "The claim says “Worked”, but the cited call failed.",
            "Write “Failed”.",
            heuristic=True,
        )
    has_figures = any(word.folded[0].isdigit() for word in frame.words)
    if not has_figures and not stated_in_frame(frame.text, grounds, people):
        return
    yield from check_names(frame, grounds, people)
    yield from check_numbers(frame, grounds, people)
    yield from check_dates(frame, grounds)
    stated = _stated(frame.text, grounds, people)
    if negators := [word.text for word in stated if word.negator and word.root not in grounds.cited_roots]:
        yield Fault(
            "negation",
            f"“{negators[0]}” denies the words that the claim quotes.",
            "Leave it out.",
            heuristic=True,
        )
    missing = [
        word.text
        for word in stated
        if word.content and not has_root(word.root, grounds.roots) and not supports_name(word.text, grounds)
    ]
    if missing and statement.kind not in GUESSES:
        yield unrelated(missing)
    elif any(word.content and word.text.islower() for word in stated):
        yield from check_negation(frame, grounds, people)
        yield from check_authority(frame, statement, grounds, people)


def _stated(frame: str, grounds: EvidenceSet, people: People) -> list[Word]:
    stated = stated_in_frame(frame, grounds, people)
    dates = parse_text(frame).dates if stated else []
    return [word for word in stated if not any(date.start <= word.start < date.end for date in dates)]


def _check_paraphrase(statement: Statement, grounds: EvidenceSet, people: People) -> Iterator[Fault]:
    claim = parse_text(_without_pointer(plain(statement.text), grounds))
    guess = statement.kind in GUESSES
    quotes = [match for match in QUOTED.finditer(claim.text) if len(words(match[0])) >= _WORDS_IN_A_QUOTE]
    own_words = claim.text
    for match in quotes:
        own_words = own_words.replace(match[0], "")
        spoken = (" ".join(words(source.text)) for source in grounds.sources)
        if not any(" ".join(words(match[0])) in text for text in spoken):
            yield _misquoted(match[0][1:-1])
    yield from check_relevance(claim, grounds, people, guess)
    if quotes and len([word for word in _stated(own_words, grounds, people) if word.content]) > 1:
        yield from check_relevance(parse_text(own_words), grounds, people, guess)
    yield from check_names(claim, grounds, people)
    yield from check_numbers(claim, grounds, people)
    yield from check_dates(claim, grounds)
    if not guess:
        yield from check_negation(claim, grounds, people)
        yield from check_speaker(claim, statement, grounds.narrowed_to(claim), people)
    yield from check_authority(claim, statement, grounds, people)


def _without_pointer(text: str, grounds: EvidenceSet) -> str:
    """A closing "; see Releases" states nothing, if it names a page or is a link's short label."""
    pointer = _POINTER.search(text)
    if pointer and (grounds.names.aliases(pointer[1]) or _LABEL.fullmatch(pointer[1])):
        return text[: pointer.start()]
    return text


def _misquoted(text: str) -> Fault:
    return Fault(
        "quote-not-in-turn",
        f"The claim quotes “{clip(text, 80)}”, which no cited turn says.",
        "Copy the words exactly, or drop the quotation marks and paraphrase.",
    )
