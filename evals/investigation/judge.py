"""The ground truth of an investigation, computed by clingo. It shares no code or rule text with Brain."""

from collections.abc import Iterable
from dataclasses import dataclass
from importlib.resources import files
from typing import NamedTuple

from brain.errors import BrainError


class Atom(NamedTuple):
    relation: str
    arguments: tuple[str | int, ...]

    def __str__(self) -> str:
        return f"{self.relation}({', '.join(map(str, self.arguments))})"

    @property
    def is_single(self) -> bool:
        return self.relation == "runs"


@dataclass(frozen=True, slots=True)
class Note:
    """One observation. A repeated observation gets a new note."""

    number: int
    day: int
    atom: Atom


class Judge:
    def __init__(self) -> None:
        self.notes: list[Note] = []
        self.overturned: set[Note] = set()
        self.noted: list[Atom] = []
        self.steps: dict[Atom, tuple[Atom, Atom | Note]] = {}
        self._rules = (files(__package__) / "judge.lp").read_text(encoding="utf-8")

    @property
    def live(self) -> list[Note]:
        return [note for note in self.notes if note not in self.overturned]

    def holds(self) -> frozenset[Atom]:
        return self._solve(self.notes)

    def grounds(self, conclusion: Atom) -> frozenset[Atom]:
        """The observations in one derivation, plus any whose removal alone undoes the conclusion."""
        holds = self.holds()
        current = [note for note in self.live if note.atom in holds]
        essential = {note for note in current if conclusion not in self._solve(set(current) - {note})}
        # Never drop a hotfix: its absence could enable a derivation that does not really hold.
        hotfixes = {note for note in current if note.atom.relation == "patched"}
        remaining = set(current)
        for note in current:
            if note not in essential | hotfixes and conclusion in self._solve(remaining - {note}):
                remaining.remove(note)
        return frozenset(note.atom for note in (remaining - hotfixes) | essential)

    def _solve(self, notes: Iterable[Note]) -> frozenset[Atom]:
        try:
            import clingo
        except ImportError:
            raise BrainError("This eval needs clingo. Run `pip install clingo`.") from None

        facts = [f"note({note.number}, {note.day}, {note.atom})." for note in notes]
        facts += [f"overturned({note.number})." for note in self.overturned]
        facts += [f"noted({atom})." for atom in self.noted]
        facts += [
            f"step({atom}, {first}, {second.number if isinstance(second, Note) else second})."
            for atom, (first, second) in self.steps.items()
        ]
        control = clingo.Control(["0"], logger=lambda *_: None)
        control.add(self._rules + "".join(facts))
        control.ground()
        with control.solve(yield_=True) as models:
            (shown,) = [model.symbols(shown=True) for model in models]
        number = clingo.SymbolType.Number
        return frozenset(
            Atom(
                term.name,
                tuple(
                    argument.number if argument.type == number else argument.name
                    for argument in term.arguments
                ),
            )
            for term in (symbol.arguments[0] for symbol in shown)
        )
