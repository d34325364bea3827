"""A session's digest: what was said in it and what came of the work, at a small part of its size.

Only a turn's label starts at the margin. Further lines are indented, so no text can pose as another turn.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, zip_longest

from brain.formats.session import Session, Turn
from brain.formats.tool_calls import Call, calls_of, files_changed
from brain.text.own_output import without_own_output
from brain.text.words import clip
from brain.wiki import sessions
from brain.wiki.tree import Tree
from sandbox.exploring.paging import indented, quoted, retraction, turn_label

_USER_CHARS = 5000
_DOCUMENT_CHARS = 20_000
_MESSAGE_CHARS = 2000
_LINE_CHARS = 160
_EVENT_CHARS = 400
# Between tool calls, anything shorter only says what the assistant will do next.
_LONG_MESSAGE = 300
_PASTED_LINES = 8
_SYMBOLS_IN_PROSE = 0.12
_MOST_CHECKS = 12
_MOST_FILES = 25

_FENCED = re.compile(r"^ *```.*\n(?:(?! *```).*\n)*+ *```", re.MULTILINE)
_COMMIT = re.compile(r"^\[[^\]\n]{1,200} [0-9a-f]{7,40}\] .+", re.MULTILINE)
_PULL_REQUEST = re.compile(r"^https://\S+/(?:pull|merge_requests)/\d+$", re.MULTILINE)
_CHECK = re.compile(r"(?<![\w/.-])\w*(?:test|lint|check|spec)s?\b(?![\w/.-])")
_SYMBOL = re.compile(r"[!-@\[-`{-~]")


@dataclass(frozen=True, slots=True)
class Digest:
    heading: str
    entries: tuple[tuple[int, str], ...]
    """A turn's number, and what is shown of it."""

    @property
    def text(self) -> str:
        return "\n".join((self.heading, *(entry for _, entry in self.entries)))

    def parts(self, characters: int) -> Iterator["Digest"]:
        """Cut between turns into digests of about this size. There is always one."""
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
    shown = {**_work(session), **_dialogue(session)}
    entries, day = [], session.started.date() if session.started else None
    for turn in session.turns[first - 1 : last]:
        if text := shown.get(turn.number):
            time = session.time_of(turn)
            label = turn_label(session, turn, tree.deletions).removesuffix(
                f" {time:%Y-%m-%d %H:%M}" if time else ""
            )
            if turn.role == "tool" and not retraction(session, turn, tree.deletions):
                label = f"t{turn.number} tool"
            if time and time.date() != day:
                day = time.date()
                label += f" {day:%A %Y-%m-%d}"
            entries.append((turn.number, f"{label}: {indented(text)}"))
    heading = (
        f"Session {quoted(sessions.handle(tree, session.id))}",
        f"turns {first} to {last}",
        f"started {session.started:%A %Y-%m-%d}" if session.started else "undated",
        f"kind {quoted(session.kind)}" if session.kind != "conversation" else None,
        session.title and f"title {quoted(session.title)}",
        session.project and f"project {quoted(session.project)}",
    )
    return Digest(", ".join(filter(None, heading)), tuple(entries))


def _dialogue(session: Session) -> dict[int, str]:
    live = [turn for turn in session.turns if turn.live]
    return {
        turn.number: _said(session, turn, after)
        for turn, after in zip_longest(live, live[1:])
        if turn.role != "tool" or session.kind != "conversation"
    }


def _said(session: Session, turn: Turn, after: Turn | None) -> str:
    text = without_own_output(turn.text)
    if session.kind != "conversation":
        return _ends(text, _DOCUMENT_CHARS)
    if turn.role == "user":
        return _ends(_without_bulk(text) if len(text) > _MESSAGE_CHARS else text, _USER_CHARS)
    if turn.role in ("event", "system"):
        return _ends(text, _EVENT_CHARS)
    narration = after is not None and after.role == "tool" and len(text) < _LONG_MESSAGE
    return (
        ""
        if narration
        else _ends(_FENCED.sub(lambda block: _first_lines(block[0].split("\n")), text), _MESSAGE_CHARS)
    )


def _without_bulk(text: str) -> str:
    """Shortens each long run of lines that are not sentences: a pasted log, listing or program."""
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


def _ends(text: str, characters: int) -> str:
    """Without blank lines and, if it is long, its middle: requests and conclusions stand at the ends."""
    text = "\n".join(line.rstrip() for line in text.split("\n") if line.strip())
    if len(text) <= characters:
        return text
    return f"{text[: characters * 2 // 3]} […] {text[-characters // 3 :]}"


def _work(session: Session) -> dict[int, str]:
    """Plans, answers to the agent's questions, and a line for each commit, pull request, check and file."""
    calls = calls_of(session)
    shown: dict[int, str] = {}
    changed = list(files_changed(calls).items())[:_MOST_FILES]
    folder = posixpath.commonprefix([posixpath.dirname(path) + "/" for path, _ in changed]).rpartition("/")[0]
    for path, number in changed:
        name = path.removeprefix(f"{folder}/") if folder else path
        shown[number] = f"{shown[number]}, {name}" if number in shown else f"changed {name}"
    # Of each check, its last failure and its last success.
    checks: dict[tuple[str, bool], tuple[int, str]] = {}
    for call in calls:
        if plan := call.arguments.get("plan"):
            shown[call.turn.number] = f"plan: {_ends(plan.replace(chr(10) + '  ', chr(10)), _MESSAGE_CHARS)}"
        elif call.result is None:
            continue
        elif "questions" in call.arguments:
            shown[call.result.number] = _ends(call.result.text, _MESSAGE_CHARS)
        elif call.command and (made := _made(call, call.result)):
            shown[call.result.number] = made
        elif call.command and _CHECK.search(command := call.command.partition("|")[0].partition("\n")[0]):
            checks[command, call.succeeded] = call.result.number, _outcome(call, call.result, command)
    return shown | dict(sorted(checks.values())[-_MOST_CHECKS:])


def _made(call: Call, result: Turn) -> str | None:
    if "commit" in call.command and (commit := _COMMIT.search(result.text)):
        return f"committed {clip(commit[0], _LINE_CHARS)}"
    address = _PULL_REQUEST.search(result.text) if "create" in call.command else None
    return f"opened {clip(address[0], _LINE_CHARS)}" if address else None


def _outcome(call: Call, result: Turn, command: str) -> str:
    ending = without_own_output(result.text).strip().rpartition("\n")[2]
    verb = "ran" if call.succeeded else "failed"
    return f"{verb} `{clip(command, _LINE_CHARS // 2)}`: {clip(ending, _LINE_CHARS // 2)}"
