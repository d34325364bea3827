"""The live viewer's web app. Each request reads the memory's current state."""

import posixpath
import secrets

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from brain.errors import BrainError, NotFoundError
from brain.ops.workspace import Workspace
from brain.results import Hit
from brain.search.request import Request as Query
from brain.viewer.site import Site
from brain.viewer.views import CONTENT_SECURITY_POLICY, Renderer, render_error, static_files
from brain.web.guard import BrowserGuard

_CONTENT_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_HEADERS = {"content-security-policy": f"{CONTENT_SECURITY_POLICY}; frame-ancestors 'none'"}


def create_app(workspace: Workspace, token: str, *tickets: str) -> ASGIApp:
    """The app, behind a guard that accepts `token`, or each of `tickets` once."""
    home = f"/{secrets.token_hex(16)}/"

    def search(query: str, limit: int) -> list[Hit]:
        return workspace.searcher.search(Query(query, limit=limit, mode="lexical"))

    def render(address: str, query: str) -> bytes:
        with workspace.tree() as tree:
            return Renderer(Site(tree, transcripts=True, search=search)).render(address, query)

    def respond(request: Request) -> Response:
        address = request.path_params["address"] or "index.html"
        try:
            query = request.query_params.get("q", "")
            body = static_files().get(address) or render(address, query)
        except BrainError as error:
            status, title = (404, "Not found") if isinstance(error, NotFoundError) else (500, "Error")
            return Response(render_error(title, str(error), home), status, _HEADERS, "text/html")
        return Response(body, 200, _HEADERS, _CONTENT_TYPES.get(posixpath.splitext(address)[1], "text/plain"))

    site = Starlette(routes=[Route(home + "{address:path}", respond)])
    return BrowserGuard(site, token, home=home, tickets=set(tickets))
