"""Updating a stored session from its source. Turns are added or withdrawn, never edited or renumbered."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import time
from itertools import chain, groupby
from typing import TypeVar

from brain.formats import layout
from brain.formats.order import Order
from brain.formats.session import PROMPT_ROLES, Session, Turn, is_same_message
from brain.formats.source import Message, SourceSession
from brain.importers.messages import is_uuid
from brain.importers.transcripts import OWN_OUTPUT
from brain.ops.importing import tombstone_checks
from brain.ops.importing.placing import place_turns
from brain.ops.sanitize import equal_except_clipping, is_clipped, is_redacted, safe_session, stored_key
from brain.text.secrets import comparison_key
from brain.text.secrets.private import user_patterns, without_user_patterns
from brain.wiki import sessions
from brain.wiki.tree import Tree

_TurnOrMessage = TypeVar("_TurnOrMessage", Turn, Message)

# These sources mark rewinds explicitly, so a message is missing only from a partial or compacted copy.
_PARTIAL_LOGS = ("claude-code", "codex")
# These sources never lose a session's beginning, so a missing first prompt was reverted.
_WHOLE_LOGS = ("opencode", "cursor")
# This source splits a session over files, so a turn that one lacks may be in another, whatever its time.
_SPLIT_LOGS = "claude-code"
# These sources' keys are hashes of a message and the prompts before it, so they change with the reader.
_KEYED_BY_CONTENT = ("codex",)
# In these sources the user can switch back to an abandoned branch without adding a message.
_BRANCHING_SOURCES = ("chatgpt", "claude-ai", "pi")


def is_same_session(stored: Session, incoming: SourceSession) -> bool:
    """Whether two sessions with one id are the same conversation.

    A false match withdraws turns, while a false mismatch only duplicates them, so doubt returns False.
    """
    if {turn.key for turn in stored.turns if turn.key} & {message.key for message in incoming.messages}:
        return True
    # Cursor's stores word a chat differently, but agree on its id.
    if stored.source == "cursor" and is_uuid(incoming.id):
        return True
    # Ignore system prompts, which unrelated conversations share.
    turns = [turn for turn in stored.turns if turn.role != "system"] or list(stored.turns)
    messages = [message for message in incoming.messages if message.role != "system"] or list(
        incoming.messages
    )
    pairs = [(turn, message) for turn, message in zip(_match(turns, messages), messages, strict=True) if turn]
    if pairs and len(pairs) == min(len(turns), len(messages)):
        return True
    if incoming.id is None:
        timed = incoming.started is not None and incoming.started.time() != time.min
        return timed and len(pairs) * 2 > min(len(turns), len(messages))
    if stored.started and incoming.started:
        return stored.started == incoming.started or any(
            t.time and t.time == message.time for t, message in pairs
        )
    return bool(pairs)


def count_clipped(stored: Session, incoming: SourceSession) -> int:
    """Count the stored turns that are clipped shorter than this import would clip them."""
    texts = {message.key: message.text for message in incoming.messages if message.key}
    differing = (
        turn for turn in stored.turns if turn.role == "tool" and texts.get(turn.key or "") != turn.text
    )
    if not any(is_clipped(turn.text) for turn in differing):
        return 0
    pairs = zip(_match(stored.turns, incoming.messages), incoming.messages, strict=True)
    return sum(
        is_clipped(turn.text) and (len(message.text) > len(turn.text) or not is_clipped(message.text))
        for turn, message in pairs
        if turn and turn.role == "tool"
    )


def reconcile(stored: Session, incoming: SourceSession) -> Session:
    """Return the stored session with new messages added in their places, and replaced turns withdrawn.

    A message is new if the source grew or was edited, or if an earlier reader missed or misread it.
    """
    if incoming.is_outline and stored.turns and (stored.title or (stored.started and stored.started.second)):
        return stored
    messages = incoming.messages
    matches = _match(stored.in_order(), messages, keys_can_change=stored.source in _KEYED_BY_CONTENT)
    pairs = [(turn.number, message) for turn, message in zip(matches, messages, strict=True) if turn]
    gaps = list(_gaps(stored, messages, matches))
    ending = [messages[index] for index in gaps[-1].new]
    if stored.source != _SPLIT_LOGS and _predates(ending, [turn for turn in gaps[-1].missing if turn.live]):
        # The copy may end with what was later rewound.
        gaps[-1], ending = replace(gaps[-1], new=[]), []
    new = [index for gap in gaps for index in gap.new]
    withdrawn = {turn.number for turn in stored.turns if turn.withdrawn}
    misread = {turn.number for turn in _passed_over(gaps, incoming)}
    outdated = not gaps[-1].new and any(
        turn.live and turn.number not in misread for gap in gaps for turn in gap.missing
    )
    # A copy with nothing new may simply be older, so it cannot drop or restore a turn.
    if new:
        replaced = _replaced(stored, messages, matches, gaps)
        if _predates([messages[index] for index in new], [turn for turn in replaced if turn.live]):
            return stored
        if _goes_further(stored, ending):
            withdrawn -= {number for number, _ in pairs}
        withdrawn |= {turn.number for turn in replaced}
    elif stored.source in _BRANCHING_SOURCES:
        if outdated:
            return stored
        if any(message.withdrawn and number not in withdrawn for number, message in pairs):
            withdrawn -= {number for number, _ in pairs}
    withdrawn |= misread | {number for number, message in pairs if message.withdrawn}
    turns = [
        turn if turn.withdrawn == (turn.number in withdrawn) else replace(turn, withdrawn=not turn.withdrawn)
        for turn in stored.turns
    ]
    numbers = {index: turn.number for index, turn in enumerate(matches) if turn}
    numbers |= {index: number for number, index in enumerate(new, len(turns) + 1)}
    numbered = [(number, messages[index]) for index, number in sorted(numbers.items())]
    _append(turns, numbered)
    order = place_turns(stored, turns, [number for number, _ in numbered])
    return replace(
        stored,
        turns=tuple(turns),
        order=order,
        title=stored.title if outdated else incoming.title or stored.title,
        project=stored.project or incoming.project,
        branches=branches_of(stored, order, numbered),
    )


@dataclass(frozen=True, slots=True)
class _Gap:
    """What lies between two messages that are both stored, or before the first, or after the last."""

    new: list[int]
    """The indexes of the messages to add."""
    missing: list[Turn]
    """The stored turns that no message matches."""


def _gaps(stored: Session, messages: Sequence[Message], matches: Sequence[Turn | None]) -> Iterator[_Gap]:
    """Yield the gaps that have anything in them, and always the one after the last stored message."""
    matched = {turn.number for turn in matches if turn}
    # An abandoned branch may be listed anywhere, so its messages bound no gap.
    bounds = {
        turn.number for turn, message in zip(matches, messages, strict=True) if turn and not message.withdrawn
    }
    missing: defaultdict[int, list[Turn]] = defaultdict(list)
    previous = 0
    for turn in stored.in_order():
        if turn.number in bounds:
            previous = turn.number
        elif turn.number not in matched:
            missing[previous].append(turn)
    before, new = None, list[int]()
    for index, after in enumerate([*matches, None]):
        if index < len(messages) and (after is None or messages[index].withdrawn):
            new += [] if messages[index].withdrawn else [index]
            continue
        between = missing.pop(before.number if before else 0, [])
        # A message beside a forgotten turn may be another reading of it, which no hash would recognise.
        around = (*between, before, after) if after else between
        forgotten = [turn for turn in around if turn and turn.forgotten]
        new = [
            at
            for at in new
            if not any(_may_repeat(messages[at], turn, turn in between) for turn in forgotten)
        ]
        if new or between or after is None:
            yield _Gap([at for at in new if messages[at].text or after is None], between)
        before, new = after, []


def _may_repeat(message: Message, forgotten: Turn, is_missing: bool) -> bool:
    """Without times, only a message that takes the forgotten turn's place is suspect."""
    if message.time or forgotten.time:
        return message.time == forgotten.time
    return is_missing and message.role == forgotten.role and not (message.key and forgotten.key)


def _passed_over(gaps: Sequence[_Gap], incoming: SourceSession) -> Iterator[Turn]:
    """Yield the turns that an earlier reader made of something that this one saw and left out."""
    if not any(turn.live for gap in gaps for turn in gap.missing):
        return
    seen = {
        stored_key(incoming.source, item) if isinstance(item, str) else item.replace(microsecond=0)
        for item in incoming.passed_over
    }
    for gap in gaps:
        for turn in gap.missing:
            # A time proves less than a key: the copy may end within that second.
            if turn.key in seen or (turn.role in PROMPT_ROLES and turn.time in seen and gap is not gaps[-1]):
                yield turn


def _goes_further(stored: Session, last: Sequence[Message]) -> bool:
    """Whether a copy that ends with these new messages is newer than the stored session."""
    return bool(last) and not _predates(last, [turn for turn in stored.in_order() if turn.time][-1:])


def branches_of(
    stored: Session, order: Order, numbered: Sequence[tuple[int, Message]]
) -> tuple[tuple[int, str], ...]:
    """Return the turns at which the Git branch changes, filling them in if the stored session has none."""
    incoming = {number: message.branch for number, message in numbered if message.branch}
    changes = sorted((incoming | dict(stored.branches)).items(), key=lambda item: order.position(item[0]))
    return tuple(next(run) for _, run in groupby(changes, key=lambda change: change[1]))


def _append(turns: list[Turn], numbered: Sequence[tuple[int, Message]]) -> None:
    """Add a turn for each message whose number is not yet taken."""
    numbers = {turn.key: turn.number for turn in turns if turn.key}
    for number, message in numbered:
        if number > len(turns):
            answers = numbers.get(message.answers) if message.answers and message.part else None
            role, text, speaker, time = message.role, message.text, message.speaker, message.time
            turns.append(Turn(number, role, text, speaker, time, message.part, answers, message.key))
        if message.key:
            numbers[message.key] = number


def _predates(messages: Sequence[Message], turns: Sequence[Turn]) -> bool:
    """Whether the messages are older than the turns they would replace, as in a copy from before an edit."""
    message_times, turn_times = (
        [message.time for message in messages if message.time],
        [turn.time for turn in turns if turn.time],
    )
    return (
        len(message_times) == len(messages) > 0 and bool(turn_times) and max(message_times) < min(turn_times)
    )


def _match_key(item: Turn | Message) -> tuple[str, str | None, str]:
    """Return what a message and its turn must share. Tool text is left out, as it depends on clipping."""
    return item.role, item.speaker, "" if item.role == "tool" else item.text


def _has_content(turn: Turn, message: Message) -> bool:
    same_key = not (turn.key and message.key) or turn.key == message.key
    return same_key and equal_except_clipping(turn.text, message.text)


def _match(
    turns: Sequence[Turn], messages: Sequence[Message], *, keys_can_change: bool = False
) -> list[Turn | None]:
    """Return the stored turn that matches each message, preferring live turns."""
    if not turns:
        return [None] * len(messages)
    by_content: defaultdict[object, deque[Turn]] = defaultdict(deque)
    for turn in sorted(turns, key=lambda turn: turn.withdrawn):
        by_content[_match_key(turn)].append(turn)
    by_key = {turn.key: turn for turn in turns if turn.key}
    matches: list[Turn | None] = []
    for message in messages:
        candidates = by_content[_match_key(message)]
        # Among turns with equal text, such as "yes", prefer the one with the same time.
        same_time = (turn for turn in candidates if turn.time == message.time) if message.time else ()
        match = next((turn for turn in chain(same_time, candidates) if _has_content(turn, message)), None)
        if match:
            candidates.remove(match)
        elif (known := by_key.get(message.key or "")) and _already_covers(known, message):
            match = known
        matches.append(match)
    if keys_can_change:
        _match_without_keys(turns, messages, matches)
    _match_redacted([turn for turns in by_content.values() for turn in turns], messages, matches)
    return matches


def _match_without_keys(
    turns: Sequence[Turn], messages: Sequence[Message], matches: list[Turn | None]
) -> None:
    """Match the remaining messages to turns with the same time and content."""
    taken = {turn.number for turn in matches if turn}
    free: defaultdict[object, list[Turn]] = defaultdict(list)
    for turn in sorted(turns, key=lambda turn: turn.withdrawn):
        if turn.number not in taken:
            free[_match_key(turn), turn.time].append(turn)
    for index, message in enumerate(messages):
        candidates = [] if matches[index] else free[_match_key(message), message.time]
        if match := next(
            (turn for turn in candidates if equal_except_clipping(turn.text, message.text)), None
        ):
            candidates.remove(match)
            matches[index] = match


def _match_redacted(
    unmatched: Sequence[Turn], messages: Sequence[Message], matches: list[Turn | None]
) -> None:
    """Match redacted messages to turns that were stored before the redaction pattern was added."""
    redacted = [
        index
        for index, message in enumerate(messages)
        if matches[index] is None and is_redacted(f"{message.speaker}{message.text}")
    ]
    taken = {turn.number for turn in matches if turn}
    by_content: defaultdict[object, list[Turn]] = defaultdict(list)
    for turn in (candidate for candidate in unmatched if redacted and candidate.number not in taken):
        by_content[_match_key(_ignoring_redactions(turn))].append(turn)
    for index in redacted if by_content else ():
        message = _ignoring_redactions(messages[index])
        candidates = by_content[_match_key(message)]
        if match := next(
            (turn for turn in candidates if _has_content(_ignoring_redactions(turn), message)), None
        ):
            candidates.remove(match)
            matches[index] = match


def _ignoring_redactions(item: _TurnOrMessage) -> _TurnOrMessage:
    return replace(
        item, text=comparison_key(item.text), speaker=item.speaker and comparison_key(item.speaker)
    )


def _already_covers(turn: Turn, message: Message) -> bool:
    """Whether a turn with the message's key but different text needs no replacement."""
    # A log copied while a reply was being written has only the start of that reply.
    cut_short = turn.role == "assistant" and turn.text.startswith(f"{message.text}\n")
    # Hosts clear old tool output, so only a fuller reading replaces it, or one that knows it for Brain's own.
    is_better = message.text == OWN_OUTPUT or (
        len(message.text) > len(turn.text) > 0 and message.text.endswith(f"\n{turn.text}")
    )
    is_same_tool = turn.role == message.role == "tool" and not is_better
    return turn.forgotten or is_same_tool or message.withdrawn or cut_short


def _replaced(
    stored: Session, messages: Sequence[Message], matches: Sequence[Turn | None], gaps: Sequence[_Gap]
) -> list[Turn]:
    """Return the stored turns that the source no longer has, or has with different text."""
    matched = {turn.number for turn in matches if turn}
    keys = {message.key for message in messages}
    # An export that starts later than the stored session is truncated; its earlier turns stay live.
    first, last = messages[0].time, max((turn.time for turn in stored.turns if turn.time), default=None)
    start = 0
    if matches[0]:
        start = stored.order.position(matches[0].number)
    elif first and last and first > last and stored.source not in _WHOLE_LOGS:
        start = len(stored.turns)
    # If messages have ids, an export that shares none of them only appends to the session.
    is_complete = stored.source in _WHOLE_LOGS or (bool(matched) and stored.source not in _PARTIAL_LOGS)
    # What an earlier reader missed or misread is new in an old copy too, so it says nothing of other turns.
    has_grown = any(not any(_rereads(messages[at], turn) for turn in gaps[-1].missing) for at in gaps[-1].new)
    replaced = []
    for gap in gaps:
        live = [turn for turn in gap.missing if turn.live]
        # Compaction leaves fewer messages in the middle than it takes out.
        is_edited = has_grown if gap is gaps[-1] else len(live) <= len(gap.new)
        rereadable = [] if stored.source == _SPLIT_LOGS else gap.new
        for turn in live:
            is_gone = is_edited and is_complete if turn.key else is_edited or has_grown
            if (
                (is_gone and stored.order.position(turn.number) > start)
                or (turn.key and turn.key in keys)
                or any(_rereads(messages[at], turn) for at in rereadable)
            ):
                replaced.append(turn)
    return replaced


def _rereads(message: Message, turn: Turn) -> bool:
    """Whether the message is the turn with another role, with more or less text, or in another form."""
    if turn.part and message.part and turn.time:
        return (turn.time, turn.part == "call") == (message.time, message.part == "call")
    return is_same_message(turn, Turn(0, message.role, message.text, time=message.time))


# Finding the stored session for an incoming one, or choosing an id for a new session.


def find_stored(
    tree: Tree, names: list[str], incoming: SourceSession, clean: SourceSession
) -> tuple[str | None, Session]:
    """Return the stored transcript's path and session, or None and an empty session if it is new.

    `clean` is `incoming` with forgotten phrases removed.
    """
    source_id, path = _identify(tree, [tree.tombstones.scrub_name(name) for name in names], incoming, clean)
    return path, (tree.session(path) if path else None) or _empty_session(tree, source_id, incoming, clean)


def candidate_ids(item: SourceSession, safe: SourceSession, tool_chars: int) -> list[str]:
    """Return the ids that a session may be stored under, best first.

    They include the id without the user's redaction patterns, so that adding one does not hide the session.
    """
    plain = safe
    if user_patterns():
        with without_user_patterns():
            plain = safe_session(replace(item, messages=()) if safe.id else item, tool_chars)
    return list(dict.fromkeys((safe.id, plain.id or safe.id) if safe.id else _derived_ids(plain)))


def is_copy(tree: Tree, message: Message, own: str | None) -> bool:
    """Whether a transcript other than `own` has this message, as the parent of a fork does."""
    holders = sessions.turns_with_key(tree, message.key) if message.key else {}
    return own not in holders and any(
        (session := tree.session(path)) and (turn := session.turn(number)) and not turn.withdrawn
        for path, number in holders.items()
    )


def _identify(
    tree: Tree, names: list[str], incoming: SourceSession, clean: SourceSession
) -> tuple[str, str | None]:
    """Return the session's source id, and its transcript's path if it is stored."""
    tombstones, free = tree.tombstones, []
    for name in names:
        candidates = sessions.from_source(tree, clean.source, name)
        for candidate in candidates:
            stored = tree.session(candidate.path)
            if stored and is_same_session(
                stored, tombstone_checks.scrub_update(tombstones, stored, incoming, clean)
            ):
                return name, candidate.path
        # An id derived from opening messages must not block other sessions that start the same way.
        taken = tombstones.blocks_id(name) and not any(
            tombstone_checks.is_forgotten_copy(tombstones, incoming, message) for message in incoming.messages
        )
        if not (candidates or taken):
            free.append(name)
    if incoming.id:
        return names[0], None
    return next(iter(free), names[-1]), None


def _empty_session(tree: Tree, source_id: str, incoming: SourceSession, clean: SourceSession) -> Session:
    salt = incoming.source + next(_derived_ids(incoming))
    empty = Session(
        id=source_id,
        turns=(),
        kind=incoming.kind,
        source=clean.source,
        title=clean.title,
        started=incoming.started,
        project=clean.project,
        project_aliases=clean.project_aliases,
    )
    while sessions.by_id(tree, empty.id) or _only_shares_a_forgotten_id(tree, empty, incoming):
        empty = replace(empty, id=f"{source_id}-{layout.short_hash(empty.id + salt)}", source_id=source_id)
    return empty


def _only_shares_a_forgotten_id(tree: Tree, empty: Session, incoming: SourceSession) -> bool:
    if not (incoming.messages and tree.tombstones.blocks_id(empty.id)):
        return False
    whole, path = reconcile(empty, incoming), layout.transcript_path(layout.slug(empty.id), empty.started)
    return tombstone_checks.started_at_another_time(
        tree.tombstones, path, whole
    ) and tombstone_checks.is_different_session(tree.tombstones, path, whole)


def _derived_ids(session: SourceSession) -> Iterator[str]:
    """Yield ids for a session that has none: a hash of each longer prefix, stable as the session grows.

    A session takes the first free id, so the many that start with "hi" need not all be compared.
    """
    identifier = str(session.started)
    for text in [message.text for message in session.messages if message.role != "system"] or [""]:
        identifier = layout.short_hash(f"{identifier}\n{text}", 12)
        yield identifier
