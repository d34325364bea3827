"""The chat completions format of OpenAI-compatible servers (Ollama, llama.cpp, vLLM, gateways)."""

import json
import re
import secrets
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from sandbox.agent.budget import Usage
from sandbox.agent.model import BYTES_PER_TOKEN, Conversation, Message, Reply, Stop, ToolCall
from sandbox.agent.schemas import to_strict_schema
from sandbox.agent.tools import without_surrogates

_COMPLETE_REASONS = (
    "stop",
    "tool_calls",
    "function_call",
    "eos",
    "eos_token",
    "stop_sequence",
    "end_turn",
    "tool_use",
)
_FAILURE_REASONS = ("abort", "error")
_LEADING_THOUGHT = re.compile(r"\A\s*<think>.*?</think>\s*", re.DOTALL)
# No tokenizer averages this many bytes per token, so a server that exceeds it has ignored the limit.
_MAX_BYTES_PER_TOKEN = 12


def parameters(conversation: Conversation) -> dict[str, Any]:
    messages = [{"role": "system", "content": conversation.system}] if conversation.system.strip() else []
    messages += [part for message in conversation.messages for part in _messages(message)]
    result: dict[str, Any] = {"messages": messages, "stream_options": {"include_usage": True}}
    if conversation.schema is not None:
        format_ = {"name": "reply", "strict": True, "schema": to_strict_schema(conversation.schema)}
        result["response_format"] = {"type": "json_schema", "json_schema": format_}
    if conversation.tools:
        result["tools"] = [
            {
                "type": "function",
                "function": {"name": tool.name, "description": tool.description, "parameters": tool.schema},
            }
            for tool in conversation.tools
        ]
    return result


def _messages(message: Message) -> list[dict[str, Any]]:
    if isinstance(message, Reply):
        reply: dict[str, Any] = {"role": "assistant", "content": message.text}
        if message.calls:
            reply["tool_calls"] = [_tool_call(call) for call in message.calls]
            for reasoning in message.blocks:
                reply |= reasoning
        return [reply]
    results = [
        {"role": "tool", "tool_call_id": result.call_id, "content": result.text_with_error_prefix()}
        for result in message.results
    ]
    return results + ([{"role": "user", "content": message.text}] if message.text else [])


def _tool_call(call: ToolCall) -> dict[str, Any]:
    # Servers parse the arguments again for their template, and fail on bad ones.
    function = {"name": call.name, "arguments": json.dumps(call.parsed() or {}, ensure_ascii=False)}
    extra = {"extra_content": call.extra} if call.extra else {}
    return {"id": call.id, "type": "function", "function": function, **extra}


@dataclass(slots=True)
class _PartialCall:
    index: int | None
    id: str | None
    name: str = ""
    arguments: str = ""
    extra: dict[str, Any] | None = None


@dataclass(slots=True)
class _PartialReply:
    """Accumulates a reply from streamed deltas."""

    text: str = ""
    refusal: str = ""
    calls: list[_PartialCall] = field(default_factory=list)
    reasoning_content: str = ""
    reasoning_details: list[dict[str, Any]] = field(default_factory=list)
    size: int = 0

    def add(self, delta: dict[str, Any]) -> None:
        self.text += delta.get("content") or ""
        self.refusal += delta.get("refusal") or ""
        self.reasoning_content += delta.get("reasoning_content") or ""
        for detail in delta.get("reasoning_details") or ():
            self._add_detail(detail)
        thought = delta.get("reasoning") or delta.get("reasoning_content") or ""
        self.size += len(f"{delta.get('content') or ''}{thought}".encode(errors="replace"))
        for piece in delta.get("tool_calls") or ():
            function = piece.get("function") or {}
            arguments = function.get("arguments") or ""
            arguments = arguments if isinstance(arguments, str) else json.dumps(arguments)
            call = self._call_for(piece.get("index"), piece.get("id"), function.get("name"))
            call.name = call.name or function.get("name") or ""
            call.arguments += arguments
            call.extra = piece.get("extra_content") or call.extra
            self.size += len(arguments)

    def reasoning(self) -> tuple[dict[str, Any], ...]:
        """The reasoning fields that DeepSeek and OpenRouter require to be sent back with the tool calls."""
        fields = {
            "reasoning_content": without_surrogates(self.reasoning_content),
            "reasoning_details": self.reasoning_details,
        }
        return tuple({name: value} for name, value in fields.items() if value)

    def _add_detail(self, piece: dict[str, Any]) -> None:
        """Text arrives in pieces, and its signature after them. Encrypted reasoning arrives whole."""
        last = self.reasoning_details[-1] if self.reasoning_details else None
        if not last or "data" in piece or any(last.get(key) != piece.get(key) for key in ("type", "index")):
            self.reasoning_details.append(piece)
            return
        for key, value in piece.items():
            if value:
                last[key] = (last.get(key) or "") + value if key in ("text", "summary") else value

    def _call_for(self, index: int | None, identifier: str | None, name: str | None) -> _PartialCall:
        """The call that a delta belongs to. Where indexes are missing or all 0, a name starts a new call."""
        last = next((call for call in reversed(self.calls) if index in (None, call.index)), None)
        if last and not (name and last.name and _starts_new_call(last, identifier)):
            return last
        self.calls.append(_PartialCall(index, identifier))
        return self.calls[-1]


def _starts_new_call(call: _PartialCall, identifier: str | None) -> bool:
    if identifier and call.id:
        return identifier != call.id
    return ToolCall("", call.name, call.arguments).parsed() is not None


def read(chunks: Iterable[dict[str, Any]], conversation: Conversation, limit: int) -> Reply:
    partial, reason, usage = _PartialReply(), None, Usage()
    for chunk in chunks:
        usage = _usage(chunk["usage"]) if chunk.get("usage") else usage
        for choice in chunk.get("choices") or ():
            partial.add(choice.get("delta") or {})
            reason = choice.get("finish_reason") or reason
        if partial.size > limit * _MAX_BYTES_PER_TOKEN:
            reason = "length"
            break
    if reason is None:
        raise EOFError("the stream ended early")
    if reason in _FAILURE_REASONS:
        raise EOFError(f"the server ended it with {reason!r}")
    if not usage.output and reason != "length":
        # Reasoning is not in the reply's text, but it was paid for.
        usage += Usage(output=min(partial.size // BYTES_PER_TOKEN + 1, limit))
    stop = "refusal" if partial.refusal else _stop_reason(reason.lower())
    text = partial.refusal or _LEADING_THOUGHT.sub("", partial.text)
    return Reply(
        without_surrogates(text),
        _with_unique_ids(partial.calls, conversation),
        stop,
        usage,
        partial.reasoning(),
    )


def _stop_reason(reason: str) -> Stop:
    """Unknown reasons, such as vLLM's `repetition`, count as an unfinished reply."""
    if reason.startswith("content_filter"):
        return "refusal"
    return "done" if reason in _COMPLETE_REASONS else "cut_off"


def _usage(reported: dict[str, Any]) -> Usage:
    prompt = int(reported.get("prompt_tokens") or 0)
    cached = int((reported.get("prompt_tokens_details") or {}).get("cached_tokens") or 0)
    # Gemini counts thinking only in the total.
    output = max(int(reported.get("completion_tokens") or 0), int(reported.get("total_tokens") or 0) - prompt)
    return Usage(max(0, prompt - cached), output, cached)


def _with_unique_ids(calls: list[_PartialCall], conversation: Conversation) -> tuple[ToolCall, ...]:
    """Finish the calls, generating an id where the server sent none or reused one."""
    replies = (message for message in conversation.messages if isinstance(message, Reply))
    taken = {call.id for reply in replies for call in reply.calls}
    unique = []
    for call in calls:
        # Nine letters and digits is the one form that every chat template accepts.
        identifier = call.id if call.id and call.id not in taken else secrets.token_hex(5)[:9]
        taken.add(identifier)
        unique.append(ToolCall(identifier, call.name or "unnamed", call.arguments, call.extra))
    return tuple(unique)
