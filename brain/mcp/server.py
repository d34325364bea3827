"""The MCP server. Its tools are derived from the operations that brain/operations.py lists for "mcp"."""

import logging
import re
from collections.abc import Iterator, Mapping
from importlib import resources
from importlib.metadata import entry_points, version

import anyio.to_thread
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.transport_security import TransportSecuritySettings
from starlette.applications import Starlette

from brain.errors import BrainError, UsageError
from brain.operations import offered_by
from brain.ops.definition import Operation
from brain.ops.search import matches_elsewhere
from brain.ops.workspace import Workspace
from brain.ops.world_loader import WorldCache
from brain.text.own_output import mark
from sandbox.agent.operation_tools import OperationTool, without_output_marks
from sandbox.agent.tools import cut_to_fit, without_surrogates

_log = logging.getLogger(__name__)

DEFAULT_TOOLS = ("context", "search", "grep", "read", "remember", "retract")
"""The tools listed by default. A host sends the list with every request, so the rest are only callable."""

_ENTRY_POINT_GROUP = "brain.mcp_tools"
_DISTRIBUTION = "brain-memory"
_UNNAMED_CLIENT = "mcp-client"
_CONCURRENT_CALLS = 8
_ALL_PROJECTS = "all_projects"
_ALL_PROJECTS_SCHEMA = {"type": "boolean", "description": "Also other projects and personal chats."}
_BETTER_MATCH_ELSEWHERE = "There is a better match outside this project. all_projects=true includes it."
# Brain's errors tell a person which command to run. A model may have only the tools.
_TOOLS_FOR_COMMANDS = {
    "claims": "search",
    "why-not": "why",
    "why": "why",
    "rules list": "rules",
    "vocabulary": "rules",
    "log": "changes",
    "dream begin": "dream_begin",
    "dream review": "dream_review",
}
_COMMAND = re.compile(rf"`brain ({'|'.join(_TOOLS_FOR_COMMANDS)})`")


def build(workspace: Workspace, *, read_only: bool, all_tools: bool = False) -> Server[object]:
    """With `read_only`, the tools that write are neither listed nor callable."""
    tools = Tools(workspace, read_only=read_only, all_tools=all_tools)
    limiter = anyio.CapacityLimiter(_CONCURRENT_CALLS)

    async def list_tools(ctx: ServerRequestContext[object], params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=tools.listing())

    async def call_tool(
        ctx: ServerRequestContext[object], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        client = ctx.session.client_params
        agent = (client.client_info.name.strip() if client else "") or _UNNAMED_CLIENT
        text, failed = await anyio.to_thread.run_sync(
            tools.call, params.name, params.arguments or {}, agent, limiter=limiter
        )
        return types.CallToolResult(content=[types.TextContent(type="text", text=text)], is_error=failed)

    return Server(
        "brain",
        version=version(_DISTRIBUTION),
        title="Brain",
        instructions=_instructions(read_only, all_tools),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def http_app(workspace: Workspace, *, read_only: bool, all_tools: bool = False) -> Starlette:
    """Serves at /mcp while its lifespan runs. The caller must check the token, Host and Origin."""
    unchecked = TransportSecuritySettings(enable_dns_rebinding_protection=False)
    server = build(workspace, read_only=read_only, all_tools=all_tools)
    return server.streamable_http_app(transport_security=unchecked)


def _instructions(read_only: bool, all_tools: bool) -> str:
    dreaming = "dream_tools" if all_tools else "dream_shell"
    names = ("reading",) if read_only else ("reading", "writing", dreaming)
    folder = resources.files("brain.mcp")
    return "\n".join(folder.joinpath(f"instructions_{name}.md").read_text(encoding="utf-8") for name in names)


class Tools:
    """The server's tools, independent of the protocol."""

    def __init__(self, workspace: Workspace, *, read_only: bool, all_tools: bool = False) -> None:
        self._workspace = workspace.with_audience(workspace.audience)
        self._workspace.world_cache = WorldCache()
        operations = sorted(offered_by("mcp"), key=lambda operation: not _is_lookup(operation))
        self._tools = {op.name: OperationTool(op) for op in operations if _is_lookup(op) or not read_only}
        self._unlisted = set() if all_tools else self._tools.keys() - DEFAULT_TOOLS
        for tool in () if read_only else _third_party_tools():
            if self._tools.setdefault(tool.operation.name, tool) is not tool:
                _log.warning("Ignoring a package's tool %s: that name is taken", tool.operation.name)

    def listing(self) -> list[types.Tool]:
        return [_listed(self._tools[name]) for name in self._listed_names()]

    def _listed_names(self) -> list[str]:
        return [name for name in self._tools if name not in self._unlisted]

    def _tool_for_command(self, command: re.Match[str]) -> str:
        name = _TOOLS_FOR_COMMANDS[command[1]]
        return f"`{name}`" if name in self._listed_names() else command[0]

    def call(self, name: str, arguments: Mapping[str, object], agent: str) -> tuple[str, bool]:
        """The reply's text, and whether it is an error."""
        warnings: list[str] = []
        workspace, failed = self._workspace.with_caller(agent, warnings.append), True
        try:
            text, failed = self._run(workspace, name, dict(arguments)), False
        except BrainError as error:
            text = _COMMAND.sub(self._tool_for_command, str(error))
        except Exception as error:
            _log.exception("The tool %s failed", name)
            text = f"Brain failed with {type(error).__name__}; its log has the details. Tell the user."
        text = "\n".join((without_output_marks(text), *(f"Warning: {warning}" for warning in warnings)))
        # Cut before marking: without its closing marker, the reply would be imported from the host's log.
        return mark(without_surrogates(cut_to_fit(text))), failed

    def _run(self, workspace: Workspace, name: str, arguments: dict[str, object]) -> str:
        if name not in self._tools:
            raise UsageError(f"There is no tool {name!r}. The tools are: {', '.join(self._listed_names())}.")
        tool = self._tools[name]
        if _is_lookup(tool.operation) and (all_projects := arguments.pop(_ALL_PROJECTS, None)):
            if all_projects is not True:
                raise UsageError(f"`{_ALL_PROJECTS}` must be true or false.")
            workspace = workspace.with_all_projects()
        workspace.require_memory()
        text = tool.run(workspace, arguments)
        query = arguments.get(tool.operation.tool.query or "")
        if isinstance(query, str) and matches_elsewhere(workspace, query):
            workspace.warn(_BETTER_MATCH_ELSEWHERE)
        return text


def _is_lookup(operation: Operation[..., object]) -> bool:
    """Whether a tool is offered by a read-only server, and takes `all_projects`."""
    return operation.effect == "reads" and not operation.tool.serves_write


def _third_party_tools() -> Iterator[OperationTool]:
    """Each entry point names a list of operations. A broken package must not stop the server."""
    for entry in entry_points(group=_ENTRY_POINT_GROUP):
        if entry.dist and entry.dist.name == _DISTRIBUTION:
            continue
        try:
            yield from [OperationTool(operation) for operation in entry.load()]
        except Exception:
            _log.exception("Cannot load the MCP tools of %s", entry.value)


def _listed(tool: OperationTool) -> types.Tool:
    operation, schema = tool.operation, dict(tool.schema)
    if _is_lookup(operation):
        schema["properties"] = {**schema["properties"], _ALL_PROJECTS: _ALL_PROJECTS_SCHEMA}
    hints = types.ToolAnnotations(
        read_only_hint=operation.effect == "reads",
        destructive_hint=operation.effect == "destroys",
        open_world_hint=False,
    )
    return types.Tool(
        name=operation.name,
        title=operation.tool.title,
        description=tool.description,
        input_schema=schema,
        annotations=hints,
    )
