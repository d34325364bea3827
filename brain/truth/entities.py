"""Maps a page's title, aliases and file name to one symbol in facts, rules and goals."""

from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar

from brain.formats import layout
from brain.logic.lexer import is_symbol
from brain.logic.terms import Fact, Symbol, Value
from brain.wiki import pages
from brain.wiki.tree import Tree

OWNER = "owner"

_Node = TypeVar("_Node")


def symbol_of(name: str) -> str:
    """Turn a name into a symbol: `Nadia K.` gives `nadia_k`. The result is not always a valid symbol."""
    return layout.plain_name(name).replace("-", "_")


class Entities:
    def __init__(self, tree: Tree) -> None:
        titles = dict(
            tree.rows("SELECT path, title FROM {db}.documents WHERE {seen} AND folder = 'knowledge'")
        )
        paths_by_name: dict[str, set[str]] = {}
        for path, name in tree.rows("SELECT path, name FROM {db}.names WHERE {seen}"):
            paths_by_name.setdefault(symbol_of(name), set()).add(path)
        for path in titles:
            paths_by_name.setdefault(symbol_of(layout.name_of(path)), {path})
        self.ambiguous = {name: sorted(paths) for name, paths in paths_by_name.items() if len(paths) > 1}
        """Names that several pages share, with those pages. Such a name resolves to none of them."""
        page_symbols = {path: self._page_symbol(path, title) for path, title in titles.items()}
        self._canonical = {
            name: page_symbols[path]
            for name, (path, *others) in paths_by_name.items()
            if not others and page_symbols[path] != name
        }
        page, owner_symbol = pages.of_owner(tree), symbol_of(tree.policy.owner)
        owner = page_symbols[page] if page else owner_symbol
        if owner and (page or is_symbol(owner)):
            self._canonical |= {name: owner for name in (OWNER, owner_symbol) if name not in self.ambiguous}

    def _page_symbol(self, path: str, title: str) -> str:
        symbol = symbol_of(title)
        return (
            symbol if is_symbol(symbol) and symbol not in self.ambiguous else symbol_of(layout.name_of(path))
        )

    def symbol(self, name: str) -> Symbol:
        return Symbol(self._canonical.get(name, name))

    def value(self, value: Value) -> Value:
        return self.symbol(value.name) if isinstance(value, Symbol) else value

    def fact(self, fact: Fact) -> Fact:
        return Fact(fact.relation, tuple(map(self.value, fact.args)))

    def canonicalize(self, node: _Node) -> _Node:
        """Return a program, goal or syntax node with every symbol replaced by its canonical symbol."""
        result: _Node = self._replace_symbols(node) if self._canonical else node
        return result

    def _replace_symbols(self, node: Any) -> Any:
        if isinstance(node, Symbol):
            return self.symbol(node.name)
        if type(node) is tuple:
            return tuple(map(self._replace_symbols, node))
        if is_dataclass(node) and not isinstance(node, type):
            return replace(
                node,
                **{field.name: self._replace_symbols(getattr(node, field.name)) for field in fields(node)},
            )
        return node
