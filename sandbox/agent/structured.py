"""Structured calls: one request without tools, whose JSON reply is parsed into a dataclass."""

from typing import Any, TypeVar

from brain.errors import UsageError
from sandbox.agent.budget import Budget
from sandbox.agent.model import Conversation, Model, ModelError, UserMessage, strict_json
from sandbox.agent.schemas import parse_as, schema_of
from sandbox.agent.tools import sendable
from sandbox.agent.trace import Trace

_Shape = TypeVar("_Shape")

_ATTEMPTS = 3


def ask_structured(
    shape: type[_Shape], model: Model, system: str, prompt: str, budget: Budget, trace: Trace, name: str
) -> _Shape:
    """Ask for an instance of `shape`. An unusable reply is retried with the reason added to the prompt."""
    trace.record(name, "prompt", model=model.name, text=prompt)
    problem = ""
    for _ in range(_ATTEMPTS):
        feedback = f"\n\nYour last answer could not be used: {problem}" if problem else ""
        messages = (UserMessage(sendable(prompt + feedback)),)
        reply = model.complete(Conversation(sendable(system), messages, schema=schema_of(shape)), budget)
        trace.record(name, "reply", text=reply.text, stop=reply.stop, usage=reply.usage, spent=budget.usage)
        if reply.stop == "refusal":
            raise ModelError(f"{model.name} refused the request. {reply.text[:300]}".strip())
        if reply.stop == "cut_off":
            problem = "It was cut off at the length limit."
            continue
        try:
            return parse_as(shape, _parse_object(reply.text))
        except UsageError as error:
            problem = str(error)
    raise ModelError(f"{model.name} gave no usable answer in {_ATTEMPTS} tries. {problem}")


def _parse_object(text: str) -> dict[str, Any]:
    """Ignore text around the object: a server that cannot enforce a schema may add a code fence."""
    try:
        value: dict[str, Any] = strict_json(text[text.index("{") : text.rindex("}") + 1])
    except (ValueError, RecursionError):
        raise UsageError("It was not a JSON object.") from None
    return value
