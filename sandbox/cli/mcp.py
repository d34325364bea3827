"""`brain mcp`."""

import os
from typing import Annotated

import typer

from brain.cli.locating import open_memory

app = typer.Typer(add_completion=False)


@app.command(rich_help_panel="Agents")
def mcp(
    ctx: typer.Context,
    read_only: Annotated[bool, typer.Option("--read-only", help="Leave out the tools that write.")] = False,
) -> None:
    """Serve the memory to an MCP host, on standard input and output."""
    host = os.getppid()
    with open_memory(ctx) as memory:
        from sandbox.mcp import server, stdio

        stdio.serve(server.build(memory, read_only=read_only), host)
