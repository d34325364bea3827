"""ASGI middleware that checks a request's host, origin, token and size before the app sees it."""

import hmac
import re
from collections.abc import Collection
from dataclasses import dataclass, field

import anyio
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
MAX_BODY_BYTES = 4 << 20

_BODY_SECONDS = 30
_AUTHORITY = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9._-]+))(?::\d{1,5})?")
_SECURITY_HEADERS = {
    "cache-control": "no-store",
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    # A page on another port counts as the same site, so its requests for scripts could carry the cookie.
    "cross-origin-resource-policy": "same-origin",
}

_COOKIE = "brain-view"


def error_response(status: int, message: str) -> Response:
    challenge = {"www-authenticate": "Bearer"} if status == 401 else {}
    return JSONResponse({"ok": False, "error": message}, status, challenge)


class _RejectedError(Exception):
    """Rejects a request. The arguments are an HTTP status and a message."""


@dataclass(frozen=True, slots=True)
class Guard:
    """Requires a bearer token on every route."""

    app: ASGIApp
    token: str
    hosts: Collection[str] = LOOPBACK_NAMES
    max_body_bytes: int = MAX_BODY_BYTES

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        if scope["type"] != "http":
            return await send({"type": "websocket.close"})

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message.setdefault("headers", [])
                MutableHeaders(scope=message).update(_SECURITY_HEADERS)
            await send(message)

        try:
            headers = Headers(scope=scope)
            self._check_host_and_origin(headers)
            if response := self._authenticate(scope):
                return await response(scope, receive, send_with_headers)
            pending = [await _read_body(headers, receive, self.max_body_bytes)]
        except _RejectedError as error:
            return await error_response(*error.args)(scope, receive, send_with_headers)

        async def replay() -> Message:
            return pending.pop() if pending else await receive()

        return await self.app(scope, replay, send_with_headers)

    def _check_host_and_origin(self, headers: Headers) -> None:
        """Block DNS rebinding (an unknown Host) and cross-site requests (a foreign Origin)."""
        host = ",".join(headers.getlist("host")).lower()
        authority = _AUTHORITY.fullmatch(host)
        if not authority or (authority[1] or authority[2]) not in self.hosts:
            raise _RejectedError(
                421, "This host name is not allowed. Start the server with --allow-host NAME."
            )
        if any(
            origin.lower() not in (f"http://{host}", f"https://{host}")
            for origin in headers.getlist("origin")
        ):
            raise _RejectedError(403, "A page from another origin may not use this server.")

    def _authenticate(self, scope: Scope) -> Response | None:
        """Return None to let the request through, or the response to send instead."""
        scheme, _, candidate = Headers(scope=scope).get("authorization", "").partition(" ")
        if self._is_token(candidate.strip()) and scheme.lower() == "bearer":
            return None
        return error_response(401, "The token is missing or wrong. Send `Authorization: Bearer TOKEN`.")

    def _is_token(self, candidate: str) -> bool:
        return hmac.compare_digest(candidate.encode(), self.token.encode()) and bool(self.token)


async def _read_body(headers: Headers, receive: Receive, limit: int) -> Message:
    """Read the whole body as one message. A chunked body declares no length, so bytes are counted too."""
    too_large = _RejectedError(413, f"A request may have at most {limit / (1 << 20):g} MB.")
    declared = headers.get("content-length", "0")
    if not declared.isdecimal() or len(declared) > 18 or int(declared) > limit:
        raise too_large
    body = bytearray()
    with anyio.move_on_after(_BODY_SECONDS):
        while (message := await receive())["type"] == "http.request":
            body += message.get("body", b"")
            if len(body) > limit:
                raise too_large
            if not message.get("more_body"):
                return {"type": "http.request", "body": bytes(body)}
    raise _RejectedError(408, f"The request did not finish arriving within {_BODY_SECONDS} seconds.")


@dataclass(frozen=True, slots=True)
class BrowserGuard(Guard):
    """The guard for browsers, which cannot send a bearer token. Allows GET, and POST to `post_paths`.

    A link's `?token=` is exchanged for a cookie, and a redirect removes it from the address bar.
    """

    home: str = field(kw_only=True)
    """The site's root path. It must be random: browsers separate cookies by path, not by port."""
    tickets: set[str] = field(default_factory=set)
    """Single-use tokens, for a link that other users can read in a browser's command line."""
    post_paths: Collection[str] = ()

    def _authenticate(self, scope: Scope) -> Response | None:
        request = HTTPConnection(scope)
        is_post = scope["method"] == "POST" and scope["path"] in self.post_paths
        if not is_post and scope["method"] != "GET":
            return PlainTextResponse("This address is read-only: use GET.", 405, {"allow": "GET"})
        # The cookie alone proves nothing: a browser also sends it for a page on another port.
        own_origin = f"{scope['scheme']}://{request.headers['host']}"
        if is_post and request.headers.getlist("origin") != [own_origin]:
            return error_response(403, "Only the viewer's own page may write.")
        candidate = "" if is_post else request.query_params.get("token", "")
        if self._is_token(candidate) or self._redeem_ticket(candidate):
            response = RedirectResponse(self.home, 303)
            response.set_cookie(_COOKIE, self.token, path=self.home, httponly=True, samesite="strict")
            return response
        if self._is_token(request.cookies.get(_COOKIE, "")):
            return None
        return PlainTextResponse("Open the link that `brain view` printed. Each run has a new one.", 401)

    def _redeem_ticket(self, candidate: str) -> bool:
        used = {ticket for ticket in self.tickets if hmac.compare_digest(candidate.encode(), ticket.encode())}
        self.tickets.difference_update(used)
        return bool(used)
