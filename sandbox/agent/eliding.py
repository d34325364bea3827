"""Making room in a conversation that has outgrown the model's context."""

from collections.abc import Sequence
from dataclasses import replace

from sandbox.agent.budget import Usage
from sandbox.agent.model import Message, Reply, ToolResult, UserMessage

_NOTICE = "[This result was removed because the context is full. If you need it, ask again for less.]"
_WORTH_ELIDING = 2 * len(_NOTICE)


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
