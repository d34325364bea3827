"""Budgets for text that an agent is given. A token counts as four bytes of UTF-8."""

import math

from brain.errors import UsageError

BYTES_A_TOKEN = 4


def bytes_in(text: str) -> int:
    return len(text.encode(errors="replace"))


def tokens_in(text: str) -> int:
    return math.ceil(bytes_in(text) / BYTES_A_TOKEN)


def room_in(budget: int, taken: int) -> int:
    """The bytes that a budget leaves beside those that are always taken."""
    least = math.ceil(taken / BYTES_A_TOKEN)
    if budget < least:
        raise UsageError(f"A budget of {budget} tokens holds nothing. Give at least {least}.")
    return budget * BYTES_A_TOKEN - taken
