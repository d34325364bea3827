"""The live viewer's web app. Each request reads the memory's current state."""

import posixpath
import secrets
from collections.abc import Callable

from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from brain.errors import BrainError, NotFoundError
from brain.ops.inbox.deciding import StaleError
from brain.ops.workspace import Workspace
from brain.results import Hit
from brain.search.request import Request as Query
from brain.viewer.site import Site
from brain.viewer.views import CONTENT_SECURITY_POLICY, WRITABLE_POLICY, Renderer, render_error, static_files
from brain.viewer.writes import BusyError, Reply, Writes
from brain.web.guard import BrowserGuard, error_response

_CONTENT_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_MAX_BODY_BYTES = 256 << 10
_STATUSES = {StaleError: 409, NotFoundError: 409, BusyError: 503}


def create_app(
    workspace: Workspace,
    token: str,
    *tickets: str,
    writable: bool = False,
    check_access: Callable[[], None] = lambda: None,
) -> ASGIApp:
    """The app, behind a guard that accepts `token`, or each of `tickets` once.

    Pass `writable` only for the owner: whoever has the token can then do what `decide` does.
    `check_access` runs before each view, and raises if the reader may no longer see the whole memory.
    """
    policy = WRITABLE_POLICY if writable else CONTENT_SECURITY_POLICY
    headers = {"content-security-policy": f"{policy}; frame-ancestors 'none'"}
    home = f"/{secrets.token_hex(16)}/"

    def search(query: str, limit: int) -> list[Hit]:
        return workspace.searcher.search(Query(query, limit=limit, mode="lexical"))

    def render(address: str, query: str) -> bytes:
        check_access()
        with workspace.tree() as tree:
            site = Site(tree, transcripts=True, search=search, writable=writable)
            return Renderer(site).render(address, query)

    def respond(request: Request) -> Response:
        address = request.path_params["address"] or "inbox.html"
        try:
            query = request.query_params.get("q", "")
            body = static_files().get(address) or render(address, query)
        except BrainError as error:
            status, title = (404, "Not found") if isinstance(error, NotFoundError) else (500, "Error")
            return Response(render_error(title, str(error), home), status, headers, "text/html")
        return Response(body, 200, headers, _CONTENT_TYPES.get(posixpath.splitext(address)[1], "text/plain"))

    writes = Writes(workspace)
    handlers = {f"{home}decide": writes.decide, f"{home}undo": writes.undo} if writable else {}
    routes = [_write_route(path, handler) for path, handler in handlers.items()]
    app = Starlette(routes=[*routes, Route(home + "{address:path}", respond)])
    return BrowserGuard(
        app,
        token,
        max_body_bytes=_MAX_BODY_BYTES,
        home=home,
        tickets=set(tickets),
        post_paths=tuple(handlers),
    )


def _write_route(path: str, handler: Callable[[bytes], Reply]) -> Route:
    async def respond(request: Request) -> Response:
        if request.headers.get("content-type") != "application/json":
            return error_response(415, "Send the request as application/json.")
        try:
            return JSONResponse(await run_in_threadpool(handler, await request.body()))
        except ValidationError as error:
            return error_response(400, f"The request is not valid: {error.errors()[0]['msg']}.")
        except BrainError as error:
            return error_response(_STATUSES.get(type(error), 422), str(error))

    return Route(path, respond, methods=["POST"])
