"""Report whether each host is connected, by reading its settings files. Nothing is run."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from brain.connect import entries
from brain.connect.edits import read_settings
from brain.connect.plan import skill_file
from brain.errors import BrainError
from brain.formats import layout
from brain.hosts import Integration, integrations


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


def connections() -> list[Connection]:
    """The state of every host that Brain can connect. An unreadable file is reported, not raised."""
    return [_connection(host, integration) for host, integration in integrations().items()]


def _connection(host: str, integration: Integration) -> Connection:
    file, skill = integration.server_file(), skill_file(integration)
    hooks: list[entries.InstalledHook] = []
    try:
        server = entries.server_command(entries.find_server(read_settings(file), integration))
        if integration.hooks_file:
            hooks += entries.find_hooks(read_settings(file := integration.hooks_file()))
        has_skill = skill is not None and bool(read_settings(file := skill))
    except (BrainError, OSError, ValueError) as error:
        return Connection(host, "broken", None, False, False, (), (f"{file} cannot be read: {error}",))
    commands = [words for words in (server, *(hook.words for hook in hooks)) if words]
    if not commands:
        return Connection(host, "not connected", None, False, has_skill, (), ())
    events = tuple(hook.event for hook in hooks)
    memories = sorted({words[words.index("--memory") + 1] for words in commands if "--memory" in words[:-1]})
    parts = {"The MCP server": server, "The skill": has_skill or not skill}
    parts |= {f"The {hook.event} hook": hook.event in events for hook in integration.hooks}
    missing = (f"{part} is missing." for part, is_present in parts.items() if not is_present)
    problems = (*missing, *_command_problems(commands, memories))
    state = "broken" if problems else "connected"
    return Connection(host, state, next(iter(memories), None), bool(server), has_skill, events, problems)


def _command_problems(commands: Sequence[list[str]], memories: Sequence[str]) -> Iterator[str]:
    for program in dict.fromkeys(words[0] for words in commands):
        if not shutil.which(program):
            yield f"{program} cannot be run."
    for memory in memories:
        if not Path(memory, layout.POLICY).is_file():
            yield f"There is no memory at {memory}."
    if len(memories) > 1:
        yield f"Its entries name several memories: {', '.join(memories)}."
