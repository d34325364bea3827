"""Whether each host is connected, as its files show it."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from brain.connect import entries, json_entries
from brain.connect.edits import read
from brain.errors import BrainError
from brain.formats import layout
from brain.hosts.hosts import HOSTS, handlers_for, host_named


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
    """Runs nothing, and reports a bad file rather than raising."""
    return [_connection(name) for name in HOSTS]


def _connection(name: str) -> Connection:
    host = host_named(name)
    file = host.servers
    try:
        server = entries.server_command(host.server_in(read(file)))
        file = host.hooks
        hooks = [entries.hook_command(each) or [] for _, each in json_entries.hooks_in(read(file))]
        file = host.skill
        skill = bool(read(file))
    except (BrainError, OSError, ValueError) as error:
        return Connection(name, "broken", None, False, False, (), (f"{file} cannot be read: {error}",))
    commands = [server, *hooks] if server else hooks
    if not commands:
        return Connection(name, "not connected", None, False, skill, (), ())
    events = tuple(words[-1] for words in hooks)
    memories = sorted({words[words.index("--memory") + 1] for words in commands if "--memory" in words[:-1]})
    wanted = (entries.event_of(each) for group in handlers_for(name, ()).values() for each in group)
    parts = {"The MCP server": server, "The skill": skill} | {f"The {e} hook": e in events for e in wanted}
    missing = (f"{part} is missing." for part, there in parts.items() if not there)
    problems = (*missing, *_out_of_reach(commands, memories))
    state = "broken" if problems else "connected"
    return Connection(name, state, next(iter(memories), None), bool(server), skill, events, problems)


def _out_of_reach(commands: Sequence[list[str]], memories: Sequence[str]) -> Iterator[str]:
    for program in dict.fromkeys(words[0] for words in commands):
        if not shutil.which(program):
            yield f"{program} cannot be run."
    for memory in memories:
        if not Path(memory, layout.POLICY).is_file():
            yield f"There is no memory at {memory}."
    if len(memories) > 1:
        yield f"It names several memories: {', '.join(memories)}."
