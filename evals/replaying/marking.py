"""What a reading lacks of the words and sources that its question expects."""

from brain.text.words import stems
from evals.datasets.cases import Question, with_sessions
from evals.readers import Reading
from evals.sighting import Seen
from evals.studies.scoring import strip_citations


def missing_from(question: Question, reading: Reading) -> tuple[str, ...]:
    """The expected words and sources that the reading lacks."""
    # Skip a context's header and notices: they repeat today's date and the question's names.
    text = (
        (reading.evidence or "").partition("\n# ")[2]
        if reading.answer is None
        else strip_citations(reading.answer)
    )
    stemmed, seen = _stemmed(text), reading.seen or Seen()
    seen_places = with_sessions(seen.turns | seen.cited)
    phrases = (
        group[0]
        for group in question.must_have
        if not any(_stemmed(spelling) in stemmed for spelling in group)
    )
    places = (min(places) for places in question.evidence if places.isdisjoint(seen_places))
    return (*phrases, *(session if turn is None else f"{session}#t{turn}" for session, turn in places))


def score_of(question: Question, missing: tuple[str, ...]) -> float | None:
    expected = len(question.must_have) + len(question.evidence)
    return round(1 - len(missing) / expected, 4) if expected else None


def _stemmed(text: str) -> str:
    return f" {' '.join(stems(text))} "
