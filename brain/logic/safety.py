"""A rule is safe when its body gives every variable a value.

A variable gets one by being a whole argument of a positive atom, or by standing alone on one side of
an `=` whose other side has a value. The order of the body does not matter. Equations are not solved:
`p(X + 1)` gives X no value, although clingo would work it out.
"""

from brain.logic.diagnostics import RuleError, excerpt
from brain.logic.syntax import (
    Atom,
    Body,
    Comparison,
    Head,
    Literal,
    Negation,
    Term,
    Variable,
    Wildcard,
    variables,
)


def check_safety(body: Body, head: Head | None = None) -> None:
    bound = bound_variables(body)
    # The body comes first, since a fault there is the cause of the same one in the head.
    places: tuple[Literal | Head, ...] = (*body, head) if head else body
    for place in places:
        for leaf in _needing_values(place):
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
                    _remedy(leaf, place, body),
                )


def bound_variables(body: Body) -> set[str]:
    positive = (literal for literal in body if isinstance(literal, Atom))
    bound = {arg.name for atom in positive for arg in atom.args if isinstance(arg, Variable)}
    equations = [literal for literal in body if isinstance(literal, Comparison)]
    while new := {found[0].name for equation in equations if (found := binding(equation, bound))}:
        bound |= new
    return bound


def binding(comparison: Comparison, bound: set[str]) -> tuple[Variable, Term] | None:
    """The variable that a comparison gives a value once `bound` have theirs, and the term for it."""
    if comparison.operator != "=":
        return None
    for target, source in ((comparison.left, comparison.right), (comparison.right, comparison.left)):
        if isinstance(target, Variable) and target.name not in bound and has_value(source, bound):
            return target, source
    return None


def has_value(term: Term, bound: set[str]) -> bool:
    return all(isinstance(leaf, Variable) and leaf.name in bound for leaf in variables(term))


def _needing_values(place: Literal | Head) -> list[Variable | Wildcard]:
    if isinstance(place, Negation):
        place = place.atom
    if isinstance(place, Atom):
        return [leaf for arg in place.args if not isinstance(arg, Wildcard) for leaf in variables(arg)]
    if isinstance(place, Comparison) and place.operator == "=" and isinstance(place.left, Variable):
        # In `X = Y + 1` the fault to report is Y's.
        return [*variables(place.right), place.left]
    return list(variables(place))


def _remedy(variable: Variable, place: Literal | Head, body: Body) -> str:
    if not body:
        return "A fact holds no variables: write the name in lower case, or put it in double quotes."
    if isinstance(place, Negation):
        return 'Use it in a positive atom too, or write `_` to mean "for no value".'
    if isinstance(place, Atom):
        return "Arithmetic is not solved backwards: write `p(Y), X = Y - 1` for `p(X + 1)`."
    return f"Use it in a positive atom of the body, or bind it with {excerpt(f'{variable} = …')}."
