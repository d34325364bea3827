"""Classifies failed requests in the same terms for every provider."""

import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

# Raised while reading a stream that is truncated or does not follow the API's format.
MALFORMED_STREAM_ERRORS = (EOFError, ValueError, LookupError, TypeError, AttributeError)

_OVERFLOW = re.compile(
    r"prompt is too long|context[ _](?:length|size|window|limit)|maximum (?:context|model length)"
    r"|exceed_context|request_too_large|too many (?:input )?tokens|input is too long",
    re.IGNORECASE,
)
_FILTERED = re.compile(r"content[ _](?:filter|policy)|invalid_prompt", re.IGNORECASE)
_POLICY_CODE = re.compile(r"_policy(?:_violation)?\b")
# The metadata keys under which OpenRouter reports a moderation or guardrail block.
_MODERATION_KEYS = ("flagged_input", "reasons", "patterns")
_NO_CREDIT = re.compile(r"insufficient_quota|credit balance|billing_error", re.IGNORECASE)
_LIMIT_PARAMETER = re.compile(r"max_?(?:completion_|output_?|new_)?tokens", re.IGNORECASE)
_SCHEMA_PARAMETER = re.compile(r"response_format|output_config|json[ _]schema", re.IGNORECASE)


class RequestError(Exception):
    """A failed request. Never shown as it is: the message is the server's, and may contain the API key."""

    def __init__(
        self, detail: str, status: int | None = None, headers: Mapping[str, str] | None = None, code: str = ""
    ) -> None:
        super().__init__(detail)
        self.status = status
        """None when the connection or the stream broke."""
        self.retry_after = _retry_after(headers or {})
        self._code = code
        self._text = f"{code} {detail}"

    @property
    def is_overflow(self) -> bool:
        return self.status == 413 or (self.status != 429 and bool(_OVERFLOW.search(self._text)))

    @property
    def is_filtered(self) -> bool:
        """Whether a content filter blocked this prompt, so other prompts may still succeed."""
        return bool(_FILTERED.search(self._text) or _POLICY_CODE.search(self._code))

    def rejects_limit(self, limit: int) -> bool:
        """Whether the server objects to the output limit: it names the parameter, or quotes the number."""
        if self.status not in (400, 402, 413, 422) or self.is_filtered:
            return False
        return bool(_LIMIT_PARAMETER.search(self._text)) or str(limit) in re.findall(r"\d+", self._text)

    def is_too_large(self, limit: int) -> bool:
        """Whether the server refused the request for its size, before the model read any of it."""
        return self.status is not None and (self.is_overflow or self.rejects_limit(limit))

    @property
    def may_reject_schema(self) -> bool:
        """Whether the cause may be the schema. Servers' messages vary, so any invalid request counts."""
        if self.status is None or self.is_overflow or self.is_filtered:
            return False
        return self.status in (400, 422) or bool(_SCHEMA_PARAMETER.search(self._text))

    @property
    def is_transient(self) -> bool:
        """Whether the same request may succeed later."""
        if self.is_filtered or _NO_CREDIT.search(self._text):
            return False
        return self.status is None or self.status in (408, 409, 429) or self.status >= 500


class UnreachableError(RequestError):
    """No connection was made, so nothing was spent."""


class UnsupportedParameterError(RequestError):
    """The server rejected a parameter. The client has adapted, so a retry may succeed."""


def error_from_body(body: object, status: int | None, headers: Mapping[str, str]) -> RequestError:
    """Build an error from a response body. Servers nest the message differently; proxies send text."""
    if isinstance(body, list) and body:
        body = body[0]
    while isinstance(body, dict) and body.get("error"):
        body = body["error"]
    if not isinstance(body, dict):
        return RequestError(str(body or "no reason given"), status, headers)
    code = f"{body.get('type')} {body.get('code')}"
    if isinstance(metadata := body.get("metadata"), dict):
        code += (
            " content_filter"
            if any(map(metadata.get, _MODERATION_KEYS))
            else f" {metadata.get('error_type')}"
        )
    return RequestError(str(body.get("message") or body), status, headers, code)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    value = headers.get("retry-after", "").strip()
    if re.fullmatch(r"\d+(?:\.\d+)?", value):
        return float(value)
    try:
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    except ValueError:
        return None
