"""Semantic checks on parsed programs: errors such as unsafe variables, and warnings about likely typos."""

from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches

from brain.logic.diagnostics import RuleError, RuleWarning, excerpt
from brain.logic.strata import stratify
from brain.logic.syntax import (
    Atom,
    Body,
    Comparison,
    Goal,
    Head,
    Literal,
    Negation,
    Program,
    Signature,
    Single,
    Term,
    Variable,
    Wildcard,
    atoms,
    variables,
)

_NEAR = 0.75
# A `#single` is often declared before its first fact, so only a very similar name suggests a typo.
_VERY_NEAR = 0.9


def check(programs: Sequence[Program]) -> None:
    """Raise `RuleError` at the first error. Pass every file, since a cycle can span several."""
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
    """Warn about relations that look misspelt. `known` lists the signatures that have facts elsewhere."""
    defined = _defined(programs, known)
    in_use = defined | {atom.signature for other in programs for body in other.bodies for atom in atoms(body)}
    vocabulary = defined | _declared(programs)
    result = []
    for program in programs:
        file_warnings = [*_undefined(program.bodies, vocabulary), *_unused_singles(program, in_use)]
        result += sorted(file_warnings, key=lambda warning: (warning.line, warning.column))
    return result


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
    return {Signature(*pair) for pair in known}.union(*(program.defines for program in programs))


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


def _unused_singles(program: Program, in_use: set[Signature]) -> Iterator[RuleWarning]:
    for single in program.singles:
        if single.signature not in in_use and (remedy := _suggestion(single.signature, in_use, _VERY_NEAR)):
            message = f"`#single` names {single.signature}, which nothing uses"
            yield RuleWarning(*single.position, message, remedy, near_miss=True)


def _suggestion(relation: Signature, vocabulary: set[Signature], cutoff: float) -> str | None:
    """Suggest the same name with another arity, else the closest name, preferring the same arity."""
    matches = sorted(other for other in vocabulary if other.name == relation.name)
    if not matches:
        names = get_close_matches(relation.name, {other.name for other in vocabulary}, cutoff=cutoff)
        near = [other for name in names for other in sorted(vocabulary) if other.name == name]
        matches = ([other for other in near if other.arity == relation.arity] or near)[:1]
    return f"Did you mean {' or '.join(map(str, matches))}?" if matches else None


# Safety: a rule's body must bind every variable.
# A variable is bound by being a whole argument of a positive atom, or by standing alone on one side of an `=`
# whose other side is bound. Order does not matter. Unlike in clingo, equations are not solved: `p(X + 1)`
# does not bind X.


def check_safety(body: Body, head: Head | None = None) -> None:
    bound = bound_variables(body)
    # Check the body first, since an error there causes the same error in the head.
    nodes: tuple[Literal | Head, ...] = (*body, head) if head else body
    for node in nodes:
        for leaf in _needing_values(node):
            if isinstance(leaf, Wildcard):
                raise RuleError(
                    leaf.position,
                    "`_` has no value here",
                    "Use `_` only as a whole argument of an atom in the body; elsewhere, name the variable.",
                )
            if leaf.name not in bound:
                raise RuleError(
                    leaf.position,
                    f"the variable {excerpt(leaf.name)} is unsafe: nothing gives it a value",
                    _unsafe_remedy(leaf, node, body),
                )


def bound_variables(body: Body) -> set[str]:
    positive = (literal for literal in body if isinstance(literal, Atom))
    bound = {arg.name for atom in positive for arg in atom.args if isinstance(arg, Variable)}
    equations = [literal for literal in body if isinstance(literal, Comparison)]
    while new := {bound_by[0].name for equation in equations if (bound_by := binding(equation, bound))}:
        bound |= new
    return bound


def binding(comparison: Comparison, bound: set[str]) -> tuple[Variable, Term] | None:
    """If the comparison binds a variable given `bound`, return that variable and its term."""
    if comparison.operator != "=":
        return None
    for target, source in ((comparison.left, comparison.right), (comparison.right, comparison.left)):
        if isinstance(target, Variable) and target.name not in bound and has_value(source, bound):
            return target, source
    return None


def has_value(term: Term, bound: set[str]) -> bool:
    return all(isinstance(leaf, Variable) and leaf.name in bound for leaf in variables(term))


def _needing_values(node: Literal | Head) -> list[Variable | Wildcard]:
    if isinstance(node, Negation):
        node = node.atom
    if isinstance(node, Atom):
        return [leaf for arg in node.args if not isinstance(arg, Wildcard) for leaf in variables(arg)]
    if isinstance(node, Comparison) and node.operator == "=" and isinstance(node.left, Variable):
        # In `X = Y + 1`, report Y rather than X.
        return [*variables(node.right), node.left]
    return list(variables(node))


def _unsafe_remedy(variable: Variable, node: Literal | Head, body: Body) -> str:
    if not body:
        return "A fact holds no variables: write the name in lower case, or put it in double quotes."
    if isinstance(node, Negation):
        return 'Use it in a positive atom too, or write `_` to mean "for no value".'
    if isinstance(node, Atom):
        return "Arithmetic is not solved backwards: write `p(Y), X = Y - 1` for `p(X + 1)`."
    return f"Use it in a positive atom of the body, or bind it with {excerpt(f'{variable} = …')}."
