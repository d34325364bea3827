"""The provider-neutral client: charges requests to a budget, enforces deadlines, retries, explains errors."""

import contextlib
import json
import math
import random
import re
import ssl
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from dataclasses import replace
from functools import cache
from typing import Protocol
from urllib.parse import urlsplit

import httpx2

from brain.errors import BrainError
from brain.text.secrets import redact
from sandbox.agent.budget import Budget, BudgetError, Usage
from sandbox.agent.model import (
    MIN_OUTPUT_BUDGET,
    ContextOverflowError,
    Conversation,
    Message,
    ModelError,
    ProviderError,
    Reply,
    estimate_message,
)
from sandbox.clients.errors import RequestError, UnreachableError, UnsupportedParameterError

ATTEMPTS = 5
FIRST_PAUSE_SECONDS = 1.0
_MAX_PAUSE_SECONDS = 120.0
_CONNECT_SECONDS = 15.0
# A local model on a CPU can read a long prompt for minutes before its first token.
_READ_TIMEOUT_SECONDS = 600.0
_MAX_REPLY_SECONDS = 3600.0

# Common output limits of models. A client steps up or down through them until one fits.
OUTPUT_LIMITS = (2048, 4096, 8192, 16_384, 32_000, 64_000)
_INITIAL_VENDOR_LIMIT = 32_000
# A small model that repeats itself runs to the limit, at a few tokens a second.
_INITIAL_THIRD_PARTY_LIMIT = 16_384

# No model's context is this short. A lower count is a placeholder, or omits cached tokens.
_MIN_CONTEXT_TOKENS = 1024
_WORD = re.compile(r"[^\s!-/:-@\[-`{-~]+")
_MARGIN = 0.9


class RequestHandle:
    """Handle for cancelling a request in flight from another thread."""

    def __init__(self, seconds: float) -> None:
        self.timeout = httpx2.Timeout(
            min(seconds, _READ_TIMEOUT_SECONDS), connect=min(seconds, _CONNECT_SECONDS)
        )
        self._response: httpx2.Response | None = None
        self._cancelled = False

    @property
    def headers(self) -> Mapping[str, str]:
        return self._response.headers if self._response else {}

    def attach(self, response: httpx2.Response) -> None:
        self._response = response
        if self._cancelled:
            response.close()

    def cancel(self) -> None:
        self._cancelled = True
        if self._response:
            with contextlib.suppress(httpx2.HTTPError, OSError):
                self._response.close()

    def connection_error(self, error: BaseException) -> RequestError:
        cause = error.__cause__ or error
        if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout):
            return UnreachableError(str(cause) or "no connection")
        return RequestError(f"the reply broke off ({str(cause) or type(cause).__name__})", None, self.headers)


class Api(Protocol):
    """One provider's wire protocol."""

    url: str
    is_vendor: bool
    """Whether the server is Anthropic's or OpenAI's own."""

    def send(self, conversation: Conversation, limit: int, handle: RequestHandle) -> Reply:
        """Send one request for at most `limit` output tokens, with no retry. Raises RequestError."""


class _LimitRejectedError(Exception):
    """The server would accept the request with a lower output limit."""


class _SchemaRejectedError(Exception):
    """The server might accept the request without its JSON Schema."""


def http_client() -> httpx2.Client:
    """An HTTP client that ignores proxy variables and redirects, so no other host gets the key or text."""
    return httpx2.Client(trust_env=False, follow_redirects=False, verify=_ssl_context())


@cache
def _ssl_context() -> ssl.SSLContext:
    """Cached, because loading certificates takes most of the time of creating a client."""
    return httpx2.create_ssl_context(trust_env=False)


class Client:
    """A `Model` on top of an `Api`. It learns the server's output limit and schema support as it goes."""

    def __init__(self, name: str, api: Api, key: str | None, max_output: int | None = None) -> None:
        self.name = name
        self._api = api
        self._key = key
        self._host = urlsplit(api.url).netloc.rpartition("@")[2]
        self._max_output = max_output or OUTPUT_LIMITS[-1]
        self._limit = max_output or (_INITIAL_VENDOR_LIMIT if api.is_vendor else _INITIAL_THIRD_PARTY_LIMIT)
        self._rejected_schemas: set[str] = set()

    def complete(self, conversation: Conversation, budget: Budget) -> Reply:
        """Return the next reply. One that reaches the output limit is retried with a higher limit."""
        max_output = min(conversation.max_output or self._max_output, self._max_output)
        reply, limit = self._reply_within_limits(conversation, min(self._limit, max_output), budget)
        while reply.stop == "cut_off" and limit < max_output:
            higher = min(_higher_limit(limit), max_output)
            self._limit = max(self._limit, higher)
            # A reply that stopped well short of the limit ran out of context instead.
            if reply.usage.output < 0.9 * limit:
                break
            try:
                reply, limit = self._reply(conversation, higher, budget), higher
            except (_LimitRejectedError, ContextOverflowError):
                self._limit = limit
                break
        return reply

    def _reply_within_limits(
        self, conversation: Conversation, limit: int, budget: Budget
    ) -> tuple[Reply, int]:
        """Lower the output limit until both the server and the budget accept it."""
        was_rejected = False
        while True:
            try:
                reply = self._reply(conversation, limit, budget)
            except _LimitRejectedError:
                was_rejected = True
            except BudgetError as error:
                if not error.cap.endswith(".tokens") or limit <= MIN_OUTPUT_BUDGET:
                    raise
            else:
                if was_rejected:
                    self._limit = limit
                return reply, limit
            limit = _lower_limit(limit)

    def _reply(self, conversation: Conversation, limit: int, budget: Budget) -> Reply:
        if conversation.schema is None:
            return self._with_retries(conversation, limit, budget)
        schema, with_schema = json.dumps(conversation.schema), _with_schema_in_prompt(conversation)
        if schema not in self._rejected_schemas:
            with contextlib.suppress(_SchemaRejectedError):
                # Third-party servers enforce the schema without showing it to the model, or ignore it.
                request = conversation if self._api.is_vendor else with_schema
                return _strip_to_json(self._with_retries(request, limit, budget))
        reply = self._with_retries(replace(with_schema, schema=None), limit, budget)
        self._rejected_schemas.add(schema)
        return _strip_to_json(reply)

    def _with_retries(self, conversation: Conversation, limit: int, budget: Budget) -> Reply:
        attempt = 0
        while True:
            attempt += 1
            try:
                return self._attempt(conversation, limit, budget)
            except RequestError as error:
                failure = error
            # Raised outside the handler, so that no traceback carries the server's unredacted message.
            if isinstance(failure, UnsupportedParameterError) and attempt < ATTEMPTS:
                continue
            if limit > OUTPUT_LIMITS[0] and failure.rejects_limit(limit):
                raise _LimitRejectedError
            if conversation.schema is not None and failure.may_reject_schema:
                raise _SchemaRejectedError
            if failure.is_overflow or not failure.is_transient or attempt == ATTEMPTS:
                raise self._user_error(failure, attempt)
            self._pause(failure, attempt, budget)

    def _attempt(self, conversation: Conversation, limit: int, budget: Budget) -> Reply:
        estimate = conversation.estimated_input()
        with budget.request(Usage(estimate, limit)) as charge:
            try:
                reply = self._send(conversation, limit, budget)
            except RequestError as failure:
                # A broken stream is charged in full: the server may have kept generating.
                if isinstance(failure, UnreachableError) or failure.is_too_large(limit):
                    charge.usage = Usage()
                elif failure.status is not None:
                    charge.usage = Usage(estimate)
                raise
            charge.usage = _complete_usage(reply, estimate, limit)
        if not self._api.is_vendor and _was_truncated(conversation, reply.usage.prompt):
            raise ContextOverflowError(
                f"{self._host} kept only {reply.usage.prompt:,} tokens of the prompt and dropped the rest, "
                f"so {self.name}'s reply was discarded. Give the server a longer context: "
                "for Ollama, restart it with OLLAMA_CONTEXT_LENGTH=32768 or more."
            )
        return replace(reply, usage=charge.usage)

    def _send(self, conversation: Conversation, limit: int, budget: Budget) -> Reply:
        """Send from another thread to enforce the deadline: a socket's timeout restarts at every byte."""
        seconds = min(max(budget.seconds_left(), 0.0), _MAX_REPLY_SECONDS)
        handle = RequestHandle(seconds + 1)
        reply = _in_background(lambda: self._api.send(conversation, limit, handle))
        try:
            if wait([reply], seconds).done:
                return reply.result()
        finally:
            if not reply.done():
                handle.cancel()
        if seconds < _MAX_REPLY_SECONDS:
            raise budget.out_of_time(f", so {self.name}'s reply was cut")
        raise RequestError("the reply did not end in an hour")

    def _pause(self, failure: RequestError, attempt: int, budget: Budget) -> None:
        seconds = failure.retry_after
        if seconds is None:
            seconds = FIRST_PAUSE_SECONDS * 2 ** (attempt - 1) * random.uniform(1, 1.5)
        if seconds > _MAX_PAUSE_SECONDS:
            raise ProviderError(
                f"{self._host} asks for a wait of {seconds:,.0f} s: {self._safe_message(failure)}"
            )
        if seconds >= budget.seconds_left():
            raise budget.out_of_time(
                f" before {self._host} can be tried again: {self._safe_message(failure)}"
            )
        time.sleep(seconds)

    def _safe_message(self, failure: RequestError) -> str:
        text = str(failure).replace(self._key, "[key]") if self._key else str(failure)
        text = " ".join(redact(text).split())[:300]
        return f"{text} (HTTP {failure.status})" if failure.status else text

    def _user_error(self, failure: RequestError, attempts: int) -> BrainError:
        host, message = self._host, self._safe_message(failure)
        if failure.status == 401:
            # Servers quote part of a bad key, which no redaction would recognise.
            problem = "did not accept the API key" if self._key else "wants an API key"
            return ProviderError(f"{host} {problem} (HTTP 401). Check the key in your settings.")
        if failure.is_overflow:
            return ContextOverflowError(f"The work does not fit in {self.name}'s context: {message}")
        if failure.status == 404:
            return ProviderError(f"{host} has no model {self.name!r}, or the base URL is wrong: {message}")
        if isinstance(failure, UnreachableError):
            return ProviderError(
                f"{host} cannot be reached: {message}. Is the server running, and the URL right?"
            )
        if failure.is_transient:
            state = {429: "is limiting requests", 529: "is overloaded"}.get(failure.status or 0, "is failing")
            return ProviderError(f"{host} {state}, after {attempts} attempts: {message}. Try again later.")
        if failure.is_filtered:
            return ModelError(f"{self.name} refused the request: {message}")
        return ProviderError(f"{host} rejected the request: {message}")


def _lower_limit(limit: int) -> int:
    return max(step for step in OUTPUT_LIMITS if step < limit)


def _higher_limit(limit: int) -> int:
    return min((step for step in OUTPUT_LIMITS if step > limit), default=2 * limit)


def _complete_usage(reply: Reply, estimate: int, max_output: int) -> Usage:
    """The server's token counts, with estimates for any that it omitted."""
    usage = reply.usage
    if not usage.output:
        written = max_output if reply.stop == "cut_off" else min(estimate_message(reply), max_output)
        usage = replace(usage, output=written)
    return usage if usage.prompt else replace(usage, input=estimate)


def _in_background(work: Callable[[], Reply]) -> Future[Reply]:
    """Run on a daemon thread: an executor's thread would block exit while a server stalls."""
    outcome: Future[Reply] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="model request", daemon=True).start()
    return outcome


def _with_schema_in_prompt(conversation: Conversation) -> Conversation:
    schema = json.dumps(conversation.schema, ensure_ascii=False, separators=(",", ":"))
    instruction = f"Reply with one JSON object and nothing else. It must follow this JSON Schema:\n{schema}"
    return replace(conversation, system=f"{conversation.system}\n\n{instruction}".lstrip())


def _strip_to_json(reply: Reply) -> Reply:
    """Strip a code fence or prose around the JSON object. Invalid JSON is left for the caller to reject."""
    inner = reply.text[reply.text.find("{") : reply.text.rfind("}") + 1]
    try:
        json.loads(inner)
    except (ValueError, RecursionError):
        return reply
    return replace(reply, text=inner) if reply.stop == "done" else reply


def _was_truncated(conversation: Conversation, reported: int) -> bool:
    """Whether the server silently dropped part of the prompt, judging by its `reported` token count.

    The model's tokenizer is unknown, so the count is compared with a lower bound for the text.
    """
    if reported < _MIN_CONTEXT_TOKENS:
        return False
    messages = conversation.messages
    text = "\n".join((conversation.system, *map(_message_text, messages)))
    minimum = _min_tokens(text)
    # Tool results only add to the prompt before them. New user text may make a template drop old reasoning.
    if len(messages) > 1 and isinstance(previous := messages[-2], Reply) and not messages[-1].text:
        minimum = max(minimum, previous.usage.prompt + _min_tokens(_message_text(messages[-1])))
    if reported < _MARGIN * minimum:
        return True
    # A smaller loss shows as a count that just fills a context, for text that would usually be longer.
    return (
        abs(reported - 2 ** round(math.log2(reported))) <= 2 and reported < _MARGIN * _byte_length(text) / 4
    )


def _message_text(message: Message) -> str:
    """The message's text without tool calls, which some chat templates omit."""
    results = () if isinstance(message, Reply) else message.results
    return "\n".join((message.text, *(result.text for result in results)))


def _min_tokens(text: str) -> int:
    """A lower bound: a word is at least one token, except where a tokenizer joins very short words."""
    return min(len(_WORD.findall(text)), _byte_length(text) // 5)


def _byte_length(text: str) -> int:
    return len(text.encode(errors="replace"))
