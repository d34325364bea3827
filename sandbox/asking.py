"""The `ask` operation: an agent answers a question from the memory, with checked citations."""

import copy
import posixpath
from datetime import UTC, date, datetime
from typing import Annotated

from brain.errors import UsageError
from brain.ops.changes import recent_changes
from brain.ops.context.compact_index import compact_index
from brain.ops.context.date_notes import format_day
from brain.ops.context.operation import DEFAULT_BUDGET, context
from brain.ops.definition import Operation, operation
from brain.ops.query import query
from brain.ops.rule_files import describe_rules
from brain.ops.why import explain_target
from brain.ops.workspace import Workspace
from brain.ops.world_loader import WorldCache
from brain.results import Answer
from brain.settings import Settings
from brain.wiki import pages
from brain.wiki.tree import Tree
from sandbox.agent.budget import Budget
from sandbox.agent.loop import Agent
from sandbox.agent.model import Model, Tool
from sandbox.agent.operation_tools import OperationTool
from sandbox.agent.tools import tool
from sandbox.agent.trace import Trace, new_trace
from sandbox.exploring.paths import locate
from sandbox.exploring.read_tools import read_tools
from sandbox.memory_agent import CheckedReply, recall_tool, run_with_citation_check
from sandbox.prompts import prompt
from sandbox.providers import budget_for, models_for, provider_for

_INDEX_TOKENS = 2000
_STEPS = 60
_LINKS = 100
_OPERATIONS: tuple[Operation[..., object], ...] = (
    context,
    query,
    explain_target,
    recent_changes,
    describe_rules,
)


@operation("reads")
def ask(
    workspace: Workspace,
    question: str,
    *,
    budget: int = DEFAULT_BUDGET,
    engine: str | None = None,
    model: str | None = None,
) -> Answer:
    """Answer with checked citations. With no model, the text is the evidence, in at most `budget` tokens."""
    if not question.strip():
        raise UsageError("The question is empty.")
    settings = Settings.load()
    provider = provider_for(engine, settings)
    if provider is None:
        return Answer(text=context(workspace, question, budget=budget).text, verdict="evidence only")
    main_model, spending = models_for(provider, model, settings)[0], budget_for(workspace.root, settings)
    today = datetime.now(UTC).astimezone().date()
    reply = answer_with(workspace, question, main_model, spending, new_trace(workspace.root, "ask"), today)
    return Answer(
        text=reply.text,
        verdict=reply.verdict,
        citations=reply.citations,
        faults=reply.faults,
        engine=provider,
        tokens=spending.usage.total,
    )


def answer_with(
    workspace: Workspace,
    question: str,
    model: Model,
    spending: Budget,
    trace: Trace,
    today: date,
    *,
    index: bool = True,
) -> CheckedReply:
    """Run the agent. With `index`, it is given the compact index before the question."""
    cached = copy.copy(workspace)
    cached.world_cache = WorldCache()
    with workspace.tree() as tree:
        budget = spending.child(steps=_STEPS)
        tools = [
            *read_tools(tree),
            _links_tool(tree),
            *(OperationTool(op).for_agent(cached, "ask") for op in _OPERATIONS),
            recall_tool(workspace, tree, model, budget, trace),
        ]
        agent = Agent(model, f"{prompt('ask')}\n\n{prompt('citing')}", tools, budget, trace, "ask")
        preloaded = f"{compact_index(tree, _INDEX_TOKENS).text}\n\n" if index else ""
        return run_with_citation_check(
            agent, f"{preloaded}Today is {format_day(today)}.\n\nQuestion: {question}", tree
        )


def _links_tool(tree: Tree) -> Tool:
    def links(page: Annotated[str, "A page's name or path."]) -> str:
        """The pages that a page links to, and the files that link to it."""
        path = locate(tree, page)
        keys = tree.rows("SELECT DISTINCT key FROM {db}.links WHERE {seen} AND path = ?", path)
        outgoing = {target for (key,) in keys if (target := pages.resolve(tree, key, path))}
        rows = tree.rows("SELECT name FROM {db}.names WHERE {seen} AND path = ?", path)
        names = {posixpath.basename(path), *(name for (name,) in rows)}
        incoming = {source for name in names for source in pages.linking_to(tree, name)} - {path}
        return f"{path} links to: {_join_paths(outgoing)}\nLinked from: {_join_paths(incoming)}"

    return tool(links)


def _join_paths(paths: set[str]) -> str:
    rest = f", and {len(paths) - _LINKS} more" if len(paths) > _LINKS else ""
    return ", ".join(sorted(paths)[:_LINKS]) + rest or "nothing"
