"""Sessions for the tests of grounding, which needs no memory. They are on Wednesday 4 June 2025."""

from datetime import UTC, datetime

from brain.formats.session import Session, Turn
from brain.gate.grounding import Evidence

WHEN = datetime(2025, 6, 4, 9, 30, tzinfo=UTC)


def session(*lines, kind="conversation", started=WHEN):
    """A line is the owner's text, or (who, text) with a role, a tool part or a person's name."""
    turns = []
    for number, line in enumerate(lines, start=1):
        who, text = ("user", line) if isinstance(line, str) else line
        if who in ("call", "result", "error"):
            turns.append(Turn(number, "tool", text, speaker="Bash", part=who))
        elif who in ("user", "assistant", "agent", "system", "event"):
            turns.append(Turn(number, who, text))
        else:
            turns.append(Turn(number, "user", text, speaker=who))
    return Session("s1", tuple(turns), kind=kind, started=started, project="acme/ledger-api")


def cite(talk, *numbers):
    return [Evidence(talk, number, talk.turn(number).text) for number in numbers or [len(talk.turns)]]


def cite_all(lines, kind="conversation"):
    """Of one line, or a list of them."""
    talk = session(*([lines] if isinstance(lines, str) else lines), kind=kind)
    return cite(talk, *(turn.number for turn in talk.turns))
