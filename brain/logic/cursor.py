"""The parser's place in the tokens, and the error for a token that does not belong there."""

from collections.abc import Callable
from typing import TypeVar

from brain.logic.diagnostics import RuleError, excerpt
from brain.logic.lexer import Token, tokenize

T = TypeVar("T")

_AGGREGATE = "Aggregate in a head, as in `total(P, sum(N)) :- paid(P, _, N).`"
_OPERATORS = "The operators are + - * / and \\ (remainder)."
# What clingo has and Brain has not, by the token that gives it away.
_UNSUPPORTED = {
    "{": ("choice rules and set aggregates", f"Write a plain rule. {_AGGREGATE}"),
    "..": ("intervals", "List the values as facts, or compare: `1 <= X, X <= 9`."),
    ";": ("disjunctions and pools", "Write one rule or fact for each alternative."),
    "|": ("disjunctions and absolute values", "Write one rule for each case."),
    ":": ("conditional literals", "Put the condition in a rule of its own. A rule's arrow is `:-`."),
    ":~": ("weak constraints", "Write a constraint with `:-`."),
    "@": ("external functions", "Put text that holds `@` in double quotes."),
    "**": ("powers", _OPERATORS),
    "&": ("bit operations and theory atoms", f"Join conditions with a comma. {_OPERATORS}"),
    "^": ("bit operations", _OPERATORS),
    "~": ("bit operations", f"Negate an atom with `not`. {_OPERATORS}"),
}


class Cursor:
    def __init__(self, text: str, file: str) -> None:
        self._tokens = tokenize(text, file)
        self._ahead: Token | None = None
        self.token = next(self._tokens)

    def peek(self) -> Token:
        """The token after the current one."""
        if self._ahead is None:
            self._ahead = next(self._tokens, self.token)
        return self._ahead

    def advance(self) -> Token:
        passed = self.token
        self.token, self._ahead = self.peek(), None
        return passed

    def accept(self, kind: str) -> bool:
        if self.token.kind != kind:
            return False
        self.advance()
        return True

    def expect(self, kind: str, wanted: str, remedy: str) -> Token:
        if self.token.kind != kind:
            raise self.unexpected(wanted, remedy)
        return self.advance()

    def arguments(self, read: Callable[["Cursor"], T]) -> tuple[T, ...]:
        """The parenthesised list after a relation's name, if there is one."""
        if not self.accept("(") or self.accept(")"):
            return ()
        found = [read(self)]
        while self.accept(","):
            found.append(read(self))
        self.expect(")", "`,` or `)`", "Separate arguments with commas, and put text in double quotes.")
        return tuple(found)

    def unexpected(self, wanted: str, remedy: str) -> RuleError:
        kind, text, position, _ = self.token
        if kind in _UNSUPPORTED:
            feature, remedy = _UNSUPPORTED[kind]
            return RuleError(position, f"{feature} (`{text}`) are not supported", remedy)
        if kind == "directive" and text not in ("#single", "#show"):
            remedy = _AGGREGATE if text in ("#count", "#sum", "#min", "#max") else _directive_remedy(text)
            return RuleError(position, f"{excerpt(text)} is not supported", remedy)
        found = "the end of the text" if kind == "end" else excerpt(text)
        return RuleError(position, f"expected {wanted}, found {found}", remedy)


def _directive_remedy(directive: str) -> str:
    if directive == "#include":
        return "Give each file on its own: all rule files are read together."
    return "Remove it: the only directives are `#single` and `#show`."
