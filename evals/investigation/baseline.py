"""Retrieval alone: BM25 over the same notes and corrections, and a careful reader who has no rules."""

import functools
from collections.abc import Collection

from evals.baselines import PlainBM25
from evals.investigation.judge import Atom, Note
from evals.investigation.story import Concluded, Event, Inferred, Overturned, sentence

_DEPTH = 20


class RetrievalBaseline:
    """The baseline: BM25 over the same notes and corrections, read carefully but without rules."""

    def __init__(self) -> None:
        self._events: list[Event] = []

    def record(self, event: Event) -> None:
        self._events.append(event)

    def served(self, known: Collection[Atom]) -> set[Atom]:
        """The statements believed after searching for each, then for its grounds, and applying corrections."""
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
