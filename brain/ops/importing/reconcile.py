"""Bringing a stored session up to date with its source. Turns are appended or withdrawn, never changed."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import replace
from datetime import time
from itertools import chain, groupby
from typing import TypeVar

from brain.formats.session import Session, Turn
from brain.importers import Message, SourceSession
from brain.ops.intake import is_clipped, is_redacted, same_but_for_clipping
from brain.text.secrets import comparison_key

_Said = TypeVar("_Said", Turn, Message)

# These logs say what was rewound, and spread a session over files: a message that one lacks still stands.
_LOGS = ("claude-code",)
# Here a person can go back to an abandoned branch without writing anything.
_SWITCHABLE = ("chatgpt", "claude-ai", "pi")


def is_same(stored: Session, incoming: SourceSession) -> bool:
    """Whether two sessions under one id are one conversation, rather than two that chose the same id.

    A wrong yes withdraws turns and a wrong no only repeats them, so a doubt is a no.
    """
    if {turn.key for turn in stored.turns if turn.key} & {message.key for message in incoming.messages}:
        return True
    # Unrelated conversations share a system prompt.
    turns = [turn for turn in stored.turns if turn.role != "system"] or list(stored.turns)
    messages = [each for each in incoming.messages if each.role != "system"] or list(incoming.messages)
    pairs = [(turn, each) for turn, each in zip(_match(turns, messages), messages, strict=True) if turn]
    if pairs and len(pairs) == min(len(turns), len(messages)):
        return True
    if incoming.id is None:
        timed = incoming.started is not None and incoming.started.time() != time.min
        return timed and len(pairs) * 2 > min(len(turns), len(messages))
    if stored.started and incoming.started:
        return stored.started == incoming.started or any(t.time and t.time == each.time for t, each in pairs)
    return bool(pairs)


def stays_clipped(stored: Session, incoming: SourceSession) -> int:
    """How many stored turns are clipped shorter than this import would clip them."""
    if not any(turn.role == "tool" and is_clipped(turn.text) for turn in stored.turns):
        return 0
    pairs = zip(_match(stored.turns, incoming.messages), incoming.messages, strict=True)
    return sum(
        is_clipped(turn.text) and (len(message.text) > len(turn.text) or not is_clipped(message.text))
        for turn, message in pairs
        if turn and turn.role == "tool"
    )


def reconciled(stored: Session, incoming: SourceSession) -> Session:
    messages = incoming.messages
    matches = _match(stored.turns, messages)
    new = [
        index for index, message in enumerate(messages) if matches[index] is None and not message.withdrawn
    ]
    withdrawn = {turn.number for turn in stored.turns if turn.withdrawn}
    pairs = [(turn.number, message) for turn, message in zip(matches, messages, strict=True) if turn]
    lacking = {turn.number for turn in stored.turns if turn.live} - {number for number, _ in pairs}
    outdated = not new and bool(lacking)
    # A copy with nothing new may just be an older one, so it cannot drop a turn or bring one back.
    if new:
        replaced = _replaced(stored, messages, matches)
        if _predates([messages[index] for index in new], [turn for turn in replaced if turn.live]):
            return stored
        withdrawn -= {number for number, _ in pairs}
        withdrawn |= {turn.number for turn in replaced}
    elif stored.source in _SWITCHABLE:
        if outdated:
            return stored
        if any(message.withdrawn and number not in withdrawn for number, message in pairs):
            withdrawn -= {number for number, _ in pairs}
    withdrawn |= {number for number, message in pairs if message.withdrawn}
    turns = [
        turn if turn.withdrawn == (turn.number in withdrawn) else replace(turn, withdrawn=not turn.withdrawn)
        for turn in stored.turns
    ]
    _append(turns, [messages[index] for index in new])
    title = stored.title if outdated else incoming.title or stored.title
    branches = _branches(
        stored, [*pairs, *enumerate((messages[index] for index in new), len(stored.turns) + 1)]
    )
    project = stored.project or incoming.project
    return replace(stored, turns=tuple(turns), title=title, project=project, branches=branches)


def _branches(stored: Session, numbered: Sequence[tuple[int, Message]]) -> tuple[tuple[int, str], ...]:
    """The turns at which the branch changes. A session that was stored without them gains them."""
    given = {number: message.branch for number, message in numbered if message.branch}
    runs = groupby(sorted((given | dict(stored.branches)).items()), key=lambda change: change[1])
    return tuple(next(run) for _, run in runs)


def _append(turns: list[Turn], messages: Sequence[Message]) -> None:
    numbers = {turn.key: turn.number for turn in turns if turn.key}
    for message in messages:
        answers = numbers.get(message.answers) if message.answers and message.part else None
        number = len(turns) + 1
        turns.append(
            Turn(
                number,
                message.role,
                message.text,
                message.speaker,
                message.time,
                message.part,
                answers,
                message.key,
            )
        )
        if message.key:
            numbers[message.key] = number


def _predates(messages: Sequence[Message], turns: Sequence[Turn]) -> bool:
    """Whether messages are older than the turns that they would replace, as in a copy from before an edit."""
    said, held = [each.time for each in messages if each.time], [turn.time for turn in turns if turn.time]
    return len(said) == len(messages) and bool(held) and max(said) < min(held)


def _kind(item: Turn | Message) -> tuple[str, str | None, str]:
    """What a message and its turn have in common. A tool's text depends on how it was clipped."""
    return item.role, item.speaker, "" if item.role == "tool" else item.text


def _holds(turn: Turn, message: Message) -> bool:
    same_key = not (turn.key and message.key) or turn.key == message.key
    return same_key and same_but_for_clipping(turn.text, message.text)


def _match(turns: Sequence[Turn], messages: Sequence[Message]) -> list[Turn | None]:
    """For each message, the stored turn that has its content, a live one by preference."""
    waiting: defaultdict[object, deque[Turn]] = defaultdict(deque)
    for turn in sorted(turns, key=lambda turn: turn.withdrawn):
        waiting[_kind(turn)].append(turn)
    by_key = {turn.key: turn for turn in turns if turn.key}
    matches: list[Turn | None] = []
    for message in messages:
        candidates = waiting[_kind(message)]
        # Of several turns that say "yes", the one said at the same time.
        timely = (turn for turn in candidates if turn.time == message.time) if message.time else ()
        found = next((turn for turn in chain(timely, candidates) if _holds(turn, message)), None)
        if found:
            candidates.remove(found)
        elif (known := by_key.get(message.key or "")) and _stands_for(known, message):
            found = known
        matches.append(found)
    _match_redacted([turn for turns in waiting.values() for turn in turns], messages, matches)
    return matches


def _match_redacted(spare: Sequence[Turn], messages: Sequence[Message], matches: list[Turn | None]) -> None:
    """A turn that was stored before a pattern was added is still its message's, now that this is redacted."""
    redacted = [
        index
        for index, message in enumerate(messages)
        if matches[index] is None and is_redacted(f"{message.speaker}{message.text}")
    ]
    taken = {turn.number for turn in matches if turn}
    waiting: defaultdict[object, list[Turn]] = defaultdict(list)
    for turn in (each for each in spare if redacted and each.number not in taken):
        waiting[_kind(_blurred(turn))].append(turn)
    for index in redacted if waiting else ():
        message = _blurred(messages[index])
        candidates = waiting[_kind(message)]
        if found := next((turn for turn in candidates if _holds(_blurred(turn), message)), None):
            candidates.remove(found)
            matches[index] = found


def _blurred(item: _Said) -> _Said:
    return replace(
        item, text=comparison_key(item.text), speaker=item.speaker and comparison_key(item.speaker)
    )


def _stands_for(turn: Turn, message: Message) -> bool:
    """Whether a turn with the message's key, but not its text, needs no successor."""
    # A log that was copied while a reply was being written holds the start of that reply.
    cut_short = turn.role == "assistant" and turn.text.startswith(f"{message.text}\n")
    return turn.forgotten or turn.role == "tool" or message.withdrawn or cut_short


def _replaced(stored: Session, messages: Sequence[Message], matches: Sequence[Turn | None]) -> list[Turn]:
    """The stored turns that the source no longer has, or has in other words."""
    kept = {turn.number for turn in matches if turn}
    keys = {message.key for message in messages}
    # An export that starts later than the stored session has cut its beginning off, not taken it back.
    first, last = messages[0].time, max((turn.time for turn in stored.turns if turn.time), default=None)
    start = 0
    if matches[0]:
        start = matches[0].number
    elif first and last and first > last:
        start = len(stored.turns)
    # Where messages have ids, an export that shares none of them only adds to the session.
    whole = bool(kept) and stored.source not in _LOGS
    return [
        turn
        for turn in stored.turns
        if turn.number not in kept
        and ((turn.key and turn.key in keys) or (turn.number > start and (whole or not turn.key)))
    ]
