"""Adding the end of a log to its transcript, without looking at the earlier turns.

This is the case of `reconcile` in which the transcript holds just what the log held, and the log only gained
messages. `settled_turns` checks the first when a checkpoint is saved, and `appended` the second.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from brain.formats.session import Session, Turn
from brain.formats.source import Message, SourceSession
from brain.ops.importing import copies, tombstone_checks
from brain.ops.importing.reconcile import branches_of, is_copy
from brain.wiki import sessions
from brain.wiki.tree import Tree


class Settled(NamedTuple):
    """What `appended` must know of a log's earlier messages and their transcript."""

    path: str
    last_turns: Sequence[int]
    """The turns of the messages from the resume point on, which are read again."""
    copied_keys: Sequence[str]
    """The keys of the messages that were left out because another session has them."""
    copy_starts: Sequence[float]
    """See `copies.possible_starts`."""
    last_withdrawn: float | None
    """The time of the latest withdrawn turn. A message that is no later may be that turn again."""


def settled_turns(stored: Session, path: str, log: SourceSession, resume_at: int) -> Settled | None:
    """None unless importing this sanitized log again, with more messages after it, would only add those."""
    by_key = {turn.key: turn for turn in stored.turns}
    absent = [message for message in log.messages if message.key not in by_key]
    pairs = [(by_key[message.key], message) for message in log.messages if message.key in by_key]
    live, last = [pair for pair in pairs if not pair[1].withdrawn], log.messages[resume_at:]
    numbered = [(turn.number, message) for turn, message in pairs]
    if (
        None in by_key
        or len({message.key for message in log.messages} - {None}) < len(log.messages)
        or any(turn.forgotten for turn in stored.turns)
        or [turn for turn, _ in live] != [turn for turn in stored.in_order() if turn.live]
        or not all(_is_turn_of(*pair) for pair in live)
        or not last
        or any(message.withdrawn or message.key not in by_key for message in last)
        or stored.order.position(len(stored.turns)) != len(stored.turns)
        or branches_of(stored, stored.order, numbered) != stored.branches
        or log.title not in (None, stored.title)
    ):
        return None
    return Settled(
        path,
        [by_key[message.key].number for message in last],
        [message.key or "" for message in absent if not message.withdrawn],
        copies.possible_starts(log),
        max((_moment(turn) for turn in stored.turns if turn.withdrawn), default=None),
    )


def _is_turn_of(turn: Turn, message: Message) -> bool:
    content = (message.key, message.text, message.role, message.speaker, message.time)
    return not message.withdrawn and (turn.key, turn.text, turn.role, turn.speaker, turn.time) == content


def _moment(item: Turn | Message) -> float:
    return item.time.timestamp() if item.time else 0


def appended(
    tree: Tree, settled: Settled, tail: SourceSession, resume_at: int
) -> tuple[bytes, Settled] | None:
    """The transcript with the sanitized tail's new messages. None if the import has to see the whole log."""
    path, known = settled.path, len(settled.last_turns)
    new, starts = tail.messages[known:], copies.possible_starts(tail, settled.copy_starts)
    keys = [message.key for message in new]
    if (
        not all(is_copy(tree, Message("event", "", key=key), path) for key in settled.copied_keys)
        or any(copies.possible_copies(tree, starts))
        or [info.path for info in sessions.from_source(tree, tail.source, tail.id or "")] != [path]
        or len(set(keys) - {None}) < len(keys)
        or sessions.keys_elsewhere(tree, keys, None)
        or any(message.withdrawn for message in new)
        or (settled.last_withdrawn is not None and any(_moment(m) <= settled.last_withdrawn for m in new))
        or not known <= len(tail.messages) > resume_at
    ):
        return None
    data, transcript = tree.lazy_transcript(path)
    stored = transcript.session
    count = len(stored.turns)
    numbers = [*settled.last_turns, *range(count + 1, count + 1 + len(new))]
    numbered = list(zip(numbers, tail.messages, strict=True))
    by_key = {message.key: number for number, message in numbered}
    if (
        not all(_is_turn_of(stored.turns[number - 1], message) for number, message in numbered[:known])
        or any(by_key.get(m.answers, number) >= number for number, m in numbered[known:] if m.answers)
        or _meets_a_tombstone(tree, stored, tail)
    ):
        return None
    turns = [
        Turn(number, m.role, m.text, m.speaker, m.time, m.part, m.part and by_key.get(m.answers), m.key)
        for number, m in numbered[known:]
    ]
    session = replace(
        stored,
        title=tail.title or stored.title,
        project=stored.project or tail.project,
        branches=branches_of(stored, stored.order, numbered),
    )
    data = transcript.with_turns(session, turns) if turns or session != stored else data
    return data, settled._replace(last_turns=numbers[resume_at:], copy_starts=starts)


def _meets_a_tombstone(tree: Tree, stored: Session, tail: SourceSession) -> bool:
    if not (tombstones := tree.tombstones):
        return False
    clean = tombstone_checks.scrub_session(tombstones, copies.without_forgotten_turns(tree, tail, ()))
    branches = {message.branch for message in tail.messages if message.branch}
    return (
        clean != tail
        or tombstone_checks.scrub_update(tombstones, replace(stored, turns=()), tail, clean) != tail
        or any(tombstones.scrub_branch(branch) != branch for branch in branches)
        # A new title may be made from forgotten text anywhere in the log.
        or tail.title not in (None, stored.title)
    )
