"""Keeps what an agent wrote into the memory recognisable as that agent's word."""

import re
from collections.abc import Iterator

from brain.formats import agent_word
from brain.gate.grounding.checks.authority import filed_as_wish
from brain.gate.grounding.inputs import Fault, Statement
from brain.gate.grounding.people import People
from brain.gate.grounding.sources import Grounds, plain

_ATTRIBUTED = re.compile(
    r"(?i)\A(?:\w+: )?(?:according to )?(?:an? |the )?(?:AI )?agent\b|” \(agent(?:, [\d-]+)?\)\.?\Z"
)


def check_agents_word(statement: Statement, grounds: Grounds, people: People) -> Iterator[Fault]:
    if not all(
        source.turn.role == "agent" and source.session.kind in ("remember", agent_word.NOTE)
        for source in grounds.cited
    ):
        return
    if filing := filed_as_wish(statement, people):
        yield Fault(
            "not-owners-word",
            f"An agent's word cannot stand as the owner's preference or instruction ({filing}).",
            "Leave that kind or fact out; the words alone can be kept, as the agent's.",
        )
    if not _ATTRIBUTED.search(plain(statement.text)):
        yield Fault(
            "wrong-speaker",
            "The claim rests only on what an agent wrote down, and does not say so.",
            "Begin it with “An agent noted that”, or also cite a turn in which the owner says it.",
        )
