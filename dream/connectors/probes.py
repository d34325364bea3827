"""Offers the approved connectors to a model as `probe_…` tools."""

import json
import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, Any, Self

from brain.errors import FormatError, UsageError
from brain.formats import layout
from brain.formats.scope import ALL_BUT_PRIVATE, Audience
from brain.ops.sanitizing import safe_text
from brain.settings import Settings
from brain.store.git import Git
from brain.text.words import clip
from brain.wiki.tree import Tree
from brain.write.writer import read_policy
from dream.connectors.approvals import Connector, approved
from dream.connectors.file_tools import file_tools
from dream.connectors.keeping import files_of
from dream.connectors.replies import CITABLE, MORE, Replies
from dream.connectors.schemas import plain_object
from dream.connectors.server import Server, ServerError
from dream.connectors.visibility import FolderProjects
from sandbox.agent.model import Tool
from sandbox.agent.tools import tool

_MAX_NAME_LENGTH = 64
_DESCRIPTION_CHARACTERS = 1000


class Probes:
    """One run's access to the connectors. Leaving the `with` block stops the servers that it started."""

    def __init__(
        self, settings: Settings, memory: Path, home: Path, audience: Audience | None = None
    ) -> None:
        """`audience` is the stage's. A stage without one is given every project that is not private."""
        self._memory, self._audience = memory, audience or ALL_BUT_PRIVATE
        self._connectors = [
            connector
            for connector in approved(settings, memory)
            if connector.kind == "mcp" or not self._projects.hides(self._audience, connector.path)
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
                    schema = plain_object(server_tool.input_schema)
                except FormatError as error:
                    about = f"Unavailable. {clip(safe_text(str(error)), _DESCRIPTION_CHARACTERS)}"
                else:
                    about = f"{clip(safe_text(server_tool.description or name), _DESCRIPTION_CHARACTERS)} {CITABLE}"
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
