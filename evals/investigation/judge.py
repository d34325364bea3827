"""What holds, according to clingo. It shares neither code nor rule text with Brain's engine."""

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
    """One observation. What is observed again gets a new note."""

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
        """The observations of one derivation, with any whose loss alone would undo the conclusion."""
        holds = self.holds()
        standing = [note for note in self.live if note.atom in holds]
        vital = {note for note in standing if conclusion not in self._solve(set(standing) - {note})}
        # A hotfix is kept throughout: dropping it could open a derivation that is not really there.
        hotfixes = {note for note in standing if note.atom.relation == "patched"}
        kept = set(standing)
        for note in standing:
            if note not in vital | hotfixes and conclusion in self._solve(kept - {note}):
                kept.remove(note)
        return frozenset(note.atom for note in (kept - hotfixes) | vital)

    def _solve(self, notes: Iterable[Note]) -> frozenset[Atom]:
        try:
            import clingo
        except ImportError:
            raise BrainError("clingo judges what holds. Install it: `pip install clingo`.") from None

        given = [f"note({note.number}, {note.day}, {note.atom})." for note in notes]
        given += [f"overturned({note.number})." for note in self.overturned]
        given += [f"noted({atom})." for atom in self.noted]
        given += [
            f"step({atom}, {first}, {second.number if isinstance(second, Note) else second})."
            for atom, (first, second) in self.steps.items()
        ]
        control = clingo.Control(["0"], logger=lambda *_: None)
        control.add(self._rules + "".join(given))
        control.ground()
        with control.solve(yield_=True) as models:
            (shown,) = [model.symbols(shown=True) for model in models]
        number = clingo.SymbolType.Number
        return frozenset(
            Atom(
                term.name, tuple(each.number if each.type == number else each.name for each in term.arguments)
            )
            for term in (symbol.arguments[0] for symbol in shown)
        )
