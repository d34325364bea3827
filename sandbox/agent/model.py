"""What the tool loop needs of a model, whoever serves it."""

import json
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from brain.errors import BrainError
from sandbox.agent.budget import Budget, Usage

MIN_OUTPUT_BUDGET = 8192
"""Tokens for the reply that a budget must have left before a request is sent."""

# Prose takes about four bytes a token and code three. An estimate guards a cap, so it errs high.
BYTES_PER_TOKEN = 3
_TOKENS_A_MESSAGE = 12
_TOKENS_FOR_TOOL_USE = 600


class ProviderError(BrainError):
    """Only the user or the provider can mend it, so the whole run stops."""


class ModelError(BrainError):
    """The model failed at this piece of work. Other work may go on."""


class ContextOverflowError(ModelError):
    """The conversation does not fit in the model's context."""


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    description: str
    schema: Mapping[str, Any]
    run: Callable[[Mapping[str, Any]], str]
    """Raises a BrainError to tell the model what went wrong."""


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str
    name: str
    arguments: str
    """As the model wrote them, which may not be JSON."""
    extra: Mapping[str, Any] | None = field(default=None, compare=False)
    """What the server wants back with the call, such as Gemini's thought signature."""

    def parsed(self) -> dict[str, Any] | None:
        """The arguments, if they are a JSON object."""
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

    def marked_text(self) -> str:
        """For APIs that have no flag for an error."""
        return f"Error: {self.text}" if self.is_error else self.text


@dataclass(frozen=True, slots=True)
class UserMessage:
    """The results of the calls in the reply before it, then any text."""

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
    """The reply in its provider's form, thinking included. It holds only while nothing before it changes."""


Message = UserMessage | Reply


@dataclass(frozen=True, slots=True)
class Conversation:
    system: str
    messages: tuple[Message, ...]
    tools: tuple[Tool, ...] = ()
    max_output: int | None = None
    """The most tokens of the reply, thinking included. None leaves it to the client."""
    schema: Mapping[str, Any] | None = None
    """For a structured call, which has no tools: the JSON Schema of the reply's text."""

    def estimated_input(self) -> int:
        """From its bytes, or from the provider's last count and the bytes since, whichever is more."""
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
        """The next reply. Every request that it takes, failed or not, is charged to the budget."""


def strict_json(text: str) -> Any:
    """Refuses half a surrogate pair and NaN, which Python reads but no API or file takes."""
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
    return sum(estimate_tokens(part) + _TOKENS_A_MESSAGE for part in (message.text, *parts))
