"""Keeps forgotten text out of incoming sessions and documents."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from brain.formats import layout
from brain.formats.deletions import Deletion, mask_name
from brain.formats.phrases import MARK
from brain.formats.session import Session
from brain.formats.source import Message, SourceSession
from brain.formats.tombstones import TombstoneFilter, opening_key, session_keys
from brain.importers.documents import SourceDocument
from brain.importers.messages import UUID
from brain.ops.importing.documents import DocumentMatcher
from brain.ops.sanitize import is_redacted
from brain.wiki import sessions
from brain.wiki.tree import Tree


def is_forgotten_copy(tombstones: TombstoneFilter, incoming: SourceSession, message: Message) -> bool:
    """Whether a forgotten session had this message, as when the incoming session is a fork of it."""
    return tombstones.blocks_key(message.key) or (
        message.role != "system" and tombstones.blocks_copy(message.text, message.time or incoming.started)
    )


def scrub_session(tombstones: TombstoneFilter, incoming: SourceSession) -> SourceSession:
    """Remove the forgotten phrases, so that the session compares equal to its scrubbed stored copy."""
    if not tombstones.phrases:
        return incoming
    messages = tuple(
        replace(
            message,
            text=tombstones.phrases.scrub(message.text),
            speaker=tombstones.scrub_label(message.speaker),
        )
        for message in incoming.messages
    )
    texts = ([message.text for message in listed] for listed in (incoming.messages, messages))
    return replace(
        incoming,
        messages=messages,
        source=tombstones.scrub_name(incoming.source),
        title=tombstones.scrub_title(incoming.title, *texts),
        project=tombstones.scrub_label(incoming.project),
        project_aliases=tuple(map(tombstones.phrases.scrub, incoming.project_aliases)),
    )


def scrub_update(
    tombstones: TombstoneFilter, stored: Session, incoming: SourceSession, clean: SourceSession
) -> SourceSession:
    """Filter the new version of a stored session. `clean` is `incoming` after `scrub_session`.

    The session's own forgotten turns become empty. Messages copied from another forgotten session are
    dropped.
    """
    if not tombstones:
        return clean
    keys, texts = {turn.key for turn in stored.turns if turn.key}, {turn.text for turn in stored.turns}
    messages, remaining = [], []
    # A message among a forgotten session's was in it too, even if the reader of that time missed it.
    copied = [
        index
        for index, message in enumerate(incoming.messages)
        if message.key not in keys and tombstones.blocks_key(message.key)
    ]
    among_copies = range(copied[0], copied[-1]) if copied and tombstones.forgets_sessions else ()
    for index, (original, scrubbed_message) in enumerate(zip(incoming.messages, clean.messages, strict=True)):
        message = replace(
            scrubbed_message, text=tombstones.scrub_in_session(stored.id, scrubbed_message.text)
        )
        if tombstones.blocks_turn(stored.id, original.text) or (
            original.key in keys and tombstones.blocks_key(original.key)
        ):
            messages.append(replace(message, text=""))
        elif message.text in texts or not (
            index in among_copies or is_forgotten_copy(tombstones, incoming, original)
        ):
            messages.append(message)
        else:
            remaining.append("")
            continue
        remaining.append(messages[-1].text)
    title = tombstones.scrub_title(incoming.title, [message.text for message in incoming.messages], remaining)
    return replace(clean, messages=tuple(messages), title=title)


def scrub_source_document(
    tree: Tree, documents: DocumentMatcher, incoming: SourceDocument, path: str | None, stored: Session
) -> tuple[str | None, Session, Session | None]:
    """The transcript path, the stored session and the revised one, which is None for a forgotten document."""
    tombstones = tree.tombstones
    if not tombstones:
        return path, stored, documents.revise(stored, incoming)
    full = documents.revise(replace(stored, turns=()), incoming)
    source_id = tombstones.scrub_name(full.source_id or "")
    matches = sessions.from_source(tree, full.source, source_id) if source_id != full.source_id else []
    if matches and (session := tree.session(matches[0].path)):
        path, stored = matches[0].path, session
        full = documents.revise(replace(stored, turns=()), incoming)
    # Clear the turn numbers, because tombstones refer to those of the stored turns.
    clean = tombstones.scrub_session(
        replace(full, turns=tuple(replace(turn, number=0) for turn in full.turns))
    )
    if path is None:
        copied = sum(len(turn.text) for turn in full.turns if tombstones.blocks_copy(turn.text, None))
        if (
            tombstones.blocks(full)
            or tombstones.blocks(clean)
            or copied * 2 > sum(len(turn.text) for turn in full.turns)
        ):
            return None, stored, None
        turns = tuple(replace(turn, number=number) for number, turn in enumerate(clean.turns, 1))
        return None, stored, replace(clean, turns=turns)
    revised = documents.revise(_with_current_keys(stored, full, clean), incoming).turns
    turns = (
        *(replace(new, key=old.key) for old, new in zip(stored.turns, revised, strict=False)),
        *(tombstones.scrub_turn(stored.id, turn) for turn in revised[len(stored.turns) :]),
    )
    title = stored.title if MARK in (stored.title or "") and MARK in (clean.title or "") else clean.title
    return path, stored, replace(clean, id=stored.id, title=title, turns=turns)


def _with_current_keys(stored: Session, full: Session, clean: Session) -> Session:
    """Update the keys of scrubbed turns. Paragraphs are matched by key, and a masked id changes the keys."""
    keys: defaultdict[str, list[str | None]] = defaultdict(list)
    for original, remaining in zip(full.turns, clean.turns, strict=True):
        if original.text != remaining.text:
            keys[remaining.text].append(original.key)
    turns = (
        replace(turn, key=keys[turn.text].pop()) if keys[turn.text] and not turn.withdrawn else turn
        for turn in stored.turns
    )
    return replace(stored, turns=tuple(turns))


# Telling a copy of a forgotten session from a different session that has the same id.


def is_different_session(tombstones: TombstoneFilter, path: str, session: Session) -> bool:
    """Whether the log blocks the session's id but evidently meant another session. False when in doubt."""
    if not tombstones.blocks_id(session.id) or tombstones.blocks_project(session.project):
        return False
    # These ids never collide by chance, even if two copies share no message.
    if session.kind == "remember" or UUID.search(session.id):
        return False
    return all(
        _is_for_another_session(tombstones, entry, path, session)
        for entry in _tombstones_with_id(tombstones, session)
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
        paths = (path, tombstones.scrub_path(path), layout.transcript_path(slug, session.started))
        return bool(entry.keys and session.started) and not any(map(tombstones.blocks_path, paths))
    forgotten, incoming = (
        key.partition("-")[0] for key in (entry.opening, opening_key(entry.salt or "", session))
    )
    return bool(forgotten and incoming) and forgotten != incoming


def _is_for_another_session(
    tombstones: TombstoneFilter, entry: Deletion, path: str, session: Session
) -> bool:
    def with_texts(texts: Iterable[str]) -> Session:
        turns = tuple(replace(turn, text=text) for turn, text in zip(session.turns, texts, strict=True))
        return replace(session, turns=turns)

    def keys(texts: Iterable[str]) -> list[str]:
        return list(session_keys(entry.salt or "", path, with_texts(texts)))[1:]

    def opening(texts: Iterable[str]) -> str:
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
    blank = opening([""] * len(texts))
    forgotten_opening = entry.opening.partition("-")[2]
    return blank not in (forgotten_opening, opening(intact)) and forgotten_opening not in (
        opening(texts),
        opening(scrubbed),
    )
