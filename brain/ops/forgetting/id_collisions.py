"""Telling a session that merely has a forgotten session's id from another copy of the forgotten one."""

import re
from collections.abc import Iterable
from dataclasses import replace

from brain.formats import layout
from brain.formats.deletions import Deletion, mask_name
from brain.formats.phrases import MARK
from brain.formats.session import Session
from brain.formats.tombstones import TombstoneFilter, opening_key, session_keys
from brain.ops.intake import is_redacted

_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


def is_another(barrier: TombstoneFilter, path: str, session: Session) -> bool:
    """Whether the log bars its id, and shows that it meant another session. A doubt is a no."""
    if not barrier.bars_id(session.id) or barrier.bars_project(session.project):
        return False
    # Such ids do not meet by chance, even where two copies share no message.
    if session.kind == "remember" or _UUID.search(session.id):
        return False
    return all(_means_another(barrier, entry, path, session) for entry in _entries(barrier, session))


def began_apart(barrier: TombstoneFilter, path: str, session: Session) -> bool:
    """Whether it began at another time than each forgotten session of its id, and so continues none."""
    return all(_began_apart(barrier, entry, path, session) for entry in _entries(barrier, session))


def _entries(barrier: TombstoneFilter, session: Session) -> list[Deletion]:
    """Also those of the sessions that had this id, and were stored with a suffix."""
    named = re.compile(rf"{re.escape(session.id)}(?:-[0-9a-f]{{6}})*|{mask_name(session.id)}")
    return [entry for entry in barrier.entries if entry.turn is None and named.fullmatch(entry.session or "")]


def _began_apart(barrier: TombstoneFilter, entry: Deletion, path: str, session: Session) -> bool:
    if entry.opening is None:
        # An entry of the first release tells only the month, through its path.
        slug = layout.slug(entry.session or "")
        paths = (path, barrier.path(path), layout.transcript_path(slug, session.started))
        return bool(entry.keys and session.started) and not any(map(barrier.bars_path, paths))
    theirs, ours = (key.partition("-")[0] for key in (entry.opening, opening_key(entry.salt or "", session)))
    return bool(theirs and ours) and theirs != ours


def _means_another(barrier: TombstoneFilter, entry: Deletion, path: str, session: Session) -> bool:
    def having(texts: Iterable[str]) -> Session:
        turns = tuple(replace(turn, text=text) for turn, text in zip(session.turns, texts, strict=True))
        return replace(session, turns=turns)

    def keys(texts: Iterable[str]) -> list[str]:
        return list(session_keys(entry.salt or "", path, having(texts)))[1:]

    def first(texts: Iterable[str]) -> str:
        return opening_key(entry.salt or "", having(texts)).partition("-")[2]

    said = [turn.text for turn in session.turns]
    left = [barrier.within(session.id, barrier.phrases.scrub(text)) for text in said]
    if not entry.keys or {*keys(said), *keys(left)}.intersection(entry.keys):
        return False
    # A text that has lost words on either side has another key there, so it shows nothing.
    whole = ["" if MARK in text or is_redacted(text) else text for text in left]
    if (keys(whole) and len(entry.keys) > 1) or _began_apart(barrier, entry, path, session):
        return True
    if entry.opening is None:
        return False
    # Short messages have no keys, but two copies of a session open alike.
    blank = first([""] * len(said))
    theirs = entry.opening.partition("-")[2]
    return blank not in (theirs, first(whole)) and theirs not in (first(said), first(left))
