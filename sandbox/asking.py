"""The foreground agent: it answers a question from the memory, with citations that resolve."""

import posixpath
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import UTC, date, datetime
from typing import Annotated, Any

from brain.errors import UsageError
from brain.mcp import finding, reasoning
from brain.mcp.offers import Call
from brain.memory import Memory, handles_of
from brain.ops.compact_index import compact_index
from brain.ops.context.date_notes import format_day
from brain.ops.reasoning.keeping import Kept
from brain.results import Answer
from brain.settings import Settings
from brain.wiki import pages
from brain.wiki.tree import Tree
from sandbox.agent.budget import Budget
from sandbox.agent.loop import Agent
from sandbox.agent.model import Model
from sandbox.agent.tools import Tool, tool
from sandbox.agent.trace import Trace, new_trace
from sandbox.citing import Checked, run_checked
from sandbox.exploring.naming import locate
from sandbox.exploring.read_tools import read_tools
from sandbox.memory_agent import recall_tool
from sandbox.prompts import prompt
from sandbox.providers import budget_for, models_for, provider_for
from sandbox.workset.delivery import PACKET_TOKENS

_INDEX_TOKENS = 2000
_STEPS = 60
_LINKS = 100
_MCP_TOOLS = (finding.context, reasoning.query, reasoning.why, reasoning.changes, reasoning.rules)


def ask(
    memory: Memory,
    question: str,
    *,
    budget: int = PACKET_TOKENS,
    engine: str | None = None,
    model: str | None = None,
) -> Answer:
    """With no model, the text is the evidence, in at most `budget` tokens."""
    if not question.strip():
        raise UsageError("The question is empty.")
    settings = Settings.load()
    provider = provider_for(engine, settings)
    if provider is None:
        return Answer(text=memory.context(question, budget=budget).text, verdict="evidence only")
    worker, spending = models_for(provider, model, settings)[0], budget_for(memory.path, settings)
    today = datetime.now(UTC).astimezone().date()
    reply = answer_with(memory, question, worker, spending, new_trace(memory.path, "ask"), today)
    return Answer(
        text=reply.text,
        verdict=reply.verdict,
        citations=reply.citations,
        faults=reply.faults,
        engine=provider,
        tokens=spending.usage.total,
    )


def answer_with(
    memory: Memory,
    question: str,
    model: Model,
    spending: Budget,
    trace: Trace,
    today: date,
    *,
    index: bool = True,
) -> Checked:
    """With `index`, the agent is given the compact index before the question."""
    with handles_of(memory).tree() as tree:
        budget, call = spending.child(steps=_STEPS), Call(memory, Kept(), "ask")
        tools = [
            *read_tools(tree),
            _links_tool(tree),
            *(_with_remarks(function, call) for function in _MCP_TOOLS),
            recall_tool(memory, tree, model, budget, trace),
        ]
        agent = Agent(model, f"{prompt('ask')}\n\n{prompt('citing')}", tools, budget, trace, "ask")
        preloaded = f"{compact_index(tree, _INDEX_TOKENS).text}\n\n" if index else ""
        return run_checked(agent, f"{preloaded}Today is {format_day(today)}.\n\nQuestion: {question}", tree)


def _links_tool(tree: Tree) -> Tool:
    def links(page: Annotated[str, "A page's name or path."]) -> str:
        """The pages that a page links to, and the files that link to it."""
        path = locate(tree, page)
        keys = tree.rows("SELECT DISTINCT key FROM {db}.links WHERE {seen} AND path = ?", path)
        onward = {found for (key,) in keys if (found := pages.resolve(tree, key, path))}
        rows = tree.rows("SELECT name FROM {db}.names WHERE {seen} AND path = ?", path)
        names = {posixpath.basename(path), *(name for (name,) in rows)}
        back = {source for name in names for source in pages.linking_to(tree, name)} - {path}
        return f"{path} links to: {_listed(onward)}\nLinked from: {_listed(back)}"

    return tool(links)


def _listed(paths: set[str]) -> str:
    rest = f", and {len(paths) - _LINKS} more" if len(paths) > _LINKS else ""
    return ", ".join(sorted(paths)[:_LINKS]) + rest or "nothing"


def _with_remarks(function: Callable[..., str], call: Call) -> Tool:
    """One of the MCP server's tools. Its warnings, such as of a misspelt relation, follow its result."""
    inner = call.tool(function)

    def run(arguments: Mapping[str, Any]) -> str:
        call.remarks.clear()
        return "\n".join(
            (inner.run(arguments), *(each for each in call.remarks if each != finding.ELSEWHERE))
        )

    return replace(inner, run=run)
