"""Removes forgotten text from incoming sessions and documents during an import."""

from collections import defaultdict
from dataclasses import replace

from brain.formats.phrases import MARK
from brain.formats.session import Session
from brain.formats.source import Message, SourceSession
from brain.formats.tombstones import TombstoneFilter
from brain.importers.documents import SourceDocument
from brain.ops.importing.documents import Documents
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
            message, text=tombstones.phrases.scrub(message.text), speaker=tombstones.label(message.speaker)
        )
        for message in incoming.messages
    )
    texts = ([message.text for message in listed] for listed in (incoming.messages, messages))
    return replace(
        incoming,
        messages=messages,
        source=tombstones.name(incoming.source),
        title=tombstones.title(incoming.title, *texts),
        project=tombstones.label(incoming.project),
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
    for original, scrubbed_message in zip(incoming.messages, clean.messages, strict=True):
        message = replace(
            scrubbed_message, text=tombstones.scrub_in_session(stored.id, scrubbed_message.text)
        )
        if tombstones.blocks_turn(stored.id, original.text) or (
            original.key in keys and tombstones.blocks_key(original.key)
        ):
            messages.append(replace(message, text=""))
        elif message.text in texts or not is_forgotten_copy(tombstones, incoming, original):
            messages.append(message)
        else:
            remaining.append("")
            continue
        remaining.append(messages[-1].text)
    title = tombstones.title(incoming.title, [message.text for message in incoming.messages], remaining)
    return replace(clean, messages=tuple(messages), title=title)


def scrub_source_document(
    tree: Tree, documents: Documents, incoming: SourceDocument, path: str | None, stored: Session
) -> tuple[str | None, Session, Session | None]:
    """The transcript path, the stored session and the revised one, which is None for a forgotten document."""
    tombstones = tree.tombstones
    if not tombstones:
        return path, stored, documents.revise(stored, incoming)
    full = documents.revise(replace(stored, turns=()), incoming)
    source_id = tombstones.name(full.source_id or "")
    matches = sessions.from_source(tree, full.source, source_id) if source_id != full.source_id else []
    if matches and (session := tree.session(matches[0].path)):
        path, stored = matches[0].path, session
        full = documents.revise(replace(stored, turns=()), incoming)
    # Clear the turn numbers, because tombstones refer to those of the stored turns.
    clean = tombstones.session(replace(full, turns=tuple(replace(turn, number=0) for turn in full.turns)))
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
        *(tombstones.turn(stored.id, turn) for turn in revised[len(stored.turns) :]),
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
