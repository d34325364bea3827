"""OpenAI's Responses API format. The server stores nothing, so each request resends earlier reasoning."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from sandbox.agent.budget import Usage
from sandbox.agent.model import Conversation, Message, Reply, Stop, ToolCall
from sandbox.agent.schemas import to_strict_schema
from sandbox.agent.tools import without_surrogates
from sandbox.clients.errors import error_from_body

_Item = Mapping[str, Any]


def parameters(conversation: Conversation) -> dict[str, Any]:
    result: dict[str, Any] = {
        "input": [item for message in conversation.messages for item in _items(message)],
        "store": False,
        "include": ["reasoning.encrypted_content"],
    }
    if conversation.system.strip():
        result["instructions"] = conversation.system
    if conversation.schema is not None:
        format_ = {"name": "reply", "strict": True, "schema": to_strict_schema(conversation.schema)}
        result["text"] = {"format": {"type": "json_schema", **format_}}
    if conversation.tools:
        # Strict is the default here, and would make the model fill in every optional argument.
        result["tools"] = [
            {
                "type": "function",
                "name": tool.name,
                "description": tool.description,
                "parameters": tool.schema,
                "strict": False,
            }
            for tool in conversation.tools
        ]
    return result


def _items(message: Message) -> list[_Item]:
    role = "assistant" if isinstance(message, Reply) else "user"
    text = [{"role": role, "content": message.text}] if message.text else []
    if isinstance(message, Reply):
        return list(message.blocks) or [*text, *map(_call_item, message.calls)]
    outputs = [
        {"type": "function_call_output", "call_id": result.call_id, "output": result.text_with_error_prefix()}
        for result in message.results
    ]
    return [*outputs, *text]


def _call_item(call: ToolCall) -> _Item:
    arguments = json.dumps(call.parsed() or {}, ensure_ascii=False)
    return {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments}


def read(events: Iterable[dict[str, Any]], headers: Mapping[str, str]) -> Reply:
    items = []
    for event in events:
        if event["type"] == "response.output_item.done":
            items.append(event["item"])
        elif event["type"] in ("error", "response.failed"):
            raise error_from_body(
                event["response"].get("error") if "response" in event else event, None, headers
            )
        elif event["type"] in ("response.completed", "response.incomplete"):
            response = event["response"]
            stop: Stop = "done"
            if event["type"] == "response.incomplete":
                reason = (response.get("incomplete_details") or {}).get("reason")
                stop = "refusal" if reason == "content_filter" else "cut_off"
            return _reply(items or response.get("output") or [], stop, _usage(response.get("usage") or {}))
    raise EOFError("the stream ended early")


def _reply(items: list[_Item], stop: Stop, usage: Usage) -> Reply:
    messages = [item for item in items if item["type"] == "message"]
    answers = [message for message in messages if message.get("phase") != "commentary"] or messages
    parts = [part for message in answers for part in message["content"]]
    if refusals := [part["refusal"] for part in parts if part["type"] == "refusal"]:
        return Reply(without_surrogates("\n".join(refusals)), stop="refusal", usage=usage)
    text = "\n".join(part["text"] for part in parts if part["type"] == "output_text")
    calls = tuple(
        ToolCall(item["call_id"], item["name"], item["arguments"])
        for item in items
        if item["type"] == "function_call"
    )
    # Reasoning without its content would be looked up by id, and the items after it need their reasoning.
    can_resend = all(item.get("encrypted_content") for item in items if item["type"] == "reasoning")
    blocks = tuple({key: value for key, value in item.items() if value is not None} for item in items)
    return Reply(without_surrogates(text), calls, stop, usage, blocks if can_resend else ())


def _usage(reported: dict[str, Any]) -> Usage:
    details = reported.get("input_tokens_details") or {}
    cached, written = int(details.get("cached_tokens") or 0), int(details.get("cache_write_tokens") or 0)
    uncached = max(0, int(reported.get("input_tokens") or 0) - cached - written)
    return Usage(uncached, int(reported.get("output_tokens") or 0), cached, written)
