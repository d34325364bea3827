"""What a reading lacks of the words and sources that its question expects."""

from brain.text.words import stems
from evals.datasets.cases import Question, with_sessions
from evals.readers import Reading
from evals.sighting import Seen
from evals.studies.scoring import bare


def missed(question: Question, reading: Reading) -> tuple[str, ...]:
    # A packet's head and notices have today's date and the question's own names, and are no evidence.
    text = (reading.evidence or "").partition("\n# ")[2] if reading.answer is None else bare(reading.answer)
    said, seen = _spaced(text), reading.seen or Seen()
    met = with_sessions(seen.turns | seen.cited)
    words = (group[0] for group in question.must_have if not any(_spaced(each) in said for each in group))
    places = (min(places) for places in question.evidence if places.isdisjoint(met))
    return (*words, *(session if turn is None else f"{session}#t{turn}" for session, turn in places))


def score_of(question: Question, missing: tuple[str, ...]) -> float | None:
    expected = len(question.must_have) + len(question.evidence)
    return round(1 - len(missing) / expected, 4) if expected else None


def _spaced(text: str) -> str:
    return f" {' '.join(stems(text))} "
