"""What a claim is worth to a page, and under which heading it goes."""

import math
from dataclasses import dataclass
from functools import lru_cache

from brain.formats.claim import Claim
from brain.formats.session import Session, Turn
from brain.formats.times import start_of
from brain.wiki import sessions
from brain.wiki.claims import Held
from brain.wiki.tree import Tree
from dream.offline import facts, wording
from dream.offline.reading import DRAFT_TOPIC, Observation, command_weight, read

OPEN_WORK = "Open work"
RECENT_WORK = "Recent work"
OTHER = "Other"

_INSTRUCTIONS = "Standing instructions"
_RULED_OUT = "Ruled out"
_FACTS = "Facts"
_IN_A_PROJECT = {
    "instruction": _INSTRUCTIONS,
    "preference": "Preferences",
    "decision": "Decisions",
    "procedure": "Working commands",
    "lesson": "Lessons",
    "plan": "Plans",
}
_BY_TOPIC = {
    "people": "Family and friends",
    "pets": "Pets",
    "home": "Home",
    "work": "Work",
    "coding": "Coding",
    "learning": "Learning",
    "health": "Health",
    "community": "Community",
    "hobbies": "Hobbies",
    "fitness": "Sport and fitness",
    "food": "Food",
    "travel": "Travel",
    "media": "Books, films and music",
    "money": "Money",
}
SECTIONS = (_FACTS, *_IN_A_PROJECT.values(), _RULED_OUT, *_BY_TOPIC.values(), OTHER, OPEN_WORK, RECENT_WORK)
"""In the order that a page has them."""

_ASKED_FOR = 1.0
_OBSERVED = 0.65
_REPEAT_BONUS = 0.1


@dataclass(frozen=True, slots=True)
class Standing:
    held: Held
    weight: float
    """How lasting the claim is, repeats counted."""
    first: float
    last: float
    """When it was first and last said."""
    section: str
    seen: Observation | None

    @property
    def order(self) -> tuple[float, str, int]:
        """Its place among others, as they were said."""
        cited = self.held.claim.citations[:1]
        return (self.first, cited[0].path, cited[0].turn) if cited else (self.first, "", 0)

    @property
    def sessions(self) -> set[str]:
        return {citation.path for citation in self.held.claim.citations}


@lru_cache(maxsize=8192)
def _reread(quote: str, project: str | None) -> Observation | None:
    """Weights are not stored, since they are no part of what is true; the quote gives them again."""
    found = read(Session("", (Turn(1, "user", quote),), project=project)).observations
    return max(found, key=lambda seen: seen.weight, default=None)


def standing(tree: Tree, held: Held, *, in_project: bool = False) -> Standing:
    claim, topic = held.claim, wording.topic_of(held)
    seen = _reread(claim.citations[0].quote, claim.project) if claim.citations else None
    paths = {citation.path for citation in claim.citations}
    started = [info.started for path in paths if (info := sessions.at(tree, path)) and info.started]
    moments = [start_of(each).timestamp() for each in started] or [0]
    repeats = _REPEAT_BONUS * math.log2(max(len(paths), 1))
    shown_under = seen.topic if seen and topic == wording.REMEMBERED else topic
    return Standing(
        held=held,
        weight=0 if topic == DRAFT_TOPIC else _weight(claim, topic, seen) + repeats,
        first=min(moments),
        last=max(moments),
        section=_project_section(claim) if in_project else _personal_section(claim, seen, shown_under),
        seen=seen,
    )


def _weight(claim: Claim, topic: str | None, seen: Observation | None) -> float:
    if topic == wording.REMEMBERED:
        return _ASKED_FOR
    # What is left of a corrected claim reads oddly, which only a lasting fact makes up for.
    if wording.is_remainder(claim) and claim.facts and all(map(facts.is_dated, claim.facts)):
        return 0
    if claim.kind == "procedure" and claim.citations:
        return command_weight(claim.citations[0].quote)
    if claim.kind == "lesson" and wording.speaker_of(claim) in wording.MACHINES:
        return _OBSERVED
    if seen:
        return seen.weight
    # An instruction that no cue reads comes from a file of instructions.
    return _OBSERVED if claim.kind == "instruction" else 0


def _project_section(claim: Claim) -> str:
    if claim.text.startswith(wording.RULED_OUT):
        return _RULED_OUT
    if claim.text.startswith(wording.LEFT_OPEN):
        return OPEN_WORK
    if claim.kind == "outcome" or claim.text.startswith(wording.ASKED):
        return RECENT_WORK
    return _IN_A_PROJECT.get("decision" if claim.kind == "correction" else claim.kind or "", _FACTS)


def _personal_section(claim: Claim, seen: Observation | None, topic: str | None) -> str:
    kind = claim.kind or (seen.kind if seen else None)
    return _INSTRUCTIONS if kind == "instruction" else _BY_TOPIC.get(topic or "", OTHER)
