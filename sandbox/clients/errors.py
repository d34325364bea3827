"""What went wrong with a request, in the same terms for every provider."""

import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

# What reading a stream raises when it is cut short or is not what the API promises.
MALFORMED_STREAM_ERRORS = (EOFError, ValueError, LookupError, TypeError, AttributeError)

_OVERFLOW = re.compile(
    r"prompt is too long|context[ _](?:length|size|window|limit)|maximum (?:context|model length)"
    r"|exceed_context|request_too_large|too many (?:input )?tokens|input is too long",
    re.IGNORECASE,
)
_FILTERED = re.compile(r"content[ _](?:filter|policy)|invalid_prompt", re.IGNORECASE)
_POLICY_CODE = re.compile(r"_policy(?:_violation)?\b")
# The keys in which OpenRouter says what its moderation or a guardrail objected to.
_FLAGS = ("flagged_input", "reasons", "patterns")
_NO_CREDIT = re.compile(r"insufficient_quota|credit balance|billing_error", re.IGNORECASE)
_LIMIT_PARAMETER = re.compile(r"max_?(?:completion_|output_?|new_)?tokens", re.IGNORECASE)
_SCHEMA_PARAMETER = re.compile(r"response_format|output_config|json[ _]schema", re.IGNORECASE)


class RequestError(Exception):
    """Never leaves the clients: its text is the server's, and may hold the key."""

    def __init__(
        self, detail: str, status: int | None = None, headers: Mapping[str, str] | None = None, code: str = ""
    ) -> None:
        super().__init__(detail)
        self.status = status
        """None when the connection or the stream broke."""
        self.retry_after = _retry_after(headers or {})
        self._code = code
        self._words = f"{code} {detail}"

    @property
    def is_overflow(self) -> bool:
        return self.status == 413 or (self.status != 429 and bool(_OVERFLOW.search(self._words)))

    @property
    def is_filtered(self) -> bool:
        """Whether the text was refused, so that other text may still be taken."""
        return bool(_FILTERED.search(self._words) or _POLICY_CODE.search(self._code))

    def rejects_limit(self, limit: int) -> bool:
        """Whether the server objects to the output limit: it names the parameter, or quotes the number."""
        if self.status not in (400, 402, 413, 422) or self.is_filtered:
            return False
        return bool(_LIMIT_PARAMETER.search(self._words)) or str(limit) in re.findall(r"\d+", self._words)

    def is_too_large(self, limit: int) -> bool:
        """Whether the server refused the request for its size, before the model read any of it."""
        return self.status is not None and (self.is_overflow or self.rejects_limit(limit))

    @property
    def may_reject_schema(self) -> bool:
        """Servers word this in too many ways, so any invalid request counts."""
        if self.status is None or self.is_overflow or self.is_filtered:
            return False
        return self.status in (400, 422) or bool(_SCHEMA_PARAMETER.search(self._words))

    @property
    def is_passing(self) -> bool:
        """Whether the same request may succeed later."""
        if self.is_filtered or _NO_CREDIT.search(self._words):
            return False
        return self.status is None or self.status in (408, 409, 429) or self.status >= 500


class UnreachableError(RequestError):
    """No connection was made, so nothing was spent."""


class UnsupportedParameterError(RequestError):
    """The server does not take a parameter, and the next request will go without it."""


def error_from_body(body: object, status: int | None, headers: Mapping[str, str]) -> RequestError:
    """Servers nest their message differently, and a proxy sends plain text."""
    if isinstance(body, list) and body:
        body = body[0]
    while isinstance(body, dict) and body.get("error"):
        body = body["error"]
    if not isinstance(body, dict):
        return RequestError(str(body or "no reason given"), status, headers)
    code = f"{body.get('type')} {body.get('code')}"
    if isinstance(metadata := body.get("metadata"), dict):
        code += " content_filter" if any(map(metadata.get, _FLAGS)) else f" {metadata.get('error_type')}"
    return RequestError(str(body.get("message") or body), status, headers, code)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    value = headers.get("retry-after", "").strip()
    if re.fullmatch(r"\d+(?:\.\d+)?", value):
        return float(value)
    try:
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    except ValueError:
        return None
