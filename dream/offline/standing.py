"""Which claims deserve the few places on a page, and under which heading."""

import math
from dataclasses import dataclass
from functools import lru_cache

from brain.formats import layout
from brain.formats.session import Session, Turn
from brain.formats.times import start_of
from brain.wiki import sessions
from brain.wiki.claims import Held
from brain.wiki.tree import Tree
from dream.offline.reading import Observation, read
from dream.offline.summaries import OUTCOME

RECENT_WORK = "Recent work"

_BY_KIND = {
    "instruction": "Standing instructions",
    "decision": "Decisions",
    "procedure": "Working commands",
    "lesson": "Lessons",
}
_IN_A_PROJECT = {
    "preference": "Preferences",
    "correction": "Corrections",
    "plan": "Plans",
    "outcome": RECENT_WORK,
}
_BY_TOPIC = {
    "people": "Family and friends",
    "media": "Books, films and music",
    "fitness": "Sport and fitness",
    "general": "Other",
}
_ASKED_FOR = 1.0
_UNREAD = 0.6
_REPEAT_BONUS = 0.1
_YEARLY_DECAY = 0.1
_YEAR_SECONDS = 365 * 86400


@dataclass(frozen=True, slots=True)
class Standing:
    held: Held
    weight: float
    """How lasting the claim is, repeats counted."""
    moment: float
    """When it was last said."""
    section: str
    introduces: bool
    """Whether it could open the page."""

    def score(self, newest: float) -> float:
        return self.weight - _YEARLY_DECAY * min((newest - self.moment) / _YEAR_SECONDS, 3)


@lru_cache(maxsize=8192)
def _reread(quote: str, project: str | None) -> Observation | None:
    """Weights are not stored, since they are no part of what is true; the quote gives them again."""
    found = read(Session("", (Turn(1, "user", quote),), project=project)).observations
    return max(found, key=lambda seen: seen.weight, default=None)


def standing(tree: Tree, held: Held, *, in_project: bool) -> Standing:
    claim = held.claim
    seen = _reread(claim.citations[0].quote, claim.project) if claim.citations else None
    topic = next((path.split("/")[1] for path in held.files if layout.is_note(path)), "general")
    if topic == "remembered":
        weight, topic = _ASKED_FOR, seen.topic if seen else "general"
    else:
        weight = seen.weight if seen else _UNREAD if claim.project or claim.kind == "lesson" else 0
    cited = [info for path in {each.path for each in claim.citations} if (info := sessions.at(tree, path))]
    moment = max((start_of(info.started).timestamp() for info in cited if info.started), default=0)
    return Standing(
        held=held,
        weight=weight + _REPEAT_BONUS * math.log2(max(len(cited), 1)),
        moment=moment,
        section=_section(held, topic, in_project),
        introduces=bool(seen and seen.kind == "fact" and seen.weight >= 0.7),
    )


def _section(held: Held, topic: str, in_project: bool) -> str:
    claim = held.claim
    if claim.text.startswith("Ruled out: "):
        return "Ruled out"
    if claim.text.startswith(OUTCOME):
        return RECENT_WORK
    if in_project:
        return (_BY_KIND | _IN_A_PROJECT).get(claim.kind or "", "Facts")
    by_topic = _BY_TOPIC.get(topic, topic.capitalize())
    return _BY_KIND[claim.kind] if claim.kind in ("instruction", "procedure") else by_topic
