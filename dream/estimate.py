"""Estimates, without sending anything, what a model would spend on the backlog."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from brain.progress import Progress, silent, track
from brain.settings import Settings
from brain.store.git import Git
from brain.text.words import counted
from brain.wiki import claims
from brain.wiki.tree import Tree
from dream.backlog import BacklogFilter
from dream.engines.base import batch_characters
from dream.engines.model import MAX_SESSIONS, outline_size
from sandbox import providers
from sandbox.agent.budget import Usage
from sandbox.clients import PROVIDERS
from sandbox.providers import price_of

_BYTES_PER_TOKEN = 3.4
_SUMMARISER_PROMPT, _AUTHOR_PROMPT, _REVIEWER_PROMPT = 1500, 7000, 700
_REQUESTS_PER_BATCH = 3
_TOKENS_PER_CLAIM = 45
# Tokens of each kind of output, as a share of the digest's tokens.
_REPORTED, _OBSERVED, _WRITTEN, _REVIEWED = 0.35, 0.2, 0.15, 0.55


@dataclass(frozen=True, slots=True)
class Estimate:
    sessions: int
    tokens: int
    price: float | None
    """US dollars at list prices, with no discount for caching. None if the price is unknown."""


def estimate(
    git: Git,
    settings: Settings,
    engine: str,
    model: str | None = None,
    *,
    since: str | None = None,
    projects: Sequence[str] = (),
    redo: bool = True,
    progress: Progress = silent,
) -> Estimate:
    selection, sizes = BacklogFilter.of("model", redo, since, projects), defaultdict(list)
    with Tree.at_head(git, progress) as tree:
        selection.require_projects(tree)
        backlog = selection.sessions(tree, "model")
        for info in track(backlog, "Estimating", progress):
            sizes[info.project].append(
                len(selection.pending(tree, info).digest(tree).text.encode(errors="replace"))
            )
        wiki = claims.count_current(tree, summaries=False) * _TOKENS_PER_CLAIM
    summaries, rest = Usage(), Usage()
    for project in sizes.values():
        digests = sum(project) / _BYTES_PER_TOKEN
        summaries += Usage(int(digests + len(project) * _SUMMARISER_PROMPT), int(digests * _REPORTED))
        batches = math.ceil(max(len(project) / MAX_SESSIONS, sum(project) / batch_characters(settings)))
        for number in range(batches):
            rest += _batch_usage(digests / batches, wiki + digests * _WRITTEN * number / batches)
    price = None
    if engine in PROVIDERS and (name := providers.model_name(engine, model, settings)):
        parts = ((settings.text("model.summariser") or name, summaries), (name, rest))
        prices = [price_of(engine, model_name, usage, settings) for model_name, usage in parts]
        price = None if None in prices else round(sum(filter(None, prices)), 2)
    return Estimate(len(backlog), (summaries + rest).total, price)


def _batch_usage(digests: float, wiki: float) -> Usage:
    """The author's context is resent with each request; the review and the repair are sent once."""
    observed, written = digests * _OBSERVED, digests * _WRITTEN
    outline = min(wiki, outline_size(observed * _BYTES_PER_TOKEN) / _BYTES_PER_TOKEN)
    author = (_AUTHOR_PROMPT + outline + observed + written / 2) * _REQUESTS_PER_BATCH
    review = _REVIEWER_PROMPT + digests * _REVIEWED
    return Usage(int(author + review + _AUTHOR_PROMPT), int(written + review / 10))


def describe(cost: Estimate, settings: Settings) -> str:
    price = "" if cost.price is None else f", or ${cost.price:,.2f} at list prices,"
    rounded = round(cost.tokens, 2 - len(str(cost.tokens)))
    line = f"A model would spend about {rounded:,} tokens{price} on {counted(cost.sessions, 'session')}."
    if 0 < (cap := settings.number("budget.run_tokens")) < cost.tokens:
        line += f" A run stops at {cap:,}, so expect {counted(math.ceil(cost.tokens / cap), 'run')}."
    return line
