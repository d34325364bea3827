"""Sending a request within a budget: reserving, cutting at the deadline, retrying and explaining."""

import contextlib
import random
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
from sandbox.agent.budget import Budget
from sandbox.agent.model import (
    ContextOverflowError,
    Conversation,
    ModelError,
    ProviderError,
    Reply,
    Usage,
    estimate_message,
)
from sandbox.clients.failures import AdaptedError, RequestError, UnreachableError

ATTEMPTS = 5
FIRST_PAUSE_SECONDS = 1.0
_LONGEST_PAUSE_SECONDS = 120.0
_CONNECT_SECONDS = 15.0
# A local model on a CPU can read a long prompt for minutes before its first word.
_SILENCE_SECONDS = 600.0
_LONGEST_REPLY_SECONDS = 3600.0


class Line:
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

    def send(self, conversation: Conversation, line: Line) -> Reply:
        """One request, with no retry. Raises RequestError."""


def http_client() -> httpx2.Client:
    """Neither a proxy variable nor a redirect can take the key or the text to another host."""
    return httpx2.Client(trust_env=False, follow_redirects=False, verify=_tls())


@cache
def _tls() -> ssl.SSLContext:
    """Loading the certificates is most of what it takes to make a client."""
    return httpx2.create_ssl_context(trust_env=False)


class Client:
    def __init__(self, name: str, api: Api, key: str | None) -> None:
        self.name = name
        self._api = api
        self._key = key
        self._host = urlsplit(api.url).netloc.rpartition("@")[2]

    def complete(self, conversation: Conversation, budget: Budget) -> Reply:
        attempt = 0
        while True:
            attempt += 1
            try:
                return self._attempt(conversation, budget)
            except RequestError as error:
                failure = error
            # Raised outside the handler, so that no traceback carries the server's own words.
            if isinstance(failure, AdaptedError) and attempt < ATTEMPTS:
                continue
            if failure.is_overflow or not failure.is_passing or attempt == ATTEMPTS:
                raise self._explained(failure, attempt)
            self._pause(failure, attempt, budget)

    def _attempt(self, conversation: Conversation, budget: Budget) -> Reply:
        estimate = conversation.estimated_input()
        with budget.request(Usage(estimate, conversation.max_output)) as charge:
            try:
                reply = self._send(conversation, budget)
            except RequestError as failure:
                # A reply that broke off keeps its whole reservation: the server may have written on.
                if isinstance(failure, UnreachableError):
                    charge.usage = Usage()
                elif failure.status is not None:
                    charge.usage = Usage(estimate)
                raise
            charge.usage = _filled_in(reply, estimate, conversation.max_output)
            return replace(reply, usage=charge.usage)

    def _send(self, conversation: Conversation, budget: Budget) -> Reply:
        """A socket's timeout restarts at every byte, so the deadline is kept from another thread."""
        seconds = min(max(budget.seconds_left(), 0.0), _LONGEST_REPLY_SECONDS)
        line = Line(seconds + 1)
        reply = _in_background(lambda: self._api.send(conversation, line))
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


def _filled_in(reply: Reply, estimate: int, max_output: int) -> Usage:
    """The server's counts, with an estimate for any that it left out."""
    usage = reply.usage
    if not usage.output:
        written = max_output if reply.stop == "cut_off" else min(estimate_message(reply), max_output)
        usage = replace(usage, output=written)
    return usage if usage.total > usage.output else replace(usage, input=estimate)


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
