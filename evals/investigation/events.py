"""Generate an investigation as a seeded list of events, independently of the systems under test."""

from collections.abc import Iterator
from dataclasses import dataclass
from random import Random

from evals.investigation.judge import Atom, Judge, Note

_HOSTS = ("alder", "birch", "cedar", "hazel", "larch", "maple")
_VERSIONS = ("amber", "coral", "ivory", "slate")
_OBSERVED = {
    "exposed": "Host {} listens on the public internet.",
    "connects": "Host {} can open connections to {}.",
    "runs": "Host {} runs the {} release.",
    "flawed": "The {} release has an exploitable flaw.",
    "patched": "Host {} has the hotfix.",
    "leaked": "The password of host {} has leaked.",
    "stores": "Host {} stores {} customer files.",
}
_CONCLUDED = {
    "vulnerable": "Host {} is vulnerable.",
    "compromised": "Host {} is compromised.",
    "contained": "The intruder was stopped at host {}.",
    "archived": "The disk of host {} must be archived.",
    "severe": "The {} is severe.",
    "reportable": "The {} must be reported to the regulator.",
}
_STEP = {"ticket": "Inference: ticket {} needs action."}
DERIVED = frozenset((*_CONCLUDED, "breaches", "at_risk"))
_LIVE_NOTES, _TICKETS = 24, 4


@dataclass(frozen=True, slots=True)
class Concluded:
    atom: Atom
    grounds: frozenset[Atom]
    """The observations that supported the conclusion when it was drawn."""


@dataclass(frozen=True, slots=True)
class Inferred:
    atom: Atom
    premises: tuple[Atom, Atom | Note]


@dataclass(frozen=True, slots=True)
class Overturned:
    """An observation is retracted."""

    note: Note
    how: str
    """How the note is retracted: by `claim`, `fact` or `session`, or as `ended`."""
    day: int
    holds: frozenset[Atom]
    """What is true afterwards, according to the judge."""
    asked: Atom
    """The statement to search for next: if possible, a conclusion that this event changed."""


Event = Note | Concluded | Inferred | Overturned


def sentence(atom: Atom) -> str:
    """The atom in English. No sentence is a substring of another."""
    return (_OBSERVED | _CONCLUDED | _STEP)[atom.relation].format(*atom.arguments)


def generate_events(seed: str, retractions: int) -> Iterator[Event]:
    return _Investigator(Random(seed)).events(retractions)


class _Investigator:
    def __init__(self, random: Random) -> None:
        self._random, self._judge, self._day = random, Judge(), 1000
        links = [(a, b) for a in _HOSTS for b in _HOSTS if a != b]
        self._possible = [
            *(Atom("connects", link) for link in random.sample(links, 12)),
            *(Atom("runs", (host, version)) for host in _HOSTS for version in random.sample(_VERSIONS, 3)),
            *(Atom("flawed", (version,)) for version in _VERSIONS),
            *(Atom("stores", (host, random.choice((20, 30, 40)))) for host in random.sample(_HOSTS, 4)),
            *(Atom(r, (h,)) for r in ("exposed", "patched", "leaked") for h in random.sample(_HOSTS, 4)),
        ]

    def events(self, retractions: int) -> Iterator[Event]:
        random, judge = self._random, self._judge
        for _ in range(retractions):
            wanted = _LIVE_NOTES + random.randint(0, 4)
            while len(judge.live) < wanted or not judge.noted:
                yield self._observe()
                if len(judge.live) >= _LIVE_NOTES:
                    yield from self._conclude()
            if len(judge.steps) < _TICKETS:
                yield from self._infer()
            before, note = judge.holds(), random.choice(judge.live)
            # A host's release can be replaced, but cannot just end.
            how = random.choice(("claim", "fact", "session", "claim" if note.atom.is_single else "ended"))
            judge.overturned.add(note)
            after = judge.holds()
            conclusions = [*judge.noted, *judge.steps]
            asked = random.choice([atom for atom in conclusions if atom in before ^ after] or conclusions)
            yield Overturned(note, how, self._next_day(), after, asked)
            yield from self._conclude()

    def _next_day(self) -> int:
        self._day += 2
        return self._day

    def _observe(self) -> Note:
        judge, day = self._judge, self._next_day()
        live = {note.atom for note in judge.live}
        atom = self._random.choice([atom for atom in self._possible if atom not in live])
        if atom.is_single and self._random.random() < 0.3:
            # A backdated note, which must not supersede newer ones. No two notes share a day.
            taken = {note.day for note in judge.notes}
            day = self._random.choice(
                [earlier for earlier in range(day - 99, day, 2) if earlier not in taken]
            )
        judge.notes.append(Note(len(judge.notes) + 1, day, atom))
        return judge.notes[-1]

    def _conclude(self) -> Iterator[Concluded]:
        """Yield each conclusion once, when it first holds."""
        judge = self._judge
        while new := [a for a in judge.holds() if a.relation in _CONCLUDED and a not in judge.noted]:
            for atom in sorted(new):
                judge.noted.append(atom)
                yield Concluded(atom, judge.grounds(atom))

    def _infer(self) -> Iterator[Inferred]:
        judge, holds = self._judge, self._judge.holds()
        holding = [atom for atom in judge.noted if atom in holds]
        if len(holding) >= 2:
            first, second = self._random.sample(holding, 2)
            note = self._random.choice([note for note in judge.live if not note.atom.is_single])
            atom = Atom("ticket", (101 + len(judge.steps),))
            judge.steps[atom] = (first, note if len(judge.steps) % 2 else second)
            yield Inferred(atom, judge.steps[atom])
