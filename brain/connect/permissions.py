"""The rules that let a host's agent use the memory without a prompt.

No rule opens the memory's folder, which holds every project's files. The tools and commands keep to scope.
"""

import json
import re
import shlex
from collections.abc import Sequence

from brain.connect.entries import (
    SERVER_NAME,
    Command,
    JsonPaths,
    json_prune,
    json_put,
    json_value,
    runs_brain,
    shell_line,
)

# Listed, not derived, so that a new operation is never allowed unseen. None writes, or calls a model.
READING_TOOLS = ("context", "search", "grep", "read", "index", "sessions", "query", "why")
READING_COMMANDS = ("context", "search", "sessions", "claims", "query", "why", "vocabulary")
SANDBOX_COMMANDS = (*READING_COMMANDS, "remember")

RULES_MARK = "# Written by `brain connect`. To keep your edits, delete this line."

_ALLOW = ("permissions", "allow")
_TOOL_RULES = [f"mcp__{SERVER_NAME}__{tool}" for tool in READING_TOOLS]
_COMMAND_RULE = re.compile(rf"Bash\((.+) (?:{'|'.join(READING_COMMANDS)}) \*\)")


# Claude Code's `permissions.allow`


def allow_rules(program: Command) -> list[str]:
    line = shell_line(program)
    # A rule would read these characters of a path as its own syntax.
    lines = ["brain"] if re.search(r"[*()\\]", line) else ["brain", line]
    return [*_TOOL_RULES, *(f"Bash({line} {command} *)" for line in lines for command in READING_COMMANDS)]


def set_allow_rules(text: str, wanted: Sequence[str], keep: JsonPaths = ()) -> str:
    """Make the rules for reading a memory exactly `wanted`. All other rules stay."""
    present = json_value(text, _ALLOW, list)
    for position, rule in enumerate((rule for rule in wanted if rule not in present), len(present)):
        text = json_put(text, (*_ALLOW, position), rule)
    for position, rule in reversed(list(enumerate(present))):
        if rule not in wanted and _is_reading_rule(rule):
            text = json_prune(text, (*_ALLOW, position), keep)
    return text


def _is_reading_rule(rule: object) -> bool:
    if not (isinstance(rule, str) and (match := _COMMAND_RULE.fullmatch(rule))):
        return rule in _TOOL_RULES
    try:
        return runs_brain(shlex.split(match[1]))
    except ValueError:
        return False


# Codex's rules file


def sandbox_rules(program: Command) -> str:
    """Rules that run Brain's own commands outside the sandbox, where they can write and use their caches.

    They name Brain by its full path only: an agent could put a program named `brain` in a folder on the PATH.
    """
    pattern = json.dumps([*program, SANDBOX_COMMANDS], ensure_ascii=False)
    return f'{RULES_MARK}\nprefix_rule(\n    pattern = {pattern},\n    decision = "allow",\n)\n'
