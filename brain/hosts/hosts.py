"""The hosts that Brain can set up: where each keeps its settings, and the hooks that it gets."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from brain.connect import entries, json_entries, toml_entries
from brain.connect.entries import Command, Handlers
from brain.errors import UsageError
from brain.hooks import capture

HOSTS = ("claude-code", "codex")
SKILL = "brain-memory"


@dataclass(frozen=True, slots=True)
class Host:
    servers: Path
    hooks: Path
    skill: Path
    server_in: Callable[[str], object]
    with_server: Callable[[str, Command | None], str]


def host_named(name: str) -> Host:
    def named(variable: str) -> Path | None:
        return Path(os.environ[variable]).expanduser().absolute() if os.environ.get(variable) else None

    if name == "claude-code":
        folder = named("CLAUDE_CONFIG_DIR") or Path.home() / ".claude"
        servers = (named("CLAUDE_CONFIG_DIR") or Path.home()) / ".claude.json"
        skill = folder / "skills" / SKILL / "SKILL.md"
        return Host(
            servers, folder / "settings.json", skill, json_entries.server_in, json_entries.with_server
        )
    if name == "codex":
        folder = named("CODEX_HOME") or Path.home() / ".codex"
        # Every Codex home shares ~/.agents, so one that is set apart gets a skill of its own.
        skill = (named("CODEX_HOME") or Path.home() / ".agents") / "skills" / SKILL / "SKILL.md"
        return Host(
            folder / "config.toml",
            folder / "hooks.json",
            skill,
            toml_entries.server_in,
            toml_entries.with_server,
        )
    raise UsageError(
        f"Brain cannot set up {name!r}. Choose from {', '.join(HOSTS)}, or `other` for any host."
    )


def handlers_for(name: str, program: Command) -> Handlers:
    def handler(event: str, timeout: int) -> dict[str, object]:
        return {
            "type": "command",
            "command": entries.shell_line((*program, "hook", event)),
            "timeout": timeout,
        }

    start = [handler(capture.START, 10)]
    if name == "claude-code":
        start.append(handler(capture.CATCH_UP, 600) | {"async": True})
    # Codex allows a hook at the end 3 s at most.
    return {
        "SessionStart": start,
        "PreCompact": [handler(capture.COMPACT, 10)],
        "SessionEnd": [handler(capture.END, 3)],
    }
