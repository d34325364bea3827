"""The guard for a server that people read in a browser, which cannot be made to send a bearer token."""

from dataclasses import dataclass

from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import Scope

from brain.web.guard import Guard


@dataclass(frozen=True, slots=True)
class BrowserGuard(Guard):
    """Allows only GET. A link's `?token=` is exchanged for a cookie, and leaves the address bar."""

    def _turn_away(self, scope: Scope) -> Response | None:
        request = HTTPConnection(scope)
        if scope["method"] != "GET":
            return PlainTextResponse("This server only shows things: use GET.", 405, {"allow": "GET"})
        # Browsers do not keep cookies apart by port, and two viewers may run at once.
        cookie = "brain-view-" + request.headers["host"].rpartition(":")[2].strip("[]")
        if self._is_token(request.query_params.get("token", "")):
            response = RedirectResponse("/", 303)
            response.set_cookie(cookie, self.token, httponly=True, samesite="strict")
            return response
        if self._is_token(request.cookies.get(cookie, "")):
            return None
        return PlainTextResponse("Open the link that `brain view` printed. Each run has a new one.", 401)
