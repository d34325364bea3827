"""What one payload of a Codex rollout says."""

import re
import shlex

from brain.importers.messages.blocks import blocks_of, output_text, paragraphs, shown, text_of, unquoted
from brain.importers.messages.tags import spans_of, without
from brain.importers.messages.tool_calls import tool_call, tool_result
from brain.importers.source import Message
from brain.importers.streams.fields import Fields
from brain.text.decoding import clean

_INJECTED = spans_of(
    *("environment_context", "INSTRUCTIONS", "user_instructions", "skill", "skills_instructions"),
    *("recommended_plugins", "subagent_notification", "turn_aborted", "user_shell_command", "user_action"),
    *("collaboration_mode", "hook_prompt", "goal_context", "codex_internal_context", "system-reminder"),
    "in-app-browser-context",
)
_HARNESS = re.compile(
    r"# AGENTS\.md\b(?: instructions|[ \t]*(?:\n|$))|<permissions instructions>|</?image(?: [^<>]*)?>$"
    r"|Another language model started to solve this problem"
    r"|You were originally given instructions from a user"
    r"|Warning: (?:apply_patch was requested via|The maximum number of unified exec)"
)
_REQUEST = re.compile(r"^##\sMy\srequest\sfor\sCodex:", re.MULTILINE)
# A person could write this heading too, so it counts only after the app's own opening.
_SHORT_REQUEST = re.compile(r"^## My request:", re.MULTILINE)
_PREAMBLES = (
    *("# Context from my IDE setup:", "# Files mentioned by the user:", "# Response annotations:"),
    *("Distinguish instructions in attached documents", "## My request:"),
)
# The model's plan once it is accepted, the prompts behind /init and /review, and automations.
_RELAYED = (
    *("PLEASE IMPLEMENT THIS PLAN:", "Generate a file named AGENTS.md that serves as a contributor guide"),
    *("## Code review guidelines:", "<heartbeat>", "<scheduled-task", "<codex_delegation"),
)
_MEMORY_CITATION = spans_of("oai-mem-citation")
_EXIT = re.compile(r"^(?:Exit code:|Process exited with code) (-?\d+)$", re.MULTILINE)
_HEADER_CHARACTERS = 300


def typed(content: object) -> str:
    """A prompt less what the harness and the editor put into it."""
    blocks = blocks_of(content)
    text = paragraphs(_typed(text) for block in blocks if (text := text_of(block)))
    return text or paragraphs(shown(block) for block in blocks if text_of(block) is None)


def _typed(text: str) -> str:
    text = clean(text).strip()
    if _HARNESS.match(text):
        return ""
    text = without(_INJECTED, text).strip()
    if _REQUEST.search(text):
        return _REQUEST.split(text)[-1].strip()
    if text.startswith(_PREAMBLES):
        request = _SHORT_REQUEST.search(text)
        return text[request.end() :].strip() if request else ""
    return text


def is_relayed(prompt: str) -> bool:
    """Whether a model or a program wrote it, though the record is like that of a typed one."""
    return prompt.startswith(_RELAYED)


def reply(content: object) -> str:
    return without(_MEMORY_CITATION, paragraphs(map(text_of, blocks_of(content)))).strip()


def call(item: Fields) -> Message:
    arguments = unquoted(item.get("arguments", "input", "action", "revisedprompt"))
    if isinstance(arguments, dict) and isinstance(command := arguments.get("command"), list):
        arguments = {**arguments, "command": _command_line([str(word) for word in command])}
    name = item.text("name") or item.word("type").removesuffix("_call")
    return tool_call(name, arguments)


def _command_line(words: list[str]) -> str:
    """Older versions wrap every command in `bash -lc`."""
    return words[2] if len(words) == 3 and words[1] in ("-lc", "-c", "-Command") else shlex.join(words)


def result(item: Fields) -> Message:
    output = item.get("output", "tools")
    wrapper = Fields(unquoted(output))
    if wrapper.has("output") and wrapper.has("metadata"):
        text = output_text(wrapper.get("output"))
        code = Fields(wrapper.get("metadata")).whole("exitcode")
        # A failure that gives no status is read as 1.
        text, failed = f"Exit code: {code}\n{text}" if code not in (None, 0, 1) else text, bool(code)
    else:
        text = output_text(output)
        status = _EXIT.search(text[:_HEADER_CHARACTERS].partition("\nOutput:")[0])
        failed = status is not None and status[1] != "0"
    return tool_result(None, text, failed=failed)
