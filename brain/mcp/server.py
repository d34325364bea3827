"""The server: the tools, on the SDK's protocol."""

import logging
import re
from collections.abc import Mapping
from dataclasses import replace
from importlib import resources
from importlib.metadata import version
from typing import Any

import anyio.to_thread
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.transport_security import TransportSecuritySettings
from starlette.applications import Starlette

from brain.errors import BrainError, UsageError
from brain.mcp import dream_tools, finding, reasoning, writing
from brain.mcp.offers import Call, Offer, unmarked
from brain.memory import Memory, widened
from brain.ops.reasoning.keeping import Kept
from brain.text.own_output import mark
from sandbox.agent.tools import cut_to_fit, sendable

_log = logging.getLogger(__name__)

_UNNAMED = "mcp-client"
_CALLS_AT_ONCE = 8
_ALL = "all_projects"
_ALL_SCHEMA = {"type": "boolean", "description": "Also other projects and personal chats."}
# Brain's errors send a person to a command. A model may have only the tools.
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


def build(memory: Memory, *, read_only: bool) -> Server[Any]:
    """With `read_only`, the tools that write are neither listed nor callable."""
    offers = {offer.function.__name__: offer for offer in _offers(read_only)}
    kept, limiter = Kept(), anyio.CapacityLimiter(_CALLS_AT_ONCE)

    async def list_tools(ctx: ServerRequestContext[Any], params: object) -> types.ListToolsResult:
        call = Call(memory, kept, _UNNAMED)
        return types.ListToolsResult(tools=[_listed(offer, call) for offer in offers.values()])

    async def call_tool(
        ctx: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        client = ctx.session.client_params
        call = Call(memory, kept, (client.client_info.name.strip() if client else "") or _UNNAMED)
        return await anyio.to_thread.run_sync(_answer, offers, params, call, limiter=limiter)

    return Server(
        "brain",
        version=version("brain-memory"),
        title="Brain",
        instructions=_instructions(read_only),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def http_app(memory: Memory, *, read_only: bool) -> Starlette:
    """Serves at /mcp while its lifespan runs. The caller must check the token, Host and Origin."""
    unchecked = TransportSecuritySettings(enable_dns_rebinding_protection=False)
    return build(memory, read_only=read_only).streamable_http_app(transport_security=unchecked)


def _offers(read_only: bool) -> list[Offer]:
    offers = [*finding.OFFERS, *reasoning.OFFERS]
    if not read_only:
        offers += writing.OFFERS
        offers += dream_tools.OFFERS
    return offers


def _instructions(read_only: bool) -> str:
    names = ("reading",) if read_only else ("reading", "writing")
    folder = resources.files("brain.mcp")
    return "\n".join(folder.joinpath(f"instructions_{name}.md").read_text(encoding="utf-8") for name in names)


def _can_widen(offer: Offer) -> bool:
    return offer in (*finding.OFFERS, *reasoning.OFFERS)


def _listed(offer: Offer, call: Call) -> types.Tool:
    bound = call.tool(offer.function)
    schema = dict(bound.schema)
    if _can_widen(offer):
        schema["properties"] = {**schema.get("properties", {}), _ALL: _ALL_SCHEMA}
    hints = types.ToolAnnotations(
        read_only_hint=offer.effect == "reads",
        destructive_hint=offer.effect == "destroys",
        open_world_hint=False,
    )
    return types.Tool(
        name=bound.name,
        title=offer.title,
        description=bound.description,
        input_schema=schema,
        annotations=hints,
    )


def _answer(
    offers: Mapping[str, Offer], params: types.CallToolRequestParams, call: Call
) -> types.CallToolResult:
    failed = True
    try:
        if params.name not in offers:
            raise UsageError(f"There is no tool {params.name!r}. The tools are: {', '.join(offers)}.")
        offer, arguments = offers[params.name], dict(params.arguments or {})
        if _can_widen(offer) and (wide := arguments.pop(_ALL, None)):
            if wide is not True:
                raise UsageError(f"`{_ALL}` must be true or false.")
            call = replace(call, shared=widened(call.shared))
        text, failed = call.tool(offer.function).run(arguments), False
    except BrainError as error:
        text = _COMMAND.sub(lambda found: f"`{_TOOLS_FOR_COMMANDS[found[1]]}`", str(error))
    except Exception as error:
        _log.exception("The tool %s failed", params.name)
        text = f"Brain failed with {type(error).__name__}; its log has the details. Tell the user."
    content = types.TextContent(type="text", text=_reply(text, call.remarks))
    return types.CallToolResult(content=[content], is_error=failed)


def _reply(text: str, remarks: list[str]) -> str:
    """Cut before it is marked: without its closing mark, it would be learnt from the host's transcript."""
    text = "\n".join((unmarked(text), *(f"Warning: {remark}" for remark in remarks)))
    return mark(sendable(cut_to_fit(text)))
