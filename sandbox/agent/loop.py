"""Two ways to use a model: `Agent`, the tool loop, and `ask_structured`, one request for a JSON reply.

The loop asks the model, runs its tool calls, and repeats until it answers with text. However a run ends,
every call in `messages` has a result, so the conversation can be continued.
"""

import contextlib
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from brain.errors import BrainError, UsageError
from sandbox.agent.budget import Budget, BudgetError, Usage
from sandbox.agent.model import (
    ContextOverflowError,
    Conversation,
    Message,
    Model,
    ModelError,
    Reply,
    Tool,
    ToolCall,
    ToolResult,
    UserMessage,
    strict_json,
)
from sandbox.agent.schemas import parse_as, schema_of
from sandbox.agent.tools import run_call, without_surrogates
from sandbox.agent.trace import Trace

_MAX_UNUSABLE_REPLIES = 3
_MAX_REPEATED_STEPS = 4
_MAX_FAILED_STEPS = 8
_MIN_OUTPUT_TOKENS = 2048

_CUT_OFF = (
    "Your reply reached the length limit and was discarded; none of its tool calls ran. "
    "Reply again more briefly, with fewer or smaller calls at a time."
)
_EMPTY = "Your reply was empty. Call a tool, or give your final answer."
_REPEATED = "You have made these calls before, with the same results. Do something else, or finish."
_INTERRUPTED = "The run was interrupted before this call finished."

_ELIDED = "[This result was removed because the context is full. If you need it, ask again for less.]"
_MIN_ELIDED_LENGTH = 2 * len(_ELIDED)

_Shape = TypeVar("_Shape")

_ATTEMPTS = 3


class Agent:
    """A conversation with a model that can call tools, within a budget."""

    def __init__(
        self,
        model: Model,
        system: str,
        tools: Sequence[Tool],
        budget: Budget,
        trace: Trace | None = None,
        name: str = "agent",
        *,
        max_output: int | None = None,
    ) -> None:
        self.model = model
        self.budget = budget
        self.name = name
        self.messages: list[Message] = []
        self._system = without_surrogates(system)
        self._tools = {tool.name: tool for tool in tools}
        self._trace = trace
        self._max_output = max_output
        self._seen: set[tuple[str, str, int]] = set()
        if len(self._tools) != len(tools):
            raise UsageError("Two of an agent's tools have the same name.")

    def run(self, prompt: str, until: Callable[[], bool] = lambda: False) -> str:
        """Run the loop and return the model's final text. A second call continues the conversation.

        `until` lets a tool end the run, which saves sending the whole conversation once more.
        """
        if not prompt.strip():
            raise UsageError("The prompt is empty.")
        if not self.messages:
            self._record("start", model=self.model.name, system=self._system, tools=list(self._tools))
        self._seen.clear()
        self._add_user_text(without_surrogates(prompt))
        try:
            return self._loop(until)
        except BrainError as error:
            self._record("error", kind=type(error).__name__, message=str(error), spent=self.budget.usage)
            raise

    def _loop(self, until: Callable[[], bool]) -> str:
        repeated = failed = 0
        while (reply := self._usable_reply()).calls:
            results = self._run_calls(reply)
            if until():
                return reply.text
            repeated = 0 if self._made_progress(reply.calls, results) else repeated + 1
            failed = failed + 1 if all(result.is_error for result in results) else 0
            if repeated >= _MAX_REPEATED_STEPS:
                name = reply.calls[0].name
                raise ModelError(f"{self.model.name} is in a loop: it keeps repeating its call of `{name}`.")
            if failed >= _MAX_FAILED_STEPS:
                last = results[-1].text[:300]
                raise ModelError(f"{self.model.name}'s tool calls failed {failed} times in a row: {last}")
            if repeated >= _MAX_REPEATED_STEPS // 2:
                self._add_user_text(_REPEATED)
        self.messages.append(reply)
        return reply.text

    def _usable_reply(self) -> Reply:
        for _ in range(_MAX_UNUSABLE_REPLIES):
            reply = self._request_reply()
            if reply.stop == "refusal":
                raise ModelError(f"{self.model.name} refused the request. {reply.text[:300]}".strip())
            if reply.stop == "done" and (reply.calls or reply.text.strip()):
                return reply
            self._add_user_text(_CUT_OFF if reply.stop == "cut_off" else _EMPTY)
        problem = "cut off at the length limit" if reply.stop == "cut_off" else "empty"
        raise ModelError(
            f"{self.model.name} gave no usable reply in {_MAX_UNUSABLE_REPLIES} tries: it was {problem}."
        )

    def _request_reply(self) -> Reply:
        tools = tuple(self._tools.values())
        while True:
            conversation = Conversation(self._system, tuple(self.messages), tools, self._max_output)
            try:
                reply = self.model.complete(conversation, self.budget)
            except ContextOverflowError as error:
                self._record("overflow", message=str(error))
                if not self._shrink_context():
                    raise
                continue
            self._record(
                "reply",
                text=reply.text,
                calls=[call.name for call in reply.calls],
                stop=reply.stop,
                usage=reply.usage,
                spent=self.budget.usage,
            )
            return reply

    def _shrink_context(self) -> bool:
        """Free context after an overflow. Returns False if nothing more can be freed."""
        if shorter := _elide_results(self.messages):
            self.messages = shorter
            self._seen.clear()
            return True
        # A small local model counts the output limit against its context.
        if self._max_output is None or self._max_output > _MIN_OUTPUT_TOKENS:
            self._max_output = _MIN_OUTPUT_TOKENS
            return True
        return False

    def _run_calls(self, reply: Reply) -> list[ToolResult]:
        results: list[ToolResult] = []
        try:
            for call in reply.calls:
                self._record("call", tool=call.name, arguments=call.parsed() or call.arguments)
                results.append(result := run_call(call, self._tools))
                self._record("result", tool=call.name, text=result.text, error=result.is_error)
        finally:
            unanswered = (ToolResult(call.id, _INTERRUPTED, True) for call in reply.calls[len(results) :])
            self.messages += [reply, UserMessage(results=(*results, *unanswered))]
        return results

    def _made_progress(self, calls: Sequence[ToolCall], results: Sequence[ToolResult]) -> bool:
        """Whether any call or result is new. The whole run is compared, so cycles are caught too."""
        keys = {
            (call.name, json.dumps(call.parsed(), sort_keys=True), hash(result.text))
            for call, result in zip(calls, results, strict=True)
        }
        is_new = not keys <= self._seen
        self._seen |= keys
        return is_new

    def _add_user_text(self, text: str) -> None:
        """Append to the last user message, if unanswered: some chat templates need roles to alternate."""
        self._record("prompt", text=text)
        last = self.messages[-1] if self.messages else None
        if isinstance(last, UserMessage):
            self.messages[-1] = UserMessage(f"{last.text}\n\n{text}" if last.text else text, last.results)
        else:
            self.messages.append(UserMessage(text))

    def _record(self, event: str, **details: object) -> None:
        if self._trace:
            self._trace.record(self.name, event, **details)


@contextlib.contextmanager
def subagent_errors(subagent: str) -> Iterator[None]:
    """Turn a subagent's own cap into a ModelError, which fails its task but not the whole run."""
    try:
        yield
    except BudgetError as error:
        if error.is_child_cap:
            raise ModelError(f"{subagent} did not finish. {error}") from None
        raise


def _elide_results(messages: Sequence[Message]) -> list[Message] | None:
    """Replace the older half of the tool results, by size, with a notice. None if none are left."""
    results = (
        result for message in messages if isinstance(message, UserMessage) for result in message.results
    )
    large = [result for result in results if len(result.text) > _MIN_ELIDED_LENGTH]
    if not large:
        return None
    chars_to_remove = sum(len(result.text) for result in large) / 2
    chosen: set[ToolResult] = set()
    # The model is waiting for the newest result, so remove it only as a last resort.
    for result in large[:-1] or large:
        if chars_to_remove > 0:
            chosen.add(result)
            chars_to_remove -= len(result.text)
    return [_with_elided(message, chosen) for message in messages]


def _with_elided(message: Message, chosen: set[ToolResult]) -> Message:
    if isinstance(message, Reply):
        # Both are now stale: thinking is signed against the earlier messages, and usage counted them.
        return replace(message, blocks=(), usage=Usage())
    results = (replace(result, text=_ELIDED) if result in chosen else result for result in message.results)
    return replace(message, results=tuple(results))


def ask_structured(
    shape: type[_Shape], model: Model, system: str, prompt: str, budget: Budget, trace: Trace, name: str
) -> _Shape:
    """Ask for an instance of `shape`. An unusable reply is retried with the reason added to the prompt."""
    trace.record(name, "prompt", model=model.name, text=prompt)
    problem = ""
    for _ in range(_ATTEMPTS):
        feedback = f"\n\nYour last answer could not be used: {problem}" if problem else ""
        messages = (UserMessage(without_surrogates(prompt + feedback)),)
        reply = model.complete(
            Conversation(without_surrogates(system), messages, schema=schema_of(shape)), budget
        )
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
