"""The guard for a server that people read in a browser, which cannot be made to send a bearer token."""

import hmac
from dataclasses import dataclass, field

from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import Scope

from brain.web.guard import Guard

_COOKIE = "brain-view"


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
