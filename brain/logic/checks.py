"""Whether parsed programs make sense together: errors that refuse them, and warnings that do not."""

from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches

from brain.logic.diagnostics import RuleError, RuleWarning
from brain.logic.safety import check_safety
from brain.logic.strata import stratify
from brain.logic.syntax import Body, Goal, Program, Signature, Single, atoms

_NEAR = 0.75
# A `#single` often comes before its first fact, so only a very near name suggests a slip.
_VERY_NEAR = 0.9


def check(programs: Sequence[Program]) -> None:
    """Raise `RuleError` at the first fault. Pass every file: a cycle can run through several."""
    for program in programs:
        for single in program.singles:
            _check_single(single)
        for rule in program.rules:
            check_safety(rule.body, rule.head)
        for constraint in program.constraints:
            check_safety(constraint.body)
    stratify(programs)


def check_goal(goal: Goal) -> None:
    check_safety(goal.body)


def warnings(programs: Sequence[Program], known: Iterable[tuple[str, int]] = ()) -> list[RuleWarning]:
    """Relations that look misspelt. `known` is the name and arity of those with facts elsewhere."""
    defined = _defined(programs, known)
    in_use = defined | {atom.signature for each in programs for body in each.bodies for atom in atoms(body)}
    vocabulary = defined | _declared(programs)
    found = []
    for program in programs:
        own = [*_undefined(program.bodies, vocabulary), *_idle_singles(program, in_use)]
        found += sorted(own, key=lambda warning: (warning.line, warning.column))
    return found


def goal_warnings(
    goal: Goal, programs: Sequence[Program], known: Iterable[tuple[str, int]] = ()
) -> list[RuleWarning]:
    return list(_undefined([goal.body], _defined(programs, known) | _declared(programs)))


def _check_single(single: Single) -> None:
    if single.signature.arity == 0:
        raise RuleError(
            single.position,
            f"`#single` needs a last argument to keep single, and {single.signature} has none",
            "Count all the arguments, as in `#single works_at/2.`",
        )


def _defined(programs: Sequence[Program], known: Iterable[tuple[str, int]]) -> set[Signature]:
    return {Signature(*each) for each in known}.union(*(program.defines for program in programs))


def _declared(programs: Sequence[Program]) -> set[Signature]:
    return {single.signature for program in programs for single in program.singles}


def _undefined(bodies: Iterable[Body], vocabulary: set[Signature]) -> Iterator[RuleWarning]:
    suggestions: dict[Signature, str | None] = {}
    for atom in (atom for body in bodies for atom in atoms(body)):
        relation = atom.signature
        if relation in vocabulary:
            continue
        if relation not in suggestions:
            suggestions[relation] = _suggestion(relation, vocabulary, _NEAR)
        message, near = f"nothing defines {relation}, so it is never true", suggestions[relation]
        yield RuleWarning(*atom.position, message, near or "Add a fact or a rule for it.", bool(near))


def _idle_singles(program: Program, in_use: set[Signature]) -> Iterator[RuleWarning]:
    for single in program.singles:
        if single.signature not in in_use and (remedy := _suggestion(single.signature, in_use, _VERY_NEAR)):
            message = f"`#single` names {single.signature}, which nothing uses"
            yield RuleWarning(*single.position, message, remedy, near_miss=True)


def _suggestion(relation: Signature, vocabulary: set[Signature], cutoff: float) -> str | None:
    """The same name at other arities, else the nearest name, at the same arity if there is one."""
    matches = sorted(other for other in vocabulary if other.name == relation.name)
    if not matches:
        names = get_close_matches(relation.name, {other.name for other in vocabulary}, cutoff=cutoff)
        near = [other for name in names for other in sorted(vocabulary) if other.name == name]
        matches = ([other for other in near if other.arity == relation.arity] or near)[:1]
    return f"Did you mean {' or '.join(map(str, matches))}?" if matches else None
