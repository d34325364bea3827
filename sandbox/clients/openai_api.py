"""OpenAI's SDK: the Responses API for OpenAI itself, chat completions for compatible servers."""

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

_URL = "https://api.openai.com/v1"
# Parameters that can be dropped, each with the phrase that a server uses to reject it.
_OPTIONAL_PARAMETERS = {"stream_options": "stream_options", "include": "encrypted content is not supported"}


class _Sdk(openai.OpenAI):
    def drop_environment_headers(self) -> None:
        """The SDK has no option to ignore OPENAI_CUSTOM_HEADERS and similar variables."""
        self._custom_headers = {}
        self.organization = self.project = self.admin_api_key = None


class OpenAiApi:
    def __init__(self, model: str, base_url: str | None, api_key: str | None, is_vendor: bool) -> None:
        self.url = base_url or _URL
        self.is_vendor = is_vendor
        self._model = model
        self._uses_responses = self.is_vendor
        # Local servers silently ignore `max_completion_tokens`, which would leave the output uncapped.
        self._limit_name = "max_tokens"
        self._dropped: set[str] = set()
        # With no key at all, the SDK would look for one in the environment.
        self._sdk = _Sdk(
            api_key=api_key or "none", base_url=self.url, max_retries=0, http_client=http_client()
        )
        self._sdk.drop_environment_headers()
        weakref.finalize(self, self._sdk.close)

    def send(self, conversation: Conversation, limit: int, handle: RequestHandle) -> Reply:
        uses_responses = self._uses_responses
        if uses_responses:
            parameters = openai_responses.parameters(conversation) | {"max_output_tokens": limit}
        else:
            parameters = openai_chat.parameters(conversation) | {self._limit_name: limit}
        sent = {name: value for name, value in parameters.items() if name not in self._dropped}
        endpoint: Any = self._sdk.responses if uses_responses else self._sdk.chat.completions
        try:
            with endpoint.create(model=self._model, stream=True, timeout=handle.timeout, **sent) as stream:
                handle.attach(stream.response)
                events = (event.to_dict(warnings=False) for event in stream)
                if uses_responses:
                    return openai_responses.read(events, handle.headers)
                return openai_chat.read(events, conversation, limit)
        except openai.APIStatusError as error:
            failure = error_from_body(error.body, error.status_code, error.response.headers)
            raise self._adapt_to(failure, sent) from None
        except openai.APIError as error:
            raise (
                error_from_body(error.body, None, handle.headers)
                if error.body
                else handle.connection_error(error)
            ) from None
        except (httpx2.HTTPError, httpx2.StreamError, *MALFORMED_STREAM_ERRORS) as error:
            raise handle.connection_error(error) from None

    def _adapt_to(self, failure: RequestError, sent: dict[str, Any]) -> RequestError:
        """If the error names a parameter that can be changed or dropped, do so for later requests."""
        if failure.status not in (400, 404, 422) or failure.is_overflow:
            return failure
        message = str(failure).lower()
        if "messages" in sent and "v1/responses" in message:
            # A gateway in front of OpenAI, whose models accept tools only in the Responses API.
            self._uses_responses = True
        elif "max_completion_tokens" in message and str(sent.get("max_tokens", "")) not in message:
            # vLLM names both parameters when the value is too large, but then it quotes the value.
            self._limit_name = "max_completion_tokens"
        elif rejected := {
            name for name, phrase in _OPTIONAL_PARAMETERS.items() if name in sent and phrase in message
        }:
            self._dropped |= rejected
        else:
            return failure
        return UnsupportedParameterError(str(failure), failure.status)
