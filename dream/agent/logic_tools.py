"""The tools with which a model asks what is true, and proposes rules.

They answer in the words of the MCP server's tools, but see the stage too.
"""

from typing import Annotated

from brain.errors import UsageError
from brain.formatting import change_lines, proof_lines
from brain.gate import consistency, files
from brain.logic.parser import parse_program
from brain.mcp.reasoning import absence_lines, counted_answers
from brain.ops.reasoning import comparing, querying, ruling
from brain.truth.world import World
from brain.wiki.scoped import scoped_to
from brain.wiki.tree import Tree
from dream.agent.workbench import Workbench
from dream.staging.landing import MANDATE
from sandbox.agent.tools import Tool, tool


class LogicTools:
    def __init__(self, bench: Workbench) -> None:
        self._bench = bench

    def tools(self) -> list[Tool]:
        return [
            tool(self.query),
            tool(self.why),
            tool(self.what_if),
            tool(self.timeline),
            tool(self.write_rules),
        ]

    def query(self, goal: Annotated[str, "Such as works_at(P, acme), not lives_in(P, oslo)."]) -> str:
        """Answer a Datalog goal from the facts and rules."""
        remarks: list[str] = []
        with self._bench.guard:
            answers = querying.query(World(self._bench.given), goal, remarks.append)
        return "\n".join((*counted_answers(answers), *remarks))

    def why(self, target: Annotated[str, "A claim's id, or a fact."]) -> str:
        """The proof of a claim or fact down to its quotes or, if the fact does not hold, what is missing."""
        with self._bench.guard:
            world = World(self._bench.given)
            if "(" in target and not (absence := querying.why_not(world, target)).holds:
                return "\n".join(absence_lines(absence))
            return "\n".join(proof_lines(querying.why(world, target)))

    def what_if(self, add: list[str] | None = None, remove: list[str] | None = None) -> str:
        """What would follow from adding facts, and from retracting facts or claims. Changes nothing."""
        tree = self._bench.tree
        with self._bench.guard, Tree.at_head(tree.git) as scratch:
            for path, data in tree.change.items():
                scratch.write(path, data)
            given = self._bench.given
            return "\n".join(
                change_lines(
                    comparing.what_if(
                        World(given), scoped_to(scratch, given.audience), add or (), remove or ()
                    )
                )
            )

    def timeline(
        self, target: Annotated[str, "An atom such as works_at(nadia, X), or a subject's name."]
    ) -> str:
        """When facts began and ended."""
        with self._bench.guard:
            periods = comparing.timeline(World(self._bench.given), target)
        lines = (
            f"{p.fact} from {p.since or '?'} to {p.until or '…'}: {p.status}, {p.claim or 'derived'}"
            for p in periods
        )
        return "\n".join(lines) or "No fact matches."

    def write_rules(
        self, name: Annotated[str, "The rule file's name."], text: Annotated[str, "All of the file."]
    ) -> str:
        """Propose Datalog rules, constraints or `#single relation/arity.` lines. They may hold no facts."""
        path = ruling.path_for(name)
        parse_program(text, path)
        with self._bench.working() as tree:
            before = tree.read(path)
            tree.write(path, f"{text.strip()}\n".encode(errors="replace"))
            broken = consistency.new_violations(tree, self._bench.stage.audience)
            if findings := [*files.check_rule_changes(tree, path, MANDATE), *broken]:
                tree.write(path, before)
                raise UsageError("\n".join(map(str, findings)))
            return "\n".join(
                (f"Written to {path}.", *map(str, consistency.unknown_relations(self._bench.given, path)))
            )
