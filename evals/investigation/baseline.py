"""Retrieval alone: BM25 over the same notes and corrections, and a careful reader who has no rules."""

import functools
from collections.abc import Collection

from evals.baselines import PlainBM25
from evals.investigation.judge import Atom, Note
from evals.investigation.story import Concluded, Event, Inferred, Overturned, sentence

_DEPTH = 20


class Notebook:
    def __init__(self) -> None:
        self._events: list[Event] = []

    def tell(self, event: Event) -> None:
        self._events.append(event)

    def served(self, known: Collection[Atom]) -> set[Atom]:
        """The reader looks up a statement, then each of its grounds, and heeds every correction found."""
        # Newest first, which is how equal scores are ranked.
        events = self._events[::-1]
        index = PlainBM25((("", n), _text(event)) for n, event in enumerate(events))

        @functools.cache
        def found(atom: Atom) -> list[Event]:
            return [events[n] for _, n in index.search(sentence(atom), _DEPTH) if n is not None]

        def uncorrected(atom: Atom) -> list[Note]:
            corrected = {event.note for event in found(atom) if isinstance(event, Overturned)}
            return [event for event in found(atom) if isinstance(event, Note) and event not in corrected]

        def believed(atom: Atom | Note) -> bool:
            if isinstance(atom, Note):
                return atom in uncorrected(atom.atom)
            for event in found(atom):
                if isinstance(event, Concluded | Inferred) and event.atom == atom:
                    return all(
                        map(believed, event.grounds if isinstance(event, Concluded) else event.premises)
                    )
            days = [note.day for note in uncorrected(atom) if note.atom == atom]
            rivals = {note.atom for note in uncorrected(atom) if _are_rivals(note.atom, atom)}
            return bool(days) and not any(
                note.atom == rival and note.day > max(days) for rival in rivals for note in uncorrected(rival)
            )

        return set(filter(believed, known))


def _are_rivals(one: Atom, other: Atom) -> bool:
    return one.is_single and other.is_single and one != other and one.arguments[0] == other.arguments[0]


def _text(event: Event) -> str:
    return (
        f"Correction: {sentence(event.note.atom)}" if isinstance(event, Overturned) else sentence(event.atom)
    )
