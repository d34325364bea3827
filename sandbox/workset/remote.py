"""A `brain serve` server as a working set's source. Each exchange is one HTTP request."""

import base64
import json
from collections.abc import Sequence
from urllib.parse import urlsplit

import httpx2

from brain.errors import BrainError, UsageError
from brain.formats.scope import Audience
from brain.web.loopback import is_loopback
from sandbox.workset.delivery import Delivery, File, FileVersions

_TIMEOUT_SECONDS = 600
"""A recall may wait for a model."""


class RemoteSource:
    def __init__(self, server: str, token: str, audience: Audience | None = None) -> None:
        self._server, self._token = server.rstrip("/"), token
        self._scope = {key: value for key, value in audience._asdict().items() if value} if audience else {}
        self._is_local = is_loopback(_host_of(server))
        if not token:
            raise UsageError("The server needs its token. Put it in $BRAIN_TOKEN, or use --token-file.")
        if not (token.isascii() and token.isprintable()):
            raise UsageError("The token has a character that no token has. Copy it again.")

    def start(self, budget: int, held: FileVersions) -> Delivery:
        return self._post("start", budget=budget, held=dict(held))

    def fetch(self, names: Sequence[str], budget: int, held: FileVersions) -> Delivery:
        return self._post("fetch", names=list(names), budget=budget, held=dict(held))

    def recall(self, need: str, budget: int, held: FileVersions) -> Delivery:
        return self._post("recall", need=need, budget=budget, held=dict(held))

    def _post(self, route: str, **arguments: object) -> Delivery:
        headers = {"authorization": f"Bearer {self._token}", "content-type": "application/json"}
        try:
            # The token must reach only this server: no redirects, and no proxy for a local address.
            # A client that is given a transport ignores the proxy variables.
            transport = httpx2.HTTPTransport() if self._is_local else None
            with httpx2.Client(
                follow_redirects=False, transport=transport, timeout=_TIMEOUT_SECONDS
            ) as client:
                body = json.dumps(arguments | self._scope)
                response = client.post(f"{self._server}/v1/{route}", content=body, headers=headers)
        except httpx2.DecodingError:
            raise BrainError(f"{self._server} is not Brain's server: its reply cannot be decoded.") from None
        except (httpx2.HTTPError, httpx2.InvalidURL, ValueError, ImportError) as error:
            # The last two come from a proxy variable that httpx2 cannot use.
            raise BrainError(f"Cannot reach {self._server}: {error}. Is `brain serve` running?") from None
        status = response.status_code
        try:
            if status == 200:
                return _parse_delivery(response.content)
            message = f"{self._server} refused: {response.json()['error']}"
        except (ValueError, LookupError, TypeError, AttributeError):
            raise BrainError(
                f"{self._server} is not Brain's server: its reply (HTTP {status}) is malformed."
            ) from None
        raise UsageError(message) if status == 400 else BrainError(message)


def _parse_delivery(body: bytes) -> Delivery:
    """Keys that a later server adds are ignored. The caller handles the errors of a malformed reply."""
    reply = json.loads(body)
    files = {
        path: File(
            str(file["version"]),
            file["text"].encode() if "text" in file else base64.b64decode(file["base64"], validate=True),
        )
        for path, file in reply["files"].items()
    }
    gone, found, left, missing = (list(map(str, reply[key])) for key in ("gone", "found", "left", "missing"))
    text, engine = str(reply["text"]), str(reply["engine"])
    return Delivery(str(reply["commit"]), files, gone, found, left, missing, text, engine)


def _host_of(server: str) -> str:
    try:
        parts = urlsplit(server)
        if server.isascii() and parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts.hostname
    except ValueError:
        pass
    raise UsageError(f"A server's address is like http://127.0.0.1:7411, not {server!r}.")
