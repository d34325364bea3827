"""Serves MCP to one host on standard input and output, and exits when that host does."""

import os
import threading
from typing import Any

import anyio
from mcp.server import Server
from mcp.server.stdio import stdio_server

_GRACE_SECONDS = 2.0
_WATCH_SECONDS = 0.5


def serve(server: Server[object], host: int) -> None:
    """`host` is the id of the parent process."""
    hung_up, done = threading.Event(), threading.Event()
    threading.Thread(target=_watch, args=(host, hung_up, done), daemon=True).start()
    try:
        anyio.run(_run, server, hung_up)
    except* (BrokenPipeError, ConnectionResetError):
        # The thread that waits for input would keep the process alive.
        os._exit(0)
    finally:
        done.set()


async def _run(server: Server[object], hung_up: threading.Event) -> None:
    async with stdio_server() as (incoming, outgoing), anyio.create_task_group() as group:
        send, receive = anyio.create_memory_object_stream[Any]()

        async def relay() -> None:
            async with send, incoming:
                async for message in incoming:
                    await send.send(message)
            hung_up.set()

        group.start_soon(relay)
        await server.run(receive, outgoing, server.create_initialization_options())


def _watch(host: int, hung_up: threading.Event, done: threading.Event) -> None:
    """End the process when the host is gone, even during a call. An interrupted write is atomic.

    Input stays open after the host dies if another of its children holds the pipe, so the parent's id is
    watched too. On Windows that id never changes, so only the input is of use.
    """
    while not hung_up.wait(_WATCH_SECONDS):
        if done.is_set():
            return
        if os.getppid() != host:
            os._exit(0)
    if not done.wait(_GRACE_SECONDS):
        os._exit(0)
