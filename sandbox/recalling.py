"""The `recall` operation: the memory agent's report on a need, with its files. With no model, the context."""

from typing import Annotated

from brain.errors import UsageError
from brain.ops.context.operation import DEFAULT_BUDGET, Budget, gather_context
from brain.ops.definition import ToolSpec, operation
from brain.ops.search import search
from brain.ops.workspace import Workspace
from brain.results import Cited, Recalled
from brain.search import SIGNALS
from brain.settings import Settings
from brain.text.english import FUNCTION_WORDS
from brain.text.own_output import mark
from brain.text.words import clip, words
from brain.wiki import claims
from brain.wiki.tree import Tree
from sandbox.providers import budget_for, models_for, provider_for

_WORDS_CHECKED = 12
_WORD_CHARACTERS = 40


@operation(
    "reads",
    tool=ToolSpec(
        "Ask the memory agent",
        "Have the memory agent search the whole memory, and report with citations and the files to `read` "
        "next.\n\nFor broad needs that `context` did not meet. Slower. If the user has set up no model, "
        "it is as `context`.",
        shows=("need", "budget"),
    ),
)
def recall(
    workspace: Workspace,
    need: Annotated[str, "What you need to know, and what for."],
    *,
    budget: Budget = DEFAULT_BUDGET,
    engine: str | None = None,
    model: str | None = None,
) -> Recalled:
    """Have the memory agent search everything. With no model, the text is the same as `context` gives.

    The default engine is the user's setting `dream.engine`; `offline` asks no model.
    """
    if not need.strip():
        raise UsageError("Say what you need to know.")
    settings = Settings.load()
    provider = provider_for(engine, settings)
    with workspace.tree() as tree:
        evidence = gather_context(workspace, tree, need, budget)
        if provider is None:
            return Recalled(
                text=evidence.text + _unknown_words_note(workspace, need),
                files=evidence.files,
                engine="offline",
            )
        from sandbox.agent.trace import new_trace
        from sandbox.memory_agent import run_memory_agent

        main_model, spending = models_for(provider, model, settings)[0], budget_for(workspace.root, settings)
        report = run_memory_agent(
            tree, need, evidence.text, main_model, spending, new_trace(workspace.root, "recall")
        )
        files = (path for cited in report.citations for path in _cited_files(tree, cited))
        return Recalled(text=mark(report.with_faults), files=tuple(dict.fromkeys(files)), engine=provider)


@recall.text
def _recalled_lines(workspace: Workspace, result: Recalled) -> list[str]:
    from sandbox.agent.operation_tools import without_output_marks

    return [without_output_marks(result.text), *(["Files:", *result.files] if result.files else [])]


def _unknown_words_note(workspace: Workspace, need: str) -> str:
    """A note on the need's words that occur nowhere, because the context may match only some of them."""
    keywords = [word for word in dict.fromkeys(words(need)) if word not in FUNCTION_WORDS and len(word) > 2]
    signals_off = [signal for signal in SIGNALS if signal != "speaker"]
    unknown = [
        clip(word, _WORD_CHARACTERS)
        for word in keywords[:_WORDS_CHECKED]
        if not search(workspace, word, limit=1, mode="lexical", without=signals_off)
    ]
    return "\n" + mark(f"Nowhere in the memory: {', '.join(unknown)}. Other words may be.") if unknown else ""


def _cited_files(tree: Tree, cited: Cited) -> list[str]:
    """The cited file and, for a claim, the sessions that it cites."""
    stored = claims.get(tree, cited.claim) if cited.claim else None
    return [cited.path, *(citation.path for citation in stored.claim.citations)] if stored else [cited.path]
