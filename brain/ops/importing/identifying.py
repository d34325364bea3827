"""Which stored session a source's session is, or which id a new one gets."""

from collections.abc import Iterator
from dataclasses import replace

from brain.formats import layout
from brain.formats.session import Session
from brain.importers import Message, SourceSession
from brain.ops.forgetting import admitting, id_collisions
from brain.ops.importing.reconcile import is_same, reconciled
from brain.ops.intake import safe_session
from brain.text.secrets.private import user_patterns, without_user_patterns
from brain.wiki import sessions
from brain.wiki.tree import Tree


def stored_as(
    tree: Tree, names: list[str], incoming: SourceSession, clean: SourceSession
) -> tuple[str | None, Session]:
    """Its transcript's path and session; for a new session, None and one without turns.

    `clean` is `incoming` without the forgotten phrases.
    """
    source_id, path = _identify(tree, [tree.barrier.name(each) for each in names], incoming, clean)
    return path, (tree.session(path) if path else None) or _blank(tree, source_id, incoming, clean)


def names_for(item: SourceSession, safe: SourceSession, tool_chars: int) -> list[str]:
    """The ids that it may be stored under, the best first. Adding a pattern must not hide one."""
    plain = safe
    if user_patterns():
        with without_user_patterns():
            plain = safe_session(replace(item, messages=()) if safe.id else item, tool_chars)
    return list(dict.fromkeys((safe.id, plain.id or safe.id) if safe.id else _derived_ids(plain)))


def is_copy(tree: Tree, message: Message, own: str | None) -> bool:
    """Whether another transcript than `own` holds this message, as the one that it was forked from does."""
    holders = sessions.turns_with_key(tree, message.key) if message.key else {}
    return own not in holders and any(
        (session := tree.session(path)) and (turn := session.turn(number)) and not turn.withdrawn
        for path, number in holders.items()
    )


def _identify(
    tree: Tree, names: list[str], incoming: SourceSession, clean: SourceSession
) -> tuple[str, str | None]:
    """The session's id in its source, and its transcript if it is stored."""
    barrier, free = tree.barrier, []
    for name in names:
        rivals = sessions.from_source(tree, clean.source, name)
        for rival in rivals:
            held = tree.session(rival.path)
            if held and is_same(held, admitting.as_part_of(barrier, held, incoming, clean)):
                return name, rival.path
        # An id that was made from an opening is not that of every session that opens so.
        taken = barrier.bars_id(name) and not any(
            admitting.is_forgotten_copy(barrier, incoming, each) for each in incoming.messages
        )
        if not (rivals or taken):
            free.append(name)
    if incoming.id:
        return names[0], None
    return next(iter(free), names[-1]), None


def _blank(tree: Tree, source_id: str, incoming: SourceSession, clean: SourceSession) -> Session:
    salt = incoming.source + next(_derived_ids(incoming))
    blank = Session(
        id=source_id,
        turns=(),
        kind=incoming.kind,
        source=clean.source,
        title=clean.title,
        started=incoming.started,
        project=clean.project,
        project_aliases=clean.project_aliases,
    )
    while sessions.by_id(tree, blank.id) or _only_shares_a_forgotten_id(tree, blank, incoming):
        blank = replace(blank, id=f"{source_id}-{layout.short_hash(blank.id + salt)}", source_id=source_id)
    return blank


def _only_shares_a_forgotten_id(tree: Tree, blank: Session, incoming: SourceSession) -> bool:
    if not (incoming.messages and tree.barrier.bars_id(blank.id)):
        return False
    whole, path = reconciled(blank, incoming), layout.transcript_path(layout.slug(blank.id), blank.started)
    return id_collisions.began_apart(tree.barrier, path, whole) and id_collisions.is_another(
        tree.barrier, path, whole
    )


def _derived_ids(session: SourceSession) -> Iterator[str]:
    """For a source without ids: one for each longer opening, which stays the same as the session grows.

    A session takes the first that is free, so the many that open with "hi" need not all be compared.
    """
    identifier = str(session.started)
    for text in [message.text for message in session.messages if message.role != "system"] or [""]:
        identifier = layout.short_hash(f"{identifier}\n{text}", 12)
        yield identifier
