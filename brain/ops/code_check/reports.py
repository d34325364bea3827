"""Stores the commits behind new marks as a session. It waits like any other, and Dream can cite it."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from brain.formats import layout
from brain.formats.outdated import Gone
from brain.formats.session import CHECKOUT, Session, Turn
from brain.ops.sanitize import safe_label, safe_text
from brain.wiki import sessions
from brain.wiki.tree import Tree

_CLAIMS_PER_SESSION = 25


class Item(NamedTuple):
    claim: str
    gone: Gone
    time: datetime
    message: str
    """The commit's message, not yet redacted."""


def is_storable(tree: Tree, name: str) -> bool:
    return safe_text(name) == name and not tree.tombstones.phrases.found_in(name)


def store(tree: Tree, project: str, items: Sequence[Item]) -> None:
    """Two clones that make the same marks write the same files."""
    items = sorted(items, key=lambda item: (item.time, item.gone, item.claim))
    for start in range(0, len(items), _CLAIMS_PER_SESSION):
        part = items[start : start + _CLAIMS_PER_SESSION]
        turns = [
            Turn(number, "tool", _text(item), "git", item.time, "result")
            for number, item in enumerate({item.gone: item for item in part}.values(), 1)
        ]
        digest = layout.short_hash(" ".join(f"{item.claim} {item.gone.key}" for item in part), 12)
        session = Session(
            f"code-{digest}", turns, CHECKOUT, "git", "Code that is gone", part[0].time, project
        )
        if not (sessions.by_id(tree, session.id) or tree.tombstones.blocks(session)):
            sessions.add_session(tree, tree.tombstones.scrub_session(session))


def _text(item: Item) -> str:
    subject = safe_label(safe_text(item.message).strip().partition("\n")[0])
    return safe_text(f"{item.gone}.\nThe commit's subject: {subject or 'none'}")
