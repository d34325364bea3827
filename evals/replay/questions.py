"""Read a user's questions (TOML, one `[[question]]` table each), and score readings against them."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import replace
from datetime import date, datetime
from pathlib import Path

from brain.errors import FormatError
from brain.formats.layout import short_hash
from brain.formats.times import start_of
from brain.text.words import stems, words
from evals.cases import Place, Question, with_sessions
from evals.readers import Reading
from evals.seen import Seen
from evals.studies.scoring import strip_citations

_KEYS = ("text", "expect", "sources", "asked")
_SOURCE = re.compile(r"(.+?)(?:[ #]t(\d{1,9}))?", re.DOTALL)


def read_questions(file: Path, now: datetime) -> list[Question]:
    """Parse the file. A question's id is a hash of its table, so an edited question counts as new."""
    try:
        document = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise FormatError(f"{file} is not TOML in UTF-8: {error}.") from None
    tables = document.pop("question", None)
    if document or not (tables and isinstance(tables, list)):
        raise FormatError(f"{file} must hold one or more [[question]] tables, and nothing else.")
    questions: dict[str, Question] = {}
    for number, table in enumerate(tables, 1):
        try:
            question = _question(table, now)
        except FormatError as error:
            raise FormatError(f"Question {number} of {file}: {str(error).rstrip('.')}.") from None
        name = short_hash(repr(sorted(table.items())), 8)
        if name in questions:
            raise FormatError(f"Question {number} of {file} repeats an earlier one.")
        questions[name] = replace(question, id=name)
    return list(questions.values())


def _question(table: object, now: datetime) -> Question:
    if not isinstance(table, dict):
        raise FormatError("it is not a table")
    for key in table:
        if key not in _KEYS:
            raise FormatError(f"there is no key {key!r}; choose from {', '.join(_KEYS)}")
    text, asked = table.get("text"), table.get("asked", now)
    if not (isinstance(text, str) and text.strip()):
        raise FormatError("`text` must be the question")
    if not isinstance(asked, str | date):
        raise FormatError("`asked` must be a date")
    groups = (item if isinstance(item, list) else [item] for item in _as_list(table, "expect"))
    return Question(
        id="",
        text=text,
        kind="own",
        asked=start_of(asked if isinstance(asked, str) else asked.isoformat()),
        must_have=tuple(map(_spellings, groups)),
        evidence=tuple(frozenset({_place(item)}) for item in _as_list(table, "sources")),
    )


def _as_list(table: Mapping[str, object], key: str) -> list[object]:
    value = table.get(key, [])
    return value if isinstance(value, list) else [value]


def _spellings(group: list[object]) -> tuple[str, ...]:
    if not (group and all(isinstance(spelling, str) and words(spelling) for spelling in group)):
        raise FormatError(f"`expect` takes words in quotes, or lists of their spellings, not {group!r}")
    return tuple(map(str, group))


def _place(source: object) -> Place:
    parts = _SOURCE.fullmatch(source.strip()) if isinstance(source, str) else None
    if parts is None:
        raise FormatError(f'`sources` takes sessions and turns, such as "s9" and "s9#t3", not {source!r}')
    return parts[1], int(parts[2]) if parts[2] else None


def missing_from(question: Question, reading: Reading) -> tuple[str, ...]:
    """The expected words and sources that the reading lacks."""
    # Skip a context's header and notices: they repeat today's date and the question's names.
    text = (
        (reading.evidence or "").partition("\n# ")[2]
        if reading.answer is None
        else strip_citations(reading.answer)
    )
    stemmed, seen = _stemmed(text), reading.seen or Seen()
    seen_places = with_sessions(seen.turns | seen.cited)
    phrases = (
        group[0]
        for group in question.must_have
        if not any(_stemmed(spelling) in stemmed for spelling in group)
    )
    places = (min(places) for places in question.evidence if places.isdisjoint(seen_places))
    return (*phrases, *(session if turn is None else f"{session}#t{turn}" for session, turn in places))


def score_of(question: Question, missing: tuple[str, ...]) -> float | None:
    expected = len(question.must_have) + len(question.evidence)
    return round(1 - len(missing) / expected, 4) if expected else None


def _stemmed(text: str) -> str:
    return f" {' '.join(stems(text))} "
