"""Putting the hooks and the server into a host's JSON files, and taking them out."""

from collections.abc import Iterator, Sequence
from typing import Any

from brain.connect import json_editing
from brain.connect.entries import (
    NAME,
    Command,
    Handlers,
    event_of,
    hook_command,
    server_command,
    server_updates,
)
from brain.connect.json_editing import Key

Places = Sequence[list[Key]]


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
    missing = {(event, event_of(each)): each for event, handlers in wanted.items() for each in handlers}
    for place, handler in reversed(list(hooks_in(text))):
        if new := missing.pop((str(place[1]), event_of(handler)), None):
            if new["command"] != handler["command"]:
                text = json_editing.put(text, (*place, "command"), new["command"])
        else:
            group = _at(text, ["hooks", str(place[1])], list)[place[2]]
            text = _pruned(text, place if len(group["hooks"]) > 1 else place[:3], kept)
    for event in wanted:
        if handlers := [each for (its, _), each in missing.items() if its == event]:
            text = _put(text, ("hooks", event, len(_at(text, ["hooks", event], list))), {"hooks": handlers})
    return text


def server_in(text: str) -> object:
    return _at(text, ["mcpServers"], dict).get(NAME)


def with_server(text: str, command: Command | None, kept: Places = ()) -> str:
    held, place = server_in(text), ("mcpServers", NAME)
    if command is None:
        return _pruned(text, place, kept) if server_command(held) else text
    if held is None:
        return _put(text, place, {"type": "stdio", "command": command[0], "args": list(command[1:])})
    for key, value in server_updates(held, command).items():
        text = json_editing.put(text, (*place, key), value)
    return text
