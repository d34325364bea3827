"""Run a study in this process: ask every question in every arm, and score the replies."""

import contextlib
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from brain import Memory
from brain.errors import UsageError
from brain.progress import Progress, silent, track
from evals import arms
from evals.cases import Case, Check, DataSet, Question
from evals.datasets.loading import PERSONAS
from evals.readers import AgentReader, ContextReader, HistoryReader, Reader, Reading, prompt
from evals.scratch import fail_on_warning, working_folder
from evals.studies.figures import Study, StudyConditions, Trial, summarise
from evals.studies.plan import BASELINES, NO_INDEX, Plan, memory_arm_of
from evals.studies.records import Cache, digest, reading_from, to_json
from evals.studies.scoring import item_for, score, verdict_of
from sandbox import prompts as texts
from sandbox.agent.budget import Budget, BudgetError, Limits
from sandbox.agent.model import Model, ModelError, ProviderError


@dataclass(frozen=True, slots=True)
class Models:
    provider: str
    reader: Model
    judge: Model


def run(
    title: str,
    data: DataSet,
    plan: Plan,
    workspace: Path | None = None,
    models: Models | None = None,
    progress: Progress = silent,
) -> Study:
    """If the run stops early, the report covers the questions that every arm answered in every run."""
    plan.check(data)
    if models and workspace is None:
        raise UsageError("Give --workspace DIR, so that what a model answers is kept and paid for only once.")
    if models is None and (plan.runs > 1 or NO_INDEX in plan.arms):
        raise UsageError(
            "Without a model, neither further runs nor the index changes anything. Give --engine."
        )
    trials: list[Trial] = []
    stopped = None
    with working_folder(workspace) as folder:
        runner = _Runner(data, plan, folder, models)
        try:
            for case in track(data.cases, "Asking memories", progress):
                for answered in runner.ask(case):
                    trials += answered
        except (BudgetError, ProviderError, ModelError) as error:
            stopped = f"Stopped early. {error} Run the same command again to continue."
    notes = (
        [runner.spending_note()]
        if models
        else ["No model read the evidence, so there is no answer accuracy."]
    )
    return summarise(title, runner.setting(), trials, notes, stopped)


class _Runner:
    def __init__(self, data: DataSet, plan: Plan, workspace: Path, models: Models | None) -> None:
        self._data, self._plan, self._workspace, self._models = data, plan, workspace, models
        self._cache = Cache(workspace / "replies")
        self._spending = Budget(Limits(tokens=plan.max_tokens))
        self._judge = models.judge if models and data.name != PERSONAS else None
        self._prompts = digest(
            *map(prompt, ("form", "history")), *map(texts.prompt, ("ask", "citing", "recall"))
        )

    def setting(self) -> StudyConditions:
        plan, models = self._plan, self._models
        reader, judge = f"none ({plan.mode} evidence of {plan.budget} tokens)", None
        if models:
            reader = f"{models.provider} {models.reader.name} ({'with' if plan.index else 'no'} index)"
            judge = self._judge.name if self._judge else "code"
        return StudyConditions(
            data=self._data.name,
            seed=plan.seed,
            engine=plan.engine,
            reader=reader,
            judge=judge,
            runs=plan.runs,
        )

    def spending_note(self) -> str:
        usage, prices = self._spending.usage, self._plan.prices
        cost = f", at a cost of {prices.cost(usage.total, usage.output):.4f}" if prices else ""
        return f"Readers and judge spent {usage.total:,} new tokens{cost}."

    def ask(self, case: Case) -> Iterator[list[Trial]]:
        with contextlib.ExitStack() as stack:
            readers = {arm: self._reader(case, arm, stack) for arm in self._plan.arms}
            order = deque(self._plan.arms)
            for question in case.questions:
                trials = [
                    self._trial(case, question, arm, run, self._read(*readers[arm], question, run))
                    for run in range(1, self._plan.runs + 1)
                    for arm in order
                ]
                yield sorted(trials, key=lambda trial: self._plan.arms.index(trial.arm))
                # The first arm warms the caches for the others, so rotate the order.
                order.rotate()

    def _reader(self, case: Case, arm: str, stack: contextlib.ExitStack) -> tuple[Reader, object]:
        """The arm's reader, and a cache key for all that its answers depend on besides model and question."""
        plan, models = self._plan, self._models
        if arm in BASELINES:
            budget = plan.budget_of(arm)
            model_and_budget = (models.reader, self._spending) if models else None
            return HistoryReader(case.sessions, budget, model_and_budget), (digest(case.sessions), budget)
        path = arms.cached_arm(
            plan.memory_of(case, self._workspace), self._workspace / "arms", memory_arm_of(arm)
        )
        if plan.mode == "hybrid":
            path = _copy_with_embeddings(path)
        memory = stack.enter_context(Memory.open(path, warn=fail_on_warning))
        if models is None:
            return ContextReader(memory, plan.budget, plan.mode), None
        index = plan.preloads(arm)
        return AgentReader(memory, models.reader, self._spending, index=index), (path.name, index)

    def _read(self, reader: Reader, source: object, question: Question, run: int) -> Reading:
        if self._models is None:
            return reader.read(question.text, question.asked)
        model = self._models.provider, self._models.reader.name
        key = (source, model, self._prompts, question.text, question.asked, run)
        return reading_from(self._cache.get(key, lambda: to_json(reader.read(question.text, question.asked))))

    def _trial(self, case: Case, question: Question, arm: str, run: int, reading: Reading) -> Trial:
        judged: list[tuple[Check, bool]] = []
        if self._judge and reading.answer is not None:
            for check in self._data.checks_of(question):
                item = item_for(question, check, reading.answer)
                judge = partial(verdict_of, item, self._judge, self._spending)
                key = (self._judge.name, prompt("judge"), item.id)
                judged.append((check, bool(item.reply) and self._cache.get(key, judge)))
        scores = score(self._data.name, question, reading, judged, self._plan.prices)
        return Trial.of(case.id, question, arm, run, reading, scores)


def _copy_with_embeddings(arm: Path) -> Path:
    """Embed a separate copy, since an agent uses hybrid search wherever it finds vectors."""
    path = arm.with_name(f"{arm.name}-hybrid")
    if not path.exists():
        arms.copy_arm(arm, path)
    with Memory.open(path, warn=fail_on_warning) as memory:
        memory.reindex(embed=True)
    return path
