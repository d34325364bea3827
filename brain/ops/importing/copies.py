"""Codex can copy a Claude Code session. The copy is stored only if the memory does not know the original."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from brain.formats.session import Session
from brain.formats.source import Message, SourceSession
from brain.formats.tombstones import opening_key
from brain.wiki import sessions
from brain.wiki.tree import Tree

# The original starts with its first command or notice, which the copy can lack.
_EARLIER_START_SECONDS = 7 * 24 * 3600
_POSSIBLE_STARTS = 10


def without_known_copy(tree: Tree, session: SourceSession) -> SourceSession:
    """Withdraw the copied messages if their original is stored or was forgotten. Else it is dated by them."""
    copy, own = session.messages[: session.copied], session.messages[session.copied :]
    if not _is_known(tree, copy):
        return replace(session, started=copy[0].time or session.started)
    return replace(session, messages=(*(replace(message, withdrawn=True) for message in copy), *own))


def _was_forgotten(tree: Tree, started: datetime) -> bool:
    """Whether a forgotten session started in that second. Its messages' keys mean nothing to a copy."""
    session = Session(id="", turns=(), started=started)
    return any(
        entry.opening.partition("-")[0] == opening_key(entry.salt or "", session).partition("-")[0]
        for entry in tree.deletions
        if entry.opening
    )


def _is_known(tree: Tree, copy: Sequence[Message]) -> bool:
    prompts = {(m.time, m.text) for m in copy if m.time and m.role in ("user", "agent")}
    times = {time for time, _ in prompts}
    if not prompts or any(_was_forgotten(tree, time) for time in sorted(times)[:_POSSIBLE_STARTS]):
        return True
    first, last = min(times).timestamp() - _EARLIER_START_SECONDS, max(times).timestamp()
    for info in sessions.list_all(tree):
        is_near = info.moment is not None and first <= info.moment <= last
        original = tree.session(info.path) if is_near else None
        turns = original.turns if original and original.source == "claude-code" else ()
        if any(
            (turn.time, turn.text) in prompts or (turn.forgotten and turn.time in times) for turn in turns
        ):
            return True
    return False
