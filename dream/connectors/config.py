"""The connectors that the user approved. They live in the settings, so no clone or `sync` can add one."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, cast

from brain.disk import absolute
from brain.errors import FormatError, NotFoundError, UsageError
from brain.settings import Settings, Value, settings_file, store_setting

Kind = Literal["folder", "git", "mcp"]

TIMEOUT = 60.0

# No underscore: it separates the connector's name from the tool's.
_NAME = re.compile(r"[a-z][a-z0-9-]{0,23}")
_KINDS: Mapping[str, Kind] = {"folder": "folder", "git": "git", "command": "mcp"}
_SERVER_KEYS = ("tools", "env", "cwd", "timeout", "all_projects")


@dataclass(frozen=True, slots=True)
class Connector:
    name: str
    kind: Kind
    path: Path
    """The folder or repository; for a server, its working directory."""
    command: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()
    env: tuple[str, ...] = ()
    """Names of the environment variables passed to the server. Their values are never stored."""
    timeout: float = TIMEOUT
    memory: Path | None = None
    """If set, the only memory that may use the connector."""
    project: str | None = None
    """If set, the only project that may use the connector. Empty means outside any project."""
    all_projects: bool = False
    """Whether a server is for every project that is not private."""


def all_connectors(settings: Settings) -> list[Connector]:
    connectors = []
    for name, table in _tables(settings).items():
        try:
            connectors.append(_parse(name, table))
        except UsageError as error:
            raise FormatError(f"{settings_file()}: [connectors.{name}]: {error}") from None
    return connectors


def approved(settings: Settings, memory: Path) -> list[Connector]:
    return [
        connector for connector in all_connectors(settings) if connector.memory in (None, absolute(memory))
    ]


def approve(connector: Connector) -> None:
    table = _to_table(connector)
    _parse(connector.name, table)
    if connector.name in _tables(Settings.load()):
        raise UsageError(f"There is a connector {connector.name} already. Remove it or use another name.")
    # Store the table in one write, so that no run sees the connector without its limits.
    store_setting(f"connectors.{connector.name}", cast(Value, table))


def revoke(name: str) -> None:
    if name not in _tables(Settings.load()):
        raise NotFoundError(f"There is no connector {name!r}. `brain connector list` shows them.")
    if "." in name:
        raise UsageError(f"Delete that table from {settings_file()} by hand: its name has a dot.")
    store_setting(f"connectors.{name}", None)


def _tables(settings: Settings) -> Mapping[str, object]:
    tables = settings.table.get("connectors", {})
    if not isinstance(tables, Mapping):
        raise FormatError(f"{settings_file()}: `connectors` must hold tables such as [connectors.notes].")
    return tables


def _to_table(connector: Connector) -> dict[str, Value]:
    table: dict[str, Value] = {"memory": str(connector.memory)} if connector.memory else {}
    if connector.project is not None:
        table["project"] = connector.project
    if connector.all_projects:
        table["all_projects"] = True
    if connector.kind != "mcp":
        return {connector.kind: str(connector.path), **table}
    return {
        "command": list(connector.command),
        "tools": list(connector.tools),
        "env": list(connector.env),
        "cwd": str(connector.path),
        "timeout": connector.timeout,
        **table,
    }


def _parse(name: str, table: object) -> Connector:
    if not _NAME.fullmatch(name):
        raise UsageError("A name is a lower-case letter and up to 23 more letters, digits or hyphens.")
    keys = [key for key in _KINDS if key in table] if isinstance(table, Mapping) else []
    if len(keys) != 1 or not isinstance(table, Mapping):
        raise UsageError("A connector has exactly one of `folder`, `git` and `command`.")
    kind = _KINDS[keys[0]]
    server_keys = _SERVER_KEYS if kind == "mcp" else ()
    # Reject unknown keys: a misspelt `memory` would open the connector to every memory.
    if unknown := sorted(table.keys() - {*keys, "memory", "project", *server_keys}):
        raise UsageError(f"`{unknown[0]}` is not a setting of this kind of connector.")
    memory = _path(table, "memory") if "memory" in table else None
    project, all_projects = table.get("project"), table.get("all_projects", False)
    if not isinstance(project, str | None) or not isinstance(all_projects, bool):
        raise UsageError("`project` is a project's name, and `all_projects` is true or false.")
    if project is not None and all_projects:
        raise UsageError("A connector has `project` or `all_projects`, not both.")
    if kind != "mcp":
        return Connector(name, kind, _path(table, kind), memory=memory, project=project)
    command, tools, env = (_string_list(table, key) for key in ("command", "tools", "env"))
    if not command or not tools:
        raise UsageError("A server needs its command, and the name of each tool that Dream may call.")
    if any("=" in variable for variable in env):
        raise UsageError("`env` takes the names of variables, never their values.")
    timeout = table.get("timeout", TIMEOUT)
    if type(timeout) not in (int, float) or not 0 < timeout <= 3600:
        raise UsageError("`timeout` is a number of seconds, above 0 and at most 3600.")
    folder = _path(table, "cwd") if "cwd" in table else Path.home()
    tools = tuple(dict.fromkeys(tools))
    return Connector(name, kind, folder, command, tools, env, timeout, memory, project, all_projects)


def _path(table: Mapping[str, object], key: str) -> Path:
    value = table[key]
    if not isinstance(value, str) or not (value.startswith("~") or Path(value).is_absolute()):
        raise UsageError(f"`{key}` must be an absolute path.")
    return absolute(value)


def _string_list(table: Mapping[str, object], key: str) -> tuple[str, ...]:
    value = table.get(key, [])
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise UsageError(f'`{key}` must be a list such as ["a", "b"].')
    return tuple(value)
