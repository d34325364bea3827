"""Counts, after every retraction, the statements on which a system and the judge disagree."""

import multiprocessing
from collections import Counter
from collections.abc import Iterator, Set
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field

from brain.errors import UsageError
from brain.progress import Progress, silent
from evals.investigation.baseline import Notebook
from evals.investigation.judge import Atom, Note
from evals.investigation.story import DERIVED, Overturned, story
from evals.investigation.subject import Subject
from evals.scratch import scratch_memory

_LENGTH, _EXAMPLES = 100, 10
_CHANNELS = ("query", "claims", "files", "context", "search", "page search")


@dataclass(frozen=True, slots=True, kw_only=True)
class Score:
    retractions: int
    stale: int
    """Served, and false. A statement counts after each retraction at which it is wrong."""
    lost: int
    """True, looked for, and not served."""
    valid: int
    """True and looked for: the most that could be lost."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Report:
    seed: int
    judge: str = "clingo"
    investigations: int
    fallen: int
    """How often a written conclusion stopped holding between one check and the next."""
    restored: int
    brain: Score
    """A statement that is wrong in several channels counts once."""
    retrieval: Score
    channels: dict[str, Score]
    examples: tuple[str, ...]
    """Brain's first mistakes."""


@dataclass(slots=True)
class _Tally:
    counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    examples: list[str] = field(default_factory=list)

    def add(self, name: str, **statements: Set[Atom]) -> None:
        self.counts.update({(name, "retractions"): 1})
        self.counts.update({(name, key): len(atoms) for key, atoms in statements.items()})

    def score(self, name: str) -> Score:
        return Score(**{key: self.counts[name, key] for key in ("retractions", "stale", "lost", "valid")})


def measure(retractions: int = 1000, seed: int = 0, progress: Progress = silent, *, jobs: int = 1) -> Report:
    """Investigations of up to 100 retractions, each in a new memory. `jobs` does not change the result."""
    if retractions < 1 or jobs < 1:
        raise UsageError(f"Retractions and jobs must each be at least 1, not {retractions} and {jobs}.")
    sizes = [min(_LENGTH, retractions - done) for done in range(0, retractions, _LENGTH)]
    total = _Tally()
    progress("Investigating", 0, retractions)
    for tally in _each([f"{seed}/{n}" for n in range(len(sizes))], sizes, jobs):
        total.counts.update(tally.counts)
        total.examples += tally.examples
        progress("Investigating", total.counts["brain", "retractions"], retractions)
    return Report(
        seed=seed,
        investigations=len(sizes),
        fallen=total.counts["judge", "fallen"],
        restored=total.counts["judge", "restored"],
        brain=total.score("brain"),
        retrieval=total.score("retrieval"),
        channels={name: total.score(name) for name in _CHANNELS},
        examples=tuple(total.examples[:_EXAMPLES]),
    )


def _each(seeds: list[str], sizes: list[int], jobs: int) -> Iterator[_Tally]:
    if jobs == 1:
        yield from map(_investigate, seeds, sizes)
    else:
        with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as pool:
            yield from pool.map(_investigate, seeds, sizes)


def _investigate(seed: str, retractions: int) -> _Tally:
    tally, notebook = _Tally(), Notebook()
    known: set[Atom] = set()
    drawn: set[Atom] = set()
    standing: set[Atom] = set()
    with scratch_memory() as memory:
        subject = Subject(memory)
        for event in story(seed, retractions):
            subject.tell(event)
            notebook.tell(event)
            if not isinstance(event, Overturned):
                known.add(event.atom)
                if not isinstance(event, Note):
                    drawn.add(event.atom)
                    standing.add(event.atom)
                continue
            valid, believed = known & event.holds, notebook.served(known)
            tally.add("retrieval", stale=believed - valid, lost=valid - believed, valid=valid)
            tally.add("judge", fallen=standing - valid, restored=(drawn & valid) - standing)
            standing = drawn & valid
            _check(subject, event, known, tally, seed)
    return tally


def _check(subject: Subject, event: Overturned, known: set[Atom], tally: _Tally, seed: str) -> None:
    served = {"query": subject.derived(), **subject.served(known, event.asked)}
    # A search owes only what was asked for, but nothing that it gives may be stale.
    derivable = {atom for atom in event.holds if atom.relation in DERIVED}
    owed = {"query": derivable, "claims": known, "files": known}
    overall: dict[str, set[Atom]] = {"stale": set(), "lost": set(), "valid": set()}
    where = f"investigation {seed}, retraction {tally.counts['brain', 'retractions'] + 1}"
    for channel, given in served.items():
        valid = owed.get(channel, {event.asked}) & event.holds
        found = {"stale": given - event.holds, "lost": valid - given, "valid": valid}
        tally.add(channel, **found)
        for key, atoms in found.items():
            overall[key] |= atoms
            if key != "valid":
                tally.examples += [f"{where}: {key} in {channel}: {atom}" for atom in sorted(atoms)]
    tally.add("brain", **overall)
