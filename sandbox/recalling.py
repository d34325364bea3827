"""`recall`: what the memory knows of a need, with the files behind it. With no model, the context packet."""

from brain.errors import UsageError
from brain.memory import Memory, handles_of
from brain.ops.context.assembly import build_context
from brain.results import Cited, Recalled
from brain.search import SIGNALS
from brain.settings import Settings
from brain.text.english import FUNCTION_WORDS
from brain.text.own_output import mark
from brain.text.words import clip, words
from brain.wiki import claims
from brain.wiki.tree import Tree
from sandbox.providers import budget_for, models_for, provider_for
from sandbox.workset.delivery import PACKET_TOKENS

_WORDS_CHECKED = 12
_WORD_CHARACTERS = 40


def recall(
    memory: Memory,
    need: str,
    *,
    budget: int = PACKET_TOKENS,
    engine: str | None = None,
    model: str | None = None,
) -> Recalled:
    if not need.strip():
        raise UsageError("Say what you need to know.")
    settings = Settings.load()
    provider = provider_for(engine, settings)
    with handles_of(memory).tree() as tree:
        evidence = build_context(tree, memory.search, need, budget, None, "auto")
        if provider is None:
            return Recalled(
                text=evidence.text + _unmatched(memory, need), files=evidence.files, engine="offline"
            )
        from sandbox.agent.trace import new_trace
        from sandbox.memory_agent import search_further

        worker, spending = models_for(provider, model, settings)[0], budget_for(memory.path, settings)
        report = search_further(tree, need, evidence.text, worker, spending, new_trace(memory.path, "recall"))
        files = (path for cited in report.citations for path in _files_behind(tree, cited))
        return Recalled(text=mark(report.with_faults), files=tuple(dict.fromkeys(files)), engine=provider)


def _unmatched(memory: Memory, need: str) -> str:
    """A packet may rest on only some of the words, so its reader is told which words played no part."""
    asked = [word for word in dict.fromkeys(words(need)) if word not in FUNCTION_WORDS and len(word) > 2]
    plainly = [signal for signal in SIGNALS if signal != "speaker"]
    unknown = [
        clip(word, _WORD_CHARACTERS)
        for word in asked[:_WORDS_CHECKED]
        if not memory.search(word, limit=1, mode="lexical", without=plainly)
    ]
    return "\n" + mark(f"Nowhere in the memory: {', '.join(unknown)}. Other words may be.") if unknown else ""


def _files_behind(tree: Tree, cited: Cited) -> list[str]:
    """The cited file and, for a claim, the sessions that it cites."""
    held = claims.get(tree, cited.claim) if cited.claim else None
    return [cited.path, *(citation.path for citation in held.claim.citations)] if held else [cited.path]
