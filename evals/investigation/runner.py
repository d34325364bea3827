"""Run investigations on Brain and on a retrieval-only baseline, and count their stale and lost answers."""

import functools
import multiprocessing
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Set
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from datetime import date, timedelta
from importlib.resources import as_file, files

from brain import Memory
from brain.errors import UsageError
from brain.formats.claim import Claim
from brain.progress import Progress, silent
from brain.results import Remembered
from evals.baselines import PlainBM25
from evals.investigation.events import (
    DERIVED,
    Concluded,
    Event,
    Inferred,
    Overturned,
    generate_events,
    sentence,
)
from evals.investigation.judge import Atom, Note
from evals.scratch import scratch_memory

_FIRST_DAY = date(2015, 1, 1)
# Struck-through text, and the citation quotes at the end of a page.
_NOT_ASSERTED = re.compile(r"~~.*?~~|^\[cite:\d+\]:.*", re.MULTILINE)
_PAST = re.compile(r"^# No longer true\n(?:(?!# ).*\n)*", re.MULTILINE)

_LENGTH, _EXAMPLES = 100, 10
_CHANNELS = ("query", "claims", "files", "context", "search", "page search")


class BrainSystem:
    """Brain, given each event through `Memory` and read in every way that an agent would read it."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._written: dict[Atom | Note, Remembered] = {}
        with as_file(files(__package__) / "intrusion.dl") as rules:
            memory.add_rules(rules)

    def record(self, event: Event) -> None:
        match event:
            case Note(atom=atom):
                self._written[event] = self._memory.remember(
                    sentence(atom), subject=_page(atom), facts=[str(atom)], since=_date(event.day)
                )
            case Concluded(atom=atom):
                facts = [f"quarantined({atom.arguments[0]})"] if atom.relation == "compromised" else []
                self._written[atom] = self._memory.remember(
                    sentence(atom), subject=_page(atom), when=str(atom), facts=facts
                )
            case Inferred():
                self._write_page(event)
            case Overturned(note=note, how="session"):
                self._memory.retract(session=self._written[note].session)
            case Overturned(note=note, how="fact"):
                self._memory.retract(str(note.atom))
            case Overturned(note=note, how=how):
                self._memory.retract(self._written[note].id, at=_date(event.day) if how == "ended" else None)

    def _write_page(self, event: Inferred) -> None:
        """Write the page directly, since `remember` takes no premises. The next write commits it."""
        (number,), premises = event.atom.arguments, ",".join(self._written[p].id for p in event.premises)
        # Without an id the line would count as a person's text, which Brain never closes.
        claim_id = Claim(text=sentence(event.atom)).fresh_id()
        page = self._memory.path / "knowledge" / "projects" / f"ticket-{number}.md"
        page.parent.mkdir(exist_ok=True)
        page.write_text(
            f"---\ntitle: Ticket {number}\ntype: project\n---\n\n"
            f"- {sentence(event.atom)} <!-- c:{claim_id} kind=inference from={premises} -->\n",
            encoding="utf-8",
        )

    def derived(self) -> set[Atom]:
        return {Atom(str(row["K"]), (_term(row["X"]),)) for row in self._memory.query("finding(K, X)")}

    def served(self, known: Collection[Atom], asked: Atom) -> dict[str, set[Atom]]:
        """For each way of reading the memory, the statements that it presents as still true."""
        memory, question = self._memory, sentence(asked)
        pages = (page.read_text(encoding="utf-8") for page in (memory.path / "knowledge").rglob("*.md"))
        texts: dict[str, Iterable[str]] = {
            "claims": (claim.text for claim in memory.claims()),
            "files": (_NOT_ASSERTED.sub("", page) for page in pages),
            "context": [_PAST.sub("", memory.context(question, mode="lexical").text)],
            "search": self._search(question, None),
            "page search": self._search(question, "knowledge"),
        }
        joined = {channel: "\n".join(parts) for channel, parts in texts.items()}
        return {channel: {a for a in known if sentence(a) in text} for channel, text in joined.items()}

    def _search(self, question: str, area: str | None) -> list[str]:
        hits = self._memory.search(question, area=area, mode="lexical")
        return [hit.text for hit in hits if hit.status in (None, "current")]


def _page(atom: Atom) -> str:
    return str(atom.arguments[0]).title()


def _date(day: int) -> str:
    return (_FIRST_DAY + timedelta(days=day)).isoformat()


def _term(value: object) -> str | int:
    """Lower-case an entity, which a query returns as its page's title."""
    return value if isinstance(value, int) else str(value).lower()


_BASELINE_HITS = 20


class RetrievalBaseline:
    """The baseline: BM25 over the same notes and corrections, read carefully but without rules."""

    def __init__(self) -> None:
        self._events: list[Event] = []

    def record(self, event: Event) -> None:
        self._events.append(event)

    def served(self, known: Collection[Atom]) -> set[Atom]:
        """The statements believed after searching for each and its grounds, and applying corrections."""
        # Newest first, so that newer events win ties.
        events = self._events[::-1]
        index = PlainBM25((("", n), _text(event)) for n, event in enumerate(events))

        @functools.cache
        def search(atom: Atom) -> list[Event]:
            return [events[n] for _, n in index.search(sentence(atom), _BASELINE_HITS) if n is not None]

        def uncorrected(atom: Atom) -> list[Note]:
            corrected = {event.note for event in search(atom) if isinstance(event, Overturned)}
            return [event for event in search(atom) if isinstance(event, Note) and event not in corrected]

        def believed(atom: Atom | Note) -> bool:
            if isinstance(atom, Note):
                return atom in uncorrected(atom.atom)
            for event in search(atom):
                if isinstance(event, Concluded | Inferred) and event.atom == atom:
                    return all(
                        map(believed, event.grounds if isinstance(event, Concluded) else event.premises)
                    )
            days = [note.day for note in uncorrected(atom) if note.atom == atom]
            conflicting = {note.atom for note in uncorrected(atom) if _conflict(note.atom, atom)}
            return bool(days) and not any(
                note.atom == other and note.day > max(days)
                for other in conflicting
                for note in uncorrected(other)
            )

        return set(filter(believed, known))


def _conflict(first: Atom, second: Atom) -> bool:
    return (
        first.is_single and second.is_single and first != second and first.arguments[0] == second.arguments[0]
    )


def _text(event: Event) -> str:
    return (
        f"Correction: {sentence(event.note.atom)}" if isinstance(event, Overturned) else sentence(event.atom)
    )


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
