"""The provider-neutral model interface: messages, tools, replies, errors and token estimates."""

import json
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from brain.errors import BrainError
from sandbox.agent.budget import Budget, Usage

MIN_OUTPUT_BUDGET = 8192
"""A request is sent only if the budget has at least this many tokens left for the reply."""

# Prose takes about four bytes a token and code three. Estimates enforce caps, so they err high.
BYTES_PER_TOKEN = 3
_TOKENS_PER_MESSAGE = 12
_TOKENS_FOR_TOOL_USE = 600


class ProviderError(BrainError):
    """An error that only the user or the provider can fix. It stops the whole run."""


class ModelError(BrainError):
    """The model failed at one task. Other tasks may continue."""


class ContextOverflowError(ModelError):
    """The conversation does not fit in the model's context."""


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    description: str
    schema: Mapping[str, Any]
    run: Callable[[Mapping[str, Any]], str]
    """Returns the result's text. A BrainError that it raises is reported to the model."""


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str
    name: str
    arguments: str
    """The model's raw text, which may not be valid JSON."""
    extra: Mapping[str, Any] | None = field(default=None, compare=False)
    """Data that must be sent back with the call, such as Gemini's thought signature."""

    def parsed(self) -> dict[str, Any] | None:
        """The arguments as a dict, or None if they are not a JSON object."""
        try:
            value = strict_json(self.arguments.strip() or "{}")
        except (ValueError, RecursionError):
            return None
        return value if isinstance(value, dict) else None


@dataclass(frozen=True, slots=True)
class ToolResult:
    call_id: str
    text: str
    is_error: bool = False

    def text_with_error_prefix(self) -> str:
        """The text for APIs that have no error flag on tool results."""
        return f"Error: {self.text}" if self.is_error else self.text


@dataclass(frozen=True, slots=True)
class UserMessage:
    """The results of the previous reply's tool calls, followed by optional text."""

    text: str = ""
    results: tuple[ToolResult, ...] = ()


Stop = Literal["done", "cut_off", "refusal"]


@dataclass(frozen=True, slots=True)
class Reply:
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    stop: Stop = "done"
    usage: Usage = field(default_factory=Usage)
    blocks: tuple[Mapping[str, Any], ...] = ()
    """The reply in the provider's format, with thinking. Valid only while earlier messages are unchanged."""


Message = UserMessage | Reply


@dataclass(frozen=True, slots=True)
class Conversation:
    system: str
    messages: tuple[Message, ...]
    tools: tuple[Tool, ...] = ()
    max_output: int | None = None
    """The reply's token limit, including thinking. None lets the client choose."""
    schema: Mapping[str, Any] | None = None
    """For a structured call, which has no tools: the JSON Schema of the reply's text."""

    def estimated_input(self) -> int:
        """Estimate the prompt's tokens from its size, or the provider's last count if that gives more."""
        tokens = estimate_tokens(self.system) + (_TOKENS_FOR_TOOL_USE if self.tools else 0)
        if self.schema is not None:
            tokens += estimate_tokens(json.dumps(self.schema))
        for tool in self.tools:
            tokens += estimate_tokens(tool.name + tool.description + json.dumps(tool.schema))
        for message in self.messages:
            tokens += estimate_message(message)
            if isinstance(message, Reply):
                tokens = max(tokens, message.usage.total)
        return tokens


class Model(Protocol):
    name: str

    def complete(self, conversation: Conversation, budget: Budget) -> Reply:
        """Return the next reply. Every request made, even a failed one, is charged to the budget."""


def strict_json(text: str) -> Any:
    """Parse JSON, rejecting lone surrogates and NaN, which Python accepts but APIs and files do not."""
    value = json.loads(text)
    json.dumps(value, ensure_ascii=False, allow_nan=False).encode()
    return value


def estimate_tokens(text: str) -> int:
    return math.ceil(len(text.encode(errors="replace")) / BYTES_PER_TOKEN)


def estimate_message(message: Message) -> int:
    if isinstance(message, Reply):
        parts = [call.name + call.arguments for call in message.calls]
    else:
        parts = [result.text for result in message.results]
    return sum(estimate_tokens(part) + _TOKENS_PER_MESSAGE for part in (message.text, *parts))
