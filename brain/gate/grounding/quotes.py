"""Checks quotes: that citations and code are verbatim, and that quoting claims keep their negation.

Also parses claims that only quote: verbatim spans inside a short frame, such as `Ada said: “…”`.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from brain.formats.session import with_agent_label
from brain.gate.grounding import vocabulary
from brain.gate.grounding.inputs import Evidence, Fault, Statement
from brain.gate.grounding.parsing import Word, parse_text
from brain.gate.grounding.people import People
from brain.gate.grounding.sources import EvidenceSet, Source, plain, plain_turn
from brain.gate.grounding.vocabulary import roots
from brain.text.english import AUXILIARIES, FUNCTION_WORDS
from brain.text.own_output import without_own_output
from brain.text.words import clip, fold_space, words

_MAX_FRAME_LENGTH = 160
_MAX_SPANS = 8
_ARGUMENTS = re.compile(r"\n(?=(?:subject|fact|when|since|until|kind|project): )")
_FRAMED = re.compile(r"(?P<frame>[^“\"]*?[:,]|[^“\"]*?\b(?:said|wrote|asked)|) ?[“\"](?P<body>.+)[”\"]\.?")
_SIGNED = re.compile(r"(?P<quote>.+”) \((?P<signature>[^“”]{1,100})\)\.?")
_DATED = re.compile(r"(?P<words>.+) \((?P<day>\d{4}-\d\d-\d\d)\)")
_DAY = re.compile(r"(?:^|, )\d{4}-\d\d-\d\d$")
_BETWEEN = re.compile(r"[”\"]([^“”\"]{0,40})[“\"]")
_FILES = re.compile(r"((?:Changed|Edited|Created|Deleted)(?:, [\d-]+)?:?) (.+)")
_PRONOUN = re.compile(r"(?i)(?:he|she|they|it|his|her|their|its)\b")

_COPY_REMEDY = "Copy a phrase or sentence from the turn exactly, or cite the turn that holds these words."

_LOOK_BACK_CHARACTERS = 200


@dataclass(frozen=True, slots=True)
class Span:
    """Quoted words, and the cited turns that contain them."""

    text: str
    sources: tuple[Source, ...]

    @property
    def in_first_person(self) -> bool:
        return any(clause.person == "first" for clause in parse_text(self.text).clauses)


@dataclass(frozen=True, slots=True)
class Quotation:
    frame: str
    """The claim's own words, before and between the spans."""
    spans: tuple[Span, ...]
    signer: str | None = None
    """The name in “words” (Name, 2023-05-08). It is also part of the frame."""


def is_remembered(statement: Statement, evidence: EvidenceSet) -> bool:
    """Whether the claim is the full text of a `remember` that it cites, with attribution if an agent's."""
    for source in evidence.cited:
        if source.session.kind == "remember" and source.turn.role in ("user", "agent"):
            text = source.turn.text
            ends = [len(text), *(match.start() for match in _ARGUMENTS.finditer(text))]
            candidates = [text[:end] for end in ends]
            if source.turn.role == "agent":
                candidates = [
                    with_agent_label(candidate, source.turn.speaker or "") for candidate in candidates
                ]
            if plain(statement.text) in map(plain, candidates):
                return True
    return False


def parse_quotation(statement: Statement, evidence: EvidenceSet) -> Quotation | None:
    """Parse the claim as a frame and spans, or return None. A span that is in no turn has no sources."""
    text = plain(statement.text)
    signed = _SIGNED.fullmatch(text)
    if (
        signed
        and _FRAMED.fullmatch(signed["quote"])
        and (quoted := _parse_unsigned(signed["quote"], evidence))
    ):
        name = _DAY.sub("", signed["signature"])
        in_first_person = any(span.in_first_person for span in quoted.spans)
        # Otherwise the brackets hold a remark, not a speaker: “Dune” (Frank Herbert).
        if (
            name != signed["signature"]
            or People(evidence).party_named(name)
            or (in_first_person and name.istitle())
        ):
            signer = name if name and name not in _project_names(evidence) else None
            return replace(quoted, frame=f"{quoted.frame} {signed['signature']}".strip(), signer=signer)
    if (dated := _DATED.fullmatch(text)) and (quoted := _parse_unsigned(dated["words"], evidence)):
        return replace(quoted, frame=f"{quoted.frame} {dated['day']}".strip())
    return _parse_unsigned(text, evidence)


def _project_names(evidence: EvidenceSet) -> set[str]:
    return {name for project in evidence.projects for name in (project, project.rpartition("/")[2])}


def _parse_unsigned(text: str, evidence: EvidenceSet) -> Quotation | None:
    candidates = list(_candidate_quotations(text, evidence))
    matched = next(
        (candidate for candidate in candidates if all(span.sources for span in candidate.spans)), None
    )
    if matched or not (framed := _FRAMED.fullmatch(text)):
        return matched
    return candidates[0] if len(framed["frame"]) <= _MAX_FRAME_LENGTH else None


def _candidate_quotations(text: str, evidence: EvidenceSet) -> Iterator[Quotation]:
    """Yield the possible ways to split the text into a frame and spans, most specific first."""
    if (framed := _FRAMED.fullmatch(text)) and len(framed["frame"]) <= _MAX_FRAME_LENGTH:
        gaps, spans = _split(framed["body"], evidence)
        yield Quotation(" ".join([framed["frame"], *gaps]), tuple(spans))
        if all(span.sources for span in spans):
            return
    if not _PRONOUN.match(text) and len(words(text)) > 1:
        yield Quotation("", (_span(text.removesuffix("."), evidence),))
    frame, colon, rest = text.partition(": ")
    if colon and len(frame) <= _MAX_FRAME_LENGTH:
        yield Quotation(f"{frame}:", (_span(rest, evidence),))
    if files := _FILES.fullmatch(text):
        spans = [_span(name, evidence) for name in files[2].removesuffix(".").split(", ")]
        if all(source.turn.role == "tool" for span in spans for source in span.sources):
            yield Quotation(files[1], tuple(spans))


def _split(body: str, evidence: EvidenceSet, splits_left: int = _MAX_SPANS) -> tuple[list[str], list[Span]]:
    """Split quoted text into gaps and spans. Quotes can nest, so use the evidence to find each span's end."""
    whole = _span(body, evidence)
    if not whole.sources and splits_left:
        for gap in reversed(list(_BETWEEN.finditer(body))):
            first = _span(body[: gap.start()], evidence)
            if first.sources:
                gaps, spans = _split(body[gap.end() :], evidence, splits_left - 1)
                return [gap[1], *gaps], [first, *spans]
    return [], [whole]


def _span(text: str, evidence: EvidenceSet) -> Span:
    inner = text.strip("… ") or text

    def is_in(turn: str) -> bool:
        return any(
            (text.startswith("…") or not _inside_word(turn, start))
            and (text.endswith("…") or not _inside_word(turn, end))
            for start, end in occurrences(inner, turn)
        )

    return Span(inner, tuple(source for source in evidence.cited if is_in(plain_turn(source.turn.text))))


def occurrences(part: str, text: str) -> Iterator[tuple[int, int]]:
    start = text.find(part) if part else -1
    while start >= 0:
        yield start, start + len(part)
        start = text.find(part, start + 1)


def _inside_word(text: str, index: int) -> bool:
    """Whether cutting here would split a word, turning "dislike" into "like" or "150" into "15"."""
    pair = text[max(index - 1, 0) : index + 1]
    return len(pair) == 2 and pair.isalnum() and max(pair) < "\u0e00"


def frame_assertions(frame: str, evidence: EvidenceSet, people: People) -> list[Word]:
    """Return the words of a frame that assert something: not a label, party, project name or number."""
    return [
        word
        for word in people.without_parties(parse_text(frame).words)
        if not (
            word.root in roots(vocabulary.LABELS)
            or word.folded in evidence.project_words
            or word.folded in ("owner", "user", "assistant", "agent", "an")
            or word.folded[0].isdigit()
        )
    ]


def check_quotes(evidence: Sequence[Evidence], remembered: bool) -> Iterator[Fault]:
    """Check that each quote is in its turn. The quote of a whole `remember` may be of any length."""
    if not evidence:
        yield Fault("quote-not-in-turn", "The claim cites no turn.", "Cite the turn that says it.")
    for item in evidence:
        turn = item.session.turn(item.turn)
        quote, text = fold_space(item.quote), fold_space(turn.text) if turn and turn.live else ""
        where = f"turn {item.turn} of {item.session.id}"
        if not quote or quote not in text:
            yield Fault("quote-not-in-turn", f"“{clip(quote, 80)}” is not in {where}.", _COPY_REMEDY)
        elif remembered and item.session.kind == "remember":
            continue
        elif quote != text and _is_trivial(quote):
            yield Fault(
                "quote-not-in-turn",
                f"“{quote}” is too short a quote of {where} to be evidence.",
                _COPY_REMEDY,
            )
        elif turn and (rest := without_own_output(turn.text)) != turn.text and quote not in fold_space(rest):
            yield Fault(
                "own-output",
                f"“{clip(quote, 80)}” in {where} is Brain's own output.",
                "Cite the turn in which this was first said, or drop the claim.",
            )


def _is_trivial(quote: str) -> bool:
    letters = "".join(filter(str.isalnum, quote)).lower()
    if letters in ("yes", "no", "ok", "okay", "yeah", "never"):
        return False
    ideographic = any(letter >= "\u3040" for letter in letters)
    return (len(letters) < (2 if ideographic else 3) and len(quote) < 6) or (
        " " not in quote and letters in FUNCTION_WORDS
    )


def check_code(code: str | None, evidence: EvidenceSet) -> Iterator[Fault]:
    if code is None:
        return
    texts = (fold_space(without_own_output(source.turn.text)) for source in evidence.sources)
    if not any(fold_space(code) in text for text in texts):
        yield Fault(
            "code-not-verbatim",
            f"The code “{clip(code, 80)}” is not in the evidence.",
            "Copy one unbroken piece of code from a cited turn exactly, or drop the block.",
        )


def check_cut_negation(span: Span) -> Iterator[Fault]:
    """Refuse a verbatim quote that was cut so as to leave out its negator."""
    dropped = None
    for source in span.sources:
        text = plain_turn(source.turn.text)
        for start, end in occurrences(span.text, text):
            dropped = _dropped_negator(text, start, end)
            if dropped is None or _opens_a_line(span.text, source):
                return
    if dropped:
        yield Fault(
            "negation",
            f"The quote “{clip(span.text, 60)}” is cut off from its “{dropped}”.",
            "Quote the whole clause, with its negation.",
            heuristic=True,
        )


def _opens_a_line(part: str, source: Source) -> bool:
    """Whether the quote starts a line. Folding white space joins lines, but negation does not cross them."""
    lines = [plain_turn(line).lstrip("-+•#> 0123456789.") for line in source.turn.text.splitlines()[1:]]
    return any(line and (line.startswith(part) or part.startswith(line)) for line in lines)


def _dropped_negator(text: str, start: int, end: int) -> str | None:
    if after := re.match(r"n?['’]t\b| nicht\b|ない|ません", text[end : end + 8]):
        return after[0].strip()
    after = re.match(r" (not|never|no longer)\b", text[end : end + 12])
    if after and text[start:end].rpartition(" ")[2].lower() in AUXILIARIES:
        return after[1]
    if start == 0 or text[max(start - 2, 0) : start] in (". ", "! ", "? ", ": "):
        return None
    if text[start - 1] in vocabulary.UNSPACED_NEGATORS:
        return text[start - 1]
    offset = max(start - _LOOK_BACK_CHARACTERS, 0)
    for clause in parse_text(text[offset : min(end, start + 40)]).clauses:
        if clause.words[-1].end > start - offset:
            return next(
                (word.text for word in clause.words if word.negator and word.end <= start - offset), None
            )
    return None
