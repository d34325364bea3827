"""Builds the whole HTTP server: the /v1 routes and MCP, behind the token and host guard."""

import contextlib
import secrets
from collections.abc import Iterable, Iterator
from pathlib import Path

from starlette.middleware.gzip import GZipMiddleware
from starlette.types import ASGIApp

from brain.disk import make_private_folder, write_atomically
from brain.errors import UsageError
from brain.formats.layout import short_hash
from brain.http.api import Api
from brain.mcp.server import http_app
from brain.ops.workspace import Workspace
from brain.settings import settings_file
from brain.web.guard import LOOPBACK_NAMES, Guard

_SHORTEST_TOKEN = 16


@contextlib.contextmanager
def application(
    workspace: Workspace,
    token: str,
    *,
    hosts: Iterable[str] = (),
    writable: bool = False,
    all_tools: bool = False,
    engine: str | None = None,
    model: str | None = None,
) -> Iterator[ASGIApp]:
    if len(token) < _SHORTEST_TOKEN or not (token.isascii() and token.isprintable()) or " " in token:
        raise UsageError(f"A token needs at least {_SHORTEST_TOKEN} ASCII characters, and no space.")
    with contextlib.closing(Api(workspace, engine, model)) as api:
        app = http_app(workspace, read_only=not writable, all_tools=all_tools)
        app.router.routes.extend(api.routes())
        names = {*LOOPBACK_NAMES, *(host.lower().strip("[]") for host in hosts)}
        yield Guard(GZipMiddleware(app, compresslevel=3), token, names)


def token_file(root: Path) -> Path:
    """The file with a memory's token, created on first use. It lies beside the settings, outside the tree."""
    file = settings_file().parent / "tokens" / short_hash(str(root), 16)
    if not (file.is_file() and file.stat().st_size):
        make_private_folder(file.parent)
        write_atomically(file, f"{secrets.token_urlsafe(32)}\n".encode(), private=True)
    return file
