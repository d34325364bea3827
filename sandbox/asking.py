"""The foreground agent: it answers a question from the memory, with citations that resolve."""

import contextlib
import posixpath
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime
from types import MethodType
from typing import Annotated, Any

from brain import Memory
from brain.errors import UsageError
from brain.ops.compact_index import compact_index
from brain.ops.packet.dating import spell_day
from brain.ops.reasoning.keeping import Kept
from brain.results import Answer
from brain.settings import Settings
from brain.wiki import pages
from brain.wiki.tree import Tree
from sandbox import recalling
from sandbox.agent.budget import Budget, BudgetError
from sandbox.agent.loop import Agent
from sandbox.agent.model import Model, ModelError
from sandbox.agent.tools import Tool, tool
from sandbox.agent.trace import Trace, new_trace
from sandbox.citing import Checked, run_checked
from sandbox.exploring.naming import locate
from sandbox.exploring.read_tools import read_tools
from sandbox.mcp import finding, reasoning
from sandbox.mcp.offers import Call
from sandbox.prompts import prompt
from sandbox.providers import budget_for, models_for, provider_for
from sandbox.workset.delivery import PACKET_TOKENS

_INDEX_TOKENS = 2000
_STEPS = 60
_LINKS = 100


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
    with memory._tree() as tree:
        own = _Tools(memory, tree, model, spending.child(steps=_STEPS), trace)
        agent = Agent(model, f"{prompt('ask')}\n\n{prompt('citing')}", own.all(), own.budget, trace, "ask")
        preloaded = f"{compact_index(tree, _INDEX_TOKENS).text}\n\n" if index else ""
        return run_checked(agent, f"{preloaded}Today is {spell_day(today)}.\n\nQuestion: {question}", tree)


@dataclass(frozen=True, slots=True)
class _Tools:
    memory: Memory
    tree: Tree
    model: Model
    budget: Budget
    trace: Trace

    def all(self) -> list[Tool]:
        call = Call(self.memory, Kept(), "ask")
        shared = (finding.context, reasoning.query, reasoning.why, reasoning.changes, reasoning.rules)
        return [
            *read_tools(self.tree, contextlib.nullcontext()),
            tool(self.links),
            *(_with_remarks(function, call) for function in shared),
            tool(self.recall),
        ]

    def links(self, page: Annotated[str, "A page's name or path."]) -> str:
        """The pages that a page links to, and the files that link to it."""
        tree = self.tree
        path = locate(tree, page)
        keys = tree.rows("SELECT DISTINCT key FROM {db}.links WHERE {seen} AND path = ?", path)
        onward = {found for (key,) in keys if (found := pages.resolve(tree, key, path))}
        rows = tree.rows("SELECT name FROM {db}.names WHERE {seen} AND path = ?", path)
        names = {posixpath.basename(path), *(name for (name,) in rows)}
        back = {source for name in names for source in pages.linking_to(tree, name)} - {path}
        return f"{path} links to: {_listed(onward)}\nLinked from: {_listed(back)}"

    def recall(self, need: Annotated[str, "What you need to know."]) -> str:
        """Have another agent search the whole memory, and report with citations. Slower than `context`."""
        evidence = self.memory.context(need, budget=PACKET_TOKENS).text
        try:
            report = recalling.search_further(self.tree, need, evidence, self.model, self.budget, self.trace)
        except BudgetError as error:
            if error.own:
                raise ModelError(f"The memory agent did not finish. {error}") from None
            raise
        return recalling.with_faults(report)


def _listed(paths: set[str]) -> str:
    rest = f", and {len(paths) - _LINKS} more" if len(paths) > _LINKS else ""
    return ", ".join(sorted(paths)[:_LINKS]) + rest or "nothing"


def _with_remarks(function: Callable[..., str], call: Call) -> Tool:
    """One of the MCP server's tools. Its warnings, such as of a misspelt relation, follow its result."""
    inner = tool(MethodType(function, call))

    def run(arguments: Mapping[str, Any]) -> str:
        call.remarks.clear()
        return "\n".join((inner.run(arguments), *call.remarks))

    return Tool(inner.name, inner.description, inner.schema, run)
