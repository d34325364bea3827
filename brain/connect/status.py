"""Report whether each host is connected, by reading its settings files. Nothing is run."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from brain.connect import entries
from brain.connect.edits import read_settings
from brain.connect.plan import skill_file
from brain.errors import BrainError
from brain.formats import layout
from brain.hosts import integrations
from brain.store import hook_runs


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
    fired: Mapping[str, str] = field(default_factory=dict)
    """When each hook last ran, newest first. It starts afresh whenever `connect` changes the hooks."""
    untrusted: tuple[str, ...] = ()
    """The installed hooks that the host will not run until its user trusts or enables them there."""
    plugin: bool = False
    """Whether Brain's plugin is enabled in the host."""

    @property
    def activity(self) -> str:
        """Whether the hooks really run, in a sentence or two. Empty if there are none."""
        if not self.hooks:
            return ""
        if not self.fired:
            last = "No hook has fired yet."
        else:
            event, time = next(iter(self.fired.items()))
            last = f"A hook last fired at {time} ({event})."
        if self.untrusted:
            return f"It skips these untrusted or disabled hooks: {', '.join(self.untrusted)}. {last}"
        return last


def connections() -> list[Connection]:
    """The state of every host that Brain can connect. An unreadable file is reported, not raised."""
    return [connection_of(host) for host in integrations()]


def connection_of(host: str) -> Connection:
    integration = integrations()[host]
    file, skill = integration.server_file(), skill_file(integration)
    try:
        if integration.edits_settings:
            server = entries.server_command(entries.find_server(read_settings(file), integration))
        else:
            server = entries.plugin_command(read_settings(file))
        text = read_settings(file := integration.hooks_file()) if integration.hooks_file else ""
        hooks, settings = list(entries.find_hooks(text)), entries.json_value(text, [], dict)
        skipped = (hook.event for hook in hooks if not integration.runs_hook(settings, hook.path[1:]))
        untrusted = tuple(dict.fromkeys(skipped))
        has_skill = skill is not None and bool(read_settings(file := skill))
    except (BrainError, OSError, ValueError) as error:
        return Connection(host, "broken", None, False, False, (), (f"{file} cannot be read: {error}",))
    commands = [words for words in (server, *(hook.words for hook in hooks)) if words]
    fired, plugin = hook_runs.last_runs(host), integration.has_plugin()
    if plugin and not commands:
        events = tuple(dict.fromkeys(hook.event for hook in integration.hooks))
        problems: tuple[str, ...] = (
            () if shutil.which("brain") else ("Its plugin needs `brain` on the PATH.",)
        )
        state = "broken" if problems else "connected"
        return Connection(host, state, None, False, has_skill, events, problems, fired, plugin=True)
    if not commands:
        return Connection(host, "not connected", None, False, has_skill, (), ())
    installed = hooks if integration.edits_settings else integration.hooks
    events = tuple(dict.fromkeys(hook.event for hook in installed))
    memories = sorted({words[words.index("--memory") + 1] for words in commands if "--memory" in words[:-1]})
    parts = {"The MCP server": server, "The skill": has_skill or not skill}
    parts |= {f"The {hook.event} hook": hook.event in events for hook in integration.hooks}
    missing = (f"{part} is missing." for part, is_present in parts.items() if not is_present)
    problems = (*missing, *_command_problems(commands, memories))
    state = "broken" if problems else "connected"
    memory = next(iter(memories), None)
    return Connection(
        host, state, memory, bool(server), has_skill, events, problems, fired, untrusted, plugin
    )


def _command_problems(commands: Sequence[list[str]], memories: Sequence[str]) -> Iterator[str]:
    for program in dict.fromkeys(words[0] for words in commands):
        if not shutil.which(program):
            yield f"{program} cannot be run."
    for memory in memories:
        if not Path(memory, layout.POLICY).is_file():
            yield f"There is no memory at {memory}."
    if len(memories) > 1:
        yield f"Its entries name several memories: {', '.join(memories)}."
