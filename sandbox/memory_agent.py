"""The memory agent: a model that searches the whole memory for another agent, and reports briefly."""

from typing import Annotated

from brain.ops.context.operation import context
from brain.ops.workspace import Workspace
from brain.wiki.tree import Tree
from sandbox.agent.budget import Budget
from sandbox.agent.loop import Agent, subagent_errors
from sandbox.agent.model import Model, Tool
from sandbox.agent.tools import tool
from sandbox.agent.trace import Trace
from sandbox.citations import CheckedReply, run_checked
from sandbox.exploring.read_tools import read_tools
from sandbox.prompts import prompt

_STEPS = 16


def search_further(
    tree: Tree, need: str, evidence: str, model: Model, budget: Budget, trace: Trace
) -> CheckedReply:
    """Run the memory agent. It starts from `evidence`, the text that `context` gave."""
    system = f"{prompt('recall')}\n\n{prompt('citing')}"
    agent = Agent(model, system, read_tools(tree), budget.child(steps=_STEPS), trace, "recall")
    return run_checked(agent, f"{evidence}\n\nWhat is needed: {need}", tree)


def recall_tool(workspace: Workspace, tree: Tree, model: Model, budget: Budget, trace: Trace) -> Tool:
    """A tool with which another agent calls the memory agent, which spends from that agent's `budget`."""

    def recall(need: Annotated[str, "What you need to know."]) -> str:
        """Have another agent search the whole memory, and report with citations. Slower than `search`."""
        evidence = context(workspace, need).text
        with subagent_errors("The memory agent"):
            return search_further(tree, need, evidence, model, budget, trace).with_faults

    return tool(recall)
