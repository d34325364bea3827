"""Brain's entries in a host's settings: telling them from the user's, putting them in and taking them out."""

import os
import re
import shlex
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import tomlkit

from sandbox.connect import json_editing
from sandbox.connect.json_editing import Key

NAME = "brain"

Command = Sequence[str]
Places = Sequence[list[Key]]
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


# JSON


def _at(text: str, path: Sequence[str], kind: type) -> Any:
    value: Any = json_editing.load(text) if text.strip() else {}
    for depth in range(len(path) + 1):
        wanted: Any = kind if depth == len(path) else dict
        if not isinstance(value, wanted):
            name = f"`{'.'.join(path[:depth])}`" if depth else "the whole"
            raise ValueError(f"{name} must be {'a list' if wanted is list else 'an object'}")
        if depth < len(path):
            value = value.get(path[depth], kind() if depth + 1 == len(path) else {})
    return value


def _put(text: str, path: Sequence[Key], value: object) -> str:
    return json_editing.put(text if text.strip() else "{}\n", path, value)


def empty_places(text: str) -> list[list[Key]]:
    """The empty objects and lists that Brain might put something in, the whole among them."""
    whole = _at(text, [], dict)
    events = whole.get("hooks") if isinstance(whole.get("hooks"), dict) else {}
    places: list[list[Key]] = [[]] if text.strip() and not whole else []
    places += ([key] for key in ("hooks", "mcpServers") if whole.get(key) == {})
    return places + [["hooks", event] for event, groups in events.items() if groups == []]


def _pruned(text: str, path: Sequence[Key], kept: Places) -> str:
    """Without this value, nor whatever held nothing else and is not to be `kept`."""
    above = [json_editing.load(text)]
    for key in path[:-1]:
        above.append(above[-1][key])
    depth = len(path)
    while depth > 1 and len(above[depth - 1]) == 1 and list(path[: depth - 1]) not in kept:
        depth -= 1
    return json_editing.delete(text, path[:depth])


def hooks_in(text: str) -> Iterator[tuple[tuple[Key, ...], dict[str, Any]]]:
    """Each of Brain's handlers, with its place."""
    for event, groups in _at(text, ["hooks"], dict).items():
        for outer, group in enumerate(groups if isinstance(groups, list) else ()):
            handlers = group.get("hooks") if isinstance(group, dict) else None
            for inner, handler in enumerate(handlers if isinstance(handlers, list) else ()):
                if hook_command(handler):
                    yield ("hooks", event, outer, "hooks", inner), handler


def with_hooks(text: str, wanted: Handlers, kept: Places = ()) -> str:
    """A handler that is there already keeps its place, and whatever the user has set on it."""
    missing = {(event, _hook_of(each)): each for event, handlers in wanted.items() for each in handlers}
    for place, handler in reversed(list(hooks_in(text))):
        if new := missing.pop((str(place[1]), _hook_of(handler)), None):
            if new["command"] != handler["command"]:
                text = json_editing.put(text, (*place, "command"), new["command"])
        else:
            group = _at(text, ["hooks", str(place[1])], list)[place[2]]
            text = _pruned(text, place if len(group["hooks"]) > 1 else place[:3], kept)
    for event in wanted:
        if handlers := [each for (its, _), each in missing.items() if its == event]:
            text = _put(text, ("hooks", event, len(_at(text, ["hooks", event], list))), {"hooks": handlers})
    return text


def _hook_of(handler: Mapping[str, object]) -> str:
    return str(handler["command"]).split()[-1]


def json_server(text: str) -> object:
    return _at(text, ["mcpServers"], dict).get(NAME)


def with_json_server(text: str, command: Command | None, kept: Places = ()) -> str:
    held, place = json_server(text), ("mcpServers", NAME)
    if command is None:
        return _pruned(text, place, kept) if server_command(held) else text
    if held is None:
        return _put(text, place, {"type": "stdio", "command": command[0], "args": list(command[1:])})
    for key, value in _updates(held, command).items():
        text = json_editing.put(text, (*place, key), value)
    return text


def _updates(held: object, command: Command) -> dict[str, object]:
    """What must change in a server's entry. Options that the user added, such as `--read-only`, stay."""
    words = server_command(held)
    if words is None:
        raise ValueError(
            f"it has a server named `{NAME}` that does not run `brain mcp`, which needs that name"
        )
    assert isinstance(held, dict)
    new = {"command": command[0], "args": [*command[1:], *words[words.index("mcp", 1) + 1 :]]}
    return {key: value for key, value in new.items() if held[key] != value}


# TOML


def toml_server(text: str) -> object:
    servers = tomllib.loads(text).get("mcp_servers", {})
    if not isinstance(servers, dict):
        raise ValueError("`mcp_servers` must be a table")
    return servers.get(NAME)


def toml_table(command: Command) -> str:
    return tomlkit.dumps({"mcp_servers": {NAME: {"command": command[0], "args": list(command[1:])}}})


def with_toml_server(text: str, command: Command | None) -> str:
    held, newline = toml_server(text), "\r\n" if "\r\n" in text else "\n"
    if command is None:
        return _without_toml_server(text, newline) if server_command(held) else text
    document: Any = tomlkit.parse(text)
    if held is not None:
        updates = _updates(held, command)
        document["mcp_servers"][NAME].update(updates)
        return tomlkit.dumps(document) if updates else text
    added = text + (newline if text else "") + toml_table(command).replace("\n", newline)
    try:
        tomllib.loads(added)
    except tomllib.TOMLDecodeError:
        # The servers are one inline table, which nothing can add to from outside.
        document["mcp_servers"][NAME] = {"command": command[0], "args": list(command[1:])}
        added = tomlkit.dumps(document)
        tomllib.loads(added)
    return added


def _without_toml_server(text: str, newline: str) -> str:
    """By lines where that gives the same values: tomlkit would take the comments below the table with it."""
    document: Any = tomlkit.parse(text)
    del document["mcp_servers"][NAME]
    parsed = tomlkit.dumps(document)
    header = rf"(?:{newline})?^\[mcp_servers\.{NAME}(?:\.[^\]\n]+)?\].*\n"
    table = header + r"(?:(?:\s*?\n)?[^\[#\s].*\n?|[ \t]+\S.*\n?)*"
    # The line end before the table is its own only if another follows, or nothing does.
    cut = re.sub(table, lambda match: _gap(text, match, newline), text, flags=re.MULTILINE)
    try:
        return cut if _values(cut) == _values(parsed) else parsed
    except tomllib.TOMLDecodeError:
        return parsed


def _gap(text: str, match: re.Match[str], newline: str) -> str:
    joins = text[: match.start()][-1:] not in ("", "\n") and match.end() < len(text)
    return newline if joins else ""


def _values(text: str) -> dict[str, Any]:
    return {"mcp_servers": {}} | tomllib.loads(text)
