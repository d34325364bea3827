"""Offers the approved connectors to a model as `probe_…` tools."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, Any, Self

from brain.errors import FormatError, UsageError
from brain.formats import layout
from brain.formats.scope import ALL_BUT_PRIVATE, Audience
from brain.ops.sanitize import safe_text
from brain.settings import Settings
from brain.store.git import Git
from brain.text.words import clip
from brain.wiki.tree import Tree
from brain.write.writer import read_policy
from dream.connectors.config import Connector, approved
from dream.connectors.files import Files, grep, normalize_path, text_of
from dream.connectors.replies import CITABLE, MORE, Replies
from dream.connectors.repository import Repository
from dream.connectors.server import Server, ServerError, flatten_schema
from dream.connectors.transcripts import files_of
from dream.connectors.visibility import FolderProjects
from sandbox.agent.model import Tool
from sandbox.agent.tools import tool

_MAX_NAME_LENGTH = 64
_DESCRIPTION_CHARACTERS = 1000

_ENTRIES_PER_PAGE = 200

_Path = Annotated[str, "Relative to the connector's top."]


class Probes:
    """One run's access to the connectors. Leaving the `with` block stops the servers that it started."""

    def __init__(
        self, settings: Settings, memory: Path, home: Path, audience: Audience | None = None
    ) -> None:
        """`audience` is the stage's. A stage without one may read the files of all but private projects."""
        self._memory, self._audience = memory, audience or ALL_BUT_PRIVATE
        self._connectors = [
            connector
            for connector in approved(settings, memory)
            if self._projects.offers(audience, connector)
        ]
        self._replies = Replies(memory, home)
        self._servers = {source.name: Server(source) for source in self._connectors if source.kind == "mcp"}
        self._tools: dict[str, list[Tool]] = {}

    @cached_property
    def _projects(self) -> FolderProjects:
        with Git(self._memory) as git, Tree.at_head(git) as tree:
            return FolderProjects(tree, read_policy(git))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for server in self._servers.values():
            server.close()

    def tools(self) -> list[Tool]:
        """All the tools. Starts the MCP servers, since only they can describe their tools."""
        tools = [probe for connector in self._connectors for probe in self._tools_of(connector)]
        return (
            [*tools, self._more()] if any(source.kind != "folder" for source in self._connectors) else tools
        )

    def tool(self, name: str) -> Tool:
        """One tool by name. Starts only that tool's server."""
        owners = (source for source in self._connectors if name.startswith(f"probe_{source.name}_"))
        for probe in (self._more(), *(probe for owner in owners for probe in self._tools_of(owner))):
            if probe.name == name:
                return probe
        raise UsageError(f"There is no tool {name!r}. `brain dream probe` lists them.")

    def _more(self) -> Tool:
        def more(session: Annotated[str, "The id that the reply gave."], page: int) -> str:
            """A later page of a connector's reply."""
            return self._replies.more(session, page)

        return tool(more, name=MORE)

    def _tools_of(self, connector: Connector) -> list[Tool]:
        if connector.name not in self._tools:
            build = self._server_tools if connector.kind == "mcp" else self._file_tools
            self._tools[connector.name] = list(build(connector))
        return self._tools[connector.name]

    def _file_tools(self, connector: Connector) -> Iterator[Tool]:
        files = files_of(connector, self._memory, self._projects, self._audience)
        return file_tools(connector, files, self._replies)

    def _server_tools(self, connector: Connector) -> Iterator[Tool]:
        """An unavailable tool is still listed, with the reason, so that the failure is visible."""
        try:
            listed, problem = (
                self._servers[connector.name].list_tools(),
                "The server does not list this tool.",
            )
        except ServerError as error:
            listed, problem = {}, str(error)
        for name in connector.tools:
            about = f"Unavailable. {problem}"
            schema: dict[str, Any] = {"type": "object", "properties": {}}
            if server_tool := listed.get(name):
                try:
                    schema = flatten_schema(server_tool.input_schema)
                except FormatError as error:
                    about = f"Unavailable. {clip(safe_text(str(error)), _DESCRIPTION_CHARACTERS)}"
                else:
                    description = safe_text(server_tool.description or name)
                    about = f"{clip(description, _DESCRIPTION_CHARACTERS)} {CITABLE}"
            yield Tool(_tool_name(connector, name), about, schema, partial(self._call, connector.name, name))

    def _call(self, connector: str, name: str, arguments: Mapping[str, Any]) -> str:
        reply = self._servers[connector].call(name, arguments)
        call = f"{name} {json.dumps(dict(arguments), ensure_ascii=False, sort_keys=True)}"
        return self._replies.of_call(connector, call, reply, datetime.now(UTC).replace(microsecond=0))


def _tool_name(connector: Connector, server_name: str) -> str:
    """The tool's name, in a form that every model API accepts."""
    name = f"probe_{connector.name}_{server_name}"
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", name)[:_MAX_NAME_LENGTH]
    return name if plain == name else f"{plain[: _MAX_NAME_LENGTH - 7]}_{layout.short_hash(server_name)}"


def file_tools(connector: Connector, files: Files, replies: Replies) -> Iterator[Tool]:
    reader = _FileTools(connector.name, files, replies)
    citable = {"read": tool(reader.read)}
    if isinstance(files, Repository):
        history = _HistoryTools(connector.name, files, replies)
        citable |= {"log": tool(history.log), "show": tool(history.show)}
    where = f"In the {'Git repository' if connector.kind == 'git' else 'folder'} `{connector.name}`:"
    tools = {"list": tool(reader.list), "grep": tool(reader.grep)} | citable
    for verb, file_tool in tools.items():
        about = f"{where} {file_tool.description}{f' {CITABLE}' if verb in citable else ''}"
        yield replace(file_tool, name=f"probe_{connector.name}_{verb}", description=about)


def _checked_path(files: Files, path: str) -> str:
    files.check()
    return normalize_path(path)


class _FileTools:
    def __init__(self, name: str, files: Files, replies: Replies) -> None:
        self._name = name
        self._files = files
        self._replies = replies

    def list(self, path: _Path = "", page: int = 1) -> str:
        """List a folder."""
        if page < 1:
            raise UsageError("Pages are counted from 1.")
        entries, end = self._files.entries(_checked_path(self._files, path)), page * _ENTRIES_PER_PAGE
        more = [f"{len(entries) - end:,} more: list it again with page={page + 1}."] if entries[end:] else []
        return "\n".join((*entries[end - _ENTRIES_PER_PAGE : end], *more)) or "Nothing is offered here."

    def grep(self, text: Annotated[str, "Plain text, not a pattern; in any case."], path: _Path = "") -> str:
        """Find the lines that hold a text."""
        return grep(self._files.contents(_checked_path(self._files, path)), text)

    def read(
        self, path: _Path, page: int = 1, find: Annotated[str, "Open the first page with this text."] = ""
    ) -> str:
        """Read a text file."""
        path = _checked_path(self._files, path)
        text = text_of(path, self._files.read(path))
        return self._replies.of_file(self._name, path, text, self._files.changed(path), page, find)


class _HistoryTools:
    def __init__(self, name: str, repository: Repository, replies: Replies) -> None:
        self._name = name
        self._repository = repository
        self._replies = replies

    def log(self, path: _Path = "", skip: Annotated[int, "How many commits to pass over."] = 0) -> str:
        """The latest thirty commits, newest first."""
        path, skip = _checked_path(self._repository, path), max(skip, 0)
        call = f"log {path}{f' after {skip}' if skip else ''}"
        reply, time = self._repository.log(path, skip), self._repository.changed("")
        return self._replies.of_call(self._name, call, reply, time)

    def show(self, commit: Annotated[str, "An id from the log, HEAD or HEAD~N."], path: _Path = "") -> str:
        """A commit's message and diff."""
        path, commit = _checked_path(self._repository, path), self._repository.commit(commit)
        reply, time = self._repository.show(commit, path), self._repository.changed("", commit)
        return self._replies.of_call(self._name, f"show {commit[:10]} {path}", reply, time)
