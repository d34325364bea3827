"""The grammar of facts, goals and programs. Whether they make sense is for `checks` to say."""

from brain.logic.cursor import Cursor
from brain.logic.diagnostics import Position, RuleError, excerpt
from brain.logic.expressions import classical_negation_error, misplaced_aggregate_error, read_term
from brain.logic.syntax import (
    AGGREGATES,
    OPPOSITES,
    PRECEDENCE,
    Aggregate,
    Atom,
    Body,
    Comparison,
    Constant,
    Constraint,
    Goal,
    Head,
    Literal,
    Negation,
    Program,
    Rule,
    Signature,
    Single,
    Term,
    Variable,
    Wildcard,
)
from brain.logic.terms import Fact, Value

MAX_LITERALS = 100


def parse_fact(text: str) -> Fact:
    """One ground atom, with or without its final dot."""
    cursor = Cursor(text, "<fact>")
    fact = Fact(_relation(cursor), cursor.arguments(_value))
    cursor.accept(".")
    cursor.expect("end", "the end of the fact", "Give one atom, such as `works_at(nadia, acme)`.")
    return fact


def parse_goal(text: str) -> Goal:
    """A conjunction, with or without a leading `?-` and a final dot."""
    cursor = Cursor(text, "<goal>")
    cursor.accept("?-")
    position = cursor.token.position
    body = _body(cursor)
    cursor.accept(".")
    cursor.expect("end", "the end of the goal", "Give one goal, and join its conditions with commas.")
    return Goal(body, position=position)


def parse_program(text: str, name: str) -> Program:
    """A file of statements. `name` is the file that its diagnostics give."""
    cursor = Cursor(text, name)
    statements = []
    while cursor.token.kind != "end":
        statements.append(_statement(cursor))
        cursor.expect(".", "`.`", "End each statement with a dot, and join its conditions with commas.")
    return Program(
        name,
        facts=tuple(each for each in statements if isinstance(each, Fact)),
        rules=tuple(each for each in statements if isinstance(each, Rule)),
        constraints=tuple(each for each in statements if isinstance(each, Constraint)),
        singles=tuple(each for each in statements if isinstance(each, Single)),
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
    """`#show` changes nothing, but is parsed so that a missing dot cannot swallow the next statement."""
    cursor.advance()
    if cursor.token.kind == ".":
        return
    if cursor.token.kind == "name" and cursor.peek().kind == "/":
        _signature(cursor, "Write it as `#show works_at/2.`")
        return
    if cursor.token.kind == "name":
        _atom(cursor)
    elif cursor.token.kind == "(":
        cursor.arguments(read_term)
    else:
        read_term(cursor)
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
        raise classical_negation_error(cursor.token.position)
    if cursor.token.kind == "constant" and cursor.peek().kind == "{":
        cursor.advance()  # A choice rule's lower bound: the brace gives the better message.
    remedy = "Start with a name that has no capital first letter, as in `works_at(nadia, acme)`."
    return cursor.expect("name", "a relation's name", remedy).text


def _value(cursor: Cursor) -> Value:
    term = read_term(cursor)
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
        return read_term(cursor)
    cursor.advance()
    args = cursor.arguments(read_term)
    if len(args) != 1 or not isinstance(args[0], Variable):
        raise RuleError(
            position,
            f"`{function}` takes one named variable",
            f"Write `{function}(X)`, and give X its value in the body.",
        )
    if cursor.token.kind in PRECEDENCE:
        raise misplaced_aggregate_error(function, position)
    return Aggregate(function, args[0], position=position)


def _body(cursor: Cursor) -> Body:
    """As in clingo, `;` between conditions means "and"."""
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
    """One condition. It gives several literals when it is a chain such as `1 < X < 9`."""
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
    """A name starts an atom, unless an operator after it shows it to be a symbol."""
    if cursor.token.kind != "name":
        return False
    following = cursor.peek().kind
    return following not in OPPOSITES and following not in PRECEDENCE


def _atom(cursor: Cursor) -> Atom:
    position = cursor.token.position
    return Atom(_relation(cursor), cursor.arguments(read_term), position=position)


def _atom_as_value_error(atom: Atom) -> RuleError:
    if atom.relation in AGGREGATES:
        return misplaced_aggregate_error(atom.relation, atom.position)
    return RuleError(
        atom.position,
        f"{excerpt(str(atom))} is an atom, and has no value",
        "Give the value an argument, and compare that: `age(P, N), N > 17`.",
    )


def _comparisons(cursor: Cursor) -> list[Comparison]:
    if cursor.token.kind not in ("name", "variable", "constant", "-", "("):
        raise cursor.unexpected("a condition", "Write an atom, `not` and an atom, or a comparison.")
    left = read_term(cursor)
    chain = []
    while cursor.token.kind in OPPOSITES:
        operator = cursor.advance().kind
        right = read_term(cursor)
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
