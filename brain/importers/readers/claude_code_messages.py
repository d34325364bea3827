"""Extracting the messages from one of Claude Code's records, and deciding who wrote each prompt."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any

from brain.errors import FormatError
from brain.formats.session import NO_BRANCH, Role, ToolPart
from brain.formats.source import Message
from brain.importers.messages import call_text, output_text, paragraphs, typed_answer
from brain.importers.readers.claude_code_injections import (
    INTERRUPTION,
    is_denial,
    is_hook_notice,
    is_relayed,
    split_feedback,
    split_plan,
    typed_command,
    typed_part,
    without_reminders,
)
from brain.importers.report import Report
from brain.importers.streams.fields import Fields, as_list
from brain.importers.wrappers import with_wrappers_apart

_MEDIA = ("image", "document")
_PROMPT_MARKS = ("promptsource", "origin", "permissionmode", "attachment", "tooluseresult")
_THINKING = ("thinking", "redacted_thinking")
_HIDDEN_IN_HOME = re.compile(r"(?:/root|.*[/\\](?:home|Users)[/\\][^/\\]+)[/\\]\.")


@dataclass(slots=True)
class Authors:
    """What a log shows about who writes its prompts."""

    has_terminal: bool = False
    """Whether the log has a record that only an interactive session writes."""
    _has_person: bool = False
    _has_program: bool = False
    _marking: set[str | None] = field(default_factory=set)
    """The versions that were seen to mark their prompts."""

    def state(self) -> list[object]:
        return [self.has_terminal, self._has_person, self._has_program, list(self._marking)]

    @classmethod
    def from_state(cls, state: list[Any]) -> "Authors":
        return cls(state[0], state[1], state[2], set(state[3]))

    def observe(self, record: Fields) -> None:
        self.has_terminal = self.has_terminal or _is_from_terminal(record)
        self._has_person = self._has_person or _is_marked_human(record)
        if (record.has("promptsource") or _is_from_terminal(record)) and (version := record.text("version")):
            self._marking.add(version)
        if entry := record.word("entrypoint"):
            self._has_program = entry.startswith("sdk")
        else:
            self._has_program = not self.has_terminal and _is_in_program_folder(record)

    def role(self, record: Fields) -> Role:
        """Return `user` if a person wrote the prompt, and `agent` if a model or program did."""
        origin = _origin(record)
        if record.flag("issidechain") or origin.has("sendertaskid"):
            return "agent"
        # Editors and desktop apps relay a person's prompt through the SDK, and mark it as human.
        if kind := origin.word("kind"):
            return "user" if kind == "human" else "agent"
        if source := record.word("promptsource"):
            return "agent" if source in ("sdk", "system") else "user"
        return "agent" if self._has_program and not self._has_person else "user"

    def lacks_mark(self, record: Fields) -> bool:
        """Whether this version marks the prompts that are submitted, and has not marked this one."""
        is_marked = _is_from_terminal(record) or record.has(*_PROMPT_MARKS)
        # Between the terminal's marks and the sources, an editor's prompts had only its entry point.
        is_marked = is_marked or record.word("entrypoint") not in ("", "cli")
        return not is_marked and record.text("version") in self._marking


def _origin(record: Fields) -> Fields:
    return Fields(record.get("origin") or Fields(record.get("attachment")).get("origin"))


def _is_marked_human(record: Fields) -> bool:
    is_human = record.has("origin", "attachment") and _origin(record).word("kind") == "human"
    return is_human or record.word("promptsource") == "typed"


def _is_from_terminal(record: Fields) -> bool:
    """Before there were origins, what passed through the terminal's input box carried its state."""
    return record.has("thinkingmetadata", "todos")


def _is_in_program_folder(record: Fields) -> bool:
    """Whether the session runs where plugins run theirs: in a hidden folder of the home, outside Git."""
    folder = record.text("cwd") or ""
    if not ("/." in folder or "\\." in folder) or record.text("gitbranch") not in (None, NO_BRANCH):
        return False
    # Version 1 has no sign of a terminal to tell a person's session by.
    is_telling = not (record.text("version") or "1.").startswith(("0.", "1."))
    return is_telling and bool(_HIDDEN_IN_HOME.match(folder) or folder.startswith(f"{Path.home()}/."))


@dataclass(slots=True)
class Dialogue:
    """Reads one conversation's records in order, matching tool results to their calls."""

    report: Report
    authors: Authors
    lacks_call: bool = False
    """Whether a result has answered a call that was not read."""
    _calls: dict[str | None, Message] = field(default_factory=dict)

    def messages(
        self, record: Fields, record_kind: str, blocks: list[Fields], time: datetime | None
    ) -> list[Message]:
        """Return the messages in a record's blocks. Raises FormatError for a block without content."""
        messages: list[Message] = []
        uuid, branch = record.text("uuid"), record.text("gitbranch")
        is_result = len(blocks) == 1 and blocks[0].get("type") == "tool_result"
        is_prompt = record_kind != "assistant" and not is_result and not _is_hosts(record, blocks)
        for index, block in enumerate(blocks):
            # Key by block index, not message index, so that keys do not depend on which blocks are dropped.
            base = Message("event", "", time=time, key=uuid and f"claude-code:{uuid}:{index}", branch=branch)
            kind, text = block.word("type"), block.get("text")
            if kind == "text" and not isinstance(text, str):
                raise FormatError(f'a text block has {text!r:.60} for its "text"')
            if kind.endswith("tool_use"):
                messages.append(self._call(block, base))
            elif kind.endswith("tool_result"):
                messages += self._result(record, block, base)
            elif kind == "text" and is_prompt:
                # A person's text is one block, so a mark on the record does not vouch for those before it.
                is_last = not any(later.has("text") for later in islice(blocks, index + 1, None))
                messages += self.prompt(record, replace(base, text=str(text)), is_last=is_last)
            elif kind == "text":
                messages += _reply(record, str(text), base)
            elif kind in _MEDIA and is_prompt:
                messages.append(replace(base, role=self.authors.role(record), text=f"[{kind}]"))
            elif kind not in (*_MEDIA, *_THINKING):
                self.report.unknown(block.text("type"), block)
        return messages

    def prompt(self, record: Fields, raw: Message, *, is_last: bool = True) -> list[Message]:
        """Return the messages in the text of a prompt."""
        role, is_vouched = self.authors.role(record), is_last and _is_marked_human(record)
        if command := typed_command(raw.text):
            return [replace(raw, role=role, text=paragraphs([command, typed_part(raw.text)]))]
        text, messages = typed_part(raw.text), []
        if is_hook_notice(text) and not (is_vouched or _is_from_terminal(record)):
            return [replace(raw, role="event", text=text)]
        if interruption := INTERRUPTION.match(text):
            messages.append(replace(raw, role="event", text=interruption[0]))
            text, raw = text[interruption.end() :].strip(), _said(raw, role, "")
        if record.has("plancontent") or is_relayed(text):
            plan, feedback = split_plan(text)
            messages += [replace(raw, role="agent", text=plan), _said(raw, role, feedback)]
        else:
            prompt = [replace(raw, role="agent" if self.authors.lacks_mark(record) else role, text=text)]
            messages += prompt if is_vouched else with_wrappers_apart(prompt)
        return [message for message in messages if message.text]

    def _call(self, block: Fields, base: Message) -> Message:
        identity = block.text("id")
        text, key = call_text(block.get("input")), base.key or identity
        call = Message("tool", text, block.text("name"), base.time, key, "call", branch=base.branch)
        self._calls[identity] = call
        return call

    def _result(self, record: Fields, block: Fields, base: Message) -> Iterator[Message]:
        text = without_reminders(output_text(block.get("content"), _result_block_text)).rstrip()
        call = self._calls.get(block.text("tooluseid"))
        tool, answers = (call.speaker, call.key) if call else (None, None)
        self.lacks_call |= not call
        failed, typed = block.flag("iserror"), ""
        if failed and (record.text("tooldenialkind") or is_denial(text)):
            notice, typed = split_feedback(text)
            # A dismissed question has no box for a reason: Claude Code writes one in the user's name.
            if tool == "AskUserQuestion" or record.get("feedbacktyped") is False:
                notice, typed = text, ""
            elif record.flag("feedbacktyped"):
                typed = record.text("userfeedback") or typed
            yield replace(base, text=notice, speaker=tool, answers=answers)
        elif INTERRUPTION.fullmatch(text):
            yield replace(base, text=text, speaker=tool, answers=answers)
        else:
            part: ToolPart = "error" if failed else "result"
            yield Message("tool", text, tool, base.time, base.key, part, answers, branch=base.branch)
            typed = _typed_answers(Fields(record.get("tooluseresult")))
        if typed:
            yield _said(base, self.authors.role(record), typed)


def _said(carrier: Message, role: Role, text: str) -> Message:
    """Build a message for user input that arrived inside another message."""
    key = carrier.key and f"{carrier.key}:said"
    return Message(role, text, time=carrier.time, key=key, branch=carrier.branch)


def _is_hosts(record: Fields, blocks: list[Fields]) -> bool:
    """Whether the record shows that its text is Claude Code's own."""
    if record.flag("ismeta") or record.flag("iscompactsummary") or record.has("sourcetooluseid"):
        return True
    attachment = Fields(record.get("attachment"))
    if attachment.flag("ismeta") or attachment.word("commandmode") not in ("", "prompt", "bash"):
        return True
    if record.word("rowsource") == "harness":
        return not any(INTERRUPTION.match(block.text("text") or "") for block in blocks)
    if len(blocks) < 2 or not blocks[0].word("type").endswith("tool_result"):
        return False
    # Text beside a tool's result is what the user added to their approval, if they were asked for one.
    decider = Fields(record.get("permissiondecision")).word("source") or "user"
    loads_tools = any(Fields(part).word("type") == "tool_reference" for part in blocks[0].items("content"))
    return loads_tools or not decider.startswith("user")


def _typed_answers(result: Fields) -> str:
    """Return the answers and notes typed in reply to multiple-choice questions."""
    answers, annotations = result.get("answers"), result.get("annotations")
    if not isinstance(answers, dict):
        return ""
    typed = []
    for question in map(Fields, result.items("questions")):
        asked = question.text("question")
        typed.append(typed_answer(question, answers.get(asked)))
        notes = Fields(annotations.get(asked)).text("notes") if isinstance(annotations, dict) else None
        if notes and notes != typed[-1]:
            typed.append(notes)
    return paragraphs([*typed, result.text("response")])


def blocks_in(record: Fields, kind: str) -> list[Fields]:
    if kind in ("user", "assistant"):
        content = Fields(record.get("message")).get("content")
    elif kind == "attachment":
        content = _attached_prompt(record)
    elif kind == "system" and record.word("subtype") == "local_command":
        content = command if typed_command(command := record.text("content") or "") else []
    else:
        return []
    if not isinstance(content, str | list | dict):
        raise FormatError(f'the {kind} record has no "content" that is text or a list of blocks')
    return [
        Fields({"type": "text", "text": block} if isinstance(block, str) else block)
        for block in as_list(content)
    ]


def _attached_prompt(record: Fields) -> object:
    """Return a prompt that arrived while the agent was busy."""
    attachment = Fields(record.get("attachment"))
    if attachment.word("type") != "queued_command":
        return attachment.get("prompt") or [] if _is_marked_human(record) else []
    prompt = attachment.get("prompt")
    return f"!{prompt}" if attachment.word("commandmode") == "bash" and isinstance(prompt, str) else prompt


def _reply(record: Fields, text: str, base: Message) -> Iterator[Message]:
    if record.word("type") != "assistant" or record.flag("ismeta") or record.flag("iscompactsummary"):
        return
    if record.flag("isapierrormessage"):
        yield replace(base, text=text)
    elif (
        text.strip() not in ("", "(no content)")
        and Fields(record.get("message")).text("model") != "<synthetic>"
    ):
        yield replace(base, role="assistant", text=text)


def _result_block_text(block: Fields) -> str | None:
    """Return a result block's text. In Claude Code, a block of any type can have text."""
    if isinstance(text := block.get("text"), str):
        return text
    return f"[{block.word('type')}]" if block.word("type") in _MEDIA else None
