"""Recognises claims that only quote: verbatim words in a short frame, or the whole of a `remember`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from brain.formats import agent_word
from brain.gate.grounding import vocabulary
from brain.gate.grounding.inputs import Statement
from brain.gate.grounding.people import People
from brain.gate.grounding.reading import Word, read
from brain.gate.grounding.sources import Grounds, Source, plain, plain_turn
from brain.gate.grounding.vocabulary import roots
from brain.text.words import words

_LONGEST_FRAME = 160
_MOST_SPANS = 8
_ARGUMENTS = re.compile(r"\n(?=(?:subject|fact|when|since|until|kind|project): )")
_FRAMED = re.compile(r"(?P<frame>[^“\"]*?[:,]|[^“\"]*?\b(?:said|wrote|asked)|) ?[“\"](?P<body>.+)[”\"]\.?")
_SIGNED = re.compile(r"(?P<quote>.+”) \((?P<signature>[^“”]{1,100})\)\.?")
_DATED = re.compile(r"(?P<words>.+) \((?P<day>\d{4}-\d\d-\d\d)\)")
_DAY = re.compile(r"(?:^|, )\d{4}-\d\d-\d\d$")
_BETWEEN = re.compile(r"[”\"]([^“”\"]{0,40})[“\"]")
_FILES = re.compile(r"((?:Changed|Edited|Created|Deleted)(?:, [\d-]+)?:?) (.+)")
_PRONOUN = re.compile(r"(?i)(?:he|she|they|it|his|her|their|its)\b")


@dataclass(frozen=True, slots=True)
class Span:
    """Quoted words, and the cited turns that hold them."""

    text: str
    holders: tuple[Source, ...]

    @property
    def in_first_person(self) -> bool:
        return any(clause.person == "first" for clause in read(self.text).clauses)


@dataclass(frozen=True, slots=True)
class Quotation:
    frame: str
    """The claim's own words, before and between the spans."""
    spans: tuple[Span, ...]
    signer: str | None = None
    """The name in “words” (Name, 2023-05-08). It is part of the frame too."""


def is_remembered(statement: Statement, grounds: Grounds) -> bool:
    """Whether the claim is the whole text of a `remember` that it cites; if an agent's, under its label."""
    for source in grounds.cited:
        if source.session.kind == "remember" and source.turn.role in ("user", "agent"):
            text = source.turn.text
            ends = [len(text), *(match.start() for match in _ARGUMENTS.finditer(text))]
            said = [text[:end] for end in ends]
            if source.turn.role == "agent":
                said = [agent_word.attributed(each, source.turn.speaker or "") for each in said]
            if plain(statement.text) in map(plain, said):
                return True
    return False


def quotation(statement: Statement, grounds: Grounds) -> Quotation | None:
    """The claim as a frame and spans, if it has that shape. A span may turn out to have no holder."""
    text = plain(statement.text)
    signed = _SIGNED.fullmatch(text)
    if signed and _FRAMED.fullmatch(signed["quote"]) and (quoted := _unsigned(signed["quote"], grounds)):
        name = _DAY.sub("", signed["signature"])
        in_first_person = any(span.in_first_person for span in quoted.spans)
        # Otherwise the brackets hold a remark: “Dune” (Frank Herbert).
        if (
            name != signed["signature"]
            or People(grounds).called(name)
            or (in_first_person and name.istitle())
        ):
            signer = name if name and name not in _project_names(grounds) else None
            return replace(quoted, frame=f"{quoted.frame} {signed['signature']}".strip(), signer=signer)
    if (dated := _DATED.fullmatch(text)) and (quoted := _unsigned(dated["words"], grounds)):
        return replace(quoted, frame=f"{quoted.frame} {dated['day']}".strip())
    return _unsigned(text, grounds)


def _project_names(grounds: Grounds) -> set[str]:
    return {name for project in grounds.projects for name in (project, project.rpartition("/")[2])}


def _unsigned(text: str, grounds: Grounds) -> Quotation | None:
    readings = list(_readings(text, grounds))
    held = next((found for found in readings if all(span.holders for span in found.spans)), None)
    if held or not (framed := _FRAMED.fullmatch(text)):
        return held
    return readings[0] if len(framed["frame"]) <= _LONGEST_FRAME else None


def _readings(text: str, grounds: Grounds) -> Iterator[Quotation]:
    """Each way to read the text, up to the first that holds."""
    if (framed := _FRAMED.fullmatch(text)) and len(framed["frame"]) <= _LONGEST_FRAME:
        gaps, spans = _split(framed["body"], grounds)
        yield Quotation(" ".join([framed["frame"], *gaps]), tuple(spans))
        if all(span.holders for span in spans):
            return
    if not _PRONOUN.match(text) and len(words(text)) > 1:
        yield Quotation("", (_span(text.removesuffix("."), grounds),))
    frame, colon, rest = text.partition(": ")
    if colon and len(frame) <= _LONGEST_FRAME:
        yield Quotation(f"{frame}:", (_span(rest, grounds),))
    if files := _FILES.fullmatch(text):
        spans = [_span(name, grounds) for name in files[2].removesuffix(".").split(", ")]
        if all(holder.turn.role == "tool" for span in spans for holder in span.holders):
            yield Quotation(files[1], tuple(spans))


def _split(body: str, grounds: Grounds, room: int = _MOST_SPANS) -> tuple[list[str], list[Span]]:
    """Quoted words may hold quotation marks themselves, so only the evidence tells where a span ends."""
    whole = _span(body, grounds)
    if not whole.holders and room:
        for gap in reversed(list(_BETWEEN.finditer(body))):
            first = _span(body[: gap.start()], grounds)
            if first.holders:
                gaps, spans = _split(body[gap.end() :], grounds, room - 1)
                return [gap[1], *gaps], [first, *spans]
    return [], [whole]


def _span(text: str, grounds: Grounds) -> Span:
    inner = text.strip("… ") or text

    def holds(turn: str) -> bool:
        return any(
            (text.startswith("…") or not _inside_word(turn, start))
            and (text.endswith("…") or not _inside_word(turn, end))
            for start, end in occurrences(inner, turn)
        )

    return Span(inner, tuple(source for source in grounds.cited if holds(plain_turn(source.turn.text))))


def occurrences(part: str, text: str) -> Iterator[tuple[int, int]]:
    start = text.find(part) if part else -1
    while start >= 0:
        yield start, start + len(part)
        start = text.find(part, start + 1)


def _inside_word(text: str, index: int) -> bool:
    """Whether a cut here would make "like" of "dislike", or "15" of "150"."""
    pair = text[max(index - 1, 0) : index + 1]
    return len(pair) == 2 and pair.isalnum() and max(pair) < "\u0e00"


def stated_in_frame(frame: str, grounds: Grounds, people: People) -> list[Word]:
    """The words of a frame that are neither a label, a party, the project nor a figure."""
    return [
        word
        for word in people.without_parties(read(frame).words)
        if not (
            word.root in roots(vocabulary.LABELS)
            or word.folded in grounds.project_words
            or word.folded in ("owner", "user", "assistant", "agent", "an")
            or word.folded[0].isdigit()
        )
    ]
