"""Tune the `ask` prompt or the Dream skill, with edits that a model proposes.

An edit is applied to each request on its way to the model. The installed files are never changed.
"""

import contextlib
import difflib
import json
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from brain import Memory
from brain.errors import UsageError
from brain.ops.workspace import Workspace
from brain.progress import Progress, silent, track
from brain.settings import Settings
from brain.text.words import fold_space
from dream import prompts as dream_texts
from dream.backlog import BacklogFilter
from dream.engines.factory import model_reviewer
from dream.engines.model import ModelEngine
from dream.run import Loop
from dream.stage import engine_lock
from evals.arms import copy_arm
from evals.cases import Case, DataSet, Question
from evals.datasets import loading
from evals.readers import AgentReader, prompt
from evals.scratch import build_memory, working_folder
from evals.studies import scoring
from evals.tuning.contest import Contest, Evaluator, Measurement, Outcome, split
from evals.validation import require_empty, require_known
from sandbox import prompts as sandbox_texts
from sandbox.agent.budget import Budget, BudgetError, Limits
from sandbox.agent.loop import Agent
from sandbox.agent.model import Conversation, Model, ModelError, Reply
from sandbox.agent.tools import tool
from sandbox.agent.trace import new_trace
from sandbox.providers import models_for, provider_for

_TARGETS = {"ask": lambda: sandbox_texts.prompt("ask"), "dream": dream_texts.guide}

_MEASURES = {loading.PERSONAS: "accuracy", loading.LOCOMO: "F1"}
_FAILURES_SHOWN = 12
_ANSWER_CHARACTERS = 500
_PROPOSAL_STEPS = 6
_ENTRANTS = 3


@dataclass(frozen=True, slots=True, kw_only=True)
class Plan:
    out: Path
    target: str
    guards: Sequence[str] = ()
    engine: str | None = None
    model: str | None = None
    trials: int = 5
    limit: int | None = None
    sample: int | None = None
    tokens: int | None = None
    """The token cap of the whole run. By default, the user's `budget.run_tokens`."""
    workspace: Path | None = None
    seed: int = 0


@dataclass(frozen=True, slots=True)
class _Version:
    text: str
    changes: tuple[str, ...] = ()


@dataclass(slots=True)
class _EditedModel:
    """Wraps a model, replacing `old` with `new` in its system prompt."""

    name: str
    inner: Model
    old: str
    new: str

    def complete(self, conversation: Conversation, budget: Budget) -> Reply:
        system = conversation.system.replace(self.old, self.new)
        return self.inner.complete(replace(conversation, system=system), budget)


def tune(source: str, plan: Plan, progress: Progress = silent) -> Outcome:
    require_known("target", [plan.target], ("ranking", *_TARGETS))
    require_empty(plan.out)
    main, *guards = (_load(path, plan) for path in (source, *plan.guards))
    name, (searched, held_back) = main.name, split(main.cases, plan.seed)
    with working_folder(plan.workspace) as folder:
        bench = _Bench(plan, folder, progress)
        contest = Contest(_Version(bench.installed), bench.evaluator(name, searched), plan.out)
        # Stop the search while enough tokens remain to measure the finalists.
        final_questions = _question_count([*held_back, *(case for guard in guards for case in guard.cases)])
        needed = bench.spending.usage.total * (1 + _ENTRANTS * final_questions / _question_count(searched))
        for number in range(1, plan.trials + 1):
            if bench.spending.usage.total + needed > bench.cap:
                contest.skip(f"Not tried: {needed:,.0f} more tokens would pass the cap.", tokens=0)
                break
            _try_proposal(contest, bench, searched, plan.out / f"proposal-{number}.diff")
        evaluators = [bench.evaluator(guard.name, guard.cases) for guard in guards]
        outcome, winner = contest.decide(
            bench.evaluator(name, held_back), evaluators, lambda new, _: "; ".join(new.changes), plan.seed
        )
    if winner:
        whole = dream_texts.skill() if plan.target == "dream" else f"{bench.installed}\n"
        (plan.out / "winner.md").write_text(whole.replace(bench.installed, winner.text), encoding="utf-8")
    return outcome


def _load(source: str, plan: Plan) -> DataSet:
    whole = loading.load_named(source, plan.seed)
    if whole.name not in _MEASURES:
        raise UsageError(
            f"{whole.name} needs a judge. Tune a text on {' or '.join(_MEASURES)}, scored by code."
        )
    return loading.select(replace(whole, cases=whole.cases[: plan.limit]), sample=plan.sample, seed=plan.seed)


def _question_count(cases: Sequence[Case]) -> int:
    return sum(len(case.questions) for case in cases)


def _try_proposal(contest: Contest[_Version], bench: "_Bench", cases: Sequence[Case], file: Path) -> None:
    """Have the model propose an edit, and measure it. The model sees only the search split."""
    best, proposed = contest.best, list[_Version]()

    def propose(
        summary: Annotated[str, "The change and its reason, in one line."],
        old: Annotated[str, "A passage that the instructions have exactly once."],
        new: Annotated[str, "What takes its place."],
    ) -> str:
        """Propose one edit to the instructions."""
        if (count := best.text.count(old)) != 1:
            raise UsageError(f"The instructions have `old` {count} times, not once.")
        if old == new or not best.text.replace(old, new).strip():
            raise UsageError("The edit must change the instructions, and leave some.")
        proposed.append(_Version(best.text.replace(old, new), (*best.changes, fold_space(summary))))
        return "Accepted."

    asked = [(case, question) for case in cases for question in case.questions]
    wrong = [pair for pair, score in zip(asked, contest.best_scores, strict=True) if score < 1]
    # Rotate through the failures, so that proposals do not all address the same few.
    start = len(contest.trials) * _FAILURES_SHOWN % max(len(wrong), 1)
    material = {
        "instructions": best.text,
        "failures": [
            bench.failure(best, *pair) for pair in (wrong[start:] + wrong[:start])[:_FAILURES_SHOWN]
        ],
        "tried": [{"change": trial.change, "gain": trial.gain} for trial in contest.trials],
    }
    budget, reason = bench.spending.child(steps=_PROPOSAL_STEPS), "The model proposed no usable edit."
    try:
        agent = Agent(bench.model, prompt("propose"), [tool(propose)], budget)
        agent.run(json.dumps(material, ensure_ascii=False, indent=1))
    except (ModelError, BudgetError) as error:
        if isinstance(error, BudgetError) and not error.is_child_cap:
            raise
        reason = f"{reason} {error}"
    if not proposed:
        contest.skip(reason, tokens=budget.usage.total)
        return
    before, after = (f"{version.text}\n".splitlines(keepends=True) for version in (best, proposed[-1]))
    file.write_text("".join(difflib.unified_diff(before, after, "best", "proposed")), "utf-8")
    contest.attempt(proposed[-1], proposed[-1].changes[-1], tokens=budget.usage.total)


class _Bench:
    def __init__(self, plan: Plan, folder: Path, progress: Progress) -> None:
        settings = Settings.load()
        provider = provider_for(plan.engine, settings)
        if provider is None:
            raise UsageError(f"Tuning `{plan.target}` needs a model: --engine anthropic or --engine openai.")
        self._plan, self._folder, self._progress, self._provider = plan, folder, progress, provider
        self.model, self._reviewer = models_for(provider, plan.model, settings)
        self.cap = plan.tokens or settings.number("budget.run_tokens")
        self.spending = Budget(Limits(tokens=self.cap))
        self.installed = _TARGETS[plan.target]()
        self._answers: dict[tuple[str, str, str], str] = {}

    def failure(self, version: _Version, case: Case, question: Question) -> dict[str, str]:
        return {
            "question": question.text,
            "right": question.answer or "The premise is false or unknown.",
            "given": self._answers[version.text, case.id, question.id][:_ANSWER_CHARACTERS],
        }

    def evaluator(self, name: str, cases: Sequence[Case]) -> Evaluator[_Version]:
        label = f"{name} {_MEASURES[name]}, {self._provider} {self.model.name}"
        return Evaluator(
            label, lambda versions: [self._measure(version, name, cases) for version in versions]
        )

    def _measure(self, version: _Version, name: str, cases: Sequence[Case]) -> Measurement:
        result, started, spent = Measurement(), time.perf_counter(), self.spending.usage.total
        model = _EditedModel(self.model.name, self.model, self.installed, version.text)
        for place, case in enumerate(track(cases, f"Asking {name}", self._progress)):
            with self._memory(case, model) as memory:
                reader = AgentReader(memory, model, self.spending)
                for question in case.questions:
                    reading = reader.read(question.text, question.asked)
                    self._answers[version.text, case.id, question.id] = reading.answer or ""
                    result.add(place, [scoring.score(name, question, reading)[_MEASURES[name]]])
        result.seconds, result.tokens = time.perf_counter() - started, self.spending.usage.total - spent
        return result

    @contextlib.contextmanager
    def _memory(self, case: Case, model: Model) -> Iterator[Memory]:
        """Prompt versions share one memory, dreamt offline. Each skill version dreams its own."""
        dreams = self._plan.target == "dream"
        path = build_memory(
            case.sessions, self._folder, engine=None if dreams else "offline", owner=case.owner
        )
        with (
            tempfile.TemporaryDirectory() as folder,
            Memory.open(copy_arm(path, Path(folder) / "memory") if dreams else path) as memory,
        ):
            if dreams:
                # Empty settings, so that none of the user's connectors is probed.
                settings, trace = Settings(), new_trace(memory.path)
                reviewer = model_reviewer(self._reviewer, self.spending, trace, settings)
                engine = ModelEngine(self._provider, model, model, reviewer, self.spending, trace, settings)
                with Workspace(memory.path).git() as git, engine_lock(git):
                    list(Loop(git, engine, BacklogFilter(), trace, silent).run())
            yield memory
