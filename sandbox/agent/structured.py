"""A structured call: one question with no tools, whose answer is a dataclass."""

from typing import Any, TypeVar

from brain.errors import UsageError
from sandbox.agent.budget import Budget
from sandbox.agent.model import Conversation, Model, ModelError, UserMessage, strict_json
from sandbox.agent.schemas import bind, schema_of
from sandbox.agent.tools import sendable
from sandbox.agent.trace import Trace

_Shape = TypeVar("_Shape")

_TRIES = 3


def ask_structured(
    shape: type[_Shape], model: Model, system: str, prompt: str, budget: Budget, trace: Trace, name: str
) -> _Shape:
    trace.record(name, "prompt", model=model.name, text=prompt)
    fault = ""
    for _ in range(_TRIES):
        again = f"\n\nYour last answer could not be used: {fault}" if fault else ""
        messages = (UserMessage(sendable(prompt + again)),)
        reply = model.complete(Conversation(sendable(system), messages, schema=schema_of(shape)), budget)
        trace.record(name, "reply", text=reply.text, stop=reply.stop, usage=reply.usage, spent=budget.usage)
        if reply.stop == "refusal":
            raise ModelError(f"{model.name} refused the request. {reply.text[:300]}".strip())
        if reply.stop == "cut_off":
            fault = "It was cut off at the length limit."
            continue
        try:
            return shape(**bind(shape, _object_in(reply.text)))
        except UsageError as error:
            fault = str(error)
    raise ModelError(f"{model.name} gave no usable answer in {_TRIES} tries. {fault}")


def _object_in(text: str) -> dict[str, Any]:
    """A server that cannot enforce a schema may put a code fence round the object."""
    try:
        value: dict[str, Any] = strict_json(text[text.index("{") : text.rindex("}") + 1])
    except (ValueError, RecursionError):
        raise UsageError("It was not a JSON object.") from None
    return value
