"""Gemini CLI: its logs, settings file and hooks.

Three of its events go unused. `SessionStart` puts its text before a headless prompt, which is then no slash
command, and is dropped on resuming. `PreCompress` fires before every request, whether or not anything is
compressed. `BeforeTool` cannot add context.
"""

from collections.abc import Mapping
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


class _Format(ContextFormat):
    def parse_input(self, fields: dict[str, Any]) -> Mapping[str, object]:
        # To the ledger, each compressed context is a new agent, which has been shown nothing.
        return fields | {"source": "prompt", "agent_id": _last_summary(fields.get("transcript_path"))}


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
        # Timeouts are in milliseconds. Gemini CLI shows a hook's name while it runs.
        hooks=(
            Hook("BeforeAgent", "user-prompt", {"name": "brain-prompt", "timeout": 10_000}),
            Hook(
                "AfterTool",
                "pre-tool",
                {"name": "brain-tool", "timeout": 5000},
                "^(write_file|replace|run_shell_command)$",
            ),
            Hook("SessionEnd", "session-end", {"name": "brain-capture", "timeout": 5000}),
        ),
        hook_format=_Format(BeforeAgent="user-prompt", AfterTool="pre-tool"),
        own_file=OwnFile(
            lambda: HOST.folder() / "policies" / "brain.toml",
            "permission to read the memory",
            lambda: _POLICY,
        ),
        skills_folder=lambda: HOST.folder() / "skills",
        next_step="Gemini CLI runs hooks and MCP servers only in folders that you have trusted there.",
    ),
)
