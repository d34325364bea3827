"""Calls an MCP tool without a client."""

from unittest import mock

from support import open_workspace

from brain.mcp import server
from sandbox.agent.operation_tools import OperationTool

_TOOLS = {}


def _cached_tool(operation):
    """Building every tool's schema takes far longer than most calls. A tool holds no state."""
    if id(operation) not in _TOOLS:
        _TOOLS[id(operation)] = OperationTool(operation)
    return _TOOLS[id(operation)]


def call_tool(memory, name, arguments):
    with open_workspace(memory) as workspace:
        with mock.patch.object(server, "OperationTool", _cached_tool):
            tools = server.Tools(workspace, read_only=False)
        text, _ = tools.call(name, arguments, "helper")
    assert "Brain failed" not in text, (name, arguments)
    return text
