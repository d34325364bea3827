"""The rules that a tree holds."""

import contextlib
from itertools import chain

from brain.formats import layout
from brain.formats.encoding import Encoding
from brain.logic.diagnostics import RuleError
from brain.logic.parser import parse_program
from brain.logic.syntax import Program
from brain.store import history
from brain.wiki.tree import Tree

_VERSIONS_SEARCHED = 50


def rule_files(tree: Tree) -> list[str]:
    return list(filter(layout.is_rules, tree.paths("knowledge/rules/")))


def _parsed(path: str, data: bytes) -> Program:
    return parse_program(Encoding.read(data)[1], path)


def program(tree: Tree, path: str) -> Program:
    """The file as it is. Raises `RuleError` if it does not parse."""
    return _parsed(path, tree.read(path) or b"")


def programs(tree: Tree) -> list[Program]:
    """A file that an edit has broken counts as its last good version, so a typo closes no claim."""
    found = []
    for path in rule_files(tree):
        versions = chain(
            [tree.read(path) or b""], history.versions(tree.git, tree.commit, path, _VERSIONS_SEARCHED)
        )
        for data in versions:
            with contextlib.suppress(RuleError):
                found.append(_parsed(path, data))
                break
    return found
