"""Tuning the ranking weights, by a search that moves one at a time."""

import contextlib
import itertools
import json
import random
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from brain import BrainError, Memory
from brain.errors import UsageError
from brain.progress import Progress, silent, track
from brain.search.request import Request
from brain.search.weights import Weights
from evals import benchmarks
from evals.benchmarks import Benchmark, History
from evals.scratch import kept_memory
from evals.tuning.contest import Contest, Measured, Outcome, Yardstick, require_unused, split

_MODES = ("lexical", "hybrid")
_FACTORS = (2, 1.5, 1.25)
_AT_MOST_ONE = ("meaning", "not_user", "keyword_priors", "cited", "closed")


@dataclass(frozen=True, slots=True, kw_only=True)
class Plan:
    out: Path
    guards: Sequence[Path] = ()
    modes: Sequence[str] = ("lexical",)
    """The search is made in the first. A winner must lose nothing on the held-back memories in the other."""
    trials: int = 150
    seconds: float | None = None
    """The search begins no trial after so long."""
    dream: bool = False
    limit: int | None = None
    workspace: Path | None = None
    seed: int = 0


def tune(file: Path, plan: Plan, progress: Progress = silent) -> Outcome:
    for mode in plan.modes:
        if mode not in _MODES:
            raise UsageError(f"There is no mode {mode!r}. Choose from {', '.join(_MODES)}.")
    require_unused(plan.out)
    mode, *other_modes = dict.fromkeys(plan.modes)
    data = benchmarks.load(file, plan.limit)
    others = [benchmarks.load(guard, plan.limit) for guard in plan.guards]
    searched, held = split(data.histories, plan.seed)
    with contextlib.ExitStack() as stack:
        bench = _Bench(plan, progress, stack)
        contest = Contest(Weights(), bench.yardstick(data, searched, mode, stay_open=True), plan.out)
        _search(contest, plan, progress)
        guards = [
            *(bench.yardstick(data, held, other) for other in other_modes),
            *(bench.yardstick(other, other.histories, mode) for other in others),
        ]
        outcome, winner = contest.decide(bench.yardstick(data, held, mode), guards, _change, plan.seed)
    if winner:
        (plan.out / "winner.json").write_text(json.dumps(winner._asdict(), indent=2) + "\n", encoding="utf-8")
    return outcome


def _search(contest: Contest[Weights], plan: Plan, progress: Progress) -> None:
    started = time.monotonic()
    for done, candidate in enumerate(itertools.islice(_moves(contest, plan.seed), plan.trials), 1):
        contest.attempt(candidate, _change(candidate, contest.best))
        progress("Trying weights", done, plan.trials)
        if plan.seconds is not None and time.monotonic() - started >= plan.seconds:
            return


def _moves(contest: Contest[Weights], seed: int) -> Iterator[Weights]:
    """Each weight up and down from the best so far, in ever smaller steps, until none of them gains."""
    names, order, tried = list(Weights._fields), random.Random(seed), {Weights()}
    for factor in _FACTORS:
        start = None
        while start != contest.best:
            start = contest.best
            for name in order.sample(names, len(names)):
                before, origin = len(contest.trials), contest.best
                for step in (factor, 1 / factor):
                    value = round(getattr(origin, name) * step, 3)
                    candidate = origin._replace(**{name: min(value, 1) if name in _AT_MOST_ONE else value})
                    if candidate not in tried and contest.best == origin:
                        tried.add(candidate)
                        yield candidate
                # Such as the weights of claims, in memories that were not dreamt.
                if [trial.moved for trial in contest.trials[before:]] == [0, 0]:
                    names.remove(name)


def _change(new: Weights, old: Weights) -> str:
    pairs = zip(Weights._fields, old, new, strict=True)
    return ", ".join(f"{name} {was:g} to {now:g}" for name, was, now in pairs if was != now)


class _Bench:
    def __init__(self, plan: Plan, progress: Progress, stack: contextlib.ExitStack) -> None:
        self._plan, self._progress, self._stack = plan, progress, stack

    def yardstick(
        self, data: Benchmark, histories: Sequence[History], mode: str, *, stay_open: bool = False
    ) -> Yardstick[Weights]:
        """Unless they stay open, the memories are built only when it is used, and one at a time."""
        name = f"{data.name} {data.measure}, {mode}" + (", dreamt" if self._plan.dream else "")
        building = track(histories, f"Opening {data.name}", self._progress) if stay_open else ()
        opened = [self._stack.enter_context(self._memory(history, mode)) for history in building]

        def memories() -> Iterator[Memory]:
            for history in track(histories, name, self._progress):
                with self._memory(history, mode) as memory:
                    yield memory

        def measure(candidates: Sequence[Weights]) -> list[Measured]:
            results = [Measured() for _ in candidates]
            for place, (memory, history) in enumerate(zip(opened or memories(), histories, strict=True)):
                for weights, result in zip(candidates, results, strict=True):
                    started = time.perf_counter()
                    result.add(place, list(_scores(memory, data, history, mode, weights)))
                    result.seconds += time.perf_counter() - started
            return results

        return Yardstick(name, measure)

    @contextlib.contextmanager
    def _memory(self, history: History, mode: str) -> Iterator[Memory]:
        plan = self._plan
        with kept_memory(history.sessions, plan.workspace, dream=plan.dream, warn=_refuse) as memory:
            if mode == "hybrid":
                memory.reindex(embed=True)
            yield memory


def _scores(
    memory: Memory, data: Benchmark, history: History, mode: str, weights: Weights
) -> Iterator[float]:
    for probe in history.probes:
        request = Request(
            probe.question, data.depth, "sessions", mode, data.per_session, probe.asked, weights=weights
        )
        hits = memory._searcher.search(request)
        found = [(hit.session, None if data.per_session else hit.turn) for hit in hits if hit.session]
        yield data.score(probe.evidence, found)


def _refuse(warning: str) -> None:
    """A search that fell back on keywords must not pass for a hybrid one."""
    raise BrainError(f"Tuning stopped, because the memory warned: {warning}")
