"""The tools with which Dream's model asks what is true, and proposes rules.

All but `write_rules` are the ordinary reasoning operations, run on a workspace that shows the stage.
"""

import contextlib
from collections.abc import Iterator
from typing import Annotated

from brain.errors import UsageError
from brain.gate import consistency, files
from brain.logic.parser import parse_program
from brain.ops import rule_files
from brain.ops.changes import what_if
from brain.ops.query import query
from brain.ops.timeline import timeline
from brain.ops.why import explain_target
from brain.ops.workspace import Workspace
from brain.truth.world import World
from brain.wiki.scoped import scoped_to
from brain.wiki.tree import Tree
from dream.agent.stage_editor import StageEditor
from dream.landing import WRITE_POLICY
from sandbox.agent.model import Tool
from sandbox.agent.operation_tools import OperationTool
from sandbox.agent.tools import tool


class _StageWorkspace(Workspace):
    """A workspace whose tree and facts include the staged changes."""

    def __init__(self, editor: StageEditor) -> None:
        super().__init__(editor.tree.git.root, audience=editor.visible.audience)
        self._editor = editor

    @contextlib.contextmanager
    def world(self, as_of: str | None = None, known_at: str | None = None) -> Iterator[World]:
        with self._editor.lock:
            yield World(self._editor.visible)

    @contextlib.contextmanager
    def tree(self) -> Iterator[Tree]:
        """A scratch copy, because `what_if` writes to it. Open it inside `world`, which holds the lock."""
        with Tree.at_head(self._editor.tree.git) as scratch:
            for path, data in self._editor.tree.change.items():
                scratch.write(path, data)
            yield scoped_to(scratch, self.audience)


class LogicTools:
    def __init__(self, editor: StageEditor) -> None:
        self._editor = editor

    def tools(self) -> list[Tool]:
        workspace = _StageWorkspace(self._editor)
        derived = (
            OperationTool(query, shows=["goal"]),
            OperationTool(explain_target, shows=["target"]),
            OperationTool(what_if),
            OperationTool(timeline, shows=["target"]),
        )
        # A description's later paragraphs name MCP tools that this model does not have.
        tools = [t.for_agent(workspace, "dream", t.description.partition("\n\n")[0]) for t in derived]
        return [*tools, tool(self.write_rules)]

    def write_rules(
        self, name: Annotated[str, "The rule file's name."], text: Annotated[str, "All of the file."]
    ) -> str:
        """Propose Datalog rules, constraints or `#single relation/arity.` lines. They may hold no facts."""
        path = rule_files.path_for(name)
        parse_program(text, path)
        with self._editor.editing() as tree:
            before = tree.read(path)
            tree.write(path, f"{text.strip()}\n".encode(errors="replace"))
            broken = consistency.new_violations(tree, self._editor.stage.audience)
            if findings := [*files.check_rule_changes(tree, path, WRITE_POLICY), *broken]:
                tree.write(path, before)
                raise UsageError("\n".join(map(str, findings)))
            return "\n".join(
                (f"Written to {path}.", *map(str, consistency.unknown_relations(self._editor.visible, path)))
            )
