"""The rules that let a host's agent use the memory without a prompt.

No rule opens the memory's folder, which holds every project's files. The tools and commands keep to scope,
and `brain.hooks.page_access` answers for single files.
A command is named by its full path only: an agent could put a program named `brain` on the PATH.
"""

import json
import re
import sys
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path

from brain.connect.entries import (
    SERVER_NAME,
    Command,
    JsonPaths,
    json_prune,
    json_put,
    json_value,
    shell_line,
)

# Listed, not derived, so that a new operation is never allowed unseen. None writes, or calls a model.
READING_TOOLS = ("context", "search", "grep", "read", "index", "sessions", "query", "why")
READING_COMMANDS = ("context", "search", "sessions", "claims", "query", "why", "vocabulary")

RULES_MARK = "# Written by `brain connect`. To keep your edits, delete this line."

_ALLOW = ("permissions", "allow")
_TOOL_RULES = [f"mcp__{SERVER_NAME}__{tool}" for tool in READING_TOOLS]
_HIDDEN_BY_SYSTEM = ("AppData", "Library")


def exposed_code() -> Path | None:
    """A part of this installation that an agent may be able to edit. No rule may then let a shell run it."""
    package = Path(__file__).resolve().parents[1]
    if package.parent.name not in ("site-packages", "dist-packages"):
        return package
    places = (package, Path(sys.prefix), Path(sys.executable))
    return next((place for place in places if is_in_workspace(place)), None)


def is_in_workspace(path: Path) -> bool:
    """Whether it is in a temporary folder, the current one, a checkout or a visible folder of the home."""
    home = Path.home().resolve()
    open_folders = {Path(folder).resolve() for folder in (tempfile.gettempdir(), "/tmp", ".")}
    # Homebrew and pyenv keep Python in checkouts of their own, so a link's target may lie in one.
    checkouts = {folder.resolve() for folder in path.parents if (folder / ".git").exists()}
    for folder in {*path.parents, *path.resolve().parents} - {home, *home.parents}:
        is_visible = not folder.name.startswith(".") and folder.name not in _HIDDEN_BY_SYSTEM
        if folder in open_folders or folder in checkouts or (folder.parent == home and is_visible):
            return True
    return False


# Claude Code's `permissions.allow`


def allow_rules(program: Command) -> list[str]:
    line = shell_line(program)
    # A rule would read these characters of a path as its own syntax.
    commands = () if exposed_code() or re.search(r"[*()\\]", line) else READING_COMMANDS
    return [*_TOOL_RULES, *(f"Bash({line} {command} *)" for command in commands)]


def set_allow_rules(text: str, wanted: Sequence[str], added: Collection[str], keep: JsonPaths = ()) -> str:
    """Add the `wanted` rules, and remove the others that Brain `added` earlier. The user's own stay."""
    present = json_value(text, _ALLOW, list)
    for position, rule in enumerate((rule for rule in wanted if rule not in present), len(present)):
        text = json_put(text, (*_ALLOW, position), rule)
    for position, rule in reversed(list(enumerate(present))):
        if rule not in wanted and rule in added:
            text = json_prune(text, (*_ALLOW, position), keep)
    return text


def own_rules(text: str, wanted: Sequence[str], added: Collection[str]) -> list[str]:
    """The rules that are Brain's once `set_allow_rules` has changed this text."""
    present = json_value(text, _ALLOW, list)
    return [rule for rule in wanted if rule in added or rule not in present]


# Codex's rules file


def sandbox_rules(program: Command) -> str:
    """Rules that run Brain's reading commands outside the sandbox, where they can use their caches.

    None writes to the memory: a command's project is that of its folder, which the model chooses.
    """
    if exposed_code():
        return ""
    pattern = json.dumps([*program, READING_COMMANDS], ensure_ascii=False)
    return f'{RULES_MARK}\nprefix_rule(\n    pattern = {pattern},\n    decision = "allow",\n)\n'
