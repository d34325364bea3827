"""Readers answer questions from one memory or history. They never see the gold answer or evidence.

`SeenTracker` works out which turns a reader saw, from the text shown to it or its own list of what it opened.
"""

import re
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any, Protocol

from brain import Memory
from brain.formats import layout
from brain.ops.context.tokens import tokens_in
from brain.ops.workspace import Workspace
from brain.results import ClaimInfo
from evals.baselines import PlainBM25, passages
from evals.cases import TurnAddress
from sandbox.agent.budget import Budget, BudgetError
from sandbox.agent.loop import Agent
from sandbox.agent.model import Model, ModelError
from sandbox.agent.trace import Trace
from sandbox.asking import answer_with

_CLAIM = re.compile(r"\b(?:c:|[Cc]laim )([0-9a-z]{10})\b")
_TRANSCRIPT = re.compile(r"sessions/.+?/transcript\.md")
_ADDRESS = re.compile(rf"({_TRANSCRIPT.pattern})(?:#t(\d+)|$)")
_HEADING = re.compile(r"## (.+?) (?:\w{3} \d{4}-\d\d-\d\d|undated)")
_TURN = re.compile(r"t(\d+)\b")
_MARKED = re.compile(r"[^:\[]*\[[^\]]*\b(?:superseded|ended)\b[^\]]*\]:")
_OPENED = re.compile(r"(.*?)(?:\s?#t(\d{1,9})|:\d+)?", re.DOTALL)


@dataclass(frozen=True, slots=True, kw_only=True)
class Seen:
    turns: frozenset[TurnAddress] = frozenset()
    """Turns shown verbatim, in whole or in part."""
    cited: frozenset[TurnAddress] = frozenset()
    """Turns cited by a claim that was shown."""
    closed: frozenset[TurnAddress] = frozenset()
    """Shown or cited turns that were marked as no longer true."""


class SeenTracker:
    def __init__(self, memory: Memory) -> None:
        self._claims = {claim.id: claim for claim in memory.claims(all=True)}
        with Workspace(memory.path, audience=memory.scope).tree() as tree:
            sessions = {
                path: tree.session(path) for path in filter(layout.is_transcript, tree.paths("sessions/"))
            }
        self._ids = {path: session.id for path, session in sessions.items() if session}
        self.turn_counts = {session.id: len(session.turns) for session in sessions.values() if session}

    def shown(self, texts: Iterable[str]) -> Seen:
        """Parse contexts and tool results. Quoted text is indented there, so it cannot forge a turn."""
        turns: set[TurnAddress] = set()
        marked: set[TurnAddress] = set()
        claims: list[str] = []
        for text in texts:
            session = None
            claims += _CLAIM.findall(text)
            for line in text.split("\n"):
                if heading := _HEADING.match(line):
                    session = heading[1]
                elif address := _ADDRESS.match(line):
                    session = self._ids.get(address[1])
                    if session and address[2]:
                        turns.add((session, int(address[2])))
                elif session and (turn := _TURN.match(line)):
                    turns.add((session, int(turn[1])))
                    if _MARKED.match(line):
                        marked.add((session, int(turn[1])))
        return _seen(
            turns, [self._claims[claim_id] for claim_id in claims if claim_id in self._claims], marked
        )

    def opened(self, names: Iterable[str]) -> Seen:
        """Parse a reader's list of turns, sessions, claims and files. A file counts as fully read."""
        turns: set[TurnAddress] = set()
        claims: list[ClaimInfo] = []
        for entry in names:
            parts = _OPENED.fullmatch(entry.strip().strip("[]").replace("\\", "/"))
            assert parts
            name, path = parts[1], _TRANSCRIPT.search(parts[1])
            session = self._ids.get(path[0], name) if path else name
            if session in self.turn_counts:
                numbers = [int(parts[2])] if parts[2] else range(1, self.turn_counts[session] + 1)
                turns.update((session, number) for number in numbers)
            claims += (
                claim
                for claim in self._claims.values()
                if entry.strip("[] ").removeprefix("c:") == claim.id or name.endswith(claim.files)
            )
        return _seen(turns, claims, set())


def _seen(turns: set[TurnAddress], claims: list[ClaimInfo], marked: set[TurnAddress]) -> Seen:
    def places(group: Iterable[ClaimInfo]) -> frozenset[TurnAddress]:
        return frozenset((citation.session, citation.turn) for claim in group for citation in claim.citations)

    closed = places(claim for claim in claims if claim.status != "current")
    return Seen(turns=frozenset(turns), cited=places(claims), closed=closed | marked)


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
        model_and_budget: tuple[Model, Budget] | None = None,
    ) -> None:
        self._budget, self._model_and_budget = budget, model_and_budget
        self._ranker = PlainBM25(passages(sessions, per_session=False) if budget else ())
        self._lines: dict[TurnAddress, str] = {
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
        if self._model_and_budget is None:
            return Reading(seen=seen, evidence=text, tokens=tokens_in(text), seconds=seconds)
        model, spending = self._model_and_budget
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
