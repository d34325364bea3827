"""Opens a port and serves an ASGI app on it with uvicorn."""

import contextlib
import socket
import threading
from collections.abc import Iterator

import uvicorn
from starlette.types import ASGIApp

from brain.errors import BrainError

_MAX_CONNECTIONS = 128
_SHUTDOWN_SECONDS = 3


def listen(host: str, port: int) -> socket.socket:
    """Open a listening socket. Port 0 picks a free port."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except (OSError, UnicodeError, TypeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise BrainError(f"Cannot listen on {host}:{port}: {reason}. Try another --port.") from None


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def create_server(app: ASGIApp) -> uvicorn.Server:
    """Start it with `run([listener])`. Requests are not logged, since a URL can contain a search query."""
    config = uvicorn.Config(
        app,
        log_level="warning",
        access_log=False,
        server_header=False,
        proxy_headers=False,
        ws="none",
        limit_concurrency=_MAX_CONNECTIONS,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )
    return uvicorn.Server(config)


@contextlib.contextmanager
def serve_in_background(app: ASGIApp) -> Iterator[str]:
    """Serve on a free loopback port while the block runs. Yields the URL."""
    with listen("127.0.0.1", 0) as listener:
        server = create_server(app)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield url_of(listener)
        finally:
            server.should_exit = True
            thread.join()
