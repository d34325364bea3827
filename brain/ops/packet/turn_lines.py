"""How a turn reads in a packet: `t3 Nadia [remarks]: her words`. All before the colon is Brain's."""

import math
import re
from collections.abc import Iterator
from datetime import date
from itertools import islice

from brain.formats.session import Turn
from brain.ops.packet import dating
from brain.ops.packet.claim_lines import ending, is_past
from brain.ops.packet.evidence import Said
from brain.ops.packet.sheet import Entry, Group, Section, indented, inline
from brain.text.words import clip, fold_space

_PUNCTUATION = re.compile(r"[\[\]:;*]")
_NAME_CHARACTERS = 40
_QUOTE_CHARACTERS = 50
_CLOSINGS = 8


def turn_entry(said: Said, text: str, remarks: list[str], today: date, *, best: bool) -> Entry:
    changes = (*_closings(said, today), *_corrections(said))
    remarks = [*_other_day(said), *islice(dict.fromkeys(changes), _CLOSINGS), *remarks]
    label = f"t{said.turn.number}{'*' if best else ''} {_speaker(said.turn)}"
    label += f" [{'; '.join(remarks)}]" if remarks else ""
    return Entry(Section.TURNS, f"{label}: {indented(text)}".rstrip(), _group(said, today), said.turn.number)


def _group(said: Said, today: date) -> Group:
    session = said.session
    day = session.started.date() if session.started else None
    about = [
        f"{dating.spell_day(day)}, {dating.distance(day, today)}" if day else "undated",
        *([] if session.kind == "conversation" else [_plain(session.kind)]),
        *([f"project {_plain(session.project.rpartition('/')[2])}"] if session.project else []),
    ]
    moment = session.started.timestamp() if session.started else -math.inf
    return Group((moment, said.path), f"## {inline(session.id)} {', '.join(about)}")


def _speaker(turn: Turn) -> str:
    """Only a user goes by a name alone, so nothing else can pass for a person."""
    name = _plain(turn.speaker or "")
    if turn.role == "user":
        return name or "user"
    return " ".join(filter(None, (turn.role, name, turn.part)))


def _plain(text: str, limit: int = _NAME_CHARACTERS) -> str:
    return inline(clip(_PUNCTUATION.sub(" ", text), limit))


def _other_day(said: Said) -> Iterator[str]:
    started = said.session.started
    if said.day and (started is None or started.date() != said.day):
        yield f"said {said.day}"


def _corrections(said: Said) -> Iterator[str]:
    for held in said.claims:
        if held.claim.by_hand and not held.claim.closed:
            yield f"claim {held.id} was since edited by hand"


def _closings(said: Said, today: date) -> Iterator[str]:
    """What the turn says that has stopped being true."""
    text = fold_space(said.text)
    for claim in (held.claim for held in said.claims if is_past(held.claim, today)):
        quotes = [fold_space(each.quote) for each in claim.citations if (each.path, each.turn) == said.place]
        if claim.facts:
            yield f"{_plain(', '.join(claim.facts), _QUOTE_CHARACTERS * 4)} {ending(claim)}"
        elif quotes[0].strip(".!") == text.strip(".!"):
            yield ending(claim)
        elif quotes[0] in text:
            yield f"“{_plain(quotes[0], _QUOTE_CHARACTERS)}” {ending(claim)}"
