"""OpenAI's SDK: the Responses API for OpenAI itself, chat completions for the servers that imitate it."""

import weakref
from typing import Any

import httpx2
import openai

from sandbox.agent.model import Conversation, Reply
from sandbox.clients import openai_chat, openai_responses
from sandbox.clients.errors import (
    MALFORMED_STREAM_ERRORS,
    RequestError,
    UnsupportedParameterError,
    error_from_body,
)
from sandbox.clients.retrying_client import RequestHandle, http_client
from sandbox.clients.urls import is_vendor

_URL = "https://api.openai.com/v1"
# The parameters that a request can do without, each with the words that a server refuses it in.
_OPTIONAL = {"stream_options": "stream_options", "include": "encrypted content is not supported"}


class _Sdk(openai.OpenAI):
    def drop_ambient_headers(self) -> None:
        """The SDK has no switch for OPENAI_CUSTOM_HEADERS and the like."""
        self._custom_headers = {}
        self.organization = self.project = self.admin_api_key = None


class OpenAiApi:
    def __init__(self, model: str, base_url: str | None, api_key: str | None) -> None:
        self.url = base_url or _URL
        self.is_vendor = is_vendor("openai", base_url)
        self._model = model
        self._uses_responses = self.is_vendor
        # Local servers ignore the newer name without a word, which would leave the output uncapped.
        self._limit_name = "max_tokens"
        self._dropped: set[str] = set()
        # With no key at all, the SDK would look for one in the environment.
        self._sdk = _Sdk(
            api_key=api_key or "none", base_url=self.url, max_retries=0, http_client=http_client()
        )
        self._sdk.drop_ambient_headers()
        weakref.finalize(self, self._sdk.close)

    def send(self, conversation: Conversation, limit: int, line: RequestHandle) -> Reply:
        uses_responses = self._uses_responses
        if uses_responses:
            parameters = openai_responses.parameters(conversation) | {"max_output_tokens": limit}
        else:
            parameters = openai_chat.parameters(conversation) | {self._limit_name: limit}
        sent = {name: value for name, value in parameters.items() if name not in self._dropped}
        endpoint: Any = self._sdk.responses if uses_responses else self._sdk.chat.completions
        try:
            with endpoint.create(model=self._model, stream=True, timeout=line.timeout, **sent) as stream:
                line.opened(stream.response)
                events = (event.to_dict(warnings=False) for event in stream)
                if uses_responses:
                    return openai_responses.read(events, line.headers)
                return openai_chat.read(events, conversation, limit)
        except openai.APIStatusError as error:
            failure = error_from_body(error.body, error.status_code, error.response.headers)
            raise self._adapted(failure, sent) from None
        except openai.APIError as error:
            raise (
                error_from_body(error.body, None, line.headers) if error.body else line.broken(error)
            ) from None
        except (httpx2.HTTPError, httpx2.StreamError, *MALFORMED_STREAM_ERRORS) as error:
            raise line.broken(error) from None

    def _adapted(self, failure: RequestError, sent: dict[str, Any]) -> RequestError:
        if failure.status not in (400, 404, 422) or failure.is_overflow:
            return failure
        said = str(failure).lower()
        if "messages" in sent and "v1/responses" in said:
            # A gateway in front of OpenAI, whose models take tools only there.
            self._uses_responses = True
        elif "max_completion_tokens" in said and str(sent.get("max_tokens", "")) not in said:
            # vLLM names both parameters when the value is too large, but then it quotes the value.
            self._limit_name = "max_completion_tokens"
        elif refused := {name for name, words in _OPTIONAL.items() if name in sent and words in said}:
            self._dropped |= refused
        else:
            return failure
        return UnsupportedParameterError(str(failure), failure.status)
