"""A server as a working set's source. Each exchange is one request."""

import gzip
import http.client
import json
import urllib.error
import urllib.request
import zlib
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

from brain.errors import BrainError, UsageError
from brain.formats.scope import Audience
from brain.http.wire import from_json
from brain.web.addresses import is_loopback
from sandbox.workset.delivery import Delivery, Held

_SECONDS = 600
"""A recall may wait for a model."""


class RemoteSource:
    def __init__(self, server: str, token: str, audience: Audience | None = None) -> None:
        self._server, self._token = server.rstrip("/"), token
        self._scope = {key: value for key, value in audience._asdict().items() if value} if audience else {}
        host = _host_of(server)
        if not token:
            raise UsageError("The server needs its token. Put it in $BRAIN_TOKEN, or use --token-file.")
        if not (token.isascii() and token.isprintable()):
            raise UsageError("The token has a character that no token has. Copy it again.")
        # With no handler for redirects, the token goes to this server alone.
        self._opener = urllib.request.OpenerDirector()
        for handler in (
            urllib.request.ProxyHandler({} if is_loopback(host) else None),
            urllib.request.HTTPHandler(),
            urllib.request.HTTPSHandler(),
        ):
            self._opener.add_handler(handler)

    def start(self, budget: int, held: Held) -> Delivery:
        return self._post("start", budget=budget, held=dict(held))

    def fetch(self, names: Sequence[str], budget: int, held: Held) -> Delivery:
        return self._post("fetch", names=list(names), budget=budget, held=dict(held))

    def recall(self, need: str, budget: int, held: Held) -> Delivery:
        return self._post("recall", need=need, budget=budget, held=dict(held))

    def _post(self, route: str, **arguments: object) -> Delivery:
        headers = {
            "authorization": f"Bearer {self._token}",
            "content-type": "application/json",
            "accept-encoding": "gzip",
        }
        request = urllib.request.Request(
            f"{self._server}/v1/{route}", json.dumps(arguments | self._scope).encode(), headers
        )
        try:
            with self._opener.open(request, timeout=_SECONDS) as response:
                status, packed, body = response.status, response.headers["content-encoding"], response.read()
        except (OSError, http.client.HTTPException) as error:
            reason = error.reason if isinstance(error, urllib.error.URLError) else error
            raise BrainError(f"Cannot reach {self._server}: {reason}. Is `brain serve` running?") from None
        try:
            reply: Any = json.loads(gzip.decompress(body) if packed == "gzip" else body)
            if status == 200:
                return from_json(reply)
            message = f"{self._server} refused: {reply['error']}"
        except (ValueError, LookupError, TypeError, AttributeError, OSError, EOFError, zlib.error):
            raise BrainError(f"{self._server} is not Brain's server: it answered {status} oddly.") from None
        raise UsageError(message) if status == 400 else BrainError(message)


def _host_of(server: str) -> str:
    try:
        parts = urlsplit(server)
        if server.isascii() and parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts.hostname
    except ValueError:
        pass
    raise UsageError(f"A server's address is like http://127.0.0.1:7411, not {server!r}.")
