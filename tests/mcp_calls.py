"""Calls an MCP tool without a client."""

from support import open_workspace

from brain.mcp.server import Tools


def call_tool(memory, name, arguments):
    with open_workspace(memory) as workspace:
        text, _ = Tools(workspace, read_only=False).call(name, arguments, "helper")
    assert "Brain failed" not in text, (name, arguments)
    return text
