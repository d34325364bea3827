"""Readers answer questions from one memory or history. They never see the gold answer or evidence."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any, Protocol

from brain import Memory
from brain.ops.context.tokens import tokens_in
from brain.ops.workspace import Workspace
from evals.baselines import PlainBM25, passages
from evals.cases import Place
from evals.seen import Seen, SeenTracker
from sandbox.agent.budget import Budget, BudgetError
from sandbox.agent.loop import Agent
from sandbox.agent.model import Model, ModelError
from sandbox.agent.trace import Trace
from sandbox.asking import answer_with


@dataclass(frozen=True, slots=True, kw_only=True)
class Reading:
    """A reader's result for one question. A field that the reader cannot provide is None."""

    answer: str | None = None
    seen: Seen | None = None
    evidence: str | None = field(default=None, repr=False)
    """The retrieved text, if no model read it."""
    tokens: int | None = None
    output_tokens: int | None = None
    """The part of `tokens` that a model wrote."""
    seconds: float | None = None
    failure: str | None = None
    """Why the model gave no answer. The answer is then empty, and counts as wrong."""


class Reader(Protocol):
    def read(self, question: str, asked: datetime) -> Reading: ...


def prompt(name: str) -> str:
    return (Path(__file__).parent / "prompts" / f"{name}.md").read_text(encoding="utf-8").strip()


class ContextReader:
    """Uses no model and gives no answer: it returns the output of `brain context`."""

    def __init__(self, memory: Memory, budget: int = 2000, mode: str = "lexical") -> None:
        self._memory, self._budget, self._mode = memory, budget, mode
        self._tracker = SeenTracker(memory)
        # The first search builds the index, which must not count towards a question's time.
        memory.search("warm", limit=1, mode=mode)

    def read(self, question: str, asked: datetime) -> Reading:
        started = time.perf_counter()
        context = self._memory.context(question, budget=self._budget, now=asked, mode=self._mode)
        seconds = time.perf_counter() - started
        seen = self._tracker.shown([context.text])
        return Reading(seen=seen, evidence=context.text, tokens=context.tokens, seconds=seconds)


class AgentReader:
    """The agent of `brain ask`. With `index`, its first message includes the compact index."""

    def __init__(self, memory: Memory, model: Model, spending: Budget, *, index: bool = True) -> None:
        self._path, self._model, self._spending, self._index = memory.path, model, spending, index
        self._tracker = SeenTracker(memory)

    def read(self, question: str, asked: datetime) -> Reading:
        trace, request = _CollectingTrace(), f"{question}\n\n{prompt('form')}"
        with Workspace(self._path) as workspace:
            workspace.now = asked

            def ask(budget: Budget) -> str:
                today = asked.date()
                return answer_with(
                    workspace, request, self._model, budget, trace, today, index=self._index
                ).text

            return replace(_ask_metered(ask, self._spending), seen=self._tracker.shown(trace.texts))


class HistoryReader:
    """A baseline without Brain: the whole history or, with a `budget`, the best turns by BM25."""

    def __init__(
        self,
        sessions: Sequence[Mapping[str, Any]],
        budget: int | None = None,
        asking: tuple[Model, Budget] | None = None,
    ) -> None:
        self._budget, self._asking = budget, asking
        self._ranker = PlainBM25(passages(sessions, per_session=False) if budget else ())
        self._lines: dict[Place, str] = {
            (session["id"], number): f"[{session['started'][:10]}] {turn.get('name', turn['role'])}: "
            f"{turn['content']}\n"
            for session in sorted(sessions, key=lambda session: session["started"])
            for number, turn in enumerate(session["messages"], 1)
        }

    def gather(self, question: str) -> tuple[str, Seen]:
        """Select turns for the question, and return their text, oldest first."""
        chosen = set(self._lines)
        if self._budget:
            chosen, room = set(), self._budget * 4
            for place in self._ranker.search(question, len(self._lines)):
                if (size := len(self._lines[place].encode(errors="replace"))) <= room:
                    chosen.add(place)
                    room -= size
        text = "".join(line for place, line in self._lines.items() if place in chosen)
        return text, Seen(turns=frozenset(chosen))

    def read(self, question: str, asked: datetime) -> Reading:
        started = time.perf_counter()
        text, seen = self.gather(question)
        seconds = time.perf_counter() - started
        if self._asking is None:
            return Reading(seen=seen, evidence=text, tokens=tokens_in(text), seconds=seconds)
        model, spending = self._asking
        request = f"{text}\nToday is {asked:%a %Y-%m-%d}.\n\nQuestion: {question}\n\n{prompt('form')}"
        reading = _ask_metered(
            lambda budget: Agent(model, prompt("history"), (), budget).run(request), spending
        )
        return replace(reading, seen=seen, seconds=seconds + (reading.seconds or 0))


def _ask_metered(ask: Callable[[Budget], str], spending: Budget) -> Reading:
    """Ask and record the cost. A failure is a wrong answer, but the whole run's cap still raises."""
    budget_share, started = spending.child(), time.perf_counter()
    answer, failure = "", None
    try:
        answer = ask(budget_share)
    except (ModelError, BudgetError) as error:
        if isinstance(error, BudgetError) and not error.is_child_cap:
            raise
        failure = str(error)
    return Reading(
        answer=answer,
        failure=failure,
        tokens=budget_share.usage.total,
        output_tokens=budget_share.usage.output,
        seconds=time.perf_counter() - started,
    )


class _CollectingTrace(Trace):
    """A trace that collects the text shown to agents, and writes no file."""

    def __init__(self) -> None:
        self.texts: list[str] = []

    def record(self, agent: str, event: str, **details: object) -> None:
        if event in ("prompt", "result"):
            self.texts.append(str(details["text"]))
