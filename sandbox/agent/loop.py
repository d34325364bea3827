"""The tool loop: ask the model, run what it calls, and ask again until it answers in words.

However a run ends, every call in `messages` has its result, so the conversation can be continued.
"""

import contextlib
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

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
)
from sandbox.agent.tools import answer, sendable
from sandbox.agent.trace import Trace

_UNUSABLE_REPLIES = 3
_STALE_STEPS = 4
_FAILED_STEPS = 8
_LEAST_OUTPUT = 2048

_CUT_OFF = (
    "Your reply reached the length limit and was discarded; none of its tool calls ran. "
    "Reply again more briefly, with fewer or smaller calls at a time."
)
_EMPTY = "Your reply was empty. Call a tool, or give your final answer."
_REPEATED = "You have made these calls before, with the same results. Do something else, or finish."
_INTERRUPTED = "The run was interrupted before this call finished."

_NOTICE = "[This result was removed because the context is full. If you need it, ask again for less.]"
_WORTH_ELIDING = 2 * len(_NOTICE)


class Agent:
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
        self._system = sendable(system)
        self._tools = {tool.name: tool for tool in tools}
        self._trace = trace
        self._max_output = max_output
        self._seen: set[tuple[str, str, int]] = set()
        if len(self._tools) != len(tools):
            raise UsageError("Two of an agent's tools have the same name.")

    def run(self, prompt: str, until: Callable[[], bool] = lambda: False) -> str:
        """The model's final text. Calling it again continues the conversation.

        `until` lets a tool end the run, which saves sending the whole conversation once more.
        """
        if not prompt.strip():
            raise UsageError("The prompt is empty.")
        if not self.messages:
            self._record("start", model=self.model.name, system=self._system, tools=list(self._tools))
        self._seen.clear()
        self._tell(sendable(prompt))
        try:
            return self._work(until)
        except BrainError as error:
            self._record("error", kind=type(error).__name__, message=str(error), spent=self.budget.usage)
            raise

    def _work(self, until: Callable[[], bool]) -> str:
        stale = failed = 0
        while (reply := self._usable_reply()).calls:
            results = self._run_calls(reply)
            if until():
                return reply.text
            stale = 0 if self._is_news(reply.calls, results) else stale + 1
            failed = failed + 1 if all(result.is_error for result in results) else 0
            if stale >= _STALE_STEPS:
                name = reply.calls[0].name
                raise ModelError(f"{self.model.name} is in a loop: it keeps repeating its call of `{name}`.")
            if failed >= _FAILED_STEPS:
                last = results[-1].text[:300]
                raise ModelError(f"{self.model.name}'s tool calls failed {failed} times in a row: {last}")
            if stale >= _STALE_STEPS // 2:
                self._tell(_REPEATED)
        self.messages.append(reply)
        return reply.text

    def _usable_reply(self) -> Reply:
        for _ in range(_UNUSABLE_REPLIES):
            reply = self._ask()
            if reply.stop == "refusal":
                raise ModelError(f"{self.model.name} refused the request. {reply.text[:300]}".strip())
            if reply.stop == "done" and (reply.calls or reply.text.strip()):
                return reply
            self._tell(_CUT_OFF if reply.stop == "cut_off" else _EMPTY)
        fault = "cut off at the length limit" if reply.stop == "cut_off" else "empty"
        raise ModelError(
            f"{self.model.name} gave no usable reply in {_UNUSABLE_REPLIES} tries: it was {fault}."
        )

    def _ask(self) -> Reply:
        tools = tuple(self._tools.values())
        while True:
            conversation = Conversation(self._system, tuple(self.messages), tools, self._max_output)
            try:
                reply = self.model.complete(conversation, self.budget)
            except ContextOverflowError as error:
                self._record("overflow", message=str(error))
                if not self._make_room():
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

    def _make_room(self) -> bool:
        if shorter := elide(self.messages):
            self.messages = shorter
            self._seen.clear()
            return True
        # A small local model counts the room kept for its reply against its context.
        if self._max_output is None or self._max_output > _LEAST_OUTPUT:
            self._max_output = _LEAST_OUTPUT
            return True
        return False

    def _run_calls(self, reply: Reply) -> list[ToolResult]:
        results: list[ToolResult] = []
        try:
            for call in reply.calls:
                self._record("call", tool=call.name, arguments=call.parsed() or call.arguments)
                results.append(result := answer(call, self._tools))
                self._record("result", tool=call.name, text=result.text, error=result.is_error)
        finally:
            unanswered = (ToolResult(call.id, _INTERRUPTED, True) for call in reply.calls[len(results) :])
            self.messages += [reply, UserMessage(results=(*results, *unanswered))]
        return results

    def _is_news(self, calls: Sequence[ToolCall], results: Sequence[ToolResult]) -> bool:
        """Whether any call or its result is new. Repeats count however far apart, so cycles are caught."""
        keys = {
            (call.name, json.dumps(call.parsed(), sort_keys=True), hash(result.text))
            for call, result in zip(calls, results, strict=True)
        }
        is_news = not keys <= self._seen
        self._seen |= keys
        return is_news

    def _tell(self, text: str) -> None:
        """Some chat templates demand that roles alternate, so text joins an unanswered message."""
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
    """A subagent that uses up its own steps has failed at its task; the run's budget is still good."""
    try:
        yield
    except BudgetError as error:
        if error.own:
            raise ModelError(f"{subagent} did not finish. {error}") from None
        raise


def elide(messages: Sequence[Message]) -> list[Message] | None:
    """Without the older half of the tool results, by size. None when there are none left to remove."""
    results = (
        result for message in messages if isinstance(message, UserMessage) for result in message.results
    )
    large = [result for result in results if len(result.text) > _WORTH_ELIDING]
    if not large:
        return None
    wanted = sum(len(result.text) for result in large) / 2
    chosen: set[ToolResult] = set()
    # The newest is what the model is waiting for, so it goes only when nothing else can.
    for result in large[:-1] or large:
        if wanted > 0:
            chosen.add(result)
            wanted -= len(result.text)
    return [_without(message, chosen) for message in messages]


def _without(message: Message, chosen: set[ToolResult]) -> Message:
    if isinstance(message, Reply):
        # Thinking is signed against all that came before it, and the count is of the longer conversation.
        return replace(message, blocks=(), usage=Usage())
    results = (replace(result, text=_NOTICE) if result in chosen else result for result in message.results)
    return replace(message, results=tuple(results))
