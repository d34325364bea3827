"""Parsing Datalog facts, goals and programs. Semantic checks are in `checks`."""

from decimal import Decimal

from brain.logic.diagnostics import Position, RuleError, excerpt
from brain.logic.lexer import Cursor
from brain.logic.syntax import (
    AGGREGATES,
    OPPOSITES,
    PRECEDENCE,
    Aggregate,
    Arithmetic,
    Atom,
    Body,
    Comparison,
    Constant,
    Constraint,
    Goal,
    Head,
    Literal,
    Minus,
    Negation,
    Program,
    Rule,
    Signature,
    Single,
    Term,
    Variable,
    Wildcard,
)
from brain.logic.terms import Fact, Symbol, Value

MAX_LITERALS = 100


def parse_fact(text: str) -> Fact:
    """Parse one ground atom, with or without a final dot."""
    cursor = Cursor(text, "<fact>")
    fact = Fact(_relation(cursor), cursor.arguments(_value))
    cursor.accept(".")
    cursor.expect("end", "the end of the fact", "Give one atom, such as `works_at(nadia, acme)`.")
    return fact


def parse_goal(text: str) -> Goal:
    """Parse a conjunction, with or without a leading `?-` and a final dot."""
    cursor = Cursor(text, "<goal>")
    cursor.accept("?-")
    position = cursor.token.position
    body = _body(cursor)
    cursor.accept(".")
    cursor.expect("end", "the end of the goal", "Give one goal, and join its conditions with commas.")
    return Goal(body, position=position)


def parse_program(text: str, name: str) -> Program:
    """Parse a file of statements. `name` is the file name shown in diagnostics."""
    cursor = Cursor(text, name)
    statements = []
    while cursor.token.kind != "end":
        statements.append(_statement(cursor))
        cursor.expect(".", "`.`", "End each statement with a dot, and join its conditions with commas.")
    return Program(
        name,
        facts=tuple(statement for statement in statements if isinstance(statement, Fact)),
        rules=tuple(statement for statement in statements if isinstance(statement, Rule)),
        constraints=tuple(statement for statement in statements if isinstance(statement, Constraint)),
        singles=tuple(statement for statement in statements if isinstance(statement, Single)),
    )


def _statement(cursor: Cursor) -> Fact | Rule | Constraint | Single | None:
    _, text, position, _ = cursor.token
    if text == "#show":
        _skip_show(cursor)
        return None
    if text == "#single":
        cursor.advance()
        return Single(_signature(cursor, "Write it as `#single works_at/2.`"), position=position)
    if cursor.accept(":-"):
        return Constraint(_body(cursor), position=position)
    head = Head(_relation(cursor), cursor.arguments(_head_argument), position=position)
    if cursor.accept(":-"):
        return Rule(head, _body(cursor), position=position)
    values = tuple(arg.value for arg in head.args if isinstance(arg, Constant))
    return Fact(head.relation, values) if len(values) == len(head.args) else Rule(head, position=position)


def _skip_show(cursor: Cursor) -> None:
    """Parse and ignore `#show`, so that a missing dot cannot swallow the next statement."""
    cursor.advance()
    if cursor.token.kind == ".":
        return
    if cursor.token.kind == "name" and cursor.peek().kind == "/":
        _signature(cursor, "Write it as `#show works_at/2.`")
        return
    if cursor.token.kind == "name":
        _atom(cursor)
    elif cursor.token.kind == "(":
        cursor.arguments(_term)
    else:
        _term(cursor)
    if cursor.accept(":"):
        _body(cursor)


def _signature(cursor: Cursor, remedy: str) -> Signature:
    name = cursor.expect("name", "a relation's name", remedy).text
    cursor.expect("/", "`/` and the number of arguments", remedy)
    arity = cursor.token.value
    if not isinstance(arity, int):
        raise cursor.unexpected("the number of arguments", remedy)
    cursor.advance()
    return Signature(name, arity)


def _relation(cursor: Cursor) -> str:
    if cursor.token.kind == "-" and cursor.peek().kind == "name":
        raise _classical_negation_error(cursor.token.position)
    if cursor.token.kind == "constant" and cursor.peek().kind == "{":
        cursor.advance()  # Skip a choice rule's lower bound: the brace gives a better error.
    remedy = "Start with a name that has no capital first letter, as in `works_at(nadia, acme)`."
    return cursor.expect("name", "a relation's name", remedy).text


def _value(cursor: Cursor) -> Value:
    term = _term(cursor)
    if isinstance(term, Constant):
        return term.value
    if isinstance(term, Variable | Wildcard):
        raise RuleError(
            term.position,
            f"a fact cannot hold the variable {excerpt(str(term))}",
            "Write a name in lower case, or put the text in double quotes.",
        )
    raise RuleError(
        term.position, "a fact cannot hold arithmetic", "Write the result, or put the text in double quotes."
    )


def _head_argument(cursor: Cursor) -> Term | Aggregate:
    _, function, position, _ = cursor.token
    if function not in AGGREGATES or cursor.peek().kind != "(":
        return _term(cursor)
    cursor.advance()
    args = cursor.arguments(_term)
    if len(args) != 1 or not isinstance(args[0], Variable):
        raise RuleError(
            position,
            f"`{function}` takes one named variable",
            f"Write `{function}(X)`, and give X its value in the body.",
        )
    if cursor.token.kind in PRECEDENCE:
        raise _misplaced_aggregate_error(function, position)
    return Aggregate(function, args[0], position=position)


def _body(cursor: Cursor) -> Body:
    """Parse a body. As in clingo, `;` between conditions means "and"."""
    literals = _literals(cursor)
    while len(literals) <= MAX_LITERALS and (cursor.accept(",") or cursor.accept(";")):
        literals += _literals(cursor)
    if len(literals) > MAX_LITERALS:
        raise RuleError(
            literals[MAX_LITERALS].position,
            f"a body has at most {MAX_LITERALS} conditions",
            "Move some of them to a rule of their own.",
        )
    return tuple(literals)


def _literals(cursor: Cursor) -> list[Literal]:
    """Parse one condition. A chain such as `1 < X < 9` gives several literals."""
    position = cursor.token.position
    negated = cursor.accept("not")
    if cursor.token.kind == "not":
        raise RuleError(position, "`not not` is not supported", "Remove both.")
    if not _at_atom(cursor):
        chain = _comparisons(cursor)
        return [_opposite(chain, position)] if negated else list(chain)
    atom = _atom(cursor)
    if cursor.token.kind in OPPOSITES or cursor.token.kind in PRECEDENCE:
        raise _atom_as_value_error(atom)
    return [Negation(atom, position=position) if negated else atom]


def _at_atom(cursor: Cursor) -> bool:
    """Whether an atom starts here. A name followed by an operator is a symbol instead."""
    if cursor.token.kind != "name":
        return False
    following = cursor.peek().kind
    return following not in OPPOSITES and following not in PRECEDENCE


def _atom(cursor: Cursor) -> Atom:
    position = cursor.token.position
    return Atom(_relation(cursor), cursor.arguments(_term), position=position)


def _atom_as_value_error(atom: Atom) -> RuleError:
    if atom.relation in AGGREGATES:
        return _misplaced_aggregate_error(atom.relation, atom.position)
    return RuleError(
        atom.position,
        f"{excerpt(str(atom))} is an atom, and has no value",
        "Give the value an argument, and compare that: `age(P, N), N > 17`.",
    )


def _comparisons(cursor: Cursor) -> list[Comparison]:
    if cursor.token.kind not in ("name", "variable", "constant", "-", "("):
        raise cursor.unexpected("a condition", "Write an atom, `not` and an atom, or a comparison.")
    left = _term(cursor)
    chain = []
    while cursor.token.kind in OPPOSITES:
        operator = cursor.advance().kind
        right = _term(cursor)
        chain.append(Comparison(left, operator, right, position=left.position))
        left = right
    if not chain:
        raise cursor.unexpected("a comparison", "Compare with = != < <= > or >=; bind with `X = …`.")
    return chain


def _opposite(chain: list[Comparison], position: Position) -> Comparison:
    if len(chain) > 1:
        raise RuleError(
            position, "a chain of comparisons cannot be negated", "Write one rule for each way it can fail."
        )
    return Comparison(chain[0].left, OPPOSITES[chain[0].operator], chain[0].right, position=position)


# Parsing terms: constants, variables and arithmetic.

# Limits both the parser's recursion and a term's height, so other code can safely recurse over terms.
MAX_DEPTH = 50


def _term(cursor: Cursor) -> Term:
    return _expression(cursor, level=1, depth=0)


def _expression(cursor: Cursor, level: int, depth: int) -> Term:
    """Parse operators of precedence `level` or higher, left-associatively."""
    start = cursor.token.position
    term = _factor(cursor, depth)
    while PRECEDENCE.get(cursor.token.kind, 0) >= level:
        operator = cursor.advance()
        right = _expression(cursor, PRECEDENCE[operator.kind] + 1, depth)
        term = Arithmetic(_check_operand(term), operator.kind, _check_operand(right), position=start)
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
            raise _classical_negation_error(position)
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


def _classical_negation_error(position: Position) -> RuleError:
    return RuleError(
        position,
        "classical negation (`-` before a name) is not supported",
        "Use `not` in a body, or a relation of its own, such as `not_viable`.",
    )


def _function_error(name: str, position: Position) -> RuleError:
    if name in AGGREGATES:
        return _misplaced_aggregate_error(name, position)
    return RuleError(
        position,
        f"function terms such as {excerpt(name + '(…)')} are not supported",
        "Give each part an argument of its own, or put the whole in double quotes.",
    )


def _misplaced_aggregate_error(name: str, position: Position) -> RuleError:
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


def _check_operand(term: Term) -> Term:
    """Reject arithmetic on text: `japan-sprint` parses as a subtraction, so its rule would never fire."""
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
