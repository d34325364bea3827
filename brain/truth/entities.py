"""A page's names are one entity. Facts, rules and goals are all read with each name as the page's title."""

import posixpath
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
    """`Nadia K.` is `nadia_k`. Not every name gives a symbol that parses."""
    return layout.plain_name(name).replace("-", "_")


class Entities:
    def __init__(self, tree: Tree) -> None:
        titles = dict(
            tree.rows("SELECT path, title FROM {db}.documents WHERE {seen} AND folder = 'knowledge'")
        )
        holders: dict[str, set[str]] = {}
        for path, name in tree.rows("SELECT path, name FROM {db}.names WHERE {seen}"):
            holders.setdefault(symbol_of(name), set()).add(path)
        for path in titles:
            holders.setdefault(symbol_of(_stem(path)), {path})
        self.ambiguous = {name: sorted(paths) for name, paths in holders.items() if len(paths) > 1}
        """A name that several pages have means none of them."""
        own = {path: self._own_symbol(path, title) for path, title in titles.items()}
        self._meant = {
            name: own[path] for name, (path, *others) in holders.items() if not others and own[path] != name
        }
        page, named = pages.of_owner(tree), symbol_of(tree.policy.owner)
        owner = own[page] if page else named
        if owner and (page or is_symbol(owner)):
            self._meant |= {name: owner for name in (OWNER, named) if name not in self.ambiguous}

    def _own_symbol(self, path: str, title: str) -> str:
        symbol = symbol_of(title)
        return symbol if is_symbol(symbol) and symbol not in self.ambiguous else symbol_of(_stem(path))

    def symbol(self, name: str) -> Symbol:
        return Symbol(self._meant.get(name, name))

    def value(self, value: Value) -> Value:
        return self.symbol(value.name) if isinstance(value, Symbol) else value

    def fact(self, fact: Fact) -> Fact:
        return Fact(fact.relation, tuple(map(self.value, fact.args)))

    def within(self, node: _Node) -> _Node:
        """A program, goal or any part of one, with its symbols replaced."""
        result: _Node = self._within(node) if self._meant else node
        return result

    def _within(self, node: Any) -> Any:
        if isinstance(node, Symbol):
            return self.symbol(node.name)
        if type(node) is tuple:
            return tuple(map(self._within, node))
        if is_dataclass(node) and not isinstance(node, type):
            return replace(
                node, **{each.name: self._within(getattr(node, each.name)) for each in fields(node)}
            )
        return node


def _stem(path: str) -> str:
    return posixpath.basename(path).removesuffix(".md")
