"""The approved connectors as a model's tools."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, Self

from brain.errors import UsageError
from brain.formats import layout
from brain.ops.intake import safe_text
from brain.settings import Settings
from brain.text.words import clip
from dream.connectors.approvals import Connector, approved
from dream.connectors.files import Files, grep, inside, text_of
from dream.connectors.keeping import files_of
from dream.connectors.replies import MORE, Replies
from dream.connectors.repository import Repository
from dream.connectors.server import Server, ServerError
from sandbox.tools import Tool

_ENTRIES_A_PAGE = 300
_LONGEST_NAME = 64
_DESCRIPTION_CHARACTERS = 1000
_CITABLE = "The reply is a session whose turns you can cite."

# Each argument's default, which gives its type, and its meaning.
_ARGUMENTS: Mapping[str, tuple[str | int, str]] = {
    "path": ("", "Relative to the connector's top."),
    "page": (1, "From 1."),
    "find": ("", "Open the first page that holds this text."),
    "text": ("", "Plain text, not a pattern. Letter case does not count."),
    "skip": (0, "How many of the newest commits to pass over."),
    "commit": ("", "An id from the log, HEAD or HEAD~N."),
    "session": ("", "The id that the reply gave."),
}


class Probes:
    """One run's access to the connectors. Leaving the block ends every server that it started."""

    def __init__(self, settings: Settings, memory: Path, home: Path) -> None:
        self._connectors = approved(settings, memory)
        self._memory = memory
        self._replies = Replies(memory, home)
        self._servers = {each.name: Server(each) for each in self._connectors if each.kind == "mcp"}
        self._tools: dict[str, list[Tool]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for server in self._servers.values():
            server.close()

    def tools(self) -> list[Tool]:
        """Starts the approved servers, since only they can describe their tools."""
        found = [tool for connector in self._connectors for tool in self._tools_of(connector)]
        return [*found, self._more()] if any(each.kind != "folder" for each in self._connectors) else found

    def tool(self, name: str) -> Tool:
        """One tool, starting no server but its own."""
        owners = (each for each in self._connectors if name.startswith(f"probe_{each.name}_"))
        for tool in (self._more(), *(tool for owner in owners for tool in self._tools_of(owner))):
            if tool.name == name:
                return tool
        raise UsageError(f"There is no tool {name!r}. `brain dream probe` lists them.")

    def _more(self) -> Tool:
        return _tool(MORE, "A later page of a connector's reply.", self._page, "session page")

    def _page(self, session: str, page: int) -> str:
        return self._replies.more(session, page)

    def _tools_of(self, connector: Connector) -> list[Tool]:
        if connector.name not in self._tools:
            made = self._server_tools if connector.kind == "mcp" else self._file_tools
            self._tools[connector.name] = list(made(connector))
        return self._tools[connector.name]

    def _file_tools(self, connector: Connector) -> Iterator[Tool]:
        name, files = connector.name, files_of(connector, self._memory)
        where = f"the {'Git repository' if connector.kind == 'git' else 'folder'} `{name}`"

        def tool(verb: str, about: str, run: Callable[..., str], required: str, optional: str) -> Tool:
            def checked(path: str, **others: object) -> str:
                files.check()
                return run(inside(path), **others)

            return _tool(f"probe_{name}_{verb}", about, checked, required, optional)

        def read(path: str, page: int, find: str) -> str:
            text = text_of(path, files.read(path))
            return self._replies.of_file(name, path, text, files.changed(path), page, find)

        def search(path: str, text: str) -> str:
            return grep(files.contents(path), text)

        yield tool("list", f"List a folder of {where}.", partial(_listing, files), "", "path page")
        yield tool("read", f"Read a text file of {where}. {_CITABLE}", read, "path", "page find")
        yield tool("grep", f"Find the lines that hold a text in {where}.", search, "text", "path")
        if isinstance(files, Repository):
            log, show = partial(self._log, name, files), partial(self._show, name, files)
            yield tool("log", f"Thirty commits of {where}, newest first. {_CITABLE}", log, "", "path skip")
            yield tool("show", f"A commit of {where}, with its diff. {_CITABLE}", show, "commit", "path")

    def _log(self, name: str, repository: Repository, path: str, skip: int) -> str:
        call = f"log {path}{f' after {skip}' if skip else ''}"
        return self._replies.of_call(name, call, repository.log(path, skip), repository.changed(""))

    def _show(self, name: str, repository: Repository, path: str, commit: str) -> str:
        commit = repository.commit(commit)
        reply, time = repository.show(commit, path), repository.changed("", commit)
        return self._replies.of_call(name, f"show {commit[:10]} {path}", reply, time)

    def _server_tools(self, connector: Connector) -> Iterator[Tool]:
        """A tool that is out of reach is still offered, with the reason, so that the failure is seen."""
        try:
            listed, trouble = self._servers[connector.name].listed(), "The server does not list this tool."
        except ServerError as error:
            listed, trouble = {}, str(error)
        for name in connector.tools:
            about = f"Unavailable. {trouble}"
            schema: dict[str, Any] = {"type": "object", "properties": {}}
            if found := listed.get(name):
                about = f"{clip(safe_text(found.description or name), _DESCRIPTION_CHARACTERS)} {_CITABLE}"
                schema |= found.input_schema
            yield Tool(_name_of(connector, name), about, schema, partial(self._call, connector.name, name))

    def _call(self, connector: str, tool: str, arguments: Mapping[str, Any]) -> str:
        reply = self._servers[connector].call(tool, arguments)
        call = f"{tool} {json.dumps(dict(arguments), ensure_ascii=False, sort_keys=True)}"
        return self._replies.of_call(connector, call, reply, datetime.now(UTC).replace(microsecond=0))


def _name_of(connector: Connector, tool: str) -> str:
    """A name that every model's API accepts."""
    name = f"probe_{connector.name}_{tool}"
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", name)[:_LONGEST_NAME]
    return name if plain == name else f"{plain[: _LONGEST_NAME - 7]}_{layout.short_hash(tool)}"


def _listing(files: Files, path: str, page: int) -> str:
    entries = files.entries(path)
    start, end = (max(page, 1) - 1) * _ENTRIES_A_PAGE, max(page, 1) * _ENTRIES_A_PAGE
    more = [f"{len(entries) - end:,} more: list it again with page={page + 1}."] if entries[end:] else []
    return "\n".join((*entries[start:end], *more)) or "Nothing is offered here."


def _tool(name: str, description: str, run: Callable[..., str], required: str, optional: str = "") -> Tool:
    known = {key: _ARGUMENTS[key] for key in f"{required} {optional}".split()}
    properties = {
        key: {"type": "integer" if isinstance(default, int) else "string", "description": meaning}
        for key, (default, meaning) in known.items()
    }

    def checked(arguments: Mapping[str, Any]) -> str:
        given = {key: value for key, value in arguments.items() if value is not None}
        if missing := [key for key in required.split() if key not in given]:
            raise UsageError(f"{name} needs `{missing[0]}`.")
        for key, value in given.items():
            if key not in known:
                raise UsageError(f"{name} takes {', '.join(known)}; not `{key}`.")
            if type(value) is not type(known[key][0]) or (isinstance(value, int) and value < 0):
                wanted = "a whole number" if isinstance(known[key][0], int) else "text"
                raise UsageError(f"`{key}` must be {wanted}, not {value!r}.")
        return run(**{key: default for key, (default, _) in known.items()} | given)

    schema = {"type": "object", "properties": properties, "required": required.split()}
    return Tool(name, description, schema, checked)
