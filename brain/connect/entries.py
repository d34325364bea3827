"""Brain's entries in a host's settings: how they are spelt, and telling them from the user's."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence

NAME = "brain"

Command = Sequence[str]
Handlers = Mapping[str, Sequence[Mapping[str, object]]]
"""For each of the host's events, what it is to run."""

_OWN_HOOK = re.compile(r"hook (?:session-start|session-end|pre-compact|catch-up)")


def shell_line(command: Command) -> str:
    if os.name == "nt":
        # Forward slashes and double quotes mean the same to cmd and to Git's bash.
        parts = (part.replace("\\", "/") for part in command)
        return " ".join(part if re.fullmatch(r"[\w./:-]+", part) else f'"{part}"' for part in parts)
    return shlex.join(command)


def hook_command(handler: object) -> list[str] | None:
    """The words of a handler that runs a hook of Brain's, and nothing else."""
    line = handler.get("command") if isinstance(handler, dict) else None
    try:
        words = shlex.split(line) if isinstance(line, str) else []
    except ValueError:
        return None
    return words if _OWN_HOOK.fullmatch(" ".join(words[-2:])) and _is_brain(words[:-2]) else None


def server_command(server: object) -> list[str] | None:
    """The words of a server's entry that runs `brain mcp`."""
    if not isinstance(server, dict) or not isinstance(arguments := server.get("args"), list):
        return None
    words = [str(each) for each in (server.get("command"), *arguments)]
    return words if "mcp" in words[1:] and _is_brain(words[: words.index("mcp", 1)]) else None


def _is_brain(words: list[str]) -> bool:
    program = words[:-2] if words[-2:-1] == ["--memory"] else words
    by_name = len(program) == 1 and re.split(r"[/\\]", program[0])[-1] in ("brain", "brain.exe")
    return by_name or program[1:] in (["-m", "brain"], ["-P", "-m", "brain"])


def event_of(handler: Mapping[str, object]) -> str:
    return str(handler["command"]).split()[-1]


def server_updates(held: object, command: Command) -> dict[str, object]:
    """What must change in a server's entry. Options that the user added, such as `--read-only`, stay."""
    words = server_command(held)
    if words is None:
        raise ValueError(
            f"it has a server named `{NAME}` that does not run `brain mcp`, which needs that name"
        )
    assert isinstance(held, dict)
    new = {"command": command[0], "args": [*command[1:], *words[words.index("mcp", 1) + 1 :]]}
    return {key: value for key, value in new.items() if held[key] != value}
