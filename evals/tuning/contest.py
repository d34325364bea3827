"""The rules of a tuning run, whatever is tuned.

Candidates compete on the search split, where a gain may be luck. Only the finalists meet the held-back split
and the guards, once. There are at most two, so a change that does nothing wins at most one run in twenty.
"""

import json
import random
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Generic, TypeVar

from brain.errors import UsageError
from evals.intervals import Difference, paired

_T = TypeVar("_T")

_TRIALS, _REPORT = "trials.jsonl", "report.json"
_HELD_BACK = 0.4
_FEWEST_RESAMPLED = 5


@dataclass(slots=True)
class Measured:
    scores: list[float] = field(default_factory=list)
    """One a question, in the same order for every candidate."""
    memories: list[int] = field(default_factory=list)
    """The memory of each."""
    seconds: float = 0
    tokens: int = 0

    def add(self, memory: int, scores: Sequence[float]) -> None:
        self.scores += scores
        self.memories += [memory] * len(scores)


@dataclass(frozen=True, slots=True)
class Yardstick(Generic[_T]):
    name: str
    measure: Callable[[Sequence[_T]], list[Measured]]


@dataclass(frozen=True, slots=True, kw_only=True)
class Trial:
    """One change to the best so far, on the search split. A proposal that was not usable has no score."""

    number: int
    change: str
    score: float | None = None
    gain: float | None = None
    moved: int = 0
    """How many questions scored otherwise."""
    kept: bool = False
    seconds: float = 0
    tokens: int = 0


@dataclass(frozen=True, slots=True, kw_only=True)
class Check:
    data: str
    memories: int
    resampled: str
    """`memories`, or where those are too few for an interval, `questions`."""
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
    """These three are of the search split."""
    trials: tuple[Trial, ...]
    finalists: tuple[Finalist, ...]
    winner: str | None
    seconds: float
    tokens: int
    out: str


def split(memories: Sequence[_T], seed: int) -> tuple[list[_T], list[_T]]:
    """Those to search on, and those held back."""
    if len(memories) < 2:
        raise UsageError("Tuning needs at least two memories: one to search on, and one to hold back.")
    shuffled = random.Random(seed).sample(memories, len(memories))
    held = round(len(memories) * _HELD_BACK)
    return shuffled[held:], shuffled[:held]


class Contest(Generic[_T]):
    def __init__(self, present: _T, search: Yardstick[_T], out: Path) -> None:
        self.trials: list[Trial] = []
        self._search, self._out = search, out
        out.mkdir(parents=True, exist_ok=True)
        (measured,) = search.measure([present])
        self._leaders = [(present, measured)]
        self._seconds, self._tokens = measured.seconds, measured.tokens

    @property
    def best(self) -> _T:
        return self._leaders[-1][0]

    @property
    def best_scores(self) -> Sequence[float]:
        return self._leaders[-1][1].scores

    def attempt(self, candidate: _T, change: str, *, tokens: int = 0) -> None:
        """`tokens` is what it took to propose."""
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

    def pass_over(self, reason: str, *, tokens: int) -> None:
        self._record(Trial(number=len(self.trials) + 1, change=reason, tokens=tokens))

    def _record(self, trial: Trial) -> None:
        """At once, so that a run that is cut short leaves what it paid for."""
        self.trials.append(trial)
        self._seconds += trial.seconds
        self._tokens += trial.tokens
        with (self._out / _TRIALS).open("a", encoding="utf-8") as stream:
            stream.write(json.dumps(asdict(trial)) + "\n")

    def decide(
        self,
        held_back: Yardstick[_T],
        guards: Sequence[Yardstick[_T]],
        change: Callable[[_T, _T], str],
        seed: int,
    ) -> tuple[Outcome, _T | None]:
        """The finalists are the best, and the leader halfway there, which has had less time to overfit."""
        (present, start), *leaders = self._leaders
        last = len(leaders) - 1
        chosen = [leaders[place] for place in sorted({last // 2, last})] if leaders else []
        entrants = [present, *(candidate for candidate, _ in chosen)]
        checks = [self._checks(held_back, entrants, seed)] if chosen else []
        # A guard can only take a win away, and may cost more than the whole search.
        if checks and any(map(_gains, checks[0])):
            checks += [self._checks(guard, entrants, seed) for guard in guards]
        finalists = [
            _judged(change(candidate, present), fmean(measured.scores) - fmean(start.scores), *own)
            for (candidate, measured), own in zip(chosen, zip(*checks, strict=True), strict=True)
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

    def _checks(self, yardstick: Yardstick[_T], candidates: Sequence[_T], seed: int) -> list[Check]:
        before, *afters = everyone = yardstick.measure(candidates)
        self._seconds += sum(each.seconds for each in everyone)
        self._tokens += sum(each.tokens for each in everyone)
        memories = len(set(before.memories))
        units = before.memories if memories >= _FEWEST_RESAMPLED else []
        return [
            Check(
                data=yardstick.name,
                memories=memories,
                resampled="memories" if units else "questions",
                before=round(fmean(before.scores), 6),
                after=round(fmean(after.scores), 6),
                effect=paired(after.scores, before.scores, units, seed=seed),
            )
            for after in afters
        ]


def _gains(check: Check) -> bool:
    return check.effect.clear and check.effect.mean > 0


def _judged(change: str, gain: float, held_back: Check, *guards: Check) -> Finalist:
    faults = [f"loses on {guard.data}" for guard in guards if guard.after < guard.before]
    if not _gains(held_back):
        faults.insert(0, "no clear gain on the held-back memories")
    return Finalist(
        change=change,
        search_gain=round(gain, 6),
        held_back=held_back,
        guards=guards,
        wins=not faults,
        verdict="; ".join(faults) or "wins",
    )
