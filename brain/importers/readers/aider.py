"""Reader for Aider's chat history, a Markdown file to which each run appends a chat.

Aider starts its own lines with `> ` and its input with `#### `, and ends both with two spaces. A reply is
written as it is, so it may hold such lines too. Input also includes what Aider hands to a second model.
"""

import contextlib
import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from typing import Literal, NamedTuple

from brain.errors import FormatError
from brain.formats.session import Role
from brain.formats.source import Notice, SourceSession
from brain.hosts.aider import HEADING, HISTORY
from brain.importers.checkouts import place_of
from brain.importers.dialogue import Dialogue
from brain.importers.messages import digest
from brain.importers.report import Report
from brain.importers.streams.archives import contents
from brain.importers.streams.records import stream_encoding, text_chunks, text_lines
from brain.text.decoding import guess_note

_START = re.compile(rf"\ufeff?{HEADING} (\d{{4}}-\d\d-\d\d \d\d:\d\d:\d\d)\s*")
_BREAK = "  "
_USAGE = "> Tokens: "
_COMMAND = re.compile(r"(!|/[a-z][a-z-]*(?=\s|$))\s*(.*)", re.DOTALL)
_SHELL_COMMANDS = {"!": "", "/run": "", "/test": "", "/git": "git "}
_CONFIRMATION = re.compile(r".{0,1000}\? \(Y\)es/\(N\)o.{0,100}\]: \w+")
_EVENTS = ("Commit ", "Removed: ", "^C KeyboardInterrupt")
_REASONING = re.compile(r"\A<(think[\w-]*|reasoning)>.*?</\1>", re.DOTALL)


class _Block(NamedTuple):
    kind: Literal["input", "output", "reply"]
    lines: list[str]


def read_file(path: Path) -> Iterator[SourceSession | Notice]:
    report = Report(path, "Aider")
    folder = path.absolute().parent if path.name == HISTORY else None
    role: Role = "user"
    if folder and _is_from_a_clone(folder):
        role = "agent"
        report.note(
            "it is committed in a cloned repository, so none of it counts as your word; "
            f"if it is yours, run `git rm --cached {HISTORY}` and import it again"
        )
    for content in contents(path):
        encoding = stream_encoding(content.blocks)
        for start, lines in _chats(text_lines(text_chunks(content.blocks, encoding)), report):
            try:
                yield from report.if_has_dialogue(_session(start, lines, role, folder))
            except FormatError as error:
                report.lose(error)
        if note := guess_note(encoding):
            report.note(note)
    yield from report.notices()


def _is_from_a_clone(folder: Path) -> bool:
    """Thousands of public repositories have their author's history in them."""
    checkout = place_of(folder.as_posix()).checkout
    if checkout and checkout.cloned_from and (index := Path(checkout.root, ".git", "index")).is_file():
        return f"{HISTORY.removeprefix('.aider')}\0".encode() in index.read_bytes()
    return False


def _chats(lines: Iterator[str], report: Report) -> Iterator[tuple[str, list[str]]]:
    """Yield each chat's start and lines. A file that lost its beginning has a first chat with no start."""
    start, chat = "", list[str]()
    report.place = "line 1"
    for number, line in enumerate(lines, 1):
        if heading := _START.fullmatch(line):
            yield start, chat
            start, chat, report.place = heading[1], [], f"line {number}"
        else:
            chat.append(line.removesuffix("\n"))
    yield start, chat


def _session(start: str, lines: list[str], role: Role, folder: Path | None) -> SourceSession:
    blocks = _blocks(lines)
    first = next((block.lines for block in blocks if block.kind == "input"), None)
    if first is None and not start and any(block.kind == "reply" for block in blocks):
        raise FormatError(f'this text is not part of a chat, which starts with "{HEADING}"')
    # Runs in two projects may start in the same second.
    opening = digest(*" ".join(first or ()).split())[:6]
    identifier = f"{re.sub('[-:]', '', start).replace(' ', '-') or 'chat'}-{opening}"
    dialogue, started = Dialogue(identifier), None
    with contextlib.suppress(ValueError, OverflowError, OSError):
        started = datetime.fromisoformat(start).astimezone()
    for number, block in enumerate(blocks):
        text = "\n".join(block.lines).strip()
        if block.kind == "reply":
            dialogue.say("assistant", _REASONING.sub("", text))
        elif block.kind == "output":
            _add_output(block.lines, dialogue)
        elif not _is_aiders_input(text, blocks[max(number - 2, 0) : number]):
            _add_input(text, blocks[number + 1 : number + 2], role, dialogue)
    return SourceSession(
        "aider",
        identifier,
        dialogue.messages(),
        started=started,
        folder=folder.as_posix() if folder else None,
    )


def _blocks(lines: list[str]) -> list[_Block]:
    """Raises FormatError if the user's input cannot be told from the headings of replies."""
    # An editor or a commit hook may have trimmed the lines.
    end = _BREAK if any(line.startswith(("> ", "#### ")) and line.endswith(_BREAK) for line in lines) else ""
    filled = [line for line in lines if line.strip()]
    # Since mid-2024 Aider reports its usage after each reply, so input never directly follows a reply.
    closes_replies = any(
        line.startswith(_USAGE) and not (before.startswith((">", "####")) and before.endswith(end))
        for before, line in pairwise(filled)
    )
    blocks, is_adjacent, is_open = [_Block("output", [])], False, False
    quotes = _quotes(lines) if closes_replies else set()
    for number, line in enumerate(lines):
        last = blocks[-1]
        if not line.strip() and not is_open:
            is_adjacent = False
            last.lines.extend([""] * (last.kind == "reply"))
            continue
        is_input = f"{line} ".startswith("#### ") and line.endswith(end)
        if is_input and last.kind == "input" and is_adjacent:
            last.lines.append(line[5:].removesuffix(end))
            continue
        awaits_reply = last.kind == "reply" or (last.kind == "input" and _is_prompt(last.lines))
        is_output = line.startswith(">") and line.endswith(end) and not (awaits_reply and number in quotes)
        if last.kind == "reply" and closes_replies and not end:
            is_output = line.startswith((_USAGE, "> ^C"))
        if is_input and not (closes_replies and awaits_reply) and not (is_adjacent and is_open):
            if last.kind == "reply" and not end:
                raise FormatError("the chat's lines were trimmed, so prompts cannot be told from headings")
            block, is_open = _Block("input", [line[5:].removesuffix(end)]), False
        # A reply starts after an empty line, so anything closer is more of Aider's output.
        elif is_open or (is_adjacent and last.kind != "reply") or is_output:
            block = _Block("output", [line.removeprefix("> ").rstrip() if line.startswith("> ") else ""])
            is_open = not line.endswith(end)
        else:
            block = _Block("reply", [line])
        if block.kind == last.kind != "input":
            last.lines.extend(block.lines)
        else:
            blocks.append(block)
        is_adjacent = True
    return blocks


def _quotes(lines: list[str]) -> set[int]:
    """Find the runs of `>` lines that cannot end a reply: they report no usage, and no input follows."""
    quotes, is_quote, before_input = set(), False, True
    for number, line in reversed(list(enumerate(lines))):
        if not line.startswith(">"):
            before_input = line.startswith("####") if line.strip() else before_input
            is_quote = not before_input
            continue
        is_quote, before_input = is_quote and not line.startswith(_USAGE), False
        if is_quote:
            quotes.add(number)
    return quotes


def _is_prompt(lines: Sequence[str]) -> bool:
    text = "\n".join(lines).strip()
    return not (text == "<blank>" or _COMMAND.match(text) or _CONFIRMATION.fullmatch(text))


def _is_aiders_input(text: str, before: Sequence[_Block]) -> bool:
    """Whether this is an architect's reply for the editor, a linter's errors, or `/help` with the manual."""
    if text == "<blank>" or _CONFIRMATION.fullmatch(text):
        return True
    for block in before:
        earlier = "\n".join(block.lines).strip()
        if block.kind == "reply" and _REASONING.sub("", earlier).split() == text.split():
            # The user may well answer "OK" with "OK".
            return len(text.split()) > 1
        if block.kind == "input" and earlier.startswith("/help ") and before[-1].kind != "reply":
            return earlier.removeprefix("/help ").strip() in text
    last_line = before[-1].lines[-1] if before and before[-1].lines else ""
    return last_line.startswith("Fix lint errors in ") and last_line.endswith((" y", " yes"))


def _add_input(text: str, after: Sequence[_Block], role: Role, dialogue: Dialogue) -> None:
    command = _COMMAND.match(text)
    if not command:
        dialogue.say(role, text)
    elif command[1] in _SHELL_COMMANDS and command[2]:
        dialogue.say(role, text)
        dialogue.call("shell", {"command": _SHELL_COMMANDS[command[1]] + command[2]})
    # `/ask` and its kind log their argument again, as the prompt.
    elif command[2] and ("input", command[2]) not in (
        (kind, "\n".join(lines).strip()) for kind, lines in after
    ):
        dialogue.say(role, text)


def _add_output(lines: Sequence[str], dialogue: Dialogue) -> None:
    """Keep what Aider did. The rest is settings, costs, questions, and a command line that may have keys."""
    for line in lines:
        if (path := line.removeprefix("Applied edit to ")) != line:
            dialogue.call("edit", {"path": path})
            dialogue.result(line)
        elif (command := line.removeprefix("Running ")) != line:
            dialogue.call("shell", {"command": command})
        elif line.startswith(_EVENTS):
            dialogue.say("event", line)
