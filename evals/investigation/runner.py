"""Run investigations, and count where each system disagrees with the judge after every retraction."""

import multiprocessing
from collections import Counter
from collections.abc import Iterator, Set
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field

from brain.errors import UsageError
from brain.progress import Progress, silent
from evals.investigation.events import DERIVED, Overturned, generate_events
from evals.investigation.judge import Atom, Note
from evals.investigation.systems import BrainSystem, RetrievalBaseline
from evals.scratch import scratch_memory

_LENGTH, _EXAMPLES = 100, 10
_CHANNELS = ("query", "claims", "files", "context", "search", "page search")


@dataclass(frozen=True, slots=True, kw_only=True)
class Score:
    retractions: int
    stale: int
    """Returned but false. A statement counts once for each retraction after which it is wrong."""
    lost: int
    """True and looked for, but not returned."""
    valid: int
    """True and looked for: the maximum of `lost`."""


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
    """Run investigations of up to 100 retractions, each in a new memory. `jobs` affects only speed."""
    if retractions < 1 or jobs < 1:
        raise UsageError(f"Retractions and jobs must each be at least 1, not {retractions} and {jobs}.")
    sizes = [min(_LENGTH, retractions - done) for done in range(0, retractions, _LENGTH)]
    total = _Tally()
    progress("Investigating", 0, retractions)
    for tally in _run_all([f"{seed}/{n}" for n in range(len(sizes))], sizes, jobs):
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


def _run_all(seeds: list[str], sizes: list[int], jobs: int) -> Iterator[_Tally]:
    if jobs == 1:
        yield from map(_investigate, seeds, sizes)
    else:
        with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as pool:
            yield from pool.map(_investigate, seeds, sizes)


def _investigate(seed: str, retractions: int) -> _Tally:
    tally, baseline = _Tally(), RetrievalBaseline()
    known: set[Atom] = set()
    concluded: set[Atom] = set()
    holding: set[Atom] = set()
    with scratch_memory() as memory:
        brain = BrainSystem(memory)
        for event in generate_events(seed, retractions):
            brain.record(event)
            baseline.record(event)
            if not isinstance(event, Overturned):
                known.add(event.atom)
                if not isinstance(event, Note):
                    concluded.add(event.atom)
                    holding.add(event.atom)
                continue
            valid, believed = known & event.holds, baseline.served(known)
            tally.add("retrieval", stale=believed - valid, lost=valid - believed, valid=valid)
            tally.add("judge", fallen=holding - valid, restored=(concluded & valid) - holding)
            holding = concluded & valid
            _check(brain, event, known, tally, seed)
    return tally


def _check(brain: BrainSystem, event: Overturned, known: set[Atom], tally: _Tally, seed: str) -> None:
    served = {"query": brain.derived(), **brain.served(known, event.asked)}
    # A search must return only the statement asked for, but nothing that it returns may be stale.
    derivable = {atom for atom in event.holds if atom.relation in DERIVED}
    expected = {"query": derivable, "claims": known, "files": known}
    overall: dict[str, set[Atom]] = {"stale": set(), "lost": set(), "valid": set()}
    where = f"investigation {seed}, retraction {tally.counts['brain', 'retractions'] + 1}"
    for channel, returned in served.items():
        valid = expected.get(channel, {event.asked}) & event.holds
        outcomes = {"stale": returned - event.holds, "lost": valid - returned, "valid": valid}
        tally.add(channel, **outcomes)
        for key, atoms in outcomes.items():
            overall[key] |= atoms
            if key != "valid":
                tally.examples += [f"{where}: {key} in {channel}: {atom}" for atom in sorted(atoms)]
    tally.add("brain", **overall)
