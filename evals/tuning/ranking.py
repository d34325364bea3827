"""Tune the ranking weights by coordinate search."""

import contextlib
import itertools
import json
import random
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from brain.ops.workspace import Workspace
from brain.progress import Progress, silent, track
from brain.search.request import Request
from brain.search.weights import Weights
from evals.cases import Case
from evals.datasets import loading
from evals.datasets.loading import Benchmark
from evals.scratch import cached_memory
from evals.tuning.contest import Contest, Evaluator, Measurement, Outcome, split
from evals.validation import MODES, require_empty, require_known

_FACTORS = (2, 1.5, 1.25)
_AT_MOST_ONE = ("meaning", "not_user", "keyword_priors", "cited", "closed")


@dataclass(frozen=True, slots=True, kw_only=True)
class Plan:
    out: Path
    guards: Sequence[Path] = ()
    modes: Sequence[str] = ("lexical",)
    """The search uses the first mode. In the other, a winner must not lose on the held-back memories."""
    trials: int = 150
    seconds: float | None = None
    """No trial starts after this many seconds."""
    dream: bool = False
    limit: int | None = None
    workspace: Path | None = None
    seed: int = 0


def tune(file: Path, plan: Plan, progress: Progress = silent) -> Outcome:
    require_known("mode", plan.modes, MODES)
    require_empty(plan.out)
    mode, *other_modes = dict.fromkeys(plan.modes)
    data = loading.load_benchmark(file, plan.limit)
    others = [loading.load_benchmark(guard, plan.limit) for guard in plan.guards]
    searched, held_back = split(data.cases, plan.seed)
    with contextlib.ExitStack() as stack:
        bench = _Bench(plan, progress, stack)
        contest = Contest(Weights(), bench.evaluator(data, searched, mode, stay_open=True), plan.out)
        _search(contest, plan, progress)
        guards = [
            *(bench.evaluator(data, held_back, other) for other in other_modes),
            *(bench.evaluator(other, other.cases, mode) for other in others),
        ]
        outcome, winner = contest.decide(
            bench.evaluator(data, held_back, mode), guards, _describe_change, plan.seed
        )
    if winner:
        (plan.out / "winner.json").write_text(json.dumps(winner._asdict(), indent=2) + "\n", encoding="utf-8")
    return outcome


def _search(contest: Contest[Weights], plan: Plan, progress: Progress) -> None:
    started = time.monotonic()
    for done, candidate in enumerate(itertools.islice(_candidates(contest, plan.seed), plan.trials), 1):
        contest.attempt(candidate, _describe_change(candidate, contest.best))
        progress("Trying weights", done, plan.trials)
        if plan.seconds is not None and time.monotonic() - started >= plan.seconds:
            return


def _candidates(contest: Contest[Weights], seed: int) -> Iterator[Weights]:
    """Step each weight up and down from the best so far, in shrinking steps, until none gains."""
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
                # Drop a weight that has no effect, such as a claim weight in memories that were not dreamt.
                if [trial.moved for trial in contest.trials[before:]] == [0, 0]:
                    names.remove(name)


def _describe_change(new: Weights, old: Weights) -> str:
    pairs = zip(Weights._fields, old, new, strict=True)
    return ", ".join(f"{name} {before:g} to {after:g}" for name, before, after in pairs if before != after)


class _Bench:
    def __init__(self, plan: Plan, progress: Progress, stack: contextlib.ExitStack) -> None:
        self._plan, self._progress, self._stack = plan, progress, stack

    def evaluator(
        self, data: Benchmark, cases: Sequence[Case], mode: str, *, stay_open: bool = False
    ) -> Evaluator[Weights]:
        """Without `stay_open`, memories are built only when the evaluator is used, one at a time."""
        name = f"{data.name} {data.measure}, {mode}" + (", dreamt" if self._plan.dream else "")
        building = track(cases, f"Opening {data.name}", self._progress) if stay_open else ()
        opened = [self._stack.enter_context(self._workspace(case, mode)) for case in building]

        def workspaces() -> Iterator[Workspace]:
            for case in track(cases, name, self._progress):
                with self._workspace(case, mode) as workspace:
                    yield workspace

        def measure(candidates: Sequence[Weights]) -> list[Measurement]:
            results = [Measurement() for _ in candidates]
            for place, (workspace, case) in enumerate(zip(opened or workspaces(), cases, strict=True)):
                for weights, result in zip(candidates, results, strict=True):
                    started = time.perf_counter()
                    result.add(place, list(_scores(workspace, data, case, mode, weights)))
                    result.seconds += time.perf_counter() - started
            return results

        return Evaluator(name, measure)

    @contextlib.contextmanager
    def _workspace(self, case: Case, mode: str) -> Iterator[Workspace]:
        with cached_memory(
            case.sessions, self._plan.workspace, dream=self._plan.dream, embed=mode == "hybrid"
        ) as memory:
            memory.close()
            with Workspace(memory.path) as workspace:
                yield workspace


def _scores(
    workspace: Workspace, data: Benchmark, case: Case, mode: str, weights: Weights
) -> Iterator[float]:
    for question in case.questions:
        request = Request(
            question.text, data.depth, "sessions", mode, data.per_session, question.asked, weights=weights
        )
        hits = workspace.searcher.search(request)
        yield data.score(question.evidence, data.places(hits))
