"""Putting the server into Codex's config.toml, and taking it out."""

import re
import tomllib
from typing import Any

import tomlkit

from brain.connect.entries import NAME, Command, server_command, server_updates


def server_in(text: str) -> object:
    servers = tomllib.loads(text).get("mcp_servers", {})
    if not isinstance(servers, dict):
        raise ValueError("`mcp_servers` must be a table")
    return servers.get(NAME)


def _table(command: Command) -> str:
    return tomlkit.dumps({"mcp_servers": {NAME: {"command": command[0], "args": list(command[1:])}}})


def with_server(text: str, command: Command | None) -> str:
    held, newline = server_in(text), "\r\n" if "\r\n" in text else "\n"
    if command is None:
        return _without_server(text, newline) if server_command(held) else text
    document: Any = tomlkit.parse(text)
    if held is not None:
        updates = server_updates(held, command)
        document["mcp_servers"][NAME].update(updates)
        return tomlkit.dumps(document) if updates else text
    added = text + (newline if text else "") + _table(command).replace("\n", newline)
    try:
        tomllib.loads(added)
    except tomllib.TOMLDecodeError:
        # The servers are one inline table, which nothing can add to from outside.
        document["mcp_servers"][NAME] = {"command": command[0], "args": list(command[1:])}
        added = tomlkit.dumps(document)
        tomllib.loads(added)
    return added


def _without_server(text: str, newline: str) -> str:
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
