"""Anthropic's Messages API, through the official SDK."""

import json
import weakref
from collections.abc import Iterable
from typing import Any

import anthropic
import httpx2

from sandbox.agent.budget import Usage
from sandbox.agent.model import Conversation, Message, Reply, Stop, ToolCall, UserMessage
from sandbox.clients.errors import MALFORMED_STREAM_ERRORS, error_from_body
from sandbox.clients.retrying_client import RequestHandle, http_client

_Block = dict[str, Any]

_URL = "https://api.anthropic.com"
_CACHE_BREAKPOINT = {"cache_control": {"type": "ephemeral"}}
# Any other reason leaves the reply unfinished.
_STOPS: dict[str, Stop] = {
    "end_turn": "done",
    "tool_use": "done",
    "stop_sequence": "done",
    "refusal": "refusal",
}
_DELTAS = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "signature",
    "input_json_delta": "partial_json",
}
_COUNTS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


class _Sdk(anthropic.Anthropic):
    def drop_environment_headers(self) -> None:
        """The SDK has no option to ignore ANTHROPIC_CUSTOM_HEADERS."""
        self._custom_headers = {}


class AnthropicApi:
    def __init__(self, model: str, base_url: str | None, api_key: str | None, is_vendor: bool) -> None:
        self.url = base_url or _URL
        self.is_vendor = is_vendor
        self._model = model
        # With no key at all, the SDK would look for one in the environment and on disk.
        self._sdk = _Sdk(
            api_key=api_key or "none",
            base_url=self.url,
            max_retries=0,
            open_telemetry=False,
            http_client=http_client(),
        )
        self._sdk.drop_environment_headers()
        weakref.finalize(self, self._sdk.close)

    def send(self, conversation: Conversation, limit: int, handle: RequestHandle) -> Reply:
        try:
            with self._sdk.messages.create(
                model=self._model, stream=True, timeout=handle.timeout, **_parameters(conversation, limit)
            ) as stream:
                handle.attach(stream.response)
                return _read_stream(event.to_dict(warnings=False) for event in stream)
        except anthropic.APIStatusError as error:
            # An error in the middle of a stream arrives with the stream's status, 200.
            status = None if error.response.is_success else error.status_code
            raise error_from_body(error.body, status, error.response.headers) from None
        except (anthropic.APIError, httpx2.HTTPError, httpx2.StreamError, *MALFORMED_STREAM_ERRORS) as error:
            raise handle.connection_error(error) from None


def _parameters(conversation: Conversation, limit: int) -> dict[str, Any]:
    """The request's parameters, using all four cache breakpoints that the API allows."""
    messages = [_message(message) for message in conversation.messages]
    # The last breakpoint writes the cache. The previous one reads it, however many blocks came since.
    for message in [message for message in messages if message["role"] == "user"][-2:]:
        message["content"][-1] |= _CACHE_BREAKPOINT
    parameters: dict[str, Any] = {"messages": messages, "max_tokens": limit}
    if conversation.schema is not None:
        parameters["output_config"] = {"format": {"type": "json_schema", "schema": conversation.schema}}
    if conversation.system.strip():
        parameters["system"] = [{"type": "text", "text": conversation.system, **_CACHE_BREAKPOINT}]
    if conversation.tools:
        parameters["tools"] = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.schema}
            for tool in conversation.tools
        ]
        parameters["tools"][-1] |= _CACHE_BREAKPOINT
    return parameters


def _message(message: Message) -> dict[str, Any]:
    text = [{"type": "text", "text": message.text}] if message.text.strip() else []
    if isinstance(message, UserMessage):
        results = [
            {
                "type": "tool_result",
                "tool_use_id": result.call_id,
                "content": result.text,
                "is_error": result.is_error,
            }
            for result in message.results
        ]
        return {"role": "user", "content": [*results, *text]}
    return {
        "role": "assistant",
        "content": list(message.blocks) or [*text, *map(_tool_use_block, message.calls)],
    }


def _tool_use_block(call: ToolCall) -> _Block:
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": call.parsed() or {}}


def _read_stream(events: Iterable[dict[str, Any]]) -> Reply:
    """Build the reply from raw events. The SDK's reader completes truncated arguments, which must not run."""
    blocks: dict[int, _Block] = {}
    counts: dict[str, int] = {}
    reason, details = None, None
    for event in events:
        if event["type"] == "content_block_start":
            blocks[event["index"]] = event["content_block"]
        elif event["type"] == "content_block_delta" and (field := _DELTAS.get(event["delta"]["type"])):
            block = blocks[event["index"]]
            block[field] = (block.get(field) or "") + event["delta"][field]
        elif event["type"] == "message_delta":
            reason = event["delta"].get("stop_reason") or reason
            details = event["delta"].get("stop_details") or details
        reported = event.get("message", event).get("usage") or {}
        counts |= {name: int(reported[name]) for name in _COUNTS if reported.get(name)}
    if reason is None:
        raise EOFError("the stream ended early")
    usage = Usage(*(counts.get(name, 0) for name in _COUNTS))
    if reason == "refusal" and details:
        category = f"(Category: {details['category']}.) " if details.get("category") else ""
        return Reply(f"{category}{details.get('explanation') or ''}".strip(), stop="refusal", usage=usage)
    return _reply(blocks.values(), _STOPS.get(reason, "cut_off"), usage)


def _reply(blocks: Iterable[_Block], stop: Stop, usage: Usage) -> Reply:
    texts, calls, resendable = [], [], []
    for block in blocks:
        if block["type"] == "tool_use":
            arguments = block.get("partial_json") or json.dumps(block.get("input") or {})
            calls.append(ToolCall(block["id"], block["name"], arguments))
            resendable.append(_tool_use_block(calls[-1]))
        elif block["type"] != "text":
            resendable.append(block)
        elif block["text"].strip():
            texts.append(block["text"])
            resendable.append({"type": "text", "text": block["text"]})
    return Reply("\n".join(texts), tuple(calls), stop, usage, tuple(resendable))
