"""A commit's message without what is forgotten."""

import re

from brain.formats.phrases import Phrases
from brain.store import history

OPERATION = re.compile(rf"^{history.OPERATION}: ([\w-]+)$", re.MULTILINE)
ONLY_COUNTING = ("import", "dream", "forget", "init", "follow", history.SYNC)
"""The operations whose subject lines name nothing."""


def without_details(operation: str) -> str:
    return f"{operation.capitalize()} (details forgotten)"


def scrubbed(phrases: Phrases, text: str, *, touched: bool) -> str:
    """Brain's messages list titles and paths, clipped so that no search for a phrase would find them.

    So a commit that `touched` forgotten text loses them all.
    """
    operation = OPERATION.search(text)
    if not operation:
        return phrases.scrub(text)
    told, _, trailers = text.rstrip().rpartition("\n\n")
    kept = told
    if touched:
        kept = told.partition("\n")[0] if operation[1] in ONLY_COUNTING else without_details(operation[1])
    kept = phrases.scrub(kept)
    return text if kept == told else f"{kept}\n\n{trailers}\n"
