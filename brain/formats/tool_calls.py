"""Extract a session's tool calls, the files that they touched, and the steps of their shell commands."""

import contextlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from brain.formats.session import Session, Turn
from brain.text.own_output import without_own_output

_ARGUMENT = re.compile(r"^(\w+): ?(.*(?:\n  .*)*)", re.MULTILINE)
_SHELL = re.compile(r"bash|shell|terminal|exec|command|^sh$|^run$", re.IGNORECASE)
_EDITOR = re.compile(r"edit|write|patch|replace|create_?file", re.IGNORECASE)
_READER = re.compile(r"(?:notebook|open_)?(?:read|view)(?:_?file)?", re.IGNORECASE)
_PATH_ARGUMENTS = (
    "absolute_path",
    "file_path",
    "path",
    "notebook_path",
    "filePath",
    "target_file",
    "filename",
    "file",
)
_PATCHED = re.compile(r"\*\*\* (?:Add|Update|Delete) File: ([^\n\\]+)")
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
        if not _SHELL.search(self.tool or "shell"):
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
    """Map each changed path to the turn that first changed it."""
    changed: dict[str, int] = {}
    for call in calls:
        edits = _EDITOR.search(call.tool) or "*** Begin Patch" in call.turn.text
        if not edits or not call.succeeded or call.arguments.get("command") == "view":
            continue
        paths = [call.arguments[name] for name in _PATH_ARGUMENTS if name in call.arguments]
        for path in paths[:1] or _PATCHED.findall("\n".join(call.arguments.values())):
            if path.strip() and "\n" not in path and path in call.turn.text:
                changed.setdefault(path.strip(), call.turn.number)
    return changed


def files_read(calls: Sequence[Call]) -> dict[str, int]:
    """Map each path that was read to the turn that first read it."""
    read: dict[str, int] = {}
    for call in calls:
        reads = _READER.fullmatch(call.tool) or call.arguments.get("command") == "view"
        path = next((call.arguments[name].strip() for name in _PATH_ARGUMENTS if name in call.arguments), "")
        if reads and path and "\n" not in path and call.result and call.result.part != "error":
            read.setdefault(path, call.turn.number)
    return read


def planned_command(tool: str, arguments: Mapping[str, object]) -> str:
    """The command line of a call that has not run yet, or an empty string if the tool is not a shell."""
    line = arguments.get("command") or arguments.get("cmd")
    if isinstance(line, list):
        # Either a program and its arguments, or a shell, its option and a script.
        line = line[-1] if line[1:2] in (["-c"], ["-lc"]) else " ".join(map(str, line))
    return line if isinstance(line, str) and _SHELL.search(tool or "shell") else ""


def planned_edit(tool: str, arguments: Mapping[str, object]) -> tuple[list[str], str, str]:
    """The files that a call is about to change, the text that it takes out, and the text that it puts in."""
    texts = list(_texts(arguments))
    if patch := next((text for _, text in texts if "*** Begin Patch" in text[:_HEADER_CHARACTERS]), ""):
        old, new = ("\n".join(line for line in patch.split("\n") if line[:1] == sign) for sign in "-+")
        return [path.strip() for path in _PATCHED.findall(patch)], old, new
    if not _EDITOR.search(tool or "edit") or arguments.get("command") == "view":
        return [], "", ""
    paths = [text for name, text in texts if name in _PATH_ARGUMENTS and text][:1]
    old = "\n".join(text for name, text in texts if name.startswith("old"))
    new = "\n".join(text for name, text in texts if name.startswith(("new", "content")))
    return (paths, old, new) if paths else ([], "", "")


def _texts(arguments: Mapping[str, object]) -> Iterator[tuple[str, str]]:
    """A call's text arguments by name, including those in a list of edits."""
    for name, value in arguments.items():
        if isinstance(value, str):
            yield name, value
        for item in value if isinstance(value, list) else ():
            if isinstance(item, dict):
                yield from ((key, text) for key, text in item.items() if isinstance(text, str))


def _string_value(literal: str) -> str:
    with contextlib.suppress(ValueError):
        return str(json.loads(literal))
    return literal[1:-1]


def _looks_like_call(text: str) -> bool:
    return text.startswith(tuple(f"{name}: " for name in ("command", "cmd", *_PATH_ARGUMENTS)))


_WORD = r"""(?:[^\s;&|<>()'"\\]|\\.|'[^']*+'|"(?:[^"\\]|\\.)*+")++"""
_TOKEN = re.compile(
    rf"(?P<redirection>\d?(?:&?>>?|<)(?:&[\d-]|[ \t]*{_WORD}))|(?P<comment>#[^\n]*)|(?P<word>{_WORD})"
    r"|(?P<end>&&|\|\||[;\n&])|(?P<pipe>\|&?)|(?P<other>\S)",
    re.DOTALL,
)
_ASSIGNMENT = re.compile(r"\w+=")
_COMPOUND_KEYWORDS = ("for", "while", "until", "if", "case", "function", "{")


@dataclass(frozen=True, slots=True)
class Step:
    """One command of a shell line, without its redirections or the rest of its pipeline."""

    words: tuple[str, ...]
    """The program and its arguments, still quoted."""
    text: str
    """The command as written, including any variable assignments before it."""
    folder: str = ""
    """The directory set by an earlier `cd` in the line."""
    piped: bool = False
    """True if the output was piped, in which case the line's exit status is another command's."""

    @property
    def program(self) -> str:
        return self.words[0].rpartition("/")[2]


def parse_steps(line: str, folder: str = "") -> list[Step]:
    """Split a shell line into commands, without expanding or running anything.

    Parsing stops at a loop, subshell or here-document, because what follows may be data or may never run.
    """
    steps: list[Step] = []
    words: list[re.Match[str]] = []
    piped = False
    for token in _TOKEN.finditer(line := f"{line}\n"):
        kind = token.lastgroup
        if kind == "word" and not piped and token[0] != "\\\n":
            if not words and token[0] in _COMPOUND_KEYWORDS:
                break
            words.append(token)
        elif kind == "pipe":
            piped = True
        elif kind == "other":
            break
        elif kind == "end":
            first = next((i for i, word in enumerate(words) if not _ASSIGNMENT.match(word[0])), len(words))
            argv = tuple(word[0] for word in words[first:])
            if argv[:1] == ("cd",):
                target = strip_quotes(argv[1]) if argv[1:] else "~"
                folder = f"{folder}/{target}" if folder and target[:1] not in "/~$" else target
            elif argv:
                steps.append(Step(argv, line[words[0].start() : words[-1].end()], folder, piped))
            words, piped = [], False
    return steps


def strip_quotes(word: str) -> str:
    return word[1:-1] if len(word) > 1 and word[0] == word[-1] and word[0] in "'\"" else word
