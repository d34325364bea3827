"""Keeping what is forgotten out of an import."""

from dataclasses import replace

from brain.formats.deletions import masked
from brain.formats.forgotten import Barrier
from brain.formats.session import Session
from brain.importers import Message, SourceSession
from brain.importers.documents import SourceDocument
from brain.ops.documents import Documents
from brain.wiki import sessions
from brain.wiki.tree import Tree


def is_forgotten_copy(barrier: Barrier, incoming: SourceSession, message: Message) -> bool:
    """Whether a forgotten session held this message, as one that this was forked from did."""
    return barrier.bars_key(message.key) or (
        message.role != "system" and barrier.bars_copy(message.text, message.time or incoming.started)
    )


def scrubbed(barrier: Barrier, incoming: SourceSession) -> SourceSession:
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
    )


def as_part_of(
    barrier: Barrier, stored: Session, incoming: SourceSession, clean: SourceSession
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
    barrier, fresh = tree.barrier, stored
    session = documents.revised(stored, incoming)
    if not barrier:
        return path, stored, session
    place = session.source_id or ""
    if barrier.name(place) != place:
        # It is stored under masked names, and its turns' keys were made with its own.
        known = sessions.from_source(tree, session.source, masked(place))
        if known and (held := tree.session(known[0].path)):
            path, stored = known[0].path, held
            own_id = fresh.id if masked(fresh.id) == held.id else held.id
            session = documents.revised(replace(held, id=own_id), incoming)
    if path is None:
        copied = sum(len(turn.text) for turn in session.turns if barrier.bars_copy(turn.text, None))
        if barrier.bars(session) or copied * 2 > sum(len(turn.text) for turn in session.turns):
            return None, stored, None
    new = barrier.session(session)
    return (
        path,
        stored,
        replace(new, turns=(*session.turns[: len(stored.turns)], *new.turns[len(stored.turns) :])),
    )
