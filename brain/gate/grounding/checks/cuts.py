"""Whether verbatim words were cut away from their negator."""

import re
from collections.abc import Iterator

from brain.gate.grounding import vocabulary
from brain.gate.grounding.inputs import Fault
from brain.gate.grounding.quoting import Span, occurrences
from brain.gate.grounding.reading import read
from brain.gate.grounding.sources import Source, plain_turn
from brain.text.english import AUXILIARIES
from brain.text.words import clip

_LOOK_BACK = 200


def check_cut(span: Span) -> Iterator[Fault]:
    """Refuses verbatim words that were cut away from their negator."""
    dropped = None
    for holder in span.holders:
        text = plain_turn(holder.turn.text)
        for start, end in occurrences(span.text, text):
            dropped = _dropped_negator(text, start, end)
            if dropped is None or _opens_a_line(span.text, holder):
                return
    if dropped:
        yield Fault(
            "negation",
            f"The quote “{clip(span.text, 60)}” is cut off from its “{dropped}”.",
            "Quote the whole clause, with its negation.",
            heuristic=True,
        )


def _opens_a_line(part: str, source: Source) -> bool:
    """Folding white space joins lines, but a negator does not reach across them."""
    lines = [plain_turn(line).lstrip("-+•#> 0123456789.") for line in source.turn.text.splitlines()[1:]]
    return any(line and (line.startswith(part) or part.startswith(line)) for line in lines)


def _dropped_negator(text: str, start: int, end: int) -> str | None:
    if after := re.match(r"n?['’]t\b| nicht\b|ない|ません", text[end : end + 8]):
        return after[0].strip()
    after = re.match(r" (not|never|no longer)\b", text[end : end + 12])
    if after and text[start:end].rpartition(" ")[2].lower() in AUXILIARIES:
        return after[1]
    if start == 0 or text[max(start - 2, 0) : start] in (". ", "! ", "? ", ": "):
        return None
    if text[start - 1] in vocabulary.UNSPACED_NEGATORS:
        return text[start - 1]
    offset = max(start - _LOOK_BACK, 0)
    for clause in read(text[offset : min(end, start + 40)]).clauses:
        if clause.words[-1].end > start - offset:
            return next(
                (word.text for word in clause.words if word.negator and word.end <= start - offset), None
            )
    return None
