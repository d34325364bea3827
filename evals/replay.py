"""`brain eval replay`: ask a user's questions of two temporary copies of their memory, and track the scores.

The questions are in a TOML file, with one `[[question]]` table each. The memory itself is not changed.
"""

import json
import re
import tempfile
import tomllib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import UTC, date, datetime
from pathlib import Path
from statistics import fmean

from brain import Memory
from brain.disk import make_private_folder
from brain.errors import FormatError
from brain.formats.layout import short_hash
from brain.formats.times import start_of
from brain.progress import Progress, silent, track
from brain.settings import Settings
from brain.store.paths import state_folder
from brain.text.words import clip, counted, fold_space, stems, words
from evals.arms import commit_id, copy_arm
from evals.cases import Question, TurnAddress, with_sessions
from evals.intervals import Difference, format_change, paired_difference
from evals.readers import AgentReader, ContextReader, Reader, Reading, Seen
from evals.studies.scoring import strip_citations
from sandbox.providers import budget_for, models_for, provider_for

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


def _place(source: object) -> TurnAddress:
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


@dataclass(frozen=True, slots=True, kw_only=True)
class Point:
    """One run in the trend file. It has numbers and hashes only, and no text of a memory or question."""

    time: str
    commit: str
    reader: str
    score: float | None
    compared: float | None
    """The other arm's score."""
    tokens: float
    scores: dict[str, float]
    """By the hash of each question that expects something."""


def trend_file(memory: Path, questions: Path) -> Path:
    return state_folder() / "replays" / f"{short_hash(repr((memory, questions.resolve())), 16)}.jsonl"


def read_trend(file: Path, reader: str) -> list[Point]:
    """Earlier runs, oldest first. Each reader has its own trend, since their scores are not comparable."""
    points = map(_parse_point, file.read_bytes().splitlines() if file.exists() else ())
    return [point for point in points if point and point.reader == reader]


def extend_trend(file: Path, point: Point) -> None:
    make_private_folder(file.parent)
    unterminated = file.exists() and file.read_bytes()[-1:] not in (b"", b"\n")
    with file.open("a", encoding="utf-8") as stream:
        stream.write("\n" * unterminated + json.dumps(asdict(point)) + "\n")


def _parse_point(line: bytes) -> Point | None:
    """Return None for a partial line, such as a killed run leaves."""
    try:
        point = Point(**json.loads(line))
        numbers = (point.score or 0, point.compared or 0, point.tokens, *point.scores.values())
    except (ValueError, TypeError, AttributeError):
        return None
    return point if all(isinstance(number, int | float) for number in numbers) else None


_RUNS_SHOWN = 10


@dataclass(frozen=True, slots=True, kw_only=True)
class Plan:
    commit: str = "HEAD"
    against: str | None = None
    """The commit to compare with. By default, the other arm is the same commit without `knowledge/`."""
    engine: str = "offline"
    model: str | None = None
    budget: int = 2000
    tolerate: int = 0
    trend: Path | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Reply:
    score: float | None
    """The share of expected words and sources that were found. None if nothing is expected."""
    missing: tuple[str, ...]
    tokens: int
    answer: str | None
    failure: str | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Row:
    question: str
    own: Reply
    other: Reply
    worse: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class Replay:
    ok: bool
    reader: str
    commit: str
    other: str
    baseline: str | None
    """The run or commit that regressions are measured against. A first run without `against` has none."""
    score: Difference | None
    tokens: Difference
    """`score` and `tokens` are the memory's figure minus the other arm's."""
    questions: tuple[Row, ...]
    trend: tuple[Point, ...]
    trend_file: str


def replay(root: Path, file: Path, plan: Plan, progress: Progress = silent) -> Replay:
    now = datetime.now(UTC).astimezone()
    questions = read_questions(file, now)
    commit = commit_id(root, plan.commit)
    against = None if plan.against is None else commit_id(root, plan.against)
    name, reader = _reader(root, plan)
    trend_path = plan.trend or trend_file(root, file)
    earlier = read_trend(trend_path, name)
    own = _replies(root, commit, "wiki", questions, reader, progress)
    other = _replies(root, against or commit, "wiki" if against else "no-wiki", questions, reader, progress)
    scores, others = _scores(questions, own), _scores(questions, other)
    baseline, baseline_scores = None, dict[str, float]()
    if against:
        baseline, baseline_scores = f"commit {against[:10]}", others
    elif earlier:
        baseline, baseline_scores = f"the run of {earlier[-1].time}", earlier[-1].scores
    worse = {key for key, score in scores.items() if score < baseline_scores.get(key, 0)}
    point = Point(
        time=now.isoformat(timespec="seconds"),
        commit=commit[:10],
        reader=name,
        score=_mean(scores),
        compared=_mean(others),
        tokens=round(fmean(reply.tokens for reply in own), 1),
        scores=scores,
    )
    # A run on an old commit must not become the baseline of the next run.
    if commit == commit_id(root):
        extend_trend(trend_path, point)
    return Replay(
        ok=len(worse) <= plan.tolerate,
        reader=name,
        commit=commit,
        other=f"commit {against[:10]}" if against else "itself without the wiki",
        baseline=baseline,
        score=paired_difference(list(scores.values()), list(others.values())) if scores else None,
        tokens=paired_difference([reply.tokens for reply in own], [reply.tokens for reply in other]),
        questions=tuple(
            Row(question=question.text, own=first, other=second, worse=question.id in worse)
            for question, first, second in zip(questions, own, other, strict=True)
        ),
        trend=(*earlier, point)[-_RUNS_SHOWN:],
        trend_file=str(trend_path),
    )


def _reader(root: Path, plan: Plan) -> tuple[str, Callable[[Memory], Reader]]:
    settings = Settings.load()
    provider = provider_for(plan.engine or "offline", settings)
    if provider is None:
        # Trend files store this name, so it cannot change. A "packet" is a context.
        return f"packet of {plan.budget} tokens", lambda memory: ContextReader(memory, plan.budget)
    model, spending = models_for(provider, plan.model, settings)[0], budget_for(root, settings)
    return f"{provider} {model.name}", lambda memory: AgentReader(memory, model, spending)


def _replies(
    root: Path,
    commit: str,
    arm: str,
    questions: Sequence[Question],
    reader_of: Callable[[Memory], Reader],
    progress: Progress,
) -> list[Reply]:
    with (
        tempfile.TemporaryDirectory() as folder,
        Memory.open(
            copy_arm(root, Path(folder) / "memory", arm, commit=commit),
            progress=progress,
            # A copy has no embeddings, and would warn about that on every run.
            warn=lambda text: None,
        ) as memory,
    ):
        reader = reader_of(memory)
        return [
            _reply(reader, question)
            for question in track(questions, f"Asking {commit[:10]}, {arm}", progress)
        ]


def _reply(reader: Reader, question: Question) -> Reply:
    reading = reader.read(question.text, question.asked)
    missing = missing_from(question, reading)
    return Reply(
        score=score_of(question, missing),
        missing=missing,
        tokens=reading.tokens or 0,
        answer=reading.answer,
        failure=reading.failure,
    )


def _scores(questions: Sequence[Question], replies: Sequence[Reply]) -> dict[str, float]:
    pairs = zip(questions, replies, strict=True)
    return {question.id: reply.score for question, reply in pairs if reply.score is not None}


def _mean(scores: Mapping[str, float]) -> float | None:
    return round(fmean(scores.values()), 4) if scores else None


def lines(result: Replay) -> Iterator[str]:
    yield f"Commit {result.commit[:10]} against {result.other}. Reader: {result.reader}."
    yield "\nscore  other  question"
    for row in result.questions:
        remarks = (
            "WORSE" if row.worse else None,
            f"missing {', '.join(row.own.missing)}" if row.own.missing else None,
            row.own.failure,
        )
        remark = fold_space("; ".join(filter(None, remarks)))
        text = clip(row.question, 80) + (f"  [{remark}]" if remark else "")
        yield f"{_format_score(row.own.score):5}  {_format_score(row.other.score):5}  {text}"
    yield ""
    yield (
        f"Score, minus the other arm's: {format_change(result.score, 2)}"
        if result.score
        else "No question expects anything."
    )
    yield f"Tokens, minus the other arm's: {format_change(result.tokens, 0)}"
    yield f"\n{'run':16}  {'commit':10}  score  other  tokens"
    for point in result.trend:
        figures = f"{_format_score(point.score):5}  {_format_score(point.compared):5}  {point.tokens:.0f}"
        yield f"{point.time!s:.16}  {point.commit}  {figures}"
    if result.baseline:
        worse = sum(row.worse for row in result.questions)
        verdict = "" if result.ok else "Regression: "
        yield f"\n{verdict}{counted(worse, 'question')} did worse than in {result.baseline}."


def _format_score(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"
