"""In-memory sessions for grounding tests, dated Wednesday 4 June 2025."""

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


def cite(conversation, *numbers):
    return [
        Evidence(conversation, number, conversation.turn(number).text)
        for number in numbers or [len(conversation.turns)]
    ]


def cite_all(lines, kind="conversation"):
    """Evidence for every turn of a session made from one line or a list of lines."""
    conversation = session(*([lines] if isinstance(lines, str) else lines), kind=kind)
    return cite(conversation, *(turn.number for turn in conversation.turns))
