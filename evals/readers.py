"""Who is asked. Each reader is bound to one memory or history, and is given a question but never its gold."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any, Protocol

from brain import Memory
from brain.ops.tokens import tokens_in
from brain.ops.workspace import Workspace
from evals.baselines import PlainBM25, passages
from evals.datasets.cases import Place
from evals.sighting import Seen, Sighter
from sandbox.agent.budget import Budget, BudgetError
from sandbox.agent.loop import Agent
from sandbox.agent.model import Model, ModelError
from sandbox.agent.trace import Trace
from sandbox.asking import answer_with


@dataclass(frozen=True, slots=True, kw_only=True)
class Reading:
    """None stands for what this reader cannot give."""

    answer: str | None = None
    seen: Seen | None = None
    evidence: str | None = field(default=None, repr=False)
    """The text gathered, where no model read it."""
    tokens: int | None = None
    output_tokens: int | None = None
    """The part of `tokens` that a model wrote."""
    seconds: float | None = None
    failure: str | None = None
    """Why the model gave no answer. The answer is then empty, and so wrong."""


class Reader(Protocol):
    def read(self, question: str, asked: datetime) -> Reading: ...


def prompt(name: str) -> str:
    return (Path(__file__).parent / "prompts" / f"{name}.md").read_text(encoding="utf-8").strip()


class PacketReader:
    """No model and no answer: what `brain context` would put before one."""

    def __init__(self, memory: Memory, budget: int = 2000, mode: str = "lexical") -> None:
        self._memory, self._budget, self._mode = memory, budget, mode
        self._sighter = Sighter(memory)
        # The first search builds the index, which is no part of a question's time.
        memory.search("warm", limit=1, mode=mode)

    def read(self, question: str, asked: datetime) -> Reading:
        started = time.perf_counter()
        packet = self._memory.context(question, budget=self._budget, now=asked, mode=self._mode)
        seconds = time.perf_counter() - started
        seen = self._sighter.shown([packet.text])
        return Reading(seen=seen, evidence=packet.text, tokens=packet.tokens, seconds=seconds)


class AgentReader:
    """The agent of `brain ask`. With `index`, its first message holds the compact index."""

    def __init__(self, memory: Memory, model: Model, spending: Budget, *, index: bool = True) -> None:
        self._path, self._model, self._spending, self._index = memory.path, model, spending, index
        self._sighter = Sighter(memory)

    def read(self, question: str, asked: datetime) -> Reading:
        shown, request = _Shown(), f"{question}\n\n{prompt('form')}"
        with Workspace(self._path) as workspace:
            workspace.now = asked

            def ask(budget: Budget) -> str:
                today = asked.date()
                return answer_with(
                    workspace, request, self._model, budget, shown, today, index=self._index
                ).text

            return replace(_metered(ask, self._spending), seen=self._sighter.shown(shown.texts))


class HistoryReader:
    """A baseline without Brain: the whole history, or with a `budget` the turns that BM25 ranks best."""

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
        """The turns, oldest first."""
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
        reading = _metered(lambda budget: Agent(model, prompt("history"), (), budget).run(request), spending)
        return replace(reading, seen=seen, seconds=seconds + (reading.seconds or 0))


def _metered(ask: Callable[[Budget], str], spending: Budget) -> Reading:
    """A model that fails at one question gets it wrong. A cap of the whole run is the caller's to handle."""
    own, started = spending.child(), time.perf_counter()
    answer, failure = "", None
    try:
        answer = ask(own)
    except (ModelError, BudgetError) as error:
        if isinstance(error, BudgetError) and not error.is_child_cap:
            raise
        failure = str(error)
    return Reading(
        answer=answer,
        failure=failure,
        tokens=own.usage.total,
        output_tokens=own.usage.output,
        seconds=time.perf_counter() - started,
    )


class _Shown(Trace):
    """Keeps what the agents were shown, and writes nothing."""

    def __init__(self) -> None:
        self.texts: list[str] = []

    def record(self, agent: str, event: str, **details: object) -> None:
        if event in ("prompt", "result"):
            self.texts.append(str(details["text"]))
