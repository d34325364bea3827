"""Tells a different session that has a forgotten session's id from a copy of the forgotten session."""

import re
from collections.abc import Iterable
from dataclasses import replace

from brain.formats import layout
from brain.formats.deletions import Deletion, mask_name
from brain.formats.phrases import MARK
from brain.formats.session import Session
from brain.formats.tombstones import TombstoneFilter, opening_key, session_keys
from brain.ops.sanitizing import is_redacted

_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


def is_different_session(tombstones: TombstoneFilter, path: str, session: Session) -> bool:
    """Whether the log blocks the session's id but evidently meant another session. False when in doubt."""
    if not tombstones.blocks_id(session.id) or tombstones.blocks_project(session.project):
        return False
    # These ids never collide by chance, even if two copies share no message.
    if session.kind == "remember" or _UUID.search(session.id):
        return False
    return all(
        _means_another(tombstones, entry, path, session) for entry in _tombstones_with_id(tombstones, session)
    )


def started_at_another_time(tombstones: TombstoneFilter, path: str, session: Session) -> bool:
    """Whether it started at another time than each forgotten session with its id, so continues none."""
    return all(
        _start_differs(tombstones, entry, path, session) for entry in _tombstones_with_id(tombstones, session)
    )


def _tombstones_with_id(tombstones: TombstoneFilter, session: Session) -> list[Deletion]:
    """The tombstones for the session's id, including those of sessions stored under it with a suffix."""
    pattern = re.compile(rf"{re.escape(session.id)}(?:-[0-9a-f]{{6}})*|{mask_name(session.id)}")
    return [
        entry for entry in tombstones.entries if entry.turn is None and pattern.fullmatch(entry.session or "")
    ]


def _start_differs(tombstones: TombstoneFilter, entry: Deletion, path: str, session: Session) -> bool:
    if entry.opening is None:
        # A tombstone without `opening` gives only the month, through the hash of its path.
        slug = layout.slug(entry.session or "")
        paths = (path, tombstones.path(path), layout.transcript_path(slug, session.started))
        return bool(entry.keys and session.started) and not any(map(tombstones.blocks_path, paths))
    theirs, ours = (key.partition("-")[0] for key in (entry.opening, opening_key(entry.salt or "", session)))
    return bool(theirs and ours) and theirs != ours


def _means_another(tombstones: TombstoneFilter, entry: Deletion, path: str, session: Session) -> bool:
    def with_texts(texts: Iterable[str]) -> Session:
        turns = tuple(replace(turn, text=text) for turn, text in zip(session.turns, texts, strict=True))
        return replace(session, turns=turns)

    def keys(texts: Iterable[str]) -> list[str]:
        return list(session_keys(entry.salt or "", path, with_texts(texts)))[1:]

    def first(texts: Iterable[str]) -> str:
        return opening_key(entry.salt or "", with_texts(texts)).partition("-")[2]

    texts = [turn.text for turn in session.turns]
    scrubbed = [tombstones.scrub_in_session(session.id, tombstones.phrases.scrub(text)) for text in texts]
    if not entry.keys or {*keys(texts), *keys(scrubbed)}.intersection(entry.keys):
        return False
    # A text that was scrubbed or redacted has another key on each side, so it proves nothing.
    intact = ["" if MARK in text or is_redacted(text) else text for text in scrubbed]
    if (keys(intact) and len(entry.keys) > 1) or _start_differs(tombstones, entry, path, session):
        return True
    if entry.opening is None:
        return False
    # Short messages have no keys, but two copies of a session start with the same message.
    blank = first([""] * len(texts))
    theirs = entry.opening.partition("-")[2]
    return blank not in (theirs, first(intact)) and theirs not in (first(texts), first(scrubbed))
