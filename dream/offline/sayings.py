"""A claim as something that a user said: who, when, and what it asserts."""

from dataclasses import dataclass, replace
from datetime import date

from brain.formats import layout
from brain.formats.citation import Citation
from brain.formats.claim import Claim
from brain.text.words import fold_space
from brain.wiki.claims import Held
from brain.wiki.tree import Tree
from dream.offline import wording
from dream.offline.reading import DRAFT_TOPIC, Assertions, assertions, is_meant, is_owners


@dataclass(frozen=True, slots=True)
class Telling:
    """One of the times that a claim was said."""

    transcript: str
    place: tuple[int, int]
    """Its turn, and how far into the turn."""
    moment: float | None
    day: date | None

    def follows(self, other: "Telling", *, on_a_tie: bool = False) -> bool:
        """Within a session the turns decide. Between sessions only times do."""
        if self.transcript == other.transcript:
            return self.place > other.place
        if self.moment is None or other.moment is None:
            return False
        return self.moment > other.moment or (on_a_tie and self.moment == other.moment)


@dataclass(frozen=True, slots=True)
class Saying:
    held: Held
    speaker: str | None
    """As it is compared. None is the owner."""
    tellings: tuple[Telling, ...]
    asserts: Assertions


def moment_of(tree: Tree, citation: Citation) -> float | None:
    telling = _telling(tree, citation)
    return telling.moment if telling else None


def tellings_of(tree: Tree, claim: Claim) -> tuple[Telling, ...]:
    return tuple(filter(None, (_telling(tree, each) for each in claim.citations)))


def saying_of(tree: Tree, held: Held) -> Saying | None:
    """None unless the claim is a user's own words, still as the engine or `remember` filed them."""
    claim = held.claim
    if not claim.citations or wording.topic_of(held) in (None, DRAFT_TOPIC) or not wording.is_own(held):
        return None
    first = claim.citations[0]
    session = tree.session(first.path)
    turn = session.turn(first.turn) if session else None
    tellings = tellings_of(tree, claim)
    if session is None or turn is None or turn.role != "user" or not tellings or not is_owners(session):
        return None
    name = layout.name_key(turn.speaker or "")
    speaker = None if name in ("", layout.name_key(tree.policy.owner)) else name
    said = assertions(first.quote, tellings[0].day, in_project=bool(claim.project))
    if claim.project and any(each.displaces for each in said.stances) and not is_meant(session, first):
        kept = (each for each in said.stances if each.holds or not each.displaces)
        said = replace(said, stances=tuple(replace(each, instead=False) for each in kept))
    return Saying(held, speaker, tellings, said)


def _telling(tree: Tree, citation: Citation) -> Telling | None:
    session = tree.session(citation.path)
    turn = session.turn(citation.turn) if session else None
    if session is None or turn is None or not turn.live:
        return None
    time = session.time_of(turn)
    place = citation.turn, fold_space(turn.text).find(citation.quote)
    return Telling(citation.path, place, time.timestamp() if time else None, time.date() if time else None)
