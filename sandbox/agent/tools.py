"""Makes a tool from a function, and turns a model's tool call into a result."""

import functools
import inspect
from collections.abc import Callable, Mapping

from brain.errors import BrainError, UsageError
from sandbox.agent.budget import BudgetError
from sandbox.agent.model import ProviderError, Tool, ToolCall, ToolResult
from sandbox.agent.schemas import Arguments, parameters_of

MAX_RESULT_CHARS = 32_000


def tool(function: Callable[..., str], *, name: str | None = None) -> Tool:
    """A tool from a function's name, docstring and typed parameters, which may be `Annotated` with text."""
    description = inspect.getdoc(function)
    if not description:
        raise TypeError(
            f"The tool {function.__name__} needs a docstring: the model gets it as the description."
        )
    if inspect.ismethod(function):
        arguments = _method_arguments(function.__func__)
    else:
        arguments = Arguments(parameters_of(function))
    return Tool(
        name or function.__name__,
        description,
        arguments.schema(),
        lambda values: function(**arguments.validate(values)),
    )


@functools.cache
def _method_arguments(unbound: Callable[..., object]) -> Arguments:
    """Takes the unbound function: a cached bound method or closure would keep its open tree alive."""
    return Arguments(parameters_of(unbound)[1:])


def run_call(call: ToolCall, tools: Mapping[str, Tool]) -> ToolResult:
    """Run a call. An error that the model can fix becomes an error result; any other is raised."""
    try:
        return ToolResult(call.id, _as_result(_run(call, tools)))
    except (ProviderError, BudgetError):
        raise
    except BrainError as error:
        return ToolResult(call.id, _as_result(str(error)), is_error=True)


def _run(call: ToolCall, tools: Mapping[str, Tool]) -> str:
    if call.name not in tools:
        raise UsageError(f"There is no tool {call.name!r}. The tools are: {', '.join(tools) or 'none'}.")
    arguments = call.parsed()
    if arguments is None:
        raise UsageError("The arguments are not a valid JSON object, so nothing was run. Send them again.")
    return tools[call.name].run(arguments)


def without_surrogates(text: str) -> str:
    """Replace lone surrogates, which can come from file names or invalid bytes, and which no API accepts."""
    return text.encode(errors="replace").decode()


def cut_to_fit(text: str) -> str:
    if (rest := len(text) - MAX_RESULT_CHARS) <= 0:
        return text
    return f"{text[:MAX_RESULT_CHARS]}\n[Cut: {rest:,} more characters are not shown. Ask for less.]"


def _as_result(text: str) -> str:
    return without_surrogates(cut_to_fit(text)) if text.strip() else "(no output)"
