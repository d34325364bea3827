"""Find, add and remove Brain's MCP server and hook entries in the text of a host's JSON or TOML settings.

An entry is Brain's only if its command runs Brain and nothing else. All other text is left as it is.
These functions raise ValueError if the settings are malformed.
"""

import os
import re
import shlex
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import tomlkit

from brain.connect import json_editing
from brain.connect.json_editing import Key
from brain.hooks import EVENTS
from brain.hosts import Integration

SERVER_NAME = "brain"

Command = Sequence[str]
JsonPaths = Sequence[list[Key]]


class Handler(NamedTuple):
    entry: Mapping[str, object]
    matcher: str


Handlers = Mapping[tuple[str, str], Handler]
"""By the host's event and Brain's event."""


# Commands


def shell_line(command: Command) -> str:
    if os.name == "nt":
        # Forward slashes and double quotes mean the same to cmd and to Git's bash.
        words = (word.replace("\\", "/") for word in command)
        return " ".join(word if re.fullmatch(r"[\w./:-]+", word) else f'"{word}"' for word in words)
    return shlex.join(command)


def _hook_command(handler: object) -> list[str] | None:
    """The words of a handler's command up to its event, if it runs `brain hook`."""
    line = handler.get("command") if isinstance(handler, dict) else None
    try:
        words = shlex.split(line) if isinstance(line, str) else []
    except ValueError:
        return None
    if words[-2:-1] == ["--host"]:
        del words[-2:]
    return words if words[-2:-1] == ["hook"] and words[-1] in EVENTS and runs_brain(words[:-2]) else None


def server_command(server: object) -> list[str] | None:
    """The words of a server's command, if it runs `brain mcp`."""
    if not isinstance(server, dict) or not isinstance(arguments := server.get("args"), list):
        return None
    words = [str(word) for word in (server.get("command"), *arguments)]
    return words if "mcp" in words[1:] and runs_brain(words[: words.index("mcp", 1)]) else None


def plugin_command(text: str) -> list[str] | None:
    """The words of Brain's command in the source of a plugin, where they are a JSON list."""
    lists = (json_editing.load(found) for found in re.findall(r'\[".*"--memory", ".*"\]', text))
    return next((words for words in lists if runs_brain(words)), None)


def runs_brain(words: list[str]) -> bool:
    program = words[:-2] if words[-2:-1] == ["--memory"] else words
    by_name = len(program) == 1 and re.split(r"[/\\]", program[0])[-1] in ("brain", "brain.exe")
    return by_name or program[1:] in (["-m", "brain"], ["-P", "-m", "brain"])


# Hooks


class InstalledHook(NamedTuple):
    path: tuple[Key, ...]
    """Where the handler is in the JSON."""
    line: str
    words: list[str]

    @property
    def event(self) -> str:
        return self.words[-1]


def find_hooks(text: str) -> Iterator[InstalledHook]:
    for host_event, groups in json_value(text, ["hooks"], dict).items():
        for group_index, group in enumerate(groups if isinstance(groups, list) else ()):
            handlers = group.get("hooks") if isinstance(group, dict) else None
            for index, handler in enumerate(handlers if isinstance(handlers, list) else ()):
                if words := _hook_command(handler):
                    yield InstalledHook(
                        ("hooks", host_event, group_index, "hooks", index), handler["command"], words
                    )


def set_hooks(text: str, wanted: Handlers, keep: JsonPaths = ()) -> str:
    """Make Brain's hooks exactly `wanted`. An existing one keeps its position and the user's options."""
    missing = dict(wanted)
    for path, line, words in reversed(list(find_hooks(text))):
        if handler := missing.pop((str(path[1]), words[-1]), None):
            if handler.entry["command"] != line:
                text = json_editing.put(text, (*path, "command"), handler.entry["command"])
        else:
            group = json_value(text, ["hooks", str(path[1])], list)[path[2]]
            text = json_prune(text, path if len(group["hooks"]) > 1 else path[:3], keep)
    groups: dict[tuple[str, str], list[object]] = {}
    for (host_event, _), handler in missing.items():
        groups.setdefault((host_event, handler.matcher), []).append(handler.entry)
    for (host_event, matcher), handlers in groups.items():
        end = len(json_value(text, ["hooks", host_event], list))
        group = ({"matcher": matcher} if matcher else {}) | {"hooks": handlers}
        text = json_put(text, ("hooks", host_event, end), group)
    return text


# The MCP server


def find_server(text: str, integration: Integration) -> object:
    """The entry that has Brain's server name, whatever it runs, or None."""
    key = integration.server_key
    if not _is_toml(integration):
        return json_value(text, [key], dict).get(SERVER_NAME)
    servers = tomllib.loads(text).get(key, {})
    if not isinstance(servers, dict):
        raise ValueError(f"`{key}` must be a table")
    return servers.get(SERVER_NAME)


def add_server(text: str, integration: Integration, command: Command) -> str:
    key, server = integration.server_key, find_server(text, integration)
    if server is None:
        entry = {**integration.server_options, "command": command[0], "args": list(command[1:])}
        return (
            _toml_add(text, key, entry)
            if _is_toml(integration)
            else json_put(text, (key, SERVER_NAME), entry)
        )
    updates = _server_updates(server, command)
    if updates and _is_toml(integration):
        document: Any = tomlkit.parse(text)
        document[key][SERVER_NAME].update(updates)
        return tomlkit.dumps(document)
    for field, value in updates.items():
        text = json_editing.put(text, (key, SERVER_NAME, field), value)
    return text


def remove_server(text: str, integration: Integration, keep: JsonPaths) -> str:
    if not server_command(find_server(text, integration)):
        return text
    key = integration.server_key
    return _toml_remove(text, key) if _is_toml(integration) else json_prune(text, (key, SERVER_NAME), keep)


def _server_updates(server: object, command: Command) -> dict[str, object]:
    """The fields that must change in an entry. Options that the user added, such as `--read-only`, stay."""
    words = server_command(server)
    if words is None:
        raise ValueError(
            f"it has a server named `{SERVER_NAME}` that does not run `brain mcp`, which needs that name"
        )
    assert isinstance(server, dict)
    new = {"command": command[0], "args": [*command[1:], *words[words.index("mcp", 1) + 1 :]]}
    return {field: value for field, value in new.items() if server[field] != value}


# JSON


def has_json_entries(text: str, integration: Integration) -> bool:
    return any(find_hooks(text)) or SERVER_NAME in json_value(text, [integration.server_key], dict)


def empty_paths(text: str, integration: Integration) -> list[list[Key]]:
    """The paths of the empty objects and lists that Brain might add to, including the root."""
    root = json_value(text, [], dict)
    events = root.get("hooks") if isinstance(root.get("hooks"), dict) else {}
    paths: list[list[Key]] = [[]] if text.strip() and not root else []
    paths += ([key] for key in ("hooks", "permissions", integration.server_key) if root.get(key) == {})
    if isinstance(permissions := root.get("permissions"), dict) and permissions.get("allow") == []:
        paths.append(["permissions", "allow"])
    return paths + [["hooks", event] for event, groups in events.items() if groups == []]


def json_value(text: str, path: Sequence[str], kind: type) -> Any:
    """The list or object at `path`, or an empty one if it is absent."""
    value: Any = json_editing.load(text) if text.strip() else {}
    for depth in range(len(path) + 1):
        expected: Any = kind if depth == len(path) else dict
        if not isinstance(value, expected):
            name = f"`{'.'.join(path[:depth])}`" if depth else "the top level"
            raise ValueError(f"{name} must be {'a list' if expected is list else 'an object'}")
        if depth < len(path):
            value = value.get(path[depth], kind() if depth + 1 == len(path) else {})
    return value


def json_put(text: str, path: Sequence[Key], value: object) -> str:
    return json_editing.put(text if text.strip() else "{}\n", path, value)


def json_prune(text: str, path: Sequence[Key], keep: JsonPaths) -> str:
    """Delete a value, and every parent that this empties unless it is in `keep`."""
    parents = [json_editing.load(text)]
    for key in path[:-1]:
        parents.append(parents[-1][key])
    depth = len(path)
    while depth > 1 and len(parents[depth - 1]) == 1 and list(path[: depth - 1]) not in keep:
        depth -= 1
    return json_editing.delete(text, path[:depth])


# TOML


def _is_toml(integration: Integration) -> bool:
    return integration.server_file().suffix == ".toml"


def _toml_add(text: str, key: str, entry: Mapping[str, object]) -> str:
    newline = json_editing.newline_of(text)
    table = tomlkit.dumps({key: {SERVER_NAME: entry}}).replace("\n", newline)
    new = text + (newline if text else "") + table
    try:
        tomllib.loads(new)
    except tomllib.TOMLDecodeError:
        # The servers are an inline table, which a later table cannot extend.
        document: Any = tomlkit.parse(text)
        document[key][SERVER_NAME] = entry
        new = tomlkit.dumps(document)
        tomllib.loads(new)
    return new


def _toml_remove(text: str, key: str) -> str:
    """Cut the table's lines if that gives the right values: tomlkit would also drop the comments below it."""
    newline = json_editing.newline_of(text)
    document: Any = tomlkit.parse(text)
    del document[key][SERVER_NAME]
    by_parser = tomlkit.dumps(document)

    def separator(match: re.Match[str]) -> str:
        """The match includes the preceding line end. Put it back if the cut would join two lines."""
        joins_lines = text[: match.start()][-1:] not in ("", "\n") and match.end() < len(text)
        return newline if joins_lines else ""

    def values(toml: str) -> dict[str, Any]:
        return {key: {}} | tomllib.loads(toml)

    header = rf"(?:{newline})?^\[{re.escape(key)}\.{SERVER_NAME}(?:\.[^\]\n]+)?\].*\n"
    table = header + r"(?:(?:\s*?\n)?[^\[#\s].*\n?|[ \t]+\S.*\n?)*"
    by_lines = re.sub(table, separator, text, flags=re.MULTILINE)
    try:
        return by_lines if values(by_lines) == values(by_parser) else by_parser
    except tomllib.TOMLDecodeError:
        return by_parser
