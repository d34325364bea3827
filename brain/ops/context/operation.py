"""The `context` and `index` operations: text for an agent's prompt, within a token budget."""

from datetime import date
from functools import partial
from typing import TYPE_CHECKING, Annotated

from brain.hits import Context
from brain.ops.definition import Limits, ToolSpec, operation
from brain.ops.search import search
from brain.ops.workspace import Workspace

if TYPE_CHECKING:
    from brain.ops.context.assembly import BuiltContext
    from brain.wiki.tree import Tree

DEFAULT_BUDGET = 2000

Budget = Annotated[int, "The most tokens to return.", Limits(tool=(100, 7500), http=(1, 50_000))]


@operation(
    "reads",
    tool=ToolSpec(
        "Get context for a question",
        "Start here. What the memory knows about a question: current claims, what no longer holds, "
        "and the passages of past conversations, each dated and cited. Fast, and uses no model.",
        shows=("question", "budget"),
        query="question",
    ),
    route_shows=("question", "budget"),
)
def context(
    workspace: Workspace,
    question: Annotated[str | None, "A whole question, in plain words."] = None,
    *,
    budget: Budget = DEFAULT_BUDGET,
    now: date | str | None = None,
    mode: str = "auto",
) -> Context:
    """What is relevant to a question, or else the compact index, in at most `budget` tokens of four bytes.

    `now` is when the question is asked, and `mode` is as for `search`.
    """
    if question:
        workspace.searcher.preload(mode)
    with workspace.tree() as tree:
        if question is None:
            from brain.ops.context.compact_index import compact_index

            return compact_index(tree, budget)
        return gather_context(workspace, tree, question, budget, now or workspace.now, mode).as_context()


@context.text
def _context_lines(workspace: Workspace, result: Context) -> list[str]:
    return [result.text]


def gather_context(
    workspace: Workspace,
    tree: "Tree",
    question: str,
    budget: int,
    now: date | str | None = None,
    mode: str = "auto",
) -> "BuiltContext":
    """The context for a question, with the files that it draws on."""
    from brain.ops.context.assembly import build_context

    # The builder filters hits itself, so it searches as a person would, even for a tool call.
    unfiltered = partial(search, workspace.with_caller(None, workspace.warn))
    return build_context(tree, unfiltered, question, budget, now, mode)


@operation("reads", tool=ToolSpec("Show the memory's index"))
def index(workspace: Workspace, budget: Budget = DEFAULT_BUDGET) -> str:
    """What the memory holds: whose it is, and its main pages with a line each. Open one with `read`."""
    return context(workspace, budget=budget).text
