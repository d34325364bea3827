"""Extract a session's tool calls, and the files that they touched."""

import contextlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from brain.formats.session import Session, Turn
from brain.formats.tool_input import EDITOR, PATCHED, PATH_ARGUMENTS, SHELL
from brain.text.own_output import without_own_output

_ARGUMENT = re.compile(r"^(\w+): ?(.*(?:\n  .*)*)", re.MULTILINE)
_READER = re.compile(r"(?:notebook|open_)?(?:read|view)(?:_?file)?", re.IGNORECASE)
# Codex calls its tools from JavaScript.
_SCRIPTED = re.compile(
    r"""tools\.\w+\(\s*\{[^{}]*?\b(?:cmd|command)["']?\s*:\s*("(?:[^"\\]|\\.)*+"|'[^']*'|`[^`]*`)"""
)
_EXIT = re.compile(
    r'^(?:Exit code:?|(?:Process|Command) exited with code) (-?\d{1,10})$|"exit_code": ?(-?\d{1,10})',
    re.IGNORECASE | re.MULTILINE,
)
_UNFINISHED = re.compile(r"^(?:Command running in background|(?:Process|Script) running with )", re.MULTILINE)
_HEADER_CHARACTERS = 300
_REFUSAL = re.compile(
    r"^\W*(?:error|failed|tool_use_error)|doesn't want to proceed|\b(?:denied|rejected|interrupted)\b",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Call:
    """A tool call paired with its result."""

    turn: Turn
    arguments: dict[str, str]
    result: Turn | None = None

    @property
    def tool(self) -> str:
        return self.turn.speaker or ""

    @property
    def command(self) -> str:
        """The command line, or an empty string if the tool is not a shell."""
        line = self.arguments.get("command") or self.arguments.get("cmd") or ""
        if not SHELL.search(self.tool or "shell"):
            return ""
        scripted = () if line else _SCRIPTED.findall(self.turn.text)
        return line.replace("\n  ", "\n") or "\n".join(map(_string_value, scripted))

    @property
    def folder(self) -> str:
        """The command's working directory, if the call gives one."""
        return next(
            (self.arguments[name] for name in ("workdir", "cwd", "dir_path") if name in self.arguments), ""
        )

    @property
    def output(self) -> str:
        """The result's text without the host's header."""
        text = without_own_output(self.result.text) if self.result else ""
        header = re.search(r"^Output: ?", text[:_HEADER_CHARACTERS], re.MULTILINE)
        return text[header.end() :] if header else text

    @property
    def status(self) -> int | None:
        """The exit status: 1 for a failure without one, and None if the log does not show the end."""
        if self.result is None:
            return None
        text, failed = self.result.text, self.result.part == "error"
        if _UNFINISHED.search(text[:_HEADER_CHARACTERS]):
            return None
        # Claude Code prints a status only on failure, so a status in successful output is the program's text.
        ends = f"{text[:_HEADER_CHARACTERS]}\n{text[-_HEADER_CHARACTERS:]}"
        if (failed or self.tool != "Bash") and (exit_line := _EXIT.search(ends)):
            return int(exit_line[1] or exit_line[2])
        return int(failed)

    @property
    def succeeded(self) -> bool:
        """False for a call that failed, was denied or interrupted, or has no result."""
        if self.result is None or self.result.part == "error":
            return False
        return not _REFUSAL.search(self.result.text[:200].partition("\n")[0])


def tool_calls_of(session: Session) -> list[Call]:
    """The live calls with their results. If the source does not pair them, calls are recognised by text."""
    calls: dict[int, Call] = {}
    turns = session.in_order()
    for index, turn in enumerate(turns):
        if turn.role != "tool" or not turn.live:
            continue
        answered = turn.answers or (turns[index - 1].number if index else 0)
        unpaired = turn.answers is None and turn.part != "error"
        if turn.part == "call" or (unpaired and _looks_like_call(turn.text)):
            calls[turn.number] = Call(turn, dict(_ARGUMENT.findall(without_own_output(turn.text))))
        elif answered in calls:
            calls[answered] = replace(calls[answered], result=turn)
        elif unpaired and turn.text.startswith("$ "):
            command = without_own_output(turn.text)[2:].partition("\n")[0]
            calls[turn.number] = Call(replace(turn, speaker="shell"), {"command": command}, turn)
    return list(calls.values())


def files_changed(calls: Sequence[Call]) -> dict[str, int]:
    """Map each changed path to the turn that first changed it."""
    changed: dict[str, int] = {}
    for call in calls:
        edits = EDITOR.search(call.tool) or "*** Begin Patch" in call.turn.text
        if not edits or not call.succeeded or call.arguments.get("command") == "view":
            continue
        paths = [call.arguments[name] for name in PATH_ARGUMENTS if name in call.arguments]
        for path in paths[:1] or PATCHED.findall("\n".join(call.arguments.values())):
            if path.strip() and "\n" not in path and path in call.turn.text:
                changed.setdefault(path.strip(), call.turn.number)
    return changed


def files_read(calls: Sequence[Call]) -> dict[str, int]:
    """Map each path that was read to the turn that first read it."""
    read: dict[str, int] = {}
    for call in calls:
        reads = _READER.fullmatch(call.tool) or call.arguments.get("command") == "view"
        path = next((call.arguments[name].strip() for name in PATH_ARGUMENTS if name in call.arguments), "")
        if reads and path and "\n" not in path and call.result and call.result.part != "error":
            read.setdefault(path, call.turn.number)
    return read


def _string_value(literal: str) -> str:
    with contextlib.suppress(ValueError):
        return str(json.loads(literal))
    return literal[1:-1]


def _looks_like_call(text: str) -> bool:
    return text.startswith(tuple(f"{name}: " for name in ("command", "cmd", *PATH_ARGUMENTS)))
