"""The order in which a body's steps are taken."""

from collections.abc import Iterable, Sequence

from brain.logic.clauses import Absence, Expression, Match, Step, Test, leaves, slots_of


def plan(steps: Sequence[Step], bound: Iterable[int]) -> list[Step]:
    """Every check as soon as it can be made, and between checks the atom that should give fewest rows."""
    known, left, ordered = set(bound), list(steps), []
    while left:
        step = _next_check(left, known) or min(
            (step for step in left if isinstance(step, Match)), key=lambda match: _cost(match, known)
        )
        left.remove(step)
        ordered.append(step)
        known.update(slots_of(step))
    return ordered


def as_written(steps: Sequence[Step], bound: Iterable[int]) -> list[Step]:
    """The author's order, except that a check waits for its variables."""
    known, left, ordered = set(bound), list(steps), []
    while left:
        step = next(step for step in left if isinstance(step, Match) or _ready(step, known))
        left.remove(step)
        ordered.append(step)
        known.update(slots_of(step))
    return ordered


def assignment(test: Test, known: set[int]) -> tuple[int, Expression] | None:
    """The slot that an equation gives a value, and the expression for it."""
    if test.operator == "=":
        for target, source in ((test.left, test.right), (test.right, test.left)):
            if isinstance(target, int) and target not in known and known.issuperset(leaves(source)):
                return target, source
    return None


def _ready(step: Test | Absence, known: set[int]) -> bool:
    return known.issuperset(slots_of(step)) or (isinstance(step, Test) and bool(assignment(step, known)))


def _next_check(steps: list[Step], known: set[int]) -> Step | None:
    """Checks come before assignments, so nothing is calculated for a row that one of them would refuse."""
    for step in steps:
        if known.issuperset(slots_of(step)):
            return step
    return next((step for step in steps if isinstance(step, Test) and assignment(step, known)), None)


def _cost(match: Match, known: set[int]) -> tuple[bool, float]:
    """An atom with no bound column comes last. Otherwise, guess that all columns are equally selective."""
    free = sum(slot not in known for slot in match.slots)
    return free == len(match.slots), len(match.relation.rows) ** (free / len(match.slots))
