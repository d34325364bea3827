"""Sending a request within a budget: reserving, cutting at the deadline, retrying and explaining."""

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
_LONGEST_PAUSE_SECONDS = 120.0
_CONNECT_SECONDS = 15.0
# A local model on a CPU can read a long prompt for minutes before its first word.
_SILENCE_SECONDS = 600.0
_LONGEST_REPLY_SECONDS = 3600.0

# The output limits that models have. A client moves along them until it finds the one that fits.
OUTPUT_LIMITS = (2048, 4096, 8192, 16_384, 32_000, 64_000)
_FIRST_LIMIT_AT_VENDOR = 32_000
# A small model that repeats itself runs to the limit, at a few tokens a second.
_FIRST_LIMIT_ELSEWHERE = 16_384

# No context is this short. A lower count is a placeholder, or leaves cached tokens out.
_SMALLEST_CONTEXT = 1024
_WORD = re.compile(r"[^\s!-/:-@\[-`{-~]+")
_MARGIN = 0.9


class RequestHandle:
    """One request's connection, which another thread can hang up."""

    def __init__(self, seconds: float) -> None:
        self.timeout = httpx2.Timeout(min(seconds, _SILENCE_SECONDS), connect=min(seconds, _CONNECT_SECONDS))
        self._response: httpx2.Response | None = None
        self._hung_up = False

    @property
    def headers(self) -> Mapping[str, str]:
        return self._response.headers if self._response else {}

    def opened(self, response: httpx2.Response) -> None:
        self._response = response
        if self._hung_up:
            response.close()

    def hang_up(self) -> None:
        self._hung_up = True
        if self._response:
            with contextlib.suppress(httpx2.HTTPError, OSError):
                self._response.close()

    def broken(self, error: BaseException) -> RequestError:
        cause = error.__cause__ or error
        if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout):
            return UnreachableError(str(cause) or "no connection")
        return RequestError(f"the reply broke off ({str(cause) or type(cause).__name__})", None, self.headers)


class Api(Protocol):
    url: str
    is_vendor: bool
    """Whether the server is Anthropic's or OpenAI's own."""

    def send(self, conversation: Conversation, limit: int, line: RequestHandle) -> Reply:
        """One request for at most `limit` tokens, with no retry. Raises RequestError."""


class _LimitRejectedError(Exception):
    """The server would take the request with a lower output limit."""


class _SchemaRejectedError(Exception):
    """The server might take the request without its structured output."""


def http_client() -> httpx2.Client:
    """Neither a proxy variable nor a redirect can take the key or the text to another host."""
    return httpx2.Client(trust_env=False, follow_redirects=False, verify=_tls())


@cache
def _tls() -> ssl.SSLContext:
    """Loading the certificates is most of what it takes to make a client."""
    return httpx2.create_ssl_context(trust_env=False)


class Client:
    def __init__(self, name: str, api: Api, key: str | None, max_output: int | None = None) -> None:
        self.name = name
        self._api = api
        self._key = key
        self._host = urlsplit(api.url).netloc.rpartition("@")[2]
        self._max_output = max_output or OUTPUT_LIMITS[-1]
        self._limit = max_output or (_FIRST_LIMIT_AT_VENDOR if api.is_vendor else _FIRST_LIMIT_ELSEWHERE)
        self._rejected_schemas: set[str] = set()

    def complete(self, conversation: Conversation, budget: Budget) -> Reply:
        """A reply that reaches the output limit is asked for again with a higher one, while there is one."""
        most = min(conversation.max_output or self._max_output, self._max_output)
        reply, limit = self._at_accepted_limit(conversation, min(self._limit, most), budget)
        while reply.stop == "cut_off" and limit < most:
            higher = min(_higher(limit), most)
            self._limit = max(self._limit, higher)
            # A reply that stopped well short of the limit met the end of the context instead.
            if reply.usage.output < 0.9 * limit:
                break
            try:
                reply, limit = self._reply(conversation, higher, budget), higher
            except (_LimitRejectedError, ContextOverflowError):
                self._limit = limit
                break
        return reply

    def _at_accepted_limit(self, conversation: Conversation, limit: int, budget: Budget) -> tuple[Reply, int]:
        """Lowers the limit until both the server and the budget have room for it."""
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
            limit = _lower(limit)

    def _reply(self, conversation: Conversation, limit: int, budget: Budget) -> Reply:
        if conversation.schema is None:
            return self._with_retries(conversation, limit, budget)
        schema, prompted = json.dumps(conversation.schema), with_schema_in_prompt(conversation)
        if schema not in self._rejected_schemas:
            with contextlib.suppress(_SchemaRejectedError):
                # Other servers hold the model to the schema without showing it, or ignore it.
                asked = conversation if self._api.is_vendor else prompted
                return json_only(self._with_retries(asked, limit, budget))
        reply = self._with_retries(replace(prompted, schema=None), limit, budget)
        self._rejected_schemas.add(schema)
        return json_only(reply)

    def _with_retries(self, conversation: Conversation, limit: int, budget: Budget) -> Reply:
        attempt = 0
        while True:
            attempt += 1
            try:
                return self._attempt(conversation, limit, budget)
            except RequestError as error:
                failure = error
            # Raised outside the handler, so that no traceback carries the server's own words.
            if isinstance(failure, UnsupportedParameterError) and attempt < ATTEMPTS:
                continue
            if limit > OUTPUT_LIMITS[0] and failure.rejects_limit(limit):
                raise _LimitRejectedError
            if conversation.schema is not None and failure.may_reject_schema:
                raise _SchemaRejectedError
            if failure.is_overflow or not failure.is_passing or attempt == ATTEMPTS:
                raise self._explained(failure, attempt)
            self._pause(failure, attempt, budget)

    def _attempt(self, conversation: Conversation, limit: int, budget: Budget) -> Reply:
        estimate = conversation.estimated_input()
        with budget.request(Usage(estimate, limit)) as charge:
            try:
                reply = self._send(conversation, limit, budget)
            except RequestError as failure:
                # A reply that broke off keeps its whole reservation: the server may have written on.
                if isinstance(failure, UnreachableError) or failure.is_too_large(limit):
                    charge.usage = Usage()
                elif failure.status is not None:
                    charge.usage = Usage(estimate)
                raise
            charge.usage = _filled_in(reply, estimate, limit)
        if not self._api.is_vendor and was_truncated(conversation, reply.usage.prompt):
            raise ContextOverflowError(
                f"{self._host} kept only {reply.usage.prompt:,} tokens of the prompt and dropped the rest, "
                f"so {self.name}'s reply was discarded. Give the server a longer context: "
                "for Ollama, restart it with OLLAMA_CONTEXT_LENGTH=32768 or more."
            )
        return replace(reply, usage=charge.usage)

    def _send(self, conversation: Conversation, limit: int, budget: Budget) -> Reply:
        """A socket's timeout restarts at every byte, so the deadline is kept from another thread."""
        seconds = min(max(budget.seconds_left(), 0.0), _LONGEST_REPLY_SECONDS)
        line = RequestHandle(seconds + 1)
        reply = _in_background(lambda: self._api.send(conversation, limit, line))
        try:
            if wait([reply], seconds).done:
                return reply.result()
        finally:
            if not reply.done():
                line.hang_up()
        if seconds < _LONGEST_REPLY_SECONDS:
            raise budget.out_of_time(f", so {self.name}'s reply was cut")
        raise RequestError("the reply did not end in an hour")

    def _pause(self, failure: RequestError, attempt: int, budget: Budget) -> None:
        seconds = failure.retry_after
        if seconds is None:
            seconds = FIRST_PAUSE_SECONDS * 2 ** (attempt - 1) * random.uniform(1, 1.5)
        if seconds > _LONGEST_PAUSE_SECONDS:
            raise ProviderError(f"{self._host} asks for a wait of {seconds:,.0f} s: {self._said(failure)}")
        if seconds >= budget.seconds_left():
            raise budget.out_of_time(f" before {self._host} can be tried again: {self._said(failure)}")
        time.sleep(seconds)

    def _said(self, failure: RequestError) -> str:
        text = str(failure).replace(self._key, "[key]") if self._key else str(failure)
        text = " ".join(redact(text).split())[:300]
        return f"{text} (HTTP {failure.status})" if failure.status else text

    def _explained(self, failure: RequestError, attempts: int) -> BrainError:
        host, said = self._host, self._said(failure)
        if failure.status == 401:
            # Servers quote part of a bad key, which no redaction would recognise.
            problem = "did not accept the API key" if self._key else "wants an API key"
            return ProviderError(f"{host} {problem} (HTTP 401). Check the key in your settings.")
        if failure.is_overflow:
            return ContextOverflowError(f"The work does not fit in {self.name}'s context: {said}")
        if failure.status == 404:
            return ProviderError(f"{host} has no model {self.name!r}, or the base URL is wrong: {said}")
        if isinstance(failure, UnreachableError):
            return ProviderError(
                f"{host} cannot be reached: {said}. Is the server running, and the URL right?"
            )
        if failure.is_passing:
            state = {429: "is limiting requests", 529: "is overloaded"}.get(failure.status or 0, "is failing")
            return ProviderError(f"{host} {state}, after {attempts} attempts: {said}. Try again later.")
        if failure.is_filtered:
            return ModelError(f"{self.name} refused the request: {said}")
        return ProviderError(f"{host} rejected the request: {said}")


def _lower(limit: int) -> int:
    return max(step for step in OUTPUT_LIMITS if step < limit)


def _higher(limit: int) -> int:
    return min((step for step in OUTPUT_LIMITS if step > limit), default=2 * limit)


def _filled_in(reply: Reply, estimate: int, max_output: int) -> Usage:
    """The server's counts, with an estimate for any that it left out."""
    usage = reply.usage
    if not usage.output:
        written = max_output if reply.stop == "cut_off" else min(estimate_message(reply), max_output)
        usage = replace(usage, output=written)
    return usage if usage.prompt else replace(usage, input=estimate)


def _in_background(work: Callable[[], Reply]) -> Future[Reply]:
    """On a daemon thread: an executor's would keep the program from ending while a server stalls."""
    outcome: Future[Reply] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="model request", daemon=True).start()
    return outcome


def with_schema_in_prompt(conversation: Conversation) -> Conversation:
    schema = json.dumps(conversation.schema, ensure_ascii=False, separators=(",", ":"))
    demand = f"Reply with one JSON object and nothing else. It must follow this JSON Schema:\n{schema}"
    return replace(conversation, system=f"{conversation.system}\n\n{demand}".lstrip())


def json_only(reply: Reply) -> Reply:
    """Without a code fence or words around the object. Any other text is left for the caller to refuse."""
    inner = reply.text[reply.text.find("{") : reply.text.rfind("}") + 1]
    try:
        json.loads(inner)
    except (ValueError, RecursionError):
        return reply
    return replace(reply, text=inner) if reply.stop == "done" else reply


def was_truncated(conversation: Conversation, counted: int) -> bool:
    if counted < _SMALLEST_CONTEXT:
        return False
    messages = conversation.messages
    text = "\n".join((conversation.system, *map(_text, messages)))
    fewest = _fewest_tokens(text)
    # Tool results only add to the prompt before them. New user text may make a template drop old reasoning.
    if len(messages) > 1 and isinstance(previous := messages[-2], Reply) and not messages[-1].text:
        fewest = max(fewest, previous.usage.prompt + _fewest_tokens(_text(messages[-1])))
    if counted < _MARGIN * fewest:
        return True
    # A smaller loss shows as a count that just fills a context, for text that would usually be longer.
    return abs(counted - 2 ** round(math.log2(counted))) <= 2 and counted < _MARGIN * _bytes(text) / 4


def _text(message: Message) -> str:
    """Without tool calls, which some chat templates leave out."""
    results = () if isinstance(message, Reply) else message.results
    return "\n".join((message.text, *(result.text for result in results)))


def _fewest_tokens(text: str) -> int:
    """A word is at least one token, except where a tokenizer joins very short ones."""
    return min(len(_WORD.findall(text)), _bytes(text) // 5)


def _bytes(text: str) -> int:
    return len(text.encode(errors="replace"))
