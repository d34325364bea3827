"""The memory agent: it searches the whole memory, and reports briefly with the files behind its report."""

import contextlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from brain import Memory
from brain.errors import UsageError
from brain.formats import layout
from brain.hits import Hit
from brain.ops.packet.packing import packet
from brain.ops.packet.sheet import inline
from brain.results import Recalled
from brain.search import SIGNALS
from brain.settings import Settings
from brain.text.english import FUNCTION_WORDS
from brain.text.own_output import mark
from brain.text.words import clip, words
from brain.wiki import claims
from brain.wiki.tree import Tree
from sandbox.providers import budget_for, models_for, provider_for
from sandbox.workset.delivery import PACKET_TOKENS

if TYPE_CHECKING:
    from sandbox.agent.budget import Budget
    from sandbox.agent.model import Model
    from sandbox.agent.trace import Trace
    from sandbox.citing import Checked

_STEPS = 16
_WORDS_CHECKED = 12
_CLAIM_ID = re.compile(r"\bc:([0-9a-z]{10})\b")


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
    with memory._tree() as tree:
        evidence = gather(memory, tree, need, budget)
        if provider is None:
            return replace(evidence, text=evidence.text + _unmatched(memory, need))
        from sandbox.agent.trace import new_trace

        worker, spending = models_for(provider, model, settings)[0], budget_for(memory.path, settings)
        report = search_further(tree, need, evidence.text, worker, spending, new_trace(memory.path, "recall"))
        found = (path for cited in report.citations for path in (cited.path, *_behind(tree, cited.claim)))
        return Recalled(text=mark(with_faults(report)), files=tuple(dict.fromkeys(found)), engine=provider)


def _unmatched(memory: Memory, need: str) -> str:
    """A packet is full whatever was asked, so its reader is told which words played no part."""
    asked = [word for word in dict.fromkeys(words(need)) if word not in FUNCTION_WORDS and len(word) > 2]
    plainly = [signal for signal in SIGNALS if signal != "speaker"]
    unknown = [
        clip(word, 40)
        for word in asked[:_WORDS_CHECKED]
        if not memory.search(word, limit=1, mode="lexical", without=plainly)
    ]
    return "\n" + mark(f"Nowhere in the memory: {', '.join(unknown)}. Other words may be.") if unknown else ""


def search_further(
    tree: Tree, need: str, evidence: str, model: "Model", budget: "Budget", trace: "Trace"
) -> "Checked":
    from sandbox.agent.loop import Agent
    from sandbox.citing import run_checked
    from sandbox.exploring.read_tools import read_tools
    from sandbox.prompts import prompt

    system, tools = f"{prompt('recall')}\n\n{prompt('citing')}", read_tools(tree, contextlib.nullcontext())
    agent = Agent(model, system, tools, budget.child(steps=_STEPS), trace, "recall")
    return run_checked(agent, f"{evidence}\n\nWhat is needed: {need}", tree)


def with_faults(report: "Checked") -> str:
    return "\n".join((report.text, *(f"Not verified: {fault}" for fault in report.faults)))


def gather(memory: Memory, tree: Tree, need: str, budget: int) -> Recalled:
    """The context packet, and the files of what it shows, best first."""
    hits: list[Hit] = []

    def search(query: str, **options: Any) -> list[Hit]:
        found = memory.search(query, **options)
        hits.extend(found)
        return found

    text = packet(tree, search, need, budget, None, "auto").text
    return Recalled(text=text, files=tuple(dict.fromkeys(_shown(tree, text, hits))), engine="offline")


def _shown(tree: Tree, text: str, hits: Iterable[Hit]) -> Iterator[str]:
    for hit in hits:
        if hit.claim is None:
            if (f"\n## {inline(hit.session)} " if hit.session else f"{inline(hit.path)}:{hit.line}]") in text:
                yield hit.path
        elif f"c:{hit.claim}" in text:
            yield hit.path
        elif hit.session and f"\n## {inline(hit.session)} " in text:
            yield from _behind(tree, hit.claim)
    for claim_id in _CLAIM_ID.findall(text):
        yield from _behind(tree, claim_id)


def _behind(tree: Tree, claim_id: str | None) -> list[str]:
    """A claim's page, or else its first file, and the sessions that it cites."""
    held = claims.get(tree, claim_id) if claim_id else None
    if held is None:
        return []
    home = next(filter(layout.is_page, held.files), held.files[0])
    return [home, *(citation.path for citation in held.claim.citations)]
