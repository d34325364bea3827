"""Finding the words that a model quotes. What is cited is always the turn's own spelling of them."""

import re

from brain.formats.session import Session
from brain.text.words import fold_space

# What a model drops or changes when it copies from Markdown.
_KEPT = re.compile(r"""[^\s*`"“”'‘’]""")


def spelling_in(text: str, quote: str) -> str | None:
    text, quote = fold_space(text), fold_space(quote)
    if quote and quote in text:
        return quote
    wanted = "".join(_KEPT.findall(quote))
    start = "".join(_KEPT.findall(text)).find(wanted) if wanted else -1
    if start < 0:
        return None
    places = [match.start() for match in _KEPT.finditer(text)]
    return text[places[start] : places[start + len(wanted) - 1] + 1]


def turns_meant(session: Session, number: int) -> set[int]:
    """A digest shows a command under the number of its result."""
    turn = session.turn(number)
    return {number, turn.answers} if turn and turn.answers else {number}


def find_quote(session: Session, quote: str, near: int) -> tuple[int, str] | None:
    """The live turn nearest to `near` that has the quote, and its spelling there. Dialogue comes first."""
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
    found = ((turn.number, spelt) for turn in ordered if (spelt := spelling_in(turn.text, quote)))
    return next(found, None)
