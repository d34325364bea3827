"""The judge's two tasks: find the repeated instructions, and say whether a text held one.

A task is a folder with TASK.md, a file for each item, and verdicts.jsonl, which a model or an outside judge
extends. An item's id is a hash of its text, so a verdict never applies to an item that has changed.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Generic, NamedTuple, TypeVar

from brain.errors import FormatError, UsageError
from brain.progress import Progress, track
from brain.text.own_output import DREAM_MARK
from brain.text.words import fold_space
from evals.readers import prompt
from evals.repeats.history import History, Period, UserTurn
from evals.studies.records import digest, read_lines
from sandbox.agent.budget import Budget
from sandbox.agent.loop import ask_structured
from sandbox.agent.model import Model, ModelError
from sandbox.agent.schemas import parse_as
from sandbox.agent.trace import Trace

_END_CHARACTERS = 400
"""How much of each end of a long turn the judge sees. What lies between is mostly pasted."""

_V = TypeVar("_V", "Repeats", "Held")


@dataclass(frozen=True, slots=True)
class Repeat:
    turn: Annotated[int, "The number of the turn that gives the instruction again."]
    earlier: Annotated[int, "The number of the first turn, in another conversation, that gave it."]
    instruction: Annotated[str, "The instruction, in one sentence that stands alone."]


@dataclass(frozen=True, slots=True)
class Repeats:
    repeats: list[Repeat]


@dataclass(frozen=True, slots=True)
class Held:
    lines: Annotated[list[int], "The numbers of the lines that give the instruction. Empty if none does."]


@dataclass(frozen=True, slots=True)
class Item(Generic[_V]):
    text: str
    check: Callable[[_V], None]
    """Raises UsageError if a verdict does not fit this item."""

    @property
    def id(self) -> str:
        return digest(self.text)[:12]


class ModelJudge(NamedTuple):
    model: Model
    budget: Budget
    trace: Trace


class Task(Generic[_V]):
    def __init__(self, folder: Path, shape: type[_V], items: Sequence[Item[_V]]) -> None:
        """The folder's name chooses the prompt."""
        self._folder, self._file = folder, folder / "verdicts.jsonl"
        self._shape: type[_V] = shape
        self._items: dict[str, Item[_V]] = {item.id: item for item in items}
        self._prompt = prompt(f"repeats_{folder.name}")
        self.verdicts: dict[str, _V] = {}
        for where, record in read_lines(self._file) if self._file.exists() else ():
            if item := self._items.get(record.pop("id")):
                try:
                    self._accept(item, parse_as(shape, record))
                except UsageError as error:
                    raise FormatError(f"{where}: {error} Fix or delete that line.") from None

    def complete(self, judge: ModelJudge | None, progress: Progress) -> str | None:
        """Have `judge` answer the open items. Without one, write them out and return what to do."""
        items = [item for name, item in sorted(self._items.items()) if name not in self.verdicts]
        (self._folder / "items").mkdir(parents=True, exist_ok=True)
        for file in (self._folder / "items").glob("*.md"):
            file.unlink()
        if judge:
            for item in track(items, "Judging", progress):
                self._ask(judge, item)
        if judge or not items:
            return None
        for item in items:
            (self._folder / "items" / f"{item.id}.md").write_text(item.text, "utf-8", errors="replace")
        task = self._folder / "TASK.md"
        task.write_text(f"{prompt('repeats_task')}\n\n{self._prompt}\n", encoding="utf-8")
        return f"Have a judge follow {task}. Items without a verdict: {len(items):,}."

    def _accept(self, item: Item[_V], verdict: _V) -> None:
        item.check(verdict)
        self.verdicts[item.id] = verdict

    def _ask(self, judge: ModelJudge, item: Item[_V]) -> None:
        text = f"{DREAM_MARK}\n{item.text}"
        verdict = ask_structured(
            self._shape, judge.model, self._prompt, text, judge.budget, judge.trace, "judge"
        )
        try:
            self._accept(item, verdict)
        except UsageError as error:
            raise ModelError(
                f"The judge's verdict does not fit: {error} The same command asks again."
            ) from None
        with self._file.open("a", encoding="utf-8") as stream:
            # An outside judge's last line may lack its newline.
            stream.write(f"\n{json.dumps({'id': item.id, **asdict(verdict)})}\n")


def find_item(history: History, period: Period) -> Item[Repeats] | None:
    """The user's turns up to the end of the period's conversations. A turn's number is its index."""
    own = {index for index, turn in enumerate(history.turns) if history.period_of[turn.session] is period}
    if not own:
        return None
    conversations = {name: number for number, name in enumerate(history.sessions, 1)}
    lines = (
        f"{'* ' if index in own else ''}[{index}] conversation {conversations[turn.session]}: {_ends(turn)}"
        for index, turn in enumerate(history.turns[: max(own) + 1])
    )

    def check(verdict: Repeats) -> None:
        for repeat in verdict.repeats:
            if repeat.turn not in own:
                raise UsageError(f"Turn {repeat.turn} is not marked with * in this item.")
            if not 0 <= repeat.earlier < repeat.turn:
                raise UsageError(f"Turn {repeat.earlier} does not come before turn {repeat.turn}.")
            if not repeat.instruction.strip():
                raise UsageError(f"The instruction of turn {repeat.turn} is empty.")

    return Item("\n".join(lines) + "\n", check)


def held_item(instruction: str, turn: UserTurn, shown: str) -> Item[Held]:
    lines = [line for line in shown.splitlines() if line.strip()]

    def check(verdict: Held) -> None:
        if wrong := [number for number in verdict.lines if not 1 <= number <= len(lines)]:
            raise UsageError(f"The text has no line {wrong[0]}.")

    numbered = "".join(f"[{number}] {line}\n" for number, line in enumerate(lines, 1))
    return Item(
        f"Instruction: {fold_space(instruction)}\nAs typed: {_ends(turn)}\n\nText:\n{numbered}", check
    )


def _ends(turn: UserTurn) -> str:
    text = fold_space(turn.text)
    if len(text) <= 2 * _END_CHARACTERS:
        return text
    return f"{text[:_END_CHARACTERS]} […] {text[-_END_CHARACTERS:]}"
