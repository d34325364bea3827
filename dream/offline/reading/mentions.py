"""A taste for a known thing, in a quote from which no stance can be read."""

import re
from functools import lru_cache

from dream.offline.reading.assertions import assertions
from dream.offline.reading.language import Language, detect
from dream.offline.reading.stances import Stance
from dream.offline.reading.things import Thing

_NAME_OR_FIGURE = re.compile(r"(?<=[\w,;] )(?!I\b)[A-Z]|\d|[\"“]")


def implied(quote: str, thing: Thing) -> Stance | None:
    """The quote must lean one way, name the thing whole, and name nothing else."""
    relation = mood(quote)
    spoken = detect(quote)
    text = spoken.spelt_out(quote)
    found = re.search(rf"\b{re.escape(thing.name)}\b", text, re.IGNORECASE)
    if relation is None or found is None or thing.scope:
        return None
    before, after = text[: found.start()], text[found.end() :]
    starts = spoken.pattern("before_a_mention").search(before)
    ends = spoken.pattern("after_a_mention").match(after)
    alone = not _NAME_OR_FIGURE.search(f"{before}it{after}")
    return Stance("i", relation, thing, True) if starts and ends and alone else None


@lru_cache(maxsize=8192)
def mood(quote: str) -> str | None:
    """`likes` or `dislikes`, if the speaker voices only that and the quote has no stance."""
    spoken = detect(quote)
    text = spoken.spelt_out(quote)
    if assertions(quote, None).stances or _has(text, spoken, "sidelong", "unsure", "doubt"):
        return None
    praises, blames = _has(text, spoken, "praise"), _has(text, spoken, "blame")
    if praises == blames:
        return None
    return "likes" if praises else "dislikes"


def _has(text: str, spoken: Language, *patterns: str) -> bool:
    return any(spoken.pattern(name).search(text) for name in patterns)
