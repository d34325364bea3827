"""The grammar of terms: constants, variables and arithmetic."""

from decimal import Decimal

from brain.logic.cursor import Cursor
from brain.logic.diagnostics import Position, RuleError, excerpt
from brain.logic.syntax import AGGREGATES, PRECEDENCE, Arithmetic, Constant, Minus, Term, Variable, Wildcard
from brain.logic.terms import Symbol

# Bounds both the parser's recursion and the height of a term, so any code may recurse over one.
MAX_DEPTH = 50


def read_term(cursor: Cursor) -> Term:
    return _expression(cursor, level=1, depth=0)


def _expression(cursor: Cursor, level: int, depth: int) -> Term:
    """Operators of `level` or tighter, grouped from the left."""
    start = cursor.token.position
    term = _factor(cursor, depth)
    while PRECEDENCE.get(cursor.token.kind, 0) >= level:
        operator = cursor.advance()
        right = _expression(cursor, PRECEDENCE[operator.kind] + 1, depth)
        term = Arithmetic(_calculable(term), operator.kind, _calculable(right), position=start)
        _check_depth(_height(term), operator.position)
    return term


def _factor(cursor: Cursor, depth: int) -> Term:
    _, text, position, value = cursor.token
    if value is not None:
        cursor.advance()
        return Constant(value, position=position)
    if cursor.accept("name"):
        if cursor.token.kind == "(":
            raise _function_error(text, position)
        return Constant(Symbol(text), position=position)
    if cursor.accept("variable"):
        if cursor.token.kind == "(":
            raise RuleError(
                position, f"{excerpt(text)} is a variable, not a relation", "Start its name in lower case."
            )
        return Wildcard(position=position) if text == "_" else Variable(text, position=position)
    if cursor.accept("-"):
        _check_depth(depth + 1, position)
        if cursor.token.kind == "name":
            raise classical_negation_error(position)
        return _negative(_factor(cursor, depth + 1), position)
    if cursor.accept("("):
        _check_depth(depth + 1, position)
        term = _expression(cursor, 1, depth + 1)
        if cursor.token.kind == ",":
            raise RuleError(position, "tuples are not supported", "Give each part an argument of its own.")
        cursor.expect(")", "`)`", "Close each parenthesis.")
        return term
    raise cursor.unexpected(
        "a value or a variable", 'Write a name, a Variable, a number, a date or a "string" in double quotes.'
    )


def classical_negation_error(position: Position) -> RuleError:
    return RuleError(
        position,
        "classical negation (`-` before a name) is not supported",
        "Use `not` in a body, or a relation of its own, such as `not_viable`.",
    )


def _function_error(name: str, position: Position) -> RuleError:
    if name in AGGREGATES:
        return misplaced_aggregate_error(name, position)
    return RuleError(
        position,
        f"function terms such as {excerpt(name + '(…)')} are not supported",
        "Give each part an argument of its own, or put the whole in double quotes.",
    )


def misplaced_aggregate_error(name: str, position: Position) -> RuleError:
    return RuleError(
        position,
        f"`{name}(…)` can only be a whole argument of a rule's head",
        f"Derive it in a rule of its own, as in `result({name}(X)) :- item(X).`, and use that relation.",
    )


def _negative(operand: Term, position: Position) -> Term:
    match operand:
        case Constant(int() as number):
            return Constant(-number, position=position)
        case Constant(Decimal() as decimal):
            # The `-` operator would round to the context's precision.
            return Constant(decimal.copy_negate(), position=position)
        case Constant():
            raise RuleError(position, f"{excerpt(str(operand))} has no negative", "Remove the `-`.")
    term = Minus(operand, position=position)
    _check_depth(_height(term), position)
    return term


def _calculable(term: Term) -> Term:
    """`japan-sprint` is a subtraction that could never have a value, so its rule would never fire."""
    if isinstance(term, Constant) and isinstance(term.value, Symbol | str):
        raise RuleError(
            term.position,
            f"arithmetic on {excerpt(str(term))}, which is neither a number nor a date",
            "Join the words of a name with `_`, or put the whole text in double quotes.",
        )
    return term


def _height(term: Term) -> int:
    if isinstance(term, Arithmetic):
        return 1 + max(_height(term.left), _height(term.right))
    return 1 + _height(term.operand) if isinstance(term, Minus) else 0


def _check_depth(depth: int, position: Position) -> None:
    if depth > MAX_DEPTH:
        raise RuleError(
            position,
            f"an expression nests at most {MAX_DEPTH} deep",
            "Split it, naming each part with `Part = …`.",
        )
