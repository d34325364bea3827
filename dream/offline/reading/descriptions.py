"""Sentences that say what a project is."""

import re

from dream.offline.reading.language import Language, detect

_LEAST_SUBSTANCE = 3


def project_name(project: str) -> str:
    return re.split(r"[/\\]", project.rstrip("/\\"))[-1] or project


def describes(sentence: str, project: str | None, *, as_caption: bool = False) -> bool:
    """As "This project is a…" and "Shop is a…" do. A file may put it as a caption: "A shop for…"."""
    spoken = detect(sentence)
    text = _less_its_name(sentence, project, spoken) if project else sentence
    shapes = ("project_introduction", "project_caption") if as_caption else ("project_introduction",)
    telling = len(spoken.substance(text)) >= _LEAST_SUBSTANCE
    return telling and any(spoken.pattern(shape).match(text) for shape in shapes)


def _less_its_name(sentence: str, project: str, spoken: Language) -> str:
    """With "this project" for a name that opens it, however that is cased, spaced or set off."""
    name = "[-_ ]?".join(map(re.escape, re.split("[-_ ]", project_name(project))))
    named = re.match(rf"[*`_]*{name}[*`_]*(?= )", sentence, re.IGNORECASE)
    stand_in = next(iter(spoken.words("this_project")), None)
    return stand_in + sentence[named.end() :] if named and stand_in else sentence
