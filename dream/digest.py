"""Builds a session's digest: its dialogue and the outcome of its work, at a fraction of its size.

Only a turn's label starts at the margin. Further lines are indented, so no text can pose as another turn.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, zip_longest

from brain.formats.session import Session, Turn
from brain.formats.tool_calls import tool_calls_of
from brain.formats.work import Entry
from brain.ops.paging import indented, quoted, retraction_label, turn_label
from brain.text.own_output import without_own_output
from brain.text.secrets import redact
from brain.text.secrets.private import find_custom
from brain.text.words import clip
from brain.wiki import sessions, work
from brain.wiki.tree import Tree

_USER_CHARS = 5000
_DOCUMENT_CHARS = 20_000
_MESSAGE_CHARS = 2000
_LINE_CHARS = 160
_EVENT_CHARS = 400
# A shorter message between tool calls only announces the assistant's next step.
_LONG_MESSAGE = 300
_PASTED_LINES = 8
_SYMBOLS_IN_PROSE = 0.12
_MAX_CHECKS = 12
_MAX_FILES = 25
_MAX_BRANCHES = 4

_FENCED = re.compile(r"^ *```.*\n(?:(?! *```).*\n)*+ *```", re.MULTILINE)
_CHECK = re.compile(r"(?<![\w/.-])\w*(?:test|lint|check|spec)s?\b(?![\w/.-])")
_SYMBOL = re.compile(r"[!-@\[-`{-~]")


@dataclass(frozen=True, slots=True)
class Digest:
    heading: str
    entries: tuple[tuple[int, str], ...]
    """Pairs of a turn's number and its text in the digest."""

    @property
    def text(self) -> str:
        return "\n".join((self.heading, *(entry for _, entry in self.entries)))

    def parts(self, characters: int) -> Iterator["Digest"]:
        """Split between turns into digests of about this size. Yields at least one."""
        start = size = 0
        for index, (_, entry) in enumerate(self.entries):
            if size and size + len(entry) > characters:
                yield Digest(self.heading, self.entries[start:index])
                start, size = index, 0
            size += len(entry)
        yield Digest(self.heading, self.entries[start:])


def digest_of(tree: Tree, transcript: str, first: int = 1, last: int | None = None) -> Digest:
    session = tree.session(transcript)
    if session is None:
        return Digest(f"{transcript} cannot be read.", ())
    last = last or len(session.turns)
    record = work.entries(tree, transcript)
    branches = [entry.value for entry in record if entry.kind == "branch"][-_MAX_BRANCHES:]
    shown = {number: _redacted(text) for number, text in _work_lines(session, record).items()} | _dialogue(
        session
    )
    entries, day = [], session.started.date() if session.started else None
    for turn in session.turns[first - 1 : last]:
        if text := shown.get(turn.number):
            time = session.time_of(turn)
            label = turn_label(session, turn, tree.deletions).removesuffix(
                f" {time:%Y-%m-%d %H:%M}" if time else ""
            )
            if turn.role == "tool" and not retraction_label(session, turn, tree.deletions):
                label = f"t{turn.number} tool"
            if time and time.date() != day:
                day = time.date()
                label += f" {day:%A %Y-%m-%d}"
            entries.append((turn.number, f"{label}: {indented(text)}"))
    heading = (
        f"Session {quoted(sessions.short_id(tree, session.id))}",
        f"turns {first} to {last}",
        f"started {session.started:%A %Y-%m-%d}" if session.started else "undated",
        f"kind {quoted(session.kind)}" if session.kind != "conversation" else None,
        session.title and f"title {quoted(_redacted(session.title))}",
        session.project and f"project {quoted(session.project)}",
        f"branch {', '.join(map(quoted, branches))}" if branches else None,
    )
    return Digest(", ".join(filter(None, heading)), tuple(entries))


def _redacted(text: str) -> str:
    """Apply the user's redaction patterns, which may be newer than the stored text."""
    return redact(text) if find_custom(text) else text


def _dialogue(session: Session) -> dict[int, str]:
    live = [turn for turn in session.turns if turn.live]
    return {
        turn.number: _turn_text(session, turn, after)
        for turn, after in zip_longest(live, live[1:])
        if turn.role != "tool" or session.kind != "conversation"
    }


def _turn_text(session: Session, turn: Turn, after: Turn | None) -> str:
    text = _redacted(without_own_output(turn.text))
    if session.kind != "conversation":
        return _clip_middle(text, _DOCUMENT_CHARS)
    if turn.role == "user":
        return _clip_middle(_without_bulk(text) if len(text) > _MESSAGE_CHARS else text, _USER_CHARS)
    if turn.role in ("event", "system"):
        return _clip_middle(text, _EVENT_CHARS)
    narration = after is not None and after.role == "tool" and len(text) < _LONG_MESSAGE
    return (
        ""
        if narration
        else _clip_middle(_FENCED.sub(lambda block: _first_lines(block[0].split("\n")), text), _MESSAGE_CHARS)
    )


def _without_bulk(text: str) -> str:
    """Shorten each long run of lines that are not prose: a pasted log, listing or program."""
    runs = groupby(filter(str.strip, text.split("\n")), _is_prose)
    return "\n".join("\n".join(lines) if is_prose else _first_lines(list(lines)) for is_prose, lines in runs)


def _is_prose(line: str) -> bool:
    return len(_SYMBOL.findall(line)) < len(line.strip()) * _SYMBOLS_IN_PROSE


def _first_lines(lines: Sequence[str]) -> str:
    if len(lines) <= _PASTED_LINES:
        return "\n".join(lines)
    return "\n".join(
        (*lines[: _PASTED_LINES - 3], f"[… {len(lines) - _PASTED_LINES + 1} lines …]", *lines[-2:])
    )


def _clip_middle(text: str, characters: int) -> str:
    """Drop blank lines and, from a long text, the middle: requests and conclusions are at the ends."""
    text = "\n".join(line.rstrip() for line in text.split("\n") if line.strip())
    if len(text) <= characters:
        return text
    return f"{text[: characters * 2 // 3]} […] {text[-characters // 3 :]}"


def _work_lines(session: Session, record: Sequence[Entry]) -> dict[int, str]:
    """By turn: plans, answers to the agent's questions, commits, pull requests, checks and changed files."""
    calls = {call.turn.number: call for call in tool_calls_of(session)}
    shown: dict[int, str] = {}
    changed = [entry for entry in record if entry.kind == "changed"][:_MAX_FILES]
    folder = posixpath.commonprefix([posixpath.dirname(entry.value) + "/" for entry in changed])
    for entry in changed:
        name, number = entry.value.removeprefix(folder[: folder.rfind("/") + 1]), entry.turn
        shown[number] = f"{shown[number]}, {name}" if number in shown else f"changed {name}"
    for number, call in calls.items():
        if plan := call.arguments.get("plan"):
            shown[number] = f"plan: {_clip_middle(plan.replace(chr(10) + '  ', chr(10)), _MESSAGE_CHARS)}"
        elif call.result and "questions" in call.arguments:
            shown[call.result.number] = _clip_middle(call.result.text, _MESSAGE_CHARS)
    created: dict[int, str] = {}
    # Keep the last failure and the last success of each check.
    checks: dict[tuple[str, bool], tuple[int, str]] = {}
    for entry in record:
        if entry.kind == "commit":
            created.setdefault(entry.turn, f"committed {entry.value}: {clip(entry.note, _LINE_CHARS)}")
        elif entry.kind == "pull_request":
            created[entry.turn] = f"opened {clip(entry.value, _LINE_CHARS)}"
        elif entry.kind == "command" and entry.status is not None and (result := calls[entry.turn].result):
            command = calls[entry.turn].command.partition("|")[0].partition("\n")[0]
            if _CHECK.search(command):
                checks[command, not entry.status] = result.number, _outcome(command, entry.status, result)
    return shown | dict(sorted(checks.values())[-_MAX_CHECKS:]) | created


def _outcome(command: str, status: int, result: Turn) -> str:
    ending = without_own_output(result.text).strip().rpartition("\n")[2]
    verb = "failed" if status else "ran"
    return f"{verb} `{clip(command, _LINE_CHARS // 2)}`: {clip(ending, _LINE_CHARS // 2)}"
