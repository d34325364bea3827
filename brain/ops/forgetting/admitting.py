"""Keeping what is forgotten out of an import."""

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


def is_forgotten_copy(barrier: TombstoneFilter, incoming: SourceSession, message: Message) -> bool:
    """Whether a forgotten session held this message, as one that this was forked from did."""
    return barrier.bars_key(message.key) or (
        message.role != "system" and barrier.bars_copy(message.text, message.time or incoming.started)
    )


def scrubbed(barrier: TombstoneFilter, incoming: SourceSession) -> SourceSession:
    """Without the forgotten phrases, so that it compares equal to a stored session that has lost them."""
    if not barrier.phrases:
        return incoming
    messages = tuple(
        replace(each, text=barrier.phrases.scrub(each.text), speaker=barrier.label(each.speaker))
        for each in incoming.messages
    )
    texts = ([each.text for each in listed] for listed in (incoming.messages, messages))
    return replace(
        incoming,
        messages=messages,
        source=barrier.name(incoming.source),
        title=barrier.title(incoming.title, *texts),
        project=barrier.label(incoming.project),
        project_aliases=tuple(map(barrier.phrases.scrub, incoming.project_aliases)),
    )


def as_part_of(
    barrier: TombstoneFilter, stored: Session, incoming: SourceSession, clean: SourceSession
) -> SourceSession:
    """`clean`, with no text for the session's forgotten turns, and without another's forgotten messages."""
    if not barrier:
        return clean
    keys, texts = {turn.key for turn in stored.turns if turn.key}, {turn.text for turn in stored.turns}
    messages, left = [], []
    for said, shorn in zip(incoming.messages, clean.messages, strict=True):
        message = replace(shorn, text=barrier.within(stored.id, shorn.text))
        if barrier.bars_turn(stored.id, said.text) or (said.key in keys and barrier.bars_key(said.key)):
            messages.append(replace(message, text=""))
        elif message.text in texts or not is_forgotten_copy(barrier, incoming, said):
            messages.append(message)
        else:
            left.append("")
            continue
        left.append(messages[-1].text)
    title = barrier.title(incoming.title, [each.text for each in incoming.messages], left)
    return replace(clean, messages=tuple(messages), title=title)


def document(
    tree: Tree, documents: Documents, incoming: SourceDocument, path: str | None, stored: Session
) -> tuple[str | None, Session, Session | None]:
    """Its transcript, the stored session and the revised one; None for a document that is forgotten."""
    barrier = tree.barrier
    if not barrier:
        return path, stored, documents.revised(stored, incoming)
    whole = documents.revised(replace(stored, turns=()), incoming)
    place = barrier.name(whole.source_id or "")
    known = sessions.from_source(tree, whole.source, place) if place != whole.source_id else []
    if known and (held := tree.session(known[0].path)):
        path, stored = known[0].path, held
        whole = documents.revised(replace(stored, turns=()), incoming)
    # Without their numbers, which are not the stored turns'.
    clean = barrier.session(replace(whole, turns=tuple(replace(turn, number=0) for turn in whole.turns)))
    if path is None:
        copied = sum(len(turn.text) for turn in whole.turns if barrier.bars_copy(turn.text, None))
        if barrier.bars(whole) or barrier.bars(clean) or copied * 2 > sum(len(t.text) for t in whole.turns):
            return None, stored, None
        turns = tuple(replace(turn, number=number) for number, turn in enumerate(clean.turns, 1))
        return None, stored, replace(clean, turns=turns)
    revised = documents.revised(_rekeyed(stored, whole, clean), incoming).turns
    turns = (
        *(replace(new, key=old.key) for old, new in zip(stored.turns, revised, strict=False)),
        *(barrier.turn(stored.id, turn) for turn in revised[len(stored.turns) :]),
    )
    title = stored.title if MARK in (stored.title or "") and MARK in (clean.title or "") else clean.title
    return path, stored, replace(clean, id=stored.id, title=title, turns=turns)


def _rekeyed(stored: Session, whole: Session, clean: Session) -> Session:
    """A paragraph finds the turn that has lost its words by a key, which changes if the id is masked."""
    keys: defaultdict[str, list[str | None]] = defaultdict(list)
    for said, left in zip(whole.turns, clean.turns, strict=True):
        if said.text != left.text:
            keys[left.text].append(said.key)
    turns = (
        replace(turn, key=keys[turn.text].pop()) if keys[turn.text] and not turn.withdrawn else turn
        for turn in stored.turns
    )
    return replace(stored, turns=tuple(turns))
