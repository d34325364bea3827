"""The wording files. In a template, `[a|b]` is a choice and `{name}` a slot."""

import functools
import re
import tomllib
from importlib.resources import files
from random import Random
from typing import Any

_CHOICE = re.compile(r"\[([^\[\]]*\|[^\[\]]*)\]")
_SLOT = re.compile(r"\{(\w+)\}")
_SENTENCE_START = re.compile(r"(^|[.!?] )([a-z])")


@functools.cache
def wording(name: str) -> dict[str, Any]:
    return tomllib.loads((files(__package__) / "wording" / f"{name}.toml").read_text(encoding="utf-8"))


def phrase(random: Random, templates: str | list[str], **slots: str) -> str:
    """Fill in a random template, in which `[a|b]` is a choice and `{name}` a required slot."""
    text = templates if isinstance(templates, str) else random.choice(templates)
    while _CHOICE.search(text):
        text = _CHOICE.sub(lambda choice: random.choice(choice[1].split("|")), text)
    text = _SLOT.sub(lambda slot: slots[slot[1]], text)
    return _SENTENCE_START.sub(lambda start: start[1] + start[2].upper(), text)
