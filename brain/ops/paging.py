"""Shows sessions, files and search hits to a model, a page at a time. A cut page says how to continue.

Only labels and notices start at the margin. Stored text is indented, so that it cannot imitate them.
"""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from brain.errors import UsageError
from brain.formats.deletions import Deletion
from brain.formats.session import Session, Turn
from brain.hits import Hit
from brain.text.words import clip, fold_space
from brain.wiki.tree import Tree

PAGE_CHARS = 24_000

_LINE_END = re.compile(r"\r\n|[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")
_PLAIN_NAME = re.compile(r"[\w .'’-]{1,80}")
_INDENT = "\n  "
_NOTICE_CHARS = 200
_MIN_CHARS = 50
_QUOTED_CHARS = 200
_HIT_CHARS = 600
_RETRACTED_CHARS = 180


@dataclass(frozen=True, slots=True)
class _Entry:
    number: int
    label: str
    text: str


def indented(text: str) -> str:
    return _LINE_END.sub(_INDENT, text)


def quoted(text: str, limit: int = _QUOTED_CHARS) -> str:
    return json.dumps(fold_space(text)[:limit], ensure_ascii=False)


def retraction_label(session: Session, turn: Turn, log: Iterable[Deletion]) -> str | None:
    """The label for a retracted turn or span. Transcripts keep retracted text, so readers must be told."""
    spans = {
        entry.span
        for entry in log
        if entry.action == "retracted" and entry.session == session.id and entry.turn in (None, turn.number)
    }
    if not spans:
        return None
    if None in spans:
        return "[retracted]"
    text = fold_space(turn.text)
    cuts = sorted(filter(None, spans))
    share = max(_RETRACTED_CHARS // len(cuts), 20)
    return f"[retracted: {quoted(' … '.join(clip(text[start:end], share) for start, end in cuts))}]"


def turn_label(session: Session, turn: Turn, log: Sequence[Deletion] = ()) -> str:
    """Such as `t3 user Nadia 2026-03-02 09:14`. `log` is the memory's deletion log."""
    speaker, time = turn.speaker, session.time_of(turn)
    parts = (
        f"t{turn.number}",
        _status_label(session, turn, log),
        turn.role,
        speaker and (speaker if _PLAIN_NAME.fullmatch(speaker) else quoted(speaker)),
        f"{turn.part} of t{turn.answers}" if turn.part and turn.answers else turn.part,
        f"{time:%Y-%m-%d %H:%M}" if time else None,
    )
    return " ".join(filter(None, parts))


def _status_label(session: Session, turn: Turn, log: Sequence[Deletion]) -> str | None:
    if turn.forgotten:
        return "[forgotten]"
    return "[withdrawn]" if turn.withdrawn else retraction_label(session, turn, log)


def turn_excerpt(
    session: Session, turn: Turn, max_chars: int, around: str = "", log: Sequence[Deletion] = ()
) -> str:
    """A turn's text. A long turn is cut to the part around the words `around`, with a notice."""
    label, text = turn_label(session, turn, log), "" if turn.forgotten else turn.text
    if len(text) <= max_chars:
        return f"{label}: {indented(text)}"
    match = re.search(r"\s+".join(map(re.escape, around.split())), text)
    start = max(0, match.start() - max_chars // 4) if match else 0
    end = min(start + max_chars, len(text))
    notice = f"[Characters {start:,} to {end:,} of {len(text):,}. For all, read with start={turn.number}.]"
    return f"{label}: {indented(text[start:end])}\n{notice}"


def session_page(
    session: Session,
    first_turn: int | None = None,
    max_chars: int = PAGE_CHARS,
    offset: int = 0,
    log: Sequence[Deletion] = (),
) -> str:
    """Whole turns from `first_turn` on, in the order said. The first starts at its character `offset`."""
    turns, total = session.in_order(), len(session.turns)
    if first_turn is not None and not 1 <= first_turn <= max(total, 1):
        raise UsageError(f"Session {session.id} has turns 1 to {total}; there is no turn {first_turn}.")
    entries = (
        _Entry(turn.number, f"{turn_label(session, turn, log)}: ", "" if turn.forgotten else turn.text)
        for turn in turns[session.order.position(first_turn) - 1 if first_turn else 0 :]
    )
    last = turns[-1].number if turns else 0
    return _page(_heading(session), entries, last, max_chars, offset, lambda number: f"t{number}")


def text_page(name: str, text: str, first_line: int = 1, max_chars: int = PAGE_CHARS, offset: int = 0) -> str:
    """Numbered lines, counted as Git and the gate count them."""
    lines = text.removesuffix("\n").split("\n") if text else []
    if not 1 <= first_line <= max(len(lines), 1):
        raise UsageError(f"{name} has {len(lines)} lines; there is no line {first_line}.")
    entries = (
        _Entry(number, f"{number}: ", line.removesuffix("\r"))
        for number, line in enumerate(lines[first_line - 1 :], first_line)
    )
    heading = f"{name}, {len(lines)} lines"
    return _page(heading, entries, len(lines), max_chars, offset, lambda number: f"line {number}")


def _heading(session: Session) -> str:
    parts = (
        f"Session {quoted(session.id)}",
        f"{len(session.turns)} turns{' in the order said, not by number' if session.order.runs else ''}",
        f"kind {quoted(session.kind)}" if session.kind != "conversation" else None,
        session.title and f"title {quoted(session.title)}",
        session.project and f"project {quoted(session.project)}",
        f"started {session.started:%A %Y-%m-%d}" if session.started else "undated",
    )
    return ", ".join(filter(None, parts))


def _page(
    heading: str,
    entries: Iterable[_Entry],
    last: int,
    max_chars: int,
    offset: int,
    name: Callable[[int], str],
) -> str:
    lines, room = [heading], max_chars - len(heading) - _NOTICE_CHARS
    for entry in entries:
        if not 0 <= offset <= len(entry.text):
            raise UsageError(
                f"{name(entry.number)} has {len(entry.text)} characters; {offset} is outside it."
            )
        label = entry.label + ("…" if offset else "")
        line = label + indented(entry.text[offset : offset + max_chars + _MIN_CHARS])
        if len(line) < room:
            lines.append(line)
            room, offset = room - len(line) - 1, 0
            continue
        if len(lines) > 1:
            lines.append(f"[More: {name(entry.number)} to {name(last)}. Go on with start={entry.number}.]")
            break
        end = _end_within(entry.text, offset, max(room - len(label), _MIN_CHARS))
        lines.append(label + indented(entry.text[offset:end]))
        if end == len(entry.text):
            room = offset = 0
            continue
        lines.append(
            f"[Cut: {name(entry.number)} has {len(entry.text) - end:,} more characters. "
            f"Go on with start={entry.number} offset={end}.]"
        )
        break
    return "\n".join(lines)


def _end_within(text: str, start: int, room: int) -> int:
    """Where to stop so that the text, once indented, fits the room."""
    length = min(room, len(text) - start)
    while (excess := len(indented(text[start : start + length])) - room) > 0:
        length -= max(1, excess // len(_INDENT))
    return start + length


def hit_line(tree: Tree, hit: Hit) -> str:
    """A search hit as one line: its address, its claim and project, and its text."""
    address = turn_address(tree, hit.path, hit.turn) if hit.turn else None
    status = f"outdated: {hit.outdated}" if hit.outdated else hit.status
    claim = f" (c:{hit.claim}, {status})" if hit.claim else ""
    about = claim + other_projects_note(tree, {hit.project})
    return f"{address or f'{hit.path}:{hit.line}'}{about}: {clip(fold_space(hit.text), _HIT_CHARS)}"


def turn_address(tree: Tree, path: str, number: int) -> str | None:
    """Such as `sessions/…/transcript.md#t3 user`, or None if there is no such turn."""
    session = tree.session(path)
    turn = session.turn(number) if session else None
    return f"{path}#{turn_label(session, turn, tree.deletions)}" if session and turn else None


def other_projects_note(tree: Tree, projects: set[str | None]) -> str:
    """Names those of the projects that are not the audience's own."""
    others = sorted(filter(None, projects - {tree.audience.project})) if tree.audience else []
    return f" (from {', '.join(map(quoted, others))})" if others else ""
