"""The edits that connect a host to a memory, or disconnect it: the MCP server, the hooks and the skill."""

import contextlib
import json
import re
import sys
from functools import partial
from importlib.resources import files
from pathlib import Path

from brain.connect import entries, json_entries
from brain.connect.edits import Edit, read
from brain.connect.entries import Command
from brain.connect.json_entries import Places
from brain.disk import make_private_folder, write_atomically
from brain.errors import UsageError
from brain.formats.layout import short_hash
from brain.hosts.hosts import SKILL, handlers_for, host_named
from brain.store.paths import state_folder

_OWN_SKILL = "installed-by: brain connect"


def _program(memory: Path) -> tuple[str, ...]:
    """A host's PATH need not have `brain`. With -P, a project's own folder named `brain` is not imported."""
    program = (sys.executable, "-P", "-m", "brain", "--memory", str(memory))
    if odd := next((each for each in program if re.search(r"[\x00-\x1f\ud800-\udfff]|\$\{", each)), None):
        raise UsageError(f"No host's settings can hold {odd!r}: it has `${{`, or what is not printable text.")
    return program


def _skill_text(name: str, program: Command) -> str:
    text = files("brain.hooks").joinpath("skills", SKILL, "SKILL.md").read_text(encoding="utf-8")
    return text.replace("{{agent}}", name).replace("{{program}}", entries.shell_line(program))


def _with_skill(held: str, new: str) -> str:
    """A skill without Brain's mark is the user's own, and stays."""
    return held if held and _OWN_SKILL not in held else new


def plan_connect(name: str, memory: Path) -> list[Edit]:
    host, program = host_named(name), _program(memory)
    server, handlers = (*program, "mcp"), handlers_for(name, program)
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
            lambda text: json_entries.with_hooks(text, handlers),
            partial(_note_empty, host.hooks),
        ),
        Edit(host.skill, "the skill", lambda text: _with_skill(text, _skill_text(name, program))),
    ]


def plan_disconnect(name: str) -> list[Edit]:
    """Whichever memory it was connected to, which need not exist any more."""
    host = host_named(name)

    def without_server(text: str) -> str:
        if host.servers.suffix != ".json":
            return host.with_server(text, None)
        return _or_no_file(
            host.servers, text, json_entries.with_server(text, None, _were_empty(host.servers))
        )

    def without_hooks(text: str) -> str:
        return _or_no_file(host.hooks, text, json_entries.with_hooks(text, {}, _were_empty(host.hooks)))

    return [
        Edit(host.servers, "the MCP server", without_server),
        Edit(host.hooks, "the hooks", without_hooks),
        Edit(host.skill, "the skill", lambda text: _with_skill(text, "")),
    ]


def _or_no_file(file: Path, old: str, new: str) -> str:
    """A file that `connect` made goes once it is empty. A link's target must stay readable as JSON."""
    emptied = new == "{}\n" and new != old
    was_made = [] not in _were_empty(file)
    return "" if emptied and was_made and not file.is_symlink() else new


def _note_of(file: Path) -> Path:
    return state_folder() / "connected" / f"{short_hash(str(file), 16)}.json"


def _note_empty(file: Path) -> None:
    """So that `disconnect` can tell the user's empty objects from those that `connect` made."""
    text = read(file)
    with contextlib.suppress(OSError, ValueError):
        if file.suffix != ".json" or any(json_entries.hooks_in(text)) or json_entries.server_in(text):
            return
        _note_of(file).unlink(missing_ok=True)
        if places := json_entries.empty_places(text):
            make_private_folder(_note_of(file).parent)
            write_atomically(_note_of(file), json.dumps(places).encode())


def _were_empty(file: Path) -> Places:
    try:
        return list(json.loads(_note_of(file).read_bytes()))
    except (OSError, ValueError, TypeError):
        return []


def configuration(memory: Path) -> dict[str, object]:
    """For any MCP host, in the form that most of them read."""
    program, *arguments = _program(memory)
    return {"mcpServers": {entries.NAME: {"command": program, "args": [*arguments, "mcp"]}}}
