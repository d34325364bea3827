"""Token budgets for the text that an agent is given. A token counts as four bytes of UTF-8."""

import math

from brain.errors import UsageError

BYTES_PER_TOKEN = 4


def bytes_in(text: str) -> int:
    return len(text.encode(errors="replace"))


def tokens_in(text: str) -> int:
    return math.ceil(bytes_in(text) / BYTES_PER_TOKEN)


def bytes_left(budget: int, taken: int) -> int:
    """The bytes left in a budget of tokens, after `taken` bytes that are always needed."""
    least = math.ceil(taken / BYTES_PER_TOKEN)
    if budget < least:
        raise UsageError(f"A budget of {budget} tokens is too small. Give at least {least}.")
    return budget * BYTES_PER_TOKEN - taken
