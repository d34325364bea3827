"""Bringing a stored session up to date with its source. Turns are appended or withdrawn, never changed."""

from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from dataclasses import replace

from brain.formats.session import Session, Turn
from brain.importers import Message, SourceSession

# How much of a tool's text identifies it, so that lifting the clip does not make it a new message.
_TOOL_PREFIX = 100


def _content(item: Turn | Message) -> tuple[str, str | None, str]:
    return item.role, item.speaker, item.text[:_TOOL_PREFIX] if item.role == "tool" else item.text


def is_same(stored: Session, incoming: SourceSession) -> bool:
    """Whether two sessions under one id are one conversation, rather than two that chose the same id."""
    if {turn.key for turn in stored.turns if turn.key} & {message.key for message in incoming.messages}:
        return True
    shared = (Counter(map(_content, stored.turns)) & Counter(map(_content, incoming.messages))).total()
    mostly = shared * 2 > min(len(stored.turns), len(incoming.messages))
    if incoming.id is None:
        return mostly
    if stored.started and incoming.started:
        return mostly or stored.started == incoming.started
    return shared > 0


def reconciled(stored: Session, incoming: SourceSession) -> Session:
    messages = incoming.messages
    matches = _match(stored.turns, messages)
    new = [
        index for index, message in enumerate(messages) if matches[index] is None and not message.withdrawn
    ]
    withdrawn = {turn.number for turn in stored.turns if turn.withdrawn}
    pairs = [(turn.number, message) for turn, message in zip(matches, messages, strict=True) if turn]
    # A copy with nothing new may just be an older one, so it cannot drop a turn or bring one back.
    if new:
        withdrawn -= {number for number, _ in pairs}
        withdrawn |= _replaced(stored, messages, matches)
    withdrawn |= {number for number, message in pairs if message.withdrawn}
    turns = [
        turn if turn.withdrawn == (turn.number in withdrawn) else replace(turn, withdrawn=not turn.withdrawn)
        for turn in stored.turns
    ]
    numbers = {turn.key: turn.number for turn in turns if turn.key}
    for message in (messages[index] for index in new):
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
    outdated = not new and len(pairs) < sum(turn.live for turn in stored.turns)
    title = stored.title if outdated else incoming.title or stored.title
    return replace(stored, turns=tuple(turns), title=title, project=stored.project or incoming.project)


def _match(turns: Sequence[Turn], messages: Sequence[Message]) -> list[Turn | None]:
    """For each message, the stored turn that has its content, a live one by preference."""
    waiting: defaultdict[object, deque[Turn]] = defaultdict(deque)
    for turn in sorted(turns, key=lambda turn: turn.withdrawn):
        waiting[_content(turn)].append(turn)
    by_key = {turn.key: turn for turn in turns if turn.key}
    matches: list[Turn | None] = []
    for message in messages:
        candidates = waiting[_content(message)]
        found = next((t for t in candidates if not (t.key and message.key) or t.key == message.key), None)
        if found:
            candidates.remove(found)
        elif (known := by_key.get(message.key or "")) and _stands_for(known, message):
            found = known
        matches.append(found)
    return matches


def _stands_for(turn: Turn, message: Message) -> bool:
    """Whether a turn with the message's key, but not its text, needs no successor."""
    # A log that was copied while a reply was being written holds the start of that reply.
    cut_short = turn.role == "assistant" and turn.text.startswith(f"{message.text}\n")
    return turn.forgotten or turn.role == "tool" or message.withdrawn or cut_short


def _replaced(stored: Session, messages: Sequence[Message], matches: Sequence[Turn | None]) -> set[int]:
    """The stored turns that the source no longer has, or has in other words."""
    kept = {turn.number for turn in matches if turn}
    keys = {message.key for message in messages}
    # An export that starts later than the stored session has cut its beginning off, not taken it back.
    first, last = messages[0].time, max((turn.time for turn in stored.turns if turn.time), default=None)
    start = matches[0].number if matches[0] else len(stored.turns) if first and last and first > last else 0
    return {
        turn.number
        for turn in stored.turns
        if turn.number not in kept and (turn.key in keys if turn.key else turn.number > start)
    }
