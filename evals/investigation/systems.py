"""The two systems compared in an investigation: Brain, and a retrieval-only baseline."""

import functools
import re
from collections.abc import Collection, Iterable
from datetime import date, timedelta
from importlib.resources import as_file, files

from brain import Memory
from brain.formats.claim import Claim
from brain.results import Remembered
from evals.baselines import PlainBM25
from evals.investigation.events import Concluded, Event, Inferred, Overturned, sentence
from evals.investigation.judge import Atom, Note

_FIRST_DAY = date(2015, 1, 1)
# Struck-through text, and the citation quotes at the end of a page.
_NOT_ASSERTED = re.compile(r"~~.*?~~|^\[cite:\d+\]:.*", re.MULTILINE)
_PAST = re.compile(r"^# No longer true\n(?:(?!# ).*\n)*", re.MULTILINE)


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


_DEPTH = 20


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
            return [events[n] for _, n in index.search(sentence(atom), _DEPTH) if n is not None]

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
