"""The syntax tree. `str` of a node parses back to an equal node; positions are not compared."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from brain.logic.diagnostics import NOWHERE, Position
from brain.logic.terms import Fact, Value, format_value

AGGREGATES = ("count", "sum", "min", "max")
PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2, "\\": 2}
# Each comparison, and the one that holds exactly when it does not.
OPPOSITES = {"=": "!=", "!=": "=", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}
_TIGHTEST = 3


class Signature(NamedTuple):
    """A relation's identity: `p/1` and `p/2` are unrelated."""

    name: str
    arity: int

    def __str__(self) -> str:
        return f"{self.name}/{self.arity}"


def signature_of(fact: Fact) -> Signature:
    return Signature(fact.relation, len(fact.args))


@dataclass(frozen=True, slots=True)
class Node:
    """`position` is where the node's text starts."""

    position: Position = field(default=NOWHERE, compare=False, repr=False, kw_only=True)


@dataclass(frozen=True, slots=True)
class Constant(Node):
    value: Value

    def __str__(self) -> str:
        return format_value(self.value)


@dataclass(frozen=True, slots=True)
class Variable(Node):
    name: str

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True, slots=True)
class Wildcard(Node):
    """`_`, which matches anything. Each occurrence is a distinct variable."""

    def __str__(self) -> str:
        return "_"


@dataclass(frozen=True, slots=True)
class Minus(Node):
    """Unary minus. The operand is never a constant: `-3` is one `Constant`."""

    operand: "Term"

    def __str__(self) -> str:
        return f"-{_operand(self.operand, _TIGHTEST)}"


@dataclass(frozen=True, slots=True)
class Arithmetic(Node):
    """`operator` is a key of `PRECEDENCE`; the backslash is the remainder."""

    left: "Term"
    operator: str
    right: "Term"

    def __str__(self) -> str:
        level = PRECEDENCE[self.operator]
        return f"{_operand(self.left, level)} {self.operator} {_operand(self.right, level + 1)}"


@dataclass(frozen=True, slots=True)
class Aggregate(Node):
    """An aggregate, always a whole argument of a head. The other arguments form the group."""

    function: str
    variable: Variable

    def __str__(self) -> str:
        return f"{self.function}({self.variable})"


Term = Constant | Variable | Wildcard | Minus | Arithmetic


@dataclass(frozen=True, slots=True)
class Atom(Node):
    relation: str
    args: tuple[Term, ...] = ()

    @property
    def signature(self) -> Signature:
        return Signature(self.relation, len(self.args))

    def __str__(self) -> str:
        return _call(self.relation, self.args)


@dataclass(frozen=True, slots=True)
class Head(Node):
    """An atom whose arguments may be aggregates."""

    relation: str
    args: tuple[Term | Aggregate, ...] = ()

    @property
    def signature(self) -> Signature:
        return Signature(self.relation, len(self.args))

    @property
    def aggregates(self) -> tuple[Aggregate, ...]:
        return tuple(arg for arg in self.args if isinstance(arg, Aggregate))

    def __str__(self) -> str:
        return _call(self.relation, self.args)


@dataclass(frozen=True, slots=True)
class Negation(Node):
    atom: Atom

    def __str__(self) -> str:
        return f"not {self.atom}"


@dataclass(frozen=True, slots=True)
class Comparison(Node):
    """`operator` is a key of `OPPOSITES`. `=` also binds a variable that stands alone on either side."""

    left: Term
    operator: str
    right: Term

    def __str__(self) -> str:
        return f"{self.left} {self.operator} {self.right}"


Literal = Atom | Negation | Comparison
Body = tuple[Literal, ...]


@dataclass(frozen=True, slots=True)
class Rule(Node):
    """A rule. The body is empty for a statement such as `p(1 + 2).`, which needs evaluation."""

    head: Head
    body: Body = ()

    def __str__(self) -> str:
        return f"{self.head} :- {_conjunction(self.body)}." if self.body else f"{self.head}."


@dataclass(frozen=True, slots=True)
class Constraint(Node):
    body: Body

    def __str__(self) -> str:
        return f":- {_conjunction(self.body)}."


@dataclass(frozen=True, slots=True)
class Single(Node):
    """A `#single` directive."""

    signature: Signature

    def __str__(self) -> str:
        return f"#single {self.signature}."


@dataclass(frozen=True, slots=True)
class Goal(Node):
    body: Body

    @property
    def variables(self) -> tuple[str, ...]:
        """The names of the goal's variables, in order of first appearance."""
        leaves = (leaf for literal in self.body for leaf in variables(literal))
        return tuple(dict.fromkeys(leaf.name for leaf in leaves if isinstance(leaf, Variable)))

    def __str__(self) -> str:
        return _conjunction(self.body)


@dataclass(frozen=True, slots=True)
class Program:
    """One file's statements, grouped by kind in source order."""

    name: str = field(compare=False)
    facts: tuple[Fact, ...] = ()
    rules: tuple[Rule, ...] = ()
    constraints: tuple[Constraint, ...] = ()
    singles: tuple[Single, ...] = ()

    @property
    def defines(self) -> set[Signature]:
        """The relations for which the program has a fact or a rule."""
        return {*map(signature_of, self.facts), *(rule.head.signature for rule in self.rules)}

    @property
    def bodies(self) -> list[Body]:
        return [rule.body for rule in self.rules] + [constraint.body for constraint in self.constraints]

    def __str__(self) -> str:
        statements = (*self.singles, *(f"{fact}." for fact in self.facts), *self.rules, *self.constraints)
        return "".join(f"{statement}\n" for statement in statements)


def variables(node: Term | Aggregate | Head | Literal) -> Iterator[Variable | Wildcard]:
    """Yield every occurrence of a variable or `_`, from left to right."""
    match node:
        case Variable() | Wildcard():
            yield node
        case Minus(inner) | Negation(inner) | Aggregate(_, inner):
            yield from variables(inner)
        case Arithmetic() | Comparison():
            yield from variables(node.left)
            yield from variables(node.right)
        case Atom() | Head():
            for arg in node.args:
                yield from variables(arg)


def atoms(body: Body) -> Iterator[Atom]:
    """Yield a body's atoms, negated or not."""
    for literal in body:
        if not isinstance(literal, Comparison):
            yield literal.atom if isinstance(literal, Negation) else literal


def _operand(term: Term, level: int) -> str:
    looser = isinstance(term, Arithmetic) and PRECEDENCE[term.operator] < level
    return f"({term})" if looser else str(term)


def _call(relation: str, args: tuple[Term | Aggregate, ...]) -> str:
    return f"{relation}({', '.join(map(str, args))})" if args else relation


def _conjunction(body: Body) -> str:
    return ", ".join(map(str, body))
