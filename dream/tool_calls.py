"""A session's tool calls, each with its result, and the commands and changed files among them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from brain.formats.session import Session, Turn
from brain.text.own_output import without_own_output

_ARGUMENT = re.compile(r"^(\w+): ?(.*(?:\n  .*)*)", re.MULTILINE)
_SHELL = re.compile(r"bash|shell|terminal|exec|command|^sh$|^run$", re.IGNORECASE)
_EDITOR = re.compile(r"edit|write|patch|replace|create_?file", re.IGNORECASE)
_PATH_ARGUMENTS = ("file_path", "path", "notebook_path", "filePath", "target_file", "filename", "file")
_PATCHED = re.compile(r"\*\*\* (?:Add|Update|Delete) File: ([^\n\\]+)")
_REFUSAL = re.compile(
    r"^\W*(?:error|failed|tool_use_error)|doesn't want to proceed|\b(?:denied|rejected|interrupted)\b",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Call:
    turn: Turn
    arguments: dict[str, str]
    result: Turn | None = None

    @property
    def tool(self) -> str:
        return self.turn.speaker or ""

    @property
    def command(self) -> str:
        """The command line, if a shell was called."""
        line = self.arguments.get("command") or self.arguments.get("cmd") or ""
        return line if _SHELL.search(self.tool or "shell") else ""

    @property
    def succeeded(self) -> bool:
        """A call that was denied, cut short or never answered has not."""
        if self.result is None or self.result.part == "error":
            return False
        return not _REFUSAL.search(self.result.text[:200].partition("\n")[0])


def calls_of(session: Session) -> list[Call]:
    """Each live call with its result. Where the source pairs none, a turn that names a command is a call."""
    calls: dict[int, Call] = {}
    for turn in session.turns:
        if turn.role != "tool" or not turn.live:
            continue
        answered = turn.answers or turn.number - 1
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
    """Each path, with the turn that first changed it."""
    changed: dict[str, int] = {}
    for call in calls:
        if not _EDITOR.search(call.tool) or not call.succeeded or call.arguments.get("command") == "view":
            continue
        named = [call.arguments[name] for name in _PATH_ARGUMENTS if name in call.arguments]
        for path in named[:1] or _PATCHED.findall("\n".join(call.arguments.values())):
            if path.strip() and "\n" not in path and path in call.turn.text:
                changed.setdefault(path.strip(), call.turn.number)
    return changed


def _looks_like_call(text: str) -> bool:
    return text.startswith(tuple(f"{name}: " for name in ("command", "cmd", *_PATH_ARGUMENTS)))
