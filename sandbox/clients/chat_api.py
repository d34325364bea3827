"""Chat completions, as OpenAI and the servers that imitate it (Ollama, llama.cpp, vLLM) speak them."""

import json
import re
import secrets
import weakref
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import httpx2
import openai

from sandbox.agent.model import BYTES_A_TOKEN, Conversation, Message, Reply, Stop, ToolCall, Usage
from sandbox.agent.schemas import strict
from sandbox.agent.tools import sendable
from sandbox.clients import is_vendor
from sandbox.clients.failures import MALFORMED, AdaptedError, RequestError, from_body
from sandbox.clients.sending import Line, http_client

_URL = "https://api.openai.com/v1"
_STOPS: dict[str, Stop] = {"length": "cut_off", "content_filter": "refusal"}
_LEADING_THOUGHT = re.compile(r"\A\s*<think>.*?</think>\s*", re.DOTALL)
# No tokenizer averages this many bytes a token, so a server that gets there has ignored the limit.
_RUNAWAY_BYTES_A_TOKEN = 12


class _Sdk(openai.OpenAI):
    def drop_ambient_headers(self) -> None:
        """The SDK has no switch for OPENAI_CUSTOM_HEADERS and the like."""
        self._custom_headers = {}
        self.organization = self.project = self.admin_api_key = None


class ChatApi:
    def __init__(self, model: str, base_url: str | None, api_key: str | None) -> None:
        self.url = base_url or _URL
        self.is_vendor = is_vendor("openai", base_url)
        self._model = model
        # Local servers ignore the newer name without a word, which would leave the output uncapped.
        self._limit_name = "max_completion_tokens" if self.url.startswith(_URL) else "max_tokens"
        self._asks_for_usage = True
        # With no key at all, the SDK would look for one in the environment.
        self._sdk = _Sdk(
            api_key=api_key or "none", base_url=self.url, max_retries=0, http_client=http_client()
        )
        self._sdk.drop_ambient_headers()
        weakref.finalize(self, self._sdk.close)

    def send(self, conversation: Conversation, limit: int, line: Line) -> Reply:
        parameters = self._parameters(conversation, limit)
        try:
            with self._sdk.chat.completions.create(
                model=self._model, stream=True, timeout=line.timeout, **parameters
            ) as stream:
                line.opened(stream.response)
                return _read((chunk.to_dict(warnings=False) for chunk in stream), conversation, limit)
        except openai.APIStatusError as error:
            failure = from_body(error.body, error.status_code, error.response.headers)
            raise self._adapted(failure, parameters) from None
        except openai.APIError as error:
            raise (from_body(error.body, None, line.headers) if error.body else line.broken(error)) from None
        except (httpx2.HTTPError, httpx2.StreamError, *MALFORMED) as error:
            raise line.broken(error) from None

    def _parameters(self, conversation: Conversation, limit: int) -> dict[str, Any]:
        messages = [{"role": "system", "content": conversation.system}] if conversation.system.strip() else []
        messages += [part for message in conversation.messages for part in _messages(message)]
        parameters: dict[str, Any] = {"messages": messages, self._limit_name: limit}
        if self._asks_for_usage:
            parameters["stream_options"] = {"include_usage": True}
        if conversation.schema is not None:
            format_ = {"name": "reply", "strict": True, "schema": strict(conversation.schema)}
            parameters["response_format"] = {"type": "json_schema", "json_schema": format_}
        if conversation.tools:
            parameters["tools"] = [
                {
                    "type": "function",
                    "function": {
                        "name": tool.name,
                        "description": tool.description,
                        "parameters": tool.schema,
                    },
                }
                for tool in conversation.tools
            ]
        return parameters

    def _adapted(self, failure: RequestError, sent: dict[str, Any]) -> RequestError:
        if failure.status not in (400, 422) or failure.is_overflow:
            return failure
        # vLLM names both parameters when the value is too large, and then quotes the value.
        if "max_completion_tokens" in str(failure) and str(sent.get("max_tokens", "")) not in str(failure):
            self._limit_name = "max_completion_tokens"
        elif "stream_options" in sent and "stream_options" in str(failure):
            self._asks_for_usage = False
        else:
            return failure
        return AdaptedError(str(failure), failure.status)


def _messages(message: Message) -> list[dict[str, Any]]:
    if isinstance(message, Reply):
        calls = [
            # Servers parse the arguments again for their template, and fail on bad ones.
            {
                "id": call.id,
                "type": "function",
                "function": {
                    "name": call.name,
                    "arguments": json.dumps(call.parsed() or {}, ensure_ascii=False),
                },
            }
            for call in message.calls
        ]
        return [{"role": "assistant", "content": message.text} | ({"tool_calls": calls} if calls else {})]
    results = [
        {"role": "tool", "tool_call_id": each.call_id, "content": "Error: " * each.is_error + each.text}
        for each in message.results
    ]
    return results + ([{"role": "user", "content": message.text}] if message.text else [])


@dataclass(slots=True)
class _PartialCall:
    index: int | None
    id: str | None
    name: str = ""
    arguments: str = ""


@dataclass(slots=True)
class _Draft:
    """A reply so far."""

    text: str = ""
    refusal: str = ""
    calls: list[_PartialCall] = field(default_factory=list)
    size: int = 0

    def add(self, delta: dict[str, Any]) -> None:
        self.text += delta.get("content") or ""
        self.refusal += delta.get("refusal") or ""
        thought = delta.get("reasoning") or delta.get("reasoning_content") or ""
        self.size += len(f"{delta.get('content') or ''}{thought}".encode(errors="replace"))
        for piece in delta.get("tool_calls") or ():
            function = piece.get("function") or {}
            arguments = function.get("arguments") or ""
            arguments = arguments if isinstance(arguments, str) else json.dumps(arguments)
            call = self._call_for(piece.get("index"), piece.get("id"), function.get("name"))
            call.name = call.name or function.get("name") or ""
            call.arguments += arguments
            self.size += len(arguments)

    def _call_for(self, index: int | None, identifier: str | None, name: str | None) -> _PartialCall:
        """Some servers give no index, or 0 for every call: a name then starts a new one."""
        last = next((call for call in reversed(self.calls) if index in (None, call.index)), None)
        if last and not (name and last.name and _is_another(last, identifier)):
            return last
        self.calls.append(_PartialCall(index, identifier))
        return self.calls[-1]


def _is_another(call: _PartialCall, identifier: str | None) -> bool:
    if identifier and call.id:
        return identifier != call.id
    return ToolCall("", call.name, call.arguments).parsed() is not None


def _read(chunks: Iterable[dict[str, Any]], conversation: Conversation, limit: int) -> Reply:
    draft, reason, usage = _Draft(), None, Usage()
    for chunk in chunks:
        usage = _usage(chunk["usage"]) if chunk.get("usage") else usage
        for choice in chunk.get("choices") or ():
            draft.add(choice.get("delta") or {})
            reason = choice.get("finish_reason") or reason
        if draft.size > limit * _RUNAWAY_BYTES_A_TOKEN:
            reason = "length"
            break
    if reason is None:
        raise EOFError("the stream ended early")
    if not usage.output and reason != "length":
        # Reasoning is not kept, but it was paid for.
        usage += Usage(output=min(draft.size // BYTES_A_TOKEN + 1, limit))
    stop = "refusal" if draft.refusal else _STOPS.get(reason, "done")
    text = draft.refusal or _LEADING_THOUGHT.sub("", draft.text)
    return Reply(sendable(text), _identified(draft.calls, conversation), stop, usage)


def _usage(reported: dict[str, Any]) -> Usage:
    cached = int((reported.get("prompt_tokens_details") or {}).get("cached_tokens") or 0)
    fresh = max(0, int(reported.get("prompt_tokens") or 0) - cached)
    return Usage(fresh, int(reported.get("completion_tokens") or 0), cached)


def _identified(calls: list[_PartialCall], conversation: Conversation) -> tuple[ToolCall, ...]:
    """With an id of our own where the server gave none, or one that it had given before."""
    replies = (message for message in conversation.messages if isinstance(message, Reply))
    taken = {call.id for reply in replies for call in reply.calls}
    found = []
    for call in calls:
        # Nine letters and digits is the one form that every chat template accepts.
        identifier = call.id if call.id and call.id not in taken else secrets.token_hex(5)[:9]
        taken.add(identifier)
        found.append(ToolCall(identifier, call.name or "unnamed", call.arguments))
    return tuple(found)
