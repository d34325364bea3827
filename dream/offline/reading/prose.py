"""Finding the sentences that a speaker wrote, apart from the code, logs and documents that they pasted."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from brain.text.own_output import without_own_output
from dream.offline.reading.language import Language
from dream.offline.reading.results import LONGEST_QUOTE

# Nobody types more than this in one turn; of a longer one only the two ends are the speaker's.
_LONGEST_TYPED = 4000
_END = 1200
_LONGEST_SENTENCE = 700
_LONGEST_UNCUT = 360

_FENCE = re.compile(r'```|~~~|"""')
_TAG = re.compile(r"<(/?)([a-zA-Z][\w-]{0,40})(?: [^<>\n]{0,200})?>")
_ATTACHMENT = re.compile(
    r"\[(?:image|photo|picture|audio|video|file|attachment)\b[^\]\n]{0,400}\]", re.IGNORECASE
)
_LINE = re.compile(r"[^\n]+")
_BULLET = re.compile(r"\s*(?:(?:[-*•]|\d{1,2}[.)])\s+(?:\[[ x]\]\s+)?)?")
_NOT_PROSE = re.compile(
    r"""^(?:\s{4}|\t)(?!\s*[-*•]\s)
    |^\s*(?:[>|$@{}\]+]|\#+\s|//|/\*|--|==|\[[^\]]{1,400}\]\s*$|\[?\d{4}-\d\d-\d\d[T\ ]\d|\[?\d\d:\d\d:\d\d
        |\[?(?:ERROR|WARN(?:ING)?|INFO|DEBUG|TRACE|FATAL|FAIL(?:ED)?|PASS(?:ED)?)\b
        |npm\ (?:ERR|WARN|warn|error)
        |(?:error|warning|fatal|hint|note|remote)(?:\[\w+\])?:|[\w.]*(?:Error|Exception):|Traceback\ |File\ "
        |at\ \S+\ \(|\S+:\d+:|\[\d+/\d+\]
        |(?:def|class|const|let|var|import|from|fn|func)\ \S+\ ?(?:[=({:]|import))
    |[{};]\s*$""",
    re.VERBOSE,
)
_ENCLOSED = re.compile(r""""[^"\n]{1,300}"|“[^”\n]{1,300}”|`[^`\n]{1,300}`|(?<!\w)'[^'\n]{1,300}'(?!\w)""")
_STOP = re.compile(r"""[.!?…]+["”')*]*(?=\s|$)|[。！？]+""")
_VOCATIVE = re.compile(r"(\w+)(?:[,!]| -) +")
_ABBREVIATION = re.compile(r"(?:\b(?:Mr|Mrs|Ms|Dr|Prof|St|Mt|Jr|Sr|Sra|vs|approx|e\.g|i\.e)|\b[A-Z])$")


@dataclass(frozen=True, slots=True)
class Sentence:
    text: str
    start: int
    """Where it is in the text that was split."""
    listed: bool = False
    """Whether it opens an item of a list."""

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def asks(self) -> bool:
        return self.text.rstrip("!\"”')* ").endswith(("?", "？"))

    def part(self, start: int, end: int | None = None) -> "Sentence":
        return Sentence(self.text[start:end], self.start + start, self.listed)


def own_words(text: str) -> str:
    """The text less Brain's output, fenced or tagged blocks, attachments, and a very long turn's middle.

    What is removed leaves a paragraph break, so no sentence spans the gap.
    """
    kept = without_own_output(text.replace("<brain-memory>", "\n\n<brain-memory>"))
    kept = _without_tagged("\n\n".join(_FENCE.split(kept)[::2]))
    kept = _ATTACHMENT.sub("\n\n", kept)
    if len(kept) <= _LONGEST_TYPED:
        return kept
    first = kept.lstrip()[:_END].partition("\n\n")[0]
    _, gap, last = kept.rstrip()[-_END:].rpartition("\n\n")
    return f"{_whole_sentences(first)}\n\n{last if gap else ''}"


def sentences(text: str, language: Language, *, stop_at_paste: bool) -> list[Sentence]:
    found: list[Sentence] = []
    for start, end, listed in _runs(text):
        for sentence in _split(text, start, end, listed):
            paste = language.pattern("paste").search(sentence.text) if stop_at_paste else None
            if paste:
                introduction, colon, _ = sentence.text.partition(":")
                return [*found, sentence.part(0, len(introduction + colon))]
            if len(sentence.text) <= _LONGEST_SENTENCE:
                found.append(sentence)
    return found


def trimmed(sentence: Sentence, language: Language, names: frozenset[str] = frozenset()) -> Sentence:
    """The sentence without lead-in chatter, closing tags, or the name of whoever is addressed."""
    while length := _lead_in(sentence.text, language, names):
        sentence = sentence.part(length)
    if tag := language.pattern("closing_tag").search(sentence.text[-30:]):
        sentence = sentence.part(0, -len(tag[0]))
    body, comma, last = sentence.text.rpartition(", ")
    if comma and not sentence.asks and is_called(last.rstrip(".! "), names):
        sentence = sentence.part(0, len(body))
    return sentence


def shortened(sentence: Sentence, language: Language) -> Sentence | None:
    """The sentence cut at a clause to fit a quote, unless what would go changes what stays."""
    if len(sentence.text) <= LONGEST_QUOTE:
        return sentence
    cut = max(
        sentence.text.rfind(mark, LONGEST_QUOTE // 3, LONGEST_QUOTE) for mark in (", ", "; ", " - ", "，")
    )
    if cut > 0 and not language.pattern("qualifier").search(sentence.text[cut:]):
        return sentence.part(0, cut)
    return sentence if len(sentence.text) <= _LONGEST_UNCUT else None


def is_called(word: str, names: frozenset[str]) -> bool:
    """Whether a word is one of the names, or the short form of one."""
    return word.istitle() and " " not in word and any(name.startswith(word[:3]) for name in names)


def _lead_in(text: str, language: Language, names: frozenset[str]) -> int:
    if greeting := language.pattern("greeting").match(text):
        return greeting.end()
    lead = language.pattern("lead_in").match(text) or _addressed(text, language, names)
    return lead.end() if lead and not language.pattern("qualifier").search(lead[0]) else 0


def _addressed(text: str, language: Language, names: frozenset[str]) -> re.Match[str] | None:
    salutation = language.pattern("salutation").match(text)
    opening = _VOCATIVE.match(text, salutation.end() if salutation else 0)
    return opening if opening and is_called(opening[1], names) else None


def _whole_sentences(text: str) -> str:
    if len(text) < _END:
        return text
    return text[: max((stop.end() for stop in _STOP.finditer(text[:-1])), default=0)]


def _without_tagged(text: str) -> str:
    if "</" not in text:
        return text
    opened: dict[str, int] = {}
    pieces: list[tuple[int, int]] = []
    position = 0
    for tag in _TAG.finditer(text):
        if not tag[1]:
            opened.setdefault(tag[2], tag.start())
        elif (start := opened.pop(tag[2], None)) is not None:
            while pieces and pieces[-1][0] >= start:
                pieces.pop()
            if pieces and pieces[-1][1] > start:
                pieces[-1] = (pieces[-1][0], start)
            pieces.append((position, max(start, position)))
            position = tag.end()
    return "\n\n".join(text[start:end] for start, end in [*pieces, (position, len(text))])


def _runs(text: str) -> list[tuple[int, int, bool]]:
    """Lines of prose, with hard-wrapped ones joined: start, end, and whether each is a list item."""
    runs: list[tuple[int, int, bool]] = []
    for line in _LINE.finditer(text):
        if _NOT_PROSE.search(line[0]):
            continue
        bullet = _BULLET.match(line[0])
        lead = bullet[0] if bullet else ""
        follows = runs and runs[-1][1] == line.start() - 1 and runs[-1][1] - runs[-1][0] > 50
        if follows and not lead.strip() and line[0].lstrip()[:1].islower():
            runs[-1] = (runs[-1][0], line.end(), runs[-1][2])
        else:
            runs.append((line.start() + len(lead), line.end(), bool(lead.strip())))
    return runs


def _split(text: str, start: int, end: int, listed: bool) -> Iterator[Sentence]:
    run = text[start:end]
    enclosed = [span.span() for span in _ENCLOSED.finditer(run)]
    stops = [
        stop.end()
        for stop in _STOP.finditer(run)
        if not any(left < stop.end() < right for left, right in enclosed)
        and not (stop[0][-1] in '"”)' and run[stop.end() + 1 : stop.end() + 2].islower())
        and not (stop[0] == "." and _ABBREVIATION.search(run[max(stop.start() - 8, 0) : stop.start()]))
    ]
    for left, right in zip([0, *stops], [*stops, len(run)], strict=True):
        piece = run[left:right]
        if any(character.isalpha() for character in piece):
            yield Sentence(piece.strip(), start + right - len(piece.lstrip()), listed and not left)
