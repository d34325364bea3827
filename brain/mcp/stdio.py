"""Serving one host on standard input and output, for no longer than that host lives."""

import os
import threading
from typing import Any

import anyio
from mcp.server import Server
from mcp.server.stdio import stdio_server

_GRACE_SECONDS = 2.0
_WATCH_SECONDS = 0.5


def serve(server: Server[Any], host: int) -> None:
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


async def _run(server: Server[Any], hung_up: threading.Event) -> None:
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
    """Ends the process even in the middle of a call. A write that is cut short lands whole or not at all.

    Input stays open after the host's death if another of its children holds the pipe, so the parent is
    watched too. On Windows a parent's id never changes, and only the input tells.
    """
    while not hung_up.wait(_WATCH_SECONDS):
        if done.is_set():
            return
        if os.getppid() != host:
            os._exit(0)
    if not done.wait(_GRACE_SECONDS):
        os._exit(0)
