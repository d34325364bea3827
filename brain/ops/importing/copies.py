"""Codex can copy a Claude Code session. The memory keeps the copy only while it lacks the original."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from brain.formats.phrases import MARK
from brain.formats.session import PROMPT_ROLES, Session, Turn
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
    if not (tree.tombstones.blocks_id(session.copied_from or "") or _is_known(tree, copy)):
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


def _is_erased(turn: Turn) -> bool:
    return turn.forgotten or MARK in turn.text


def _is_known(tree: Tree, copy: Sequence[Message]) -> bool:
    prompts = {(m.time, m.text) for m in copy if m.time and m.role in PROMPT_ROLES}
    times = {time for time, _ in prompts}
    if not prompts or any(_was_forgotten(tree, time) for time in sorted(times)[:_POSSIBLE_STARTS]):
        return True
    first, last = min(times).timestamp() - _EARLIER_START_SECONDS, max(times).timestamp()
    for info in sessions.started_between(tree, "claude-code", first, last):
        turns = original.turns if (original := tree.session(info.path)) else ()
        if any(
            (turn.time, turn.text) in prompts or (_is_erased(turn) and turn.time in times) for turn in turns
        ):
            return True
    return False


# An original that comes after its copy. The copy starts at one of the original's first prompts.


def _first_prompts(session: SourceSession) -> list[Message]:
    messages = session.messages if session.source == "claude-code" else ()
    return [message for message in messages if message.time and message.role in PROMPT_ROLES][
        :_POSSIBLE_STARTS
    ]


def possible_starts(original: SourceSession, earlier: Sequence[float] = ()) -> list[float]:
    """The times at which a copy may start. For the end of a log, `earlier` has those of the rest."""
    starts = (message.time.timestamp() for message in _first_prompts(original) if message.time)
    return list(dict.fromkeys((*earlier, *starts)))[:_POSSIBLE_STARTS]


def possible_copies(tree: Tree, starts: Sequence[float]) -> Iterator[tuple[str, Session]]:
    for info in sessions.started_between(tree, "codex", min(starts), max(starts)) if starts else ():
        copy = tree.session(info.path) if info.moment in starts else None
        # One prompt may be sent to both hosts at once. Only in a copy does the reply have the prompt's time.
        if copy and any(turn.role == "assistant" and turn.time == copy.started for turn in copy.turns):
            yield info.path, copy


def copies_of(tree: Tree, original: SourceSession) -> Iterator[tuple[str, Session]]:
    """Yield the stored copies of a session, with their paths."""
    for path, copy in possible_copies(tree, possible_starts(original)):
        said = {(m.time, m.text) for m in original.messages if m.role in PROMPT_ROLES}
        turns = (turn for turn in copy.turns if turn.time == copy.started)
        if any(_is_erased(turn) or (turn.time, turn.text) in said for turn in turns):
            yield path, copy


def without_copied_turns(copy: Session, original: SourceSession) -> Session:
    """Withdraw the exchanges that the original has. Each turn of one has the time of its prompt."""
    times = {message.time for message in original.messages if message.role in PROMPT_ROLES} - {None}
    turns = (
        replace(turn, withdrawn=True) if turn.live and turn.time in times else turn for turn in copy.turns
    )
    return replace(copy, turns=tuple(turns))


def without_forgotten_turns(tree: Tree, original: SourceSession, copies: Sequence[Session]) -> SourceSession:
    """Keep out what was forgotten in a copy. The two have different ids and keys."""
    tombstones = tree.tombstones
    if not tombstones:
        return original
    openings = {(entry.salt or "", entry.opening) for entry in tombstones.entries if entry.opening}
    salts = {salt for salt, _ in openings}
    prompts = _first_prompts(original)
    # A fork opens like its parent too, but the parent's tombstone has its keys.
    for prompt in () if any(tombstones.blocks_key(prompt.key) for prompt in prompts) else prompts:
        start = Session(id="", turns=(Turn(1, prompt.role, prompt.text),), started=prompt.time)
        if any((salt, opening_key(salt, start)) in openings for salt in salts):
            return replace(original, messages=())
    messages = list(original.messages)
    for copy in copies:
        # The copy may word a reply differently, so all replies to that prompt stay out.
        forgotten = {(turn.time, turn.role in PROMPT_ROLES) for turn in copy.turns if turn.forgotten}
        asked = None
        for index, message in enumerate(messages):
            asked = message.time if message.role in PROMPT_ROLES else asked
            if (asked, message.role in PROMPT_ROLES) in forgotten or tombstones.blocks_turn(
                copy.id, message.text
            ):
                messages[index] = replace(message, text="", withdrawn=True)
            else:
                messages[index] = replace(message, text=tombstones.scrub_in_session(copy.id, message.text))
    return replace(original, messages=tuple(messages))
