"""Finds where an import's new turns belong among a session's stored ones."""

from collections.abc import Sequence

from brain.formats.order import Order
from brain.formats.session import Session, Turn


def place_turns(stored: Session, turns: Sequence[Turn], said: Sequence[int]) -> Order:
    """Return the order of all `turns`. `said` has the numbers of those that the source has, in its order."""
    count = len(stored.turns)
    if not count:
        return stored.order
    known = [number for number in said if number <= count]
    misplaced = _misplaced(stored.order, turns[:count], known)
    fixed = set(known) - misplaced
    order = [number for number in stored.order.numbers(range(1, count + 1)) if number not in misplaced]
    at, previous = 0, None
    for number in dict.fromkeys(said):
        if number in fixed:
            previous = number
            continue
        at, previous = order.index(previous) + 1 if previous else at, None
        time = turns[number - 1].time
        # Pass the turns that this copy lacks, unless they are later, and those that this one may replace.
        while at < len(order):
            other = turns[order[at] - 1]
            if not other.withdrawn and (other.number in fixed or (time and other.time and other.time > time)):
                break
            at += 1
        order.insert(at, number)
        at += 1
    return Order.of(order)


def _misplaced(order: Order, turns: Sequence[Turn], said: Sequence[int]) -> set[int]:
    """Return the turns that a partial copy or an earlier reader put in the wrong place.

    Only a copy that identifies every live turn can tell, so two copies cannot keep undoing each other.
    """
    live, misplaced, reached = {turn.number: turn.key for turn in turns if turn.live}, set(), 0
    for number in dict.fromkeys(said) if all(live.values()) and live.keys() <= set(said) else ():
        if number in live and order.position(number) < reached:
            misplaced.add(number)
        elif number in live:
            reached = order.position(number)
    return misplaced
