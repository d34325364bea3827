"""Gemini CLI: its logs, settings file and hooks.

Two of its events go unused. `SessionStart` puts its text before a headless prompt, which is then no slash
command, and is dropped on resuming. `PreCompress` fires before every request, whether or not anything is
compressed. `BeforeTool` cannot add context, so `pre-tool` runs after the tool.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from brain.hosts import ContextFormat, Hook, Host, Integration, OwnFile

_POLICY = """\
# installed-by: brain connect (delete this line to keep your edits)
[[rule]]
mcpName = "brain"
toolName = {{reading_tools}}
decision = "allow"
priority = 1

[[rule]]
toolName = "activate_skill"
argsPattern = '"name":"brain-memory"'
decision = "allow"
priority = 1
"""


_BUILT_IN_AGENTS = ("generalist", "codebase_investigator")


class _Format(ContextFormat):
    """A subagent fires no start event, so its text is added to the prompt that its parent gives it."""

    _call: Mapping[str, Any] = {}
    """The input of the one hook that this process runs."""

    def parse_input(self, fields: dict[str, Any]) -> Mapping[str, object]:
        self._call = fields
        if fields.get("hook_event_name") == "BeforeTool":
            return fields
        # To the ledger, each compressed context is a new agent, which has been shown nothing.
        return fields | {"source": "prompt", "agent_id": _last_summary(fields.get("transcript_path"))}

    def format_reply(self, event: str, text: str) -> str:
        import json

        if event != "subagent-start":
            return super().format_reply(event, text)
        match self._call:
            case {
                "tool_input": {"agent_name": str(name), "prompt": str(prompt)} as given,
                "cwd": str(folder),
            }:
                if _is_local(name, Path(folder)):
                    changed = {**given, "prompt": f"{text}\n\n{prompt}"}
                    return json.dumps(
                        {"hookSpecificOutput": {"hookEventName": "BeforeTool", "tool_input": changed}}
                    )
        return "{}"


def _is_local(agent: str, folder: Path) -> bool:
    """Whether a subagent surely runs here. A remote one would carry the memory to another party."""
    import re

    files = (file for base in (HOST.folder(), folder / ".gemini") for file in base.glob("agents/*.md"))
    headers = (file.read_text(encoding="utf-8", errors="replace").partition("\n---")[0] for file in files)
    own = [header for header in headers if re.search(rf"name\W+{re.escape(agent)}(?![\w-])", header)]
    is_remote = any(re.search(r"agent_card|kind\W+remote", header) for header in own)
    return not is_remote and (bool(own) or agent in _BUILT_IN_AGENTS)


def _is_enabled(settings: Mapping[str, Any], path: Sequence[str | int]) -> bool:
    event, group, _, index = path
    handler = settings["hooks"][event][group]["hooks"][index]
    match settings.get("hooksConfig"):
        case {"enabled": False}:
            return False
        case {"disabled": list(names)}:
            return (handler.get("name") or handler["command"]) not in names
    return True


def _last_summary(log: object) -> str:
    """The summary that the log's last compression left, or an empty string."""
    import mmap

    try:
        with Path(str(log)).open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            end = data.rfind(b"</state_snapshot>")
            start = data.rfind(b"<state_snapshot>", 0, max(end, 0))
            return data[start:end].decode(errors="replace") if start >= 0 else ""
    except (OSError, ValueError):
        return ""


def _settings_file() -> Path:
    return HOST.folder() / "settings.json"


HOST: Host = Host(
    name="gemini-cli",
    title="Gemini CLI",
    default_folder=".gemini",
    folder_variable="GEMINI_CLI_HOME",
    subfolder=".gemini",
    logs=("tmp", "GEMINI.md"),
    reader="brain.importers.readers.gemini_cli",
    # Checkpoints, tools and a second copy of the prompts are kept beside `chats`.
    side_files=(".gemini/tmp/*/!chats",),
    shell_variables=("GEMINI_CLI",),
    integration=Integration(
        server_file=_settings_file,
        hooks_file=_settings_file,
        instructions_file="GEMINI.md",
        # Timeouts are in milliseconds. Gemini CLI shows a hook's name while it runs.
        hooks=(
            Hook("BeforeAgent", "user-prompt", {"name": "brain-prompt", "timeout": 10_000}),
            Hook(
                "AfterTool",
                "pre-tool",
                {"name": "brain-tool", "timeout": 5000},
                "^(write_file|replace|run_shell_command)$",
            ),
            Hook(
                "BeforeTool",
                "subagent-start",
                {"name": "brain-subagent", "timeout": 10_000},
                "^invoke_agent$",
            ),
            Hook("SessionEnd", "session-end", {"name": "brain-capture", "timeout": 5000}),
        ),
        hook_format=_Format(BeforeAgent="user-prompt", AfterTool="pre-tool"),
        runs_hook=_is_enabled,
        own_file=OwnFile(
            lambda: HOST.folder() / "policies" / "brain.toml",
            "permission to read the memory",
            lambda: _POLICY,
        ),
        skills_folder=lambda: HOST.folder() / "skills",
        next_step="Gemini CLI runs hooks and MCP servers only in folders that you have trusted there. "
        "`/hooks` there switches hooks on and off.",
    ),
)
