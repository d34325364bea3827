"""Calling an MCP tool without a client."""

from mcp import types

from brain.mcp import server
from brain.mcp.offers import Call
from brain.ops.reasoning.keeping import Kept


def call_tool(memory, name, arguments):
    offers = {offer.function.__name__: offer for offer in server._offers(read_only=False)}
    request = types.CallToolRequestParams(name=name, arguments=arguments)
    text = server._answer(offers, request, Call(memory, Kept(), "helper")).content[0].text
    assert "Brain failed" not in text, (name, arguments)
    return text
