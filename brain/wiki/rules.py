"""The rules that a tree holds."""

from brain.formats import layout
from brain.formats.encoding import Encoding
from brain.logic.parser import parse_program
from brain.logic.syntax import Program
from brain.wiki.tree import Tree


def rule_files(tree: Tree) -> list[str]:
    return list(filter(layout.is_rules, tree.paths("knowledge/rules/")))


def program(tree: Tree, path: str) -> Program:
    return parse_program(Encoding.read(tree.read(path) or b"")[1], path)


def programs(tree: Tree) -> list[Program]:
    return [program(tree, path) for path in rule_files(tree)]
