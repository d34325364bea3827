"""Noticing that a server dropped part of a prompt without an error, from the tokens that it counted.

The model's tokenizer is unknown, so the count is compared with the fewest tokens that the text could be.
"""

import math
import re

from sandbox.agent.model import Conversation, Message, Reply

# No context is this short. A lower count is a placeholder, or leaves cached tokens out.
_SMALLEST_CONTEXT = 1024
_WORD = re.compile(r"[^\s!-/:-@\[-`{-~]+")
_MARGIN = 0.9


def was_truncated(conversation: Conversation, counted: int) -> bool:
    if counted < _SMALLEST_CONTEXT:
        return False
    messages = conversation.messages
    text = "\n".join((conversation.system, *map(_text, messages)))
    fewest = _fewest_tokens(text)
    # Tool results only add to the prompt before them. New user text may make a template drop old reasoning.
    if len(messages) > 1 and isinstance(previous := messages[-2], Reply) and not messages[-1].text:
        fewest = max(fewest, previous.usage.prompt + _fewest_tokens(_text(messages[-1])))
    if counted < _MARGIN * fewest:
        return True
    # A smaller loss shows as a count that just fills a context, for text that would usually be longer.
    return abs(counted - 2 ** round(math.log2(counted))) <= 2 and counted < _MARGIN * _bytes(text) / 4


def _text(message: Message) -> str:
    """Without tool calls, which some chat templates leave out."""
    results = () if isinstance(message, Reply) else message.results
    return "\n".join((message.text, *(result.text for result in results)))


def _fewest_tokens(text: str) -> int:
    """A word is at least one token, except where a tokenizer joins very short ones."""
    return min(len(_WORD.findall(text)), _bytes(text) // 5)


def _bytes(text: str) -> int:
    return len(text.encode(errors="replace"))
