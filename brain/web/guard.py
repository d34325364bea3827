"""The checks that a request passes before anything reads it."""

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
_HEADERS = {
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


class _RefusedError(Exception):
    """Its arguments are a status and a message."""


@dataclass(frozen=True, slots=True)
class Guard:
    """ASGI middleware. No route is exempt."""

    app: ASGIApp
    token: str
    hosts: Collection[str] = LOOPBACK_NAMES

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        if scope["type"] != "http":
            return await send({"type": "websocket.close"})

        async def send_privately(message: Message) -> None:
            if message["type"] == "http.response.start":
                message.setdefault("headers", [])
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        try:
            headers = Headers(scope=scope)
            self._check_site(headers)
            if response := self._turn_away(scope):
                return await response(scope, receive, send_privately)
            pending = [await _body(headers, receive)]
        except _RefusedError as error:
            return await error_response(*error.args)(scope, receive, send_privately)

        async def replay() -> Message:
            return pending.pop() if pending else await receive()

        return await self.app(scope, replay, send_privately)

    def _check_site(self, headers: Headers) -> None:
        """A web page can point a name of its own at this machine, or post to it from its own origin."""
        host = ",".join(headers.getlist("host")).lower()
        named = _AUTHORITY.fullmatch(host)
        if not named or (named[1] or named[2]) not in self.hosts:
            raise _RefusedError(421, "This server does not go by that name. Its owner can use --allow-host.")
        if any(
            each.lower() not in (f"http://{host}", f"https://{host}") for each in headers.getlist("origin")
        ):
            raise _RefusedError(403, "A page from another origin may not use this server.")

    def _turn_away(self, scope: Scope) -> Response | None:
        """The answer to a request that may not go on."""
        scheme, _, given = Headers(scope=scope).get("authorization", "").partition(" ")
        if self._is_token(given.strip()) and scheme.lower() == "bearer":
            return None
        return error_response(401, "The token is missing or wrong. Send `Authorization: Bearer TOKEN`.")

    def _is_token(self, given: str) -> bool:
        return hmac.compare_digest(given.encode(), self.token.encode()) and bool(self.token)


async def _body(headers: Headers, receive: Receive) -> Message:
    """All of the body, as one message. A chunked one has no declared length, so it is counted too."""
    too_large = _RefusedError(413, f"A request may have at most {MAX_BODY_BYTES >> 20} MB.")
    declared = headers.get("content-length", "0")
    if not declared.isdecimal() or len(declared) > 18 or int(declared) > MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    with anyio.move_on_after(_BODY_SECONDS):
        while (message := await receive())["type"] == "http.request":
            body += message.get("body", b"")
            if len(body) > MAX_BODY_BYTES:
                raise too_large
            if not message.get("more_body"):
                return {"type": "http.request", "body": bytes(body)}
    raise _RefusedError(408, f"The request did not arrive whole within {_BODY_SECONDS} seconds.")


@dataclass(frozen=True, slots=True)
class BrowserGuard(Guard):
    """Allows only GET. A link's `?token=` is exchanged for a cookie, and leaves the address bar."""

    home: str = field(kw_only=True)
    """The path that the site is under. Make it random: browsers keep cookies apart by path, not port."""
    tickets: set[str] = field(default_factory=set)
    """Tokens that work once, for a link that other users can read in a browser's command line."""

    def _turn_away(self, scope: Scope) -> Response | None:
        request = HTTPConnection(scope)
        if scope["method"] != "GET":
            return PlainTextResponse("This server only shows things: use GET.", 405, {"allow": "GET"})
        given = request.query_params.get("token", "")
        if self._is_token(given) or self._takes_ticket(given):
            response = RedirectResponse(self.home, 303)
            response.set_cookie(_COOKIE, self.token, path=self.home, httponly=True, samesite="strict")
            return response
        if self._is_token(request.cookies.get(_COOKIE, "")):
            return None
        return PlainTextResponse("Open the link that `brain view` printed. Each run has a new one.", 401)

    def _takes_ticket(self, given: str) -> bool:
        used = {each for each in self.tickets if hmac.compare_digest(given.encode(), each.encode())}
        self.tickets.difference_update(used)
        return bool(used)
