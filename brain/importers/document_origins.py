"""Whose words a document holds, and which project it belongs to."""

import contextlib
import json
import os
import re
from itertools import islice
from pathlib import Path

from brain.formats.session import AGENT_MEMORY, CLIPPING, INSTRUCTIONS, JOURNAL, NOTE
from brain.importers.discovery import host_folders
from brain.importers.files import AGENT_FILES

DAY = re.compile(r"(?<!\d)(\d{4})([-_.])(\d\d)\2(\d\d)(?!\d)")
"""A date in a file's name."""

_VAULT_MARKS = (".obsidian", ".foam", ".vscode/foam.json")
# A line that only names a speaker, as a heading, a callout or in bold, or a bold name that opens a line.
_SPEAKER = (
    r"^(?:[#> ]{{0,8}}(?:\[![\w-]+\][+-]? )?[^\w\n]{{0,6}}(?:{0})(?: said)?[*: ]*$"
    r"|\*\*(?:{0})(?::\*\*|\*\*:))"
)
_PROMPT = re.compile(_SPEAKER.format("User|You|Human|Me|Prompt"), re.MULTILINE | re.IGNORECASE)
_REPLY = re.compile(_SPEAKER.format("Assistant|ChatGPT|Claude|Gemini|Copilot"), re.MULTILINE | re.IGNORECASE)
_CHAT_OPENING = 1000
_LOG_LINES = 50


def source_of(path: Path, fields: dict[str, tuple[str, ...]]) -> str:
    name = path.name.lower()
    kept_by_agent = path.parent.name == "memory" and any(
        (folder / "MEMORY.md").is_file() for folder in (path.parent, path.parent.parent)
    )
    if name == "memory.md" or kept_by_agent:
        # Only in capitals: a vault's Memory.md is a note about memory.
        return AGENT_MEMORY if kept_by_agent or path.stem == "MEMORY" else NOTE
    if name in AGENT_FILES and path.name.partition(".")[0].isupper():
        return INSTRUCTIONS
    fetched = any(each.startswith("http") for each in fields.get("source", ()))
    labels = (path.parent.name, *fields.get("tags", ()), *fields.get("categories", ()))
    if fetched or fields.get("clipped") or "clippings" in map(str.lower, labels):
        return CLIPPING
    return JOURNAL if DAY.fullmatch(path.stem) else NOTE


def is_saved_chat(body: str) -> bool:
    """Markdown has no sure end to a turn, so the model's words cannot be told from the user's."""
    prompt = _PROMPT.search(body[:_CHAT_OPENING].partition("```")[0])
    return bool(prompt and _REPLY.search(body, prompt.end()))


def in_vault(file: Path) -> bool:
    return any(os.path.exists(folder / mark) for folder in file.parents for mark in _VAULT_MARKS)  # noqa: PTH110


def folder_for(file: Path, source: str) -> str | None:
    """A working folder of the document's project, if it has one."""
    if source == AGENT_MEMORY and file.parts[-4:-3] == ("projects",) and file.parent.name == "memory":
        return _folder_of_logs(file.parent.parent)
    home = Path(os.path.realpath(Path.home()))
    if file.parent == home or any(map(file.is_relative_to, host_folders())):
        return None
    if source != INSTRUCTIONS and in_vault(file):
        return None
    # A repository of dot files in the home folder is nobody's project.
    root = next((each for each in file.parents if each != home and os.path.exists(each / ".git")), None)  # noqa: PTH110
    if root is None and source == INSTRUCTIONS:
        root = file.parent.parent if file.parent.name == ".claude" else file.parent
    return str(root) if root else None


def _folder_of_logs(folder: Path) -> str | None:
    """Claude Code keeps a project's memory beside its logs. Only they spell its folder without loss."""
    for log in sorted(folder.glob("*.jsonl")):
        with contextlib.suppress(OSError), log.open("rb") as file:
            for line in islice(iter(lambda: file.readline(2**20), b""), _LOG_LINES):
                with contextlib.suppress(ValueError, RecursionError):
                    record = json.loads(line)
                    if isinstance(record, dict) and isinstance(cwd := record.get("cwd"), str) and cwd:
                        return cwd
    return None
