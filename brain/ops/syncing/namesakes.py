"""Telling a session that merely has a forgotten session's id from another copy of the forgotten one."""

import re
from collections.abc import Iterable
from dataclasses import replace

from brain.formats.deletions import Deletion, masked
from brain.formats.forgotten import Barrier, keys_of
from brain.formats.phrases import MARK
from brain.formats.session import Session
from brain.ops.intake import is_redacted

_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


def is_namesake(barrier: Barrier, path: str, session: Session) -> bool:
    """Whether the log bars its id, and shows that it meant another session. A doubt is a no."""
    if not barrier.bars_id(session.id) or barrier.bars_project(session.project):
        return False
    # Such ids do not meet by chance, even where two copies share no message.
    if session.kind == "remember" or _UUID.search(session.id):
        return False
    named = (session.id, masked(session.id))
    entries = (each for each in barrier.entries if each.session in named and each.turn is None)
    return all(_means_another(barrier, each, path, session) for each in entries)


def _means_another(barrier: Barrier, entry: Deletion, path: str, session: Session) -> bool:
    def keys(texts: Iterable[str]) -> list[str]:
        turns = tuple(replace(turn, text=text) for turn, text in zip(session.turns, texts, strict=True))
        return list(keys_of(entry.salt or "", path, replace(session, turns=turns)))[1:]

    said = [turn.text for turn in session.turns]
    left = [barrier.within(session.id, barrier.phrases.scrub(text)) for text in said]
    if not entry.keys or {*keys(said), *keys(left)}.intersection(entry.keys):
        return False
    # A text that has lost words on either side has another key there, so it shows nothing.
    whole = keys("" if MARK in text or is_redacted(text) else text for text in left)
    elsewhere = not (barrier.bars_path(path) or barrier.bars_path(barrier.path(path)))
    return bool(whole) if len(entry.keys) > 1 else elsewhere
