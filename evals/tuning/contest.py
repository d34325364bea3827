"""Select and report the winner of a tuning run, for weights and prompts alike.

Candidates compete on the search split, where a gain may be luck. Only the finalists are measured on the
held-back split and the guards, once. With at most two finalists, a change with no effect wins at most one run
in twenty.
"""

import json
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Generic, TypeVar

from brain.errors import UsageError
from brain.text.words import counted
from evals.intervals import Difference, format_change, paired_difference

_T = TypeVar("_T")

_TRIALS, _REPORT = "trials.jsonl", "report.json"
_HELD_BACK_SHARE = 0.4
_MIN_MEMORIES_TO_RESAMPLE = 5


@dataclass(slots=True)
class Measurement:
    scores: list[float] = field(default_factory=list)
    """One score per question, in the same order for every candidate."""
    memories: list[int] = field(default_factory=list)
    """The index of each question's memory."""
    seconds: float = 0
    tokens: int = 0

    def add(self, memory: int, scores: Sequence[float]) -> None:
        self.scores += scores
        self.memories += [memory] * len(scores)


@dataclass(frozen=True, slots=True)
class Evaluator(Generic[_T]):
    name: str
    measure: Callable[[Sequence[_T]], list[Measurement]]


@dataclass(frozen=True, slots=True, kw_only=True)
class Trial:
    """One change to the best candidate so far, on the search split. An unusable proposal has no score."""

    number: int
    change: str
    score: float | None = None
    gain: float | None = None
    moved: int = 0
    """How many questions changed score."""
    kept: bool = False
    seconds: float = 0
    tokens: int = 0


@dataclass(frozen=True, slots=True, kw_only=True)
class Check:
    data: str
    memories: int
    resampled: str
    """`memories`, or `questions` if there are too few memories for an interval."""
    before: float
    after: float
    effect: Difference


@dataclass(frozen=True, slots=True, kw_only=True)
class Finalist:
    change: str
    search_gain: float
    held_back: Check
    guards: tuple[Check, ...]
    wins: bool
    verdict: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Outcome:
    data: str
    seed: int
    memories: int
    questions: int
    baseline: float
    """`memories`, `questions` and `baseline` describe the search split."""
    trials: tuple[Trial, ...]
    finalists: tuple[Finalist, ...]
    winner: str | None
    seconds: float
    tokens: int
    out: str


def split(memories: Sequence[_T], seed: int) -> tuple[list[_T], list[_T]]:
    """Split into the memories to search on and those held back."""
    if len(memories) < 2:
        raise UsageError("Tuning needs at least two memories: one to search on, and one to hold back.")
    shuffled = random.Random(seed).sample(memories, len(memories))
    held_count = round(len(memories) * _HELD_BACK_SHARE)
    return shuffled[held_count:], shuffled[:held_count]


class Contest(Generic[_T]):
    """Measures candidates against the best so far, starting from the installed version."""

    def __init__(self, installed: _T, search: Evaluator[_T], out: Path) -> None:
        self.trials: list[Trial] = []
        self._search, self._out = search, out
        out.mkdir(parents=True, exist_ok=True)
        (measured,) = search.measure([installed])
        self._leaders = [(installed, measured)]
        self._seconds, self._tokens = measured.seconds, measured.tokens

    @property
    def best(self) -> _T:
        return self._leaders[-1][0]

    @property
    def best_scores(self) -> Sequence[float]:
        return self._leaders[-1][1].scores

    def attempt(self, candidate: _T, change: str, *, tokens: int = 0) -> None:
        """Measure a candidate on the search split. `tokens` is the cost of proposing it."""
        (measured,) = self._search.measure([candidate])
        gain = round(fmean(measured.scores) - fmean(self.best_scores), 6)
        self._record(
            Trial(
                number=len(self.trials) + 1,
                change=change,
                score=round(fmean(measured.scores), 6),
                gain=gain,
                moved=sum(new != old for new, old in zip(measured.scores, self.best_scores, strict=True)),
                kept=gain > 0,
                seconds=round(measured.seconds, 3),
                tokens=tokens + measured.tokens,
            )
        )
        if gain > 0:
            self._leaders.append((candidate, measured))

    def skip(self, reason: str, *, tokens: int) -> None:
        self._record(Trial(number=len(self.trials) + 1, change=reason, tokens=tokens))

    def _record(self, trial: Trial) -> None:
        """Write the trial immediately, so that an interrupted run keeps its results."""
        self.trials.append(trial)
        self._seconds += trial.seconds
        self._tokens += trial.tokens
        with (self._out / _TRIALS).open("a", encoding="utf-8") as stream:
            stream.write(json.dumps(asdict(trial)) + "\n")

    def decide(
        self,
        held_back: Evaluator[_T],
        guards: Sequence[Evaluator[_T]],
        change: Callable[[_T, _T], str],
        seed: int,
    ) -> tuple[Outcome, _T | None]:
        """Test two finalists: the best candidate, and the leader at halfway, which has overfitted less."""
        (installed, start), *leaders = self._leaders
        last = len(leaders) - 1
        chosen = [leaders[place] for place in sorted({last // 2, last})] if leaders else []
        entrants = [installed, *(candidate for candidate, _ in chosen)]
        checks = [self._checks(held_back, entrants, seed)] if chosen else []
        # Guards can only cancel a win and may cost more than the search, so skip them if none gains.
        if checks and any(map(_is_clear_gain, checks[0])):
            checks += [self._checks(guard, entrants, seed) for guard in guards]
        finalists = [
            _finalist(change(candidate, installed), fmean(measured.scores) - fmean(start.scores), *own_checks)
            for (candidate, measured), own_checks in zip(chosen, zip(*checks, strict=True), strict=True)
        ]
        winning = [place for place, finalist in enumerate(finalists) if finalist.wins]
        place = max(winning, key=lambda place: finalists[place].held_back.after, default=None)
        outcome = Outcome(
            data=self._search.name,
            seed=seed,
            memories=len(set(start.memories)),
            questions=len(start.scores),
            baseline=round(fmean(start.scores), 6),
            trials=tuple(self.trials),
            finalists=tuple(finalists),
            winner=None if place is None else finalists[place].change,
            seconds=round(self._seconds, 1),
            tokens=self._tokens,
            out=str(self._out),
        )
        (self._out / _REPORT).write_text(json.dumps(asdict(outcome), indent=2) + "\n", encoding="utf-8")
        return outcome, None if place is None else chosen[place][0]

    def _checks(self, evaluator: Evaluator[_T], candidates: Sequence[_T], seed: int) -> list[Check]:
        before, *afters = results = evaluator.measure(candidates)
        self._seconds += sum(measured.seconds for measured in results)
        self._tokens += sum(measured.tokens for measured in results)
        memories = len(set(before.memories))
        units = before.memories if memories >= _MIN_MEMORIES_TO_RESAMPLE else []
        return [
            Check(
                data=evaluator.name,
                memories=memories,
                resampled="memories" if units else "questions",
                before=round(fmean(before.scores), 6),
                after=round(fmean(after.scores), 6),
                effect=paired_difference(after.scores, before.scores, units, seed=seed),
            )
            for after in afters
        ]


def _is_clear_gain(check: Check) -> bool:
    return check.effect.clear and check.effect.mean > 0


def _finalist(change: str, gain: float, held_back: Check, *guards: Check) -> Finalist:
    faults = [f"loses on {guard.data}" for guard in guards if guard.after < guard.before]
    if not _is_clear_gain(held_back):
        faults.insert(0, "no clear gain on the held-back memories")
    return Finalist(
        change=change,
        search_gain=round(gain, 6),
        held_back=held_back,
        guards=guards,
        wins=not faults,
        verdict="; ".join(faults) or "wins",
    )


def lines(outcome: Outcome) -> Iterator[str]:
    kept = [trial for trial in outcome.trials if trial.kept]
    yield f"{outcome.data}; seed {outcome.seed}."
    yield f"Search split: {outcome.baseline:.4f} on {counted(outcome.questions, 'question')}."
    cost = f"{outcome.seconds:,.0f} s of asking and {outcome.tokens:,} tokens"
    yield f"{counted(len(outcome.trials), 'trial')} and the checks took {cost}. Gains there: {len(kept)}."
    for trial in outcome.trials:
        if trial.kept or trial.score is None:
            yield f"{trial.number:5}  {f'{trial.gain:+.4f}' if trial.kept else '':7}  {trial.change}"
    for finalist in outcome.finalists:
        yield f"\nFinalist: {finalist.change}"
        yield f"  search split: {finalist.search_gain:+.4f}"
        yield f"  held back, {_format_check(finalist.held_back)}"
        yield from (f"  guard, {_format_check(guard)}" for guard in finalist.guards)
        yield f"  Verdict: {finalist.verdict}."
    yield f"\nWinner: {outcome.winner}" if outcome.winner else "\nNo winner: the installed version is best."
    yield f"The record is in {outcome.out}. Nothing installed was changed."


def _format_check(check: Check) -> str:
    effect = f"{format_change(check.effect, 4)}, resampling {check.resampled}"
    return f"{check.data}: {check.before:.4f} to {check.after:.4f}, {effect}"
