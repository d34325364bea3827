"""Parsing the messages that Cline and Roo Code send to their model.

A `user` message there holds tool results, files, reminders and the editor's state. Text is the user's only
inside one of the host's tags, at a place where the host puts that tag.
"""

import re

from brain.formats.session import Role
from brain.importers.dialogue import Dialogue
from brain.importers.messages import (
    blocks_of,
    decode_json_object,
    output_text,
    strip_tags,
    tag_pattern,
    text_of,
)
from brain.importers.streams.fields import Fields, as_list

_TAG = r"<(task|feedback|answer|user_message)>"
_ANY_TAG = re.compile(_TAG)
_OWN_BLOCK = re.compile(rf"(?:[^\n<]{{0,300}}:\n|\[TASK RESUMPTION\][^<]*)?{_TAG}")
_FEEDBACK = re.compile(rf"The user (?:denied|approved|provided) [^\n<]{{0,200}}:\n{_TAG}")
_RESULT = re.compile(r"\[[a-z]\w*(?: [^\0]{0,5000}?)?\] Result:\s*")
_FAILURE = re.compile(r'The user denied |The tool execution failed|\{"status": ?"(?:denied|error)"')
_STATUS = re.compile(r"\A(?:Command [^\n]{0,300}?[Ee]xit code:? |Command [^\n]*\n+Exit code: )(\d{1,3})\b")
_INSTRUCTIONS = tag_pattern("explicit_instructions")
_THINKING = tag_pattern("thinking", "think")
# Without native tool calls, a model writes one as an element that starts a line and opens with an argument.
_WRITTEN_CALL = re.compile(r"^<([a-z]+(?:_[a-z]+)+)>(?=\s*<)", re.MULTILINE)
_ARGUMENT = re.compile(r"\s*<(\w+)>")
_PATH = re.compile(r"<path>([^<\n]+)</path>")
_SPEAKING_TOOLS = {
    "attempt_completion": "result",
    "ask_followup_question": "question",
    "plan_mode_respond": "response",
    "plan_mode_response": "response",
    "act_mode_respond": "response",
}
"""The tools by which the model talks to the user, and the argument that has its words."""


def typed_in(text: str, pattern: re.Pattern[str] = _OWN_BLOCK) -> str:
    """Return the user's words in a block of text, if it opens as the host's frame for them."""
    text = strip_tags(_INSTRUCTIONS, text).lstrip()
    return _element(text, tag) if (tag := pattern.match(text)) else ""


def _element(text: str, tag: re.Match[str]) -> str:
    """The bodies of mentioned files follow the element, and may hold its closing tag again."""
    closing = f"\n</{tag[1]}>" if text.startswith("\n", tag.end()) else f"</{tag[1]}>"
    inside, closed, _ = text[tag.end() :].partition(closing)
    return inside if closed else ""


class History:
    """Adds the messages of one task to a dialogue."""

    def __init__(self, dialogue: Dialogue, first_role: Role) -> None:
        self._dialogue, self._role = dialogue, first_role
        self._calls: dict[str | None, tuple[str, Fields]] = {}
        """The name and arguments of the last reply's calls, by id."""

    def add_reply(self, content: object) -> None:
        self._calls.clear()
        for block in blocks_of(content):
            if block.kind("type") == "tooluse":
                self._call(block.text("name") or "tool", block.get("input"), block.text("id"))
            text, name, arguments = _split_call(strip_tags(_THINKING, text_of(block) or ""))
            self._dialogue.say("assistant", text)
            if name:
                self._call(name, arguments, None)

    def add_request(self, content: object) -> None:
        is_result = False
        # A tool's output may open with one of the tags, under a header that is not recognised.
        is_output_due = any(name not in _SPEAKING_TOOLS for name, _ in self._calls.values())
        for block in blocks_of(content):
            text = text_of(block) or ""
            if block.kind("type") == "toolresult":
                output = output_text(block.get("content"))
                output = output[header.end() :] if (header := _RESULT.match(output)) else output
                self._result(output, block.text("tooluseid"), failed=block.flag("iserror"))
                is_output_due = False
                continue
            # A result follows its header, in the same block or the next.
            if not is_result and (header := _RESULT.match(text)):
                is_result, text = True, text[header.end() :]
            if is_result and text:
                is_result = is_output_due = False
                self._result(text, None)
            elif not (is_output_due and _ANY_TAG.match(text.lstrip())):
                self._say(typed_in(text))
        self._role = "user"

    def _say(self, text: str) -> None:
        self._dialogue.say(self._role, text)

    def _call(self, name: str, arguments: object, identifier: str | None) -> None:
        fields = Fields(arguments)
        self._calls[identifier] = name, fields
        if name in _SPEAKING_TOOLS:
            self._dialogue.say("assistant", fields.text(_SPEAKING_TOOLS[name]))
            return
        if isinstance(arguments, dict):
            nested = _PATH.search(fields.text("args") or "")
            path = nested[1] if nested else fields.text("absolutepath")
            arguments = ({"path": path} if path else {}) | arguments
        # The work record knows an edit by the tool's name.
        is_edit = name in ("apply_diff", "insert_content")
        self._dialogue.call(f"edit ({name})" if is_edit else name, arguments, identifier)

    def _result(self, text: str, identifier: str | None, *, failed: bool = False) -> None:
        # Cline may answer a native call with plain text.
        identifier = identifier if identifier in self._calls else next(reversed(self._calls), None)
        name, arguments = self._calls.get(identifier, ("", Fields(None)))
        if name in _SPEAKING_TOOLS:
            answer = _element(text, tag).strip() if (tag := _ANY_TAG.search(text)) else ""
            self._dialogue.say("event" if is_offered(answer, arguments) else "user", answer)
            return
        status = _STATUS.match(text)
        failed = failed or bool(_FAILURE.match(text))
        self._dialogue.result(text, identifier, failed=failed, status=int(status[1]) if status else None)
        verdict = Fields(
            decode_json_object(text.partition("\n")[0]) if text.startswith('{"status"') else None
        )
        has_feedback = verdict.word("status") in ("denied", "approved", "guidance")
        self._say((has_feedback and verdict.text("feedback")) or typed_in(text, _FEEDBACK))


def is_offered(answer: str, question: Fields) -> bool:
    """Whether an answer is one of the question's options, which the model wrote."""
    for option in as_list(question.get("options", "suggest", "followup")):
        text = option if isinstance(option, str) else Fields(option).text("answer", "text") or ""
        if text.strip() == answer or f'"{answer}"' in text or f">{answer}</suggest>" in text:
            return True
    return False


def _split_call(text: str) -> tuple[str, str, dict[str, str]]:
    """Return a reply's text, and the name and arguments of a call written in it, which ends it."""
    call = _WRITTEN_CALL.search(text)
    if not call or (end := text.find(f"</{call[1]}>", call.end())) < 0:
        return text, "", {}
    body, position, arguments = text[call.end() : end], 0, {}
    while (tag := _ARGUMENT.match(body, position)) and (close := body.find(f"</{tag[1]}>", tag.end())) >= 0:
        arguments[tag[1]], position = body[tag.end() : close].strip(), close + len(f"</{tag[1]}>")
    return text[: call.start()], call[1], arguments
