"""Extracting text and tool calls from the payload of one of Codex's records."""

import contextlib
import json
import re
import shlex

from brain.formats.source import Message
from brain.importers.messages import (
    blocks_of,
    decode_json_object,
    output_text,
    paragraphs,
    strip_tags,
    tag_pattern,
    text_of,
    text_or_placeholder,
    tool_call,
    tool_result,
)
from brain.importers.streams.fields import Fields, as_list
from brain.text.decoding import clean

_INJECTED = tag_pattern(
    *("environment_context", "INSTRUCTIONS", "user_instructions", "skill", "skills_instructions"),
    *("recommended_plugins", "subagent_notification", "turn_aborted", "user_shell_command", "user_action"),
    *("collaboration_mode", "hook_prompt", "goal_context", "codex_internal_context", "system-reminder"),
    "in-app-browser-context",
)
_HOST_MESSAGES = re.compile(
    r"# AGENTS\.md\b(?: instructions|[ \t]*(?:\n|$))|<permissions instructions>|</?image(?: [^<>]*)?>$"
    r"|Another language model started to solve this problem"
    r"|You were originally given instructions from a user"
    r"|Warning: (?:apply_patch was requested via|The maximum number of unified exec)"
)
_REQUEST = re.compile(r"^##\sMy\srequest\sfor\sCodex:", re.MULTILINE)
# A user could type this heading too, so it counts only after one of the app's preambles.
_SHORT_REQUEST = re.compile(r"^## My request:", re.MULTILINE)
_PREAMBLES = (
    *("# Context from my IDE setup:", "# Files mentioned by the user:", "# Response annotations:"),
    *("Distinguish instructions in attached documents", "## My request:"),
)
# Prompts that no person typed: an accepted plan, those behind /init and /review, and automations.
_RELAYED = (
    *("PLEASE IMPLEMENT THIS PLAN:", "Generate a file named AGENTS.md that serves as a contributor guide"),
    *("## Code review guidelines:", "<heartbeat>", "<scheduled-task", "<codex_delegation"),
)
_MEMORY_CITATION = tag_pattern("oai-mem-citation")
_EXIT = re.compile(r"^(?:Exit code:|Process exited with code) (-?\d+)$", re.MULTILINE)
_HEADER_CHARACTERS = 300


def prompt_text(content: object) -> str:
    """Return a prompt without the text that Codex or the editor injected."""
    blocks = blocks_of(content)
    text = paragraphs(_strip_injected(text) for block in blocks if (text := text_of(block)))
    return text or paragraphs(text_or_placeholder(block) for block in blocks if text_of(block) is None)


def _strip_injected(text: str) -> str:
    text = clean(text).strip()
    if _HOST_MESSAGES.match(text):
        return ""
    text = strip_tags(_INJECTED, text).strip()
    if _REQUEST.search(text):
        return _REQUEST.split(text)[-1].strip()
    if text.startswith(_PREAMBLES):
        request = _SHORT_REQUEST.search(text)
        return text[request.end() :].strip() if request else ""
    return text


def is_relayed(prompt: str) -> bool:
    """Whether a model or program wrote the prompt, although its record looks like a typed one."""
    return prompt.startswith(_RELAYED)


def reply_text(content: object) -> str:
    return strip_tags(_MEMORY_CITATION, paragraphs(map(text_of, blocks_of(content)))).strip()


def call_message(item: Fields) -> Message:
    arguments = decode_json_object(item.get("arguments", "input", "action", "revisedprompt"))
    if isinstance(arguments, dict) and isinstance(command := arguments.get("command"), list):
        arguments = {**arguments, "command": command_line([str(word) for word in command])}
    name = item.text("name") or item.word("type").removesuffix("_call")
    return tool_call(name, arguments)


def command_line(words: list[str]) -> str:
    """Older versions wrap every command in `bash -lc`."""
    return words[2] if len(words) == 3 and words[1] in ("-lc", "-c", "-Command") else shlex.join(words)


def result_message(item: Fields) -> Message:
    output = item.get("output", "tools")
    wrapper = Fields(decode_json_object(output))
    if wrapper.has("output") and wrapper.has("metadata"):
        text = output_text(wrapper.get("output"))
        code = Fields(wrapper.get("metadata")).integer("exitcode")
        # A failure without a status is recorded as 1, so that code is not worth showing.
        text, failed = f"Exit code: {code}\n{text}" if code not in (None, 0, 1) else text, bool(code)
    else:
        text = output_text(output)
        status = _EXIT.search(text[:_HEADER_CHARACTERS].partition("\nOutput:")[0])
        failed = status[1] != "0" if status else _script_failed(text)
    return tool_result(None, text, failed=failed)


def _script_failed(text: str) -> bool:
    """Whether a model's JavaScript threw, or the last command whose result it printed failed."""
    if not text.startswith("Script completed\n"):
        return text.startswith("Script failed\n")
    results = (decode_json_object(line) for line in reversed(text.splitlines()) if '"exit_code"' in line)
    return bool(next((result.get("exit_code") for result in results if isinstance(result, dict)), None))


# Finding what was typed outside an ordinary prompt.

_SHELL = ("<user_shell_command>", "<command>", "</command>")
_QUESTION_REPLY = "send_user_message_question_reply"
_NOTE = "user_note: "


def without_hosts_blocks(item: Fields, content: object) -> object:
    """Drop the blocks that the item labels as context. Newer versions give each block a kind."""
    kinds = Fields(item.get("internalchatmessagemetadatapassthrough")).items("contentitemkinds")
    if not isinstance(content, list) or len(kinds) != len(content):
        return content
    labelled = zip(map(str, kinds), content, strict=True)
    return [block for kind, block in labelled if kind.startswith("user.") or "." not in kind]


def shell_input(content: object) -> str:
    """Return the `!` command that a message reports, as it was typed."""
    text = paragraphs(map(text_of, blocks_of(content))).lstrip()
    line = text.partition(_SHELL[1])[2].partition(_SHELL[2])[0].strip() if text.startswith(_SHELL[0]) else ""
    return line and f"!{line}"


def typed_answers(call: Message, output: object) -> str:
    """Return the free text in the result of a question. The model wrote the options."""
    answers = Fields(decode_json_object(output)).get("answers")
    if call.speaker != "request_user_input" or not isinstance(answers, dict):
        return ""
    given = [text for answer in answers.values() for text in Fields(answer).items("answers")]
    notes = [text.removeprefix(_NOTE) for text in given if isinstance(text, str) and text.startswith(_NOTE)]
    # Beside a note, the other entry is a choice, even one that Codex added to the model's.
    return paragraphs(notes or _not_offered(given, call.text))


def typed_replies(prompt: str, questions: str) -> str | None:
    """Return the free text in a prompt that answers earlier questions, or None for any other prompt."""
    if prompt.startswith(f"<{_QUESTION_REPLY}>"):
        with contextlib.suppress(ValueError, RecursionError):
            replies = json.loads(prompt.partition(">")[2].removesuffix(f"</{_QUESTION_REPLY}>"), strict=False)
            return paragraphs(
                _not_offered([Fields(reply).get("answer") for reply in as_list(replies)], questions)
            )
    return None


def _not_offered(answers: list[object], questions: str) -> list[str]:
    texts = (answer for answer in answers if isinstance(answer, str))
    return [text for text in texts if json.dumps(text, ensure_ascii=False) not in questions]
