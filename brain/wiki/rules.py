"""Loads the Datalog rule files of a tree."""

import contextlib
import posixpath
from functools import lru_cache
from itertools import chain

from brain.errors import FormatError, UsageError
from brain.formats import layout
from brain.formats.encoding import Encoding
from brain.formats.scope import rules_mark, rules_project
from brain.logic.diagnostics import Position, RuleError
from brain.logic.parser import parse_program
from brain.logic.syntax import Program
from brain.store import last_good
from brain.text.decoding import decode
from brain.wiki.tree import Tree


def rule_files(tree: Tree) -> list[str]:
    return list(filter(layout.is_rules, tree.paths("knowledge/rules/")))


@lru_cache(maxsize=64)
def _parsed(path: str, data: bytes) -> Program:
    encoding, text = Encoding.read(data)
    try:
        # `decode` is slow to load, and every `context` reads the rules.
        text = decode(data) if encoding.bad_line else text
    except FormatError as error:
        raise RuleError(Position(path, 1, 1), str(error).partition(";")[0], "Save it as UTF-8.") from None
    return parse_program(text, path)


def program(tree: Tree, path: str) -> Program:
    """Parse one rule file. Raises `RuleError` if it has a syntax error."""
    return _parsed(path, tree.read(path) or b"")


def programs(tree: Tree) -> list[Program]:
    """Parse all rule files. A broken file falls back to its last good version, so a typo closes no claim."""
    parsed = []
    for path in rule_files(tree):
        for data in chain([tree.read(path) or b""], last_good.rule_versions(tree.git, tree.commit, path)):
            with contextlib.suppress(RuleError):
                parsed.append(_parsed(path, data))
                break
    return parsed


def scope_to_project(tree: Tree, path: str, data: bytes | None) -> bytes | None:
    """Return a rule file marked with the writer's project, which hides it from other projects.

    Raises `UsageError` if the write would replace rules that belong elsewhere.
    """
    if not (tree.audience and (project := tree.audience.project)):
        if tree.whole.read(path) != tree.read(path):
            raise UsageError(
                f"Another project has rules named {posixpath.basename(path)}. Choose another name."
            )
        return data
    old = tree.whole.read(path)
    if old is not None and rules_project(old) != project:
        raise UsageError(f"{path} is not this project's alone. Put its rules in a file of another name.")
    if data is None or rules_project(data) == project:
        return data
    return data.rstrip() + f"\n{rules_mark(project)}\n".encode()
