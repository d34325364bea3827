"""Finds a model's quote in a session. A citation always uses the turn's own spelling."""

import re

from brain.formats.session import Session
from brain.text.words import fold_space

# Ignore spaces, emphasis and quotation marks, which a model drops or changes when copying Markdown.
_SIGNIFICANT = re.compile(r"""[^\s*`"“”'‘’]""")


def _spelling_in(text: str, quote: str) -> str | None:
    text, quote = fold_space(text), fold_space(quote)
    if quote and quote in text:
        return quote
    wanted = "".join(_SIGNIFICANT.findall(quote))
    start = "".join(_SIGNIFICANT.findall(text)).find(wanted) if wanted else -1
    if start < 0:
        return None
    places = [match.start() for match in _SIGNIFICANT.finditer(text)]
    return text[places[start] : places[start + len(wanted) - 1] + 1]


def turns_meant(session: Session, number: int) -> set[int]:
    """The turns that a number may refer to: a digest shows a command under its result's number."""
    turn = session.turn(number)
    return {number, turn.answers} if turn and turn.answers else {number}


def find_quote(session: Session, quote: str, near: int) -> tuple[int, str] | None:
    """The number of the live turn nearest to `near` that has the quote, and the quote's spelling there."""
    live = (turn for turn in session.turns if turn.live)
    meant = turns_meant(session, near)
    ordered = sorted(
        live,
        key=lambda turn: (
            turn.number not in meant,
            turn.number != near,
            turn.role == "tool",
            abs(turn.number - near),
        ),
    )
    matches = ((turn.number, spelling) for turn in ordered if (spelling := _spelling_in(turn.text, quote)))
    return next(matches, None)
