"""Connecting a host to a memory: the MCP server, the skill and the hooks."""

import contextlib
import json
import os
import re
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.resources import files
from pathlib import Path

from brain.disk import make_private_folder
from brain.errors import BrainError, UsageError
from brain.formats.layout import short_hash
from brain.store.capture_queue import state_folder
from sandbox.connect import entries
from sandbox.connect.entries import Command, Handlers, Places
from sandbox.connect.settings_files import Edit, read
from sandbox.hosts import hooks

HOSTS = ("claude-code", "codex")

_SKILL = "brain-memory"
_OWN_SKILL = "installed-by: brain connect"


@dataclass(frozen=True, slots=True)
class _Host:
    servers: Path
    hooks: Path
    skill: Path
    server_in: Callable[[str], object]
    with_server: Callable[[str, Command | None], str]


@dataclass(frozen=True, slots=True)
class Connection:
    host: str
    state: str
    """`connected`, `not connected`, or `broken` with `problems` to say why."""
    memory: str | None
    mcp: bool
    skill: bool
    hooks: tuple[str, ...]
    problems: tuple[str, ...]


def _host(name: str) -> _Host:
    def named(variable: str) -> Path | None:
        return Path(os.environ[variable]).expanduser().absolute() if os.environ.get(variable) else None

    if name == "claude-code":
        folder = named("CLAUDE_CONFIG_DIR") or Path.home() / ".claude"
        servers = (named("CLAUDE_CONFIG_DIR") or Path.home()) / ".claude.json"
        skill = folder / "skills" / _SKILL / "SKILL.md"
        return _Host(servers, folder / "settings.json", skill, entries.json_server, entries.with_json_server)
    if name == "codex":
        folder = named("CODEX_HOME") or Path.home() / ".codex"
        # Every Codex home shares ~/.agents, so one that is set apart gets a skill of its own.
        skill = (named("CODEX_HOME") or Path.home() / ".agents") / "skills" / _SKILL / "SKILL.md"
        return _Host(
            folder / "config.toml",
            folder / "hooks.json",
            skill,
            entries.toml_server,
            entries.with_toml_server,
        )
    raise UsageError(
        f"Brain cannot set up {name!r}. Choose from {', '.join(HOSTS)}, or `other` for any host."
    )


def _program(memory: Path) -> tuple[str, ...]:
    """A host's PATH need not have `brain`. With -P, a project's own folder named `brain` is not imported."""
    program = (sys.executable, "-P", "-m", "brain", "--memory", str(memory))
    if odd := next((each for each in program if re.search(r"[\x00-\x1f\ud800-\udfff]|\$\{", each)), None):
        raise UsageError(f"No host's settings can hold {odd!r}: it has `${{`, or what is not printable text.")
    return program


def _handlers(name: str, program: Command) -> Handlers:
    def handler(event: str, timeout: int) -> dict[str, object]:
        return {
            "type": "command",
            "command": entries.shell_line((*program, "hook", event)),
            "timeout": timeout,
        }

    start = [handler(hooks.START, 10)]
    if name == "claude-code":
        start.append(handler(hooks.CATCH_UP, 600) | {"async": True})
    # Codex allows a hook at the end 3 s at most.
    return {
        "SessionStart": start,
        "PreCompact": [handler(hooks.COMPACT, 10)],
        "SessionEnd": [handler(hooks.END, 3)],
    }


def _skill_text(name: str, program: Command) -> str:
    text = files("sandbox.hosts").joinpath("skills", _SKILL, "SKILL.md").read_text(encoding="utf-8")
    return text.replace("{{agent}}", name).replace("{{program}}", entries.shell_line(program))


def _with_skill(held: str, new: str) -> str:
    """A skill without Brain's mark is the user's own, and stays."""
    return held if held and _OWN_SKILL not in held else new


def connecting(name: str, memory: Path) -> list[Edit]:
    host, program = _host(name), _program(memory)
    server, handlers = (*program, "mcp"), _handlers(name, program)
    return [
        Edit(
            host.servers,
            "the MCP server",
            lambda text: host.with_server(text, server),
            partial(_note_empty, host.servers),
        ),
        Edit(
            host.hooks,
            "the hooks",
            lambda text: entries.with_hooks(text, handlers),
            partial(_note_empty, host.hooks),
        ),
        Edit(host.skill, "the skill", lambda text: _with_skill(text, _skill_text(name, program))),
    ]


def disconnecting(name: str) -> list[Edit]:
    """Whichever memory it was connected to, which need not exist any more."""
    host = _host(name)

    def from_json(file: Path, text: str) -> str:
        kept = _were_empty(file)
        new = (
            entries.with_hooks(text, {}, kept)
            if file == host.hooks
            else entries.with_json_server(text, None, kept)
        )
        # All that is left of a file that `connect` made. A link's target must stay readable as JSON.
        return "" if new == "{}\n" != text and [] not in kept and not file.is_symlink() else new

    def without_server(text: str) -> str:
        return (
            from_json(host.servers, text) if host.servers.suffix == ".json" else host.with_server(text, None)
        )

    return [
        Edit(host.servers, "the MCP server", without_server),
        Edit(host.hooks, "the hooks", partial(from_json, host.hooks)),
        Edit(host.skill, "the skill", lambda text: _with_skill(text, "")),
    ]


def _note_of(file: Path) -> Path:
    return state_folder() / "connected" / f"{short_hash(str(file), 16)}.json"


def _note_empty(file: Path) -> None:
    """So that `disconnect` can tell the user's empty objects from those that `connect` made."""
    text = read(file)
    with contextlib.suppress(OSError, ValueError):
        if file.suffix != ".json" or any(entries.hooks_in(text)) or entries.json_server(text):
            return
        _note_of(file).unlink(missing_ok=True)
        if places := entries.empty_places(text):
            make_private_folder(_note_of(file).parent)
            _note_of(file).write_text(json.dumps(places), encoding="ascii")


def _were_empty(file: Path) -> Places:
    try:
        return list(json.loads(_note_of(file).read_bytes()))
    except (OSError, ValueError, TypeError):
        return []


def configuration(memory: Path) -> dict[str, object]:
    """For any MCP host, in the form that most of them read."""
    program, *arguments = _program(memory)
    return {"mcpServers": {entries.NAME: {"command": program, "args": [*arguments, "mcp"]}}}


def connections() -> list[Connection]:
    """Each host's state, read from its files. Runs nothing, and reports a bad file rather than raising."""
    return [_connection(name) for name in HOSTS]


def _connection(name: str) -> Connection:
    host, file = _host(name), _host(name).servers
    try:
        server = entries.server_command(host.server_in(read(file)))
        file = host.hooks
        handlers = [entries.hook_command(each) or [] for _, each in entries.hooks_in(read(file))]
        file = host.skill
        skill = bool(read(file))
    except (BrainError, OSError, ValueError) as error:
        return Connection(name, "broken", None, False, False, (), (f"{file} cannot be read: {error}",))
    commands, events = [*filter(None, [server]), *handlers], tuple(words[-1] for words in handlers)
    if not commands:
        return Connection(name, "not connected", None, False, skill, (), ())
    memories = sorted({words[words.index("--memory") + 1] for words in commands if "--memory" in words[:-1]})
    wanted = [str(each["command"]).split()[-1] for group in _handlers(name, ()).values() for each in group]
    parts = {"The MCP server": server, "The skill": skill} | {f"The {e} hook": e in events for e in wanted}
    problems = [f"{part} is missing." for part, there in parts.items() if not there]
    problems += (f"{each} cannot be run." for each in {w[0] for w in commands} if not shutil.which(each))
    problems += (f"There is no memory at {m}." for m in memories if not Path(m, "brain.toml").is_file())
    problems += [f"It names several memories: {', '.join(memories)}."] if len(memories) > 1 else []
    state = "broken" if problems else "connected"
    return Connection(name, state, next(iter(memories), None), bool(server), skill, events, tuple(problems))
