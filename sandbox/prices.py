"""Model prices, for estimating what a run costs."""

import re
from typing import NamedTuple

from brain.settings import Settings
from sandbox.agent.budget import Usage
from sandbox.clients.urls import is_vendor
from sandbox.providers import base_url

PRICES_DATE = "December 2026"


class Price(NamedTuple):
    """US dollars per million tokens."""

    input: float
    output: float
    cache_read: float
    cache_write: float


# List prices at the standard tier, for prompts below any long-context surcharge.
# docs/dream.md names the sources.
_PRICES = {
    "anthropic": {
        "claude-fable-5-2": Price(8, 40, 0.2, 10),
        "claude-fable-5-1": Price(10, 50, 0.25, 12.5),
        "claude-opus-5-6": Price(4, 20, 0.2, 5),
        "claude-opus-5-5": Price(4, 20, 0.2, 5),
        "claude-opus-5": Price(5, 25, 0.5, 6.25),
        "claude-sonnet-5-6": Price(2, 10, 0.1, 2.5),
        "claude-sonnet-5-5": Price(2, 10, 0.1, 2.5),
        "claude-sonnet-5": Price(2, 10, 0.2, 2.5),
        "claude-haiku-5-5": Price(0.1, 0.5, 0.01, 0.125),
        "claude-haiku-4-5": Price(1, 5, 0.1, 1.25),
    },
    "openai": {
        "gpt-6.3-astra": Price(8, 40, 0.4, 10),
        "gpt-6.2-astra": Price(8, 40, 0.4, 10),
        "gpt-6.2-sol": Price(2, 10, 0.1, 2.5),
        "gpt-6.1-sol": Price(2, 10, 0.1, 2.5),
        "gpt-6.1-terra": Price(1, 5, 0.05, 1.25),
        "gpt-6-astra": Price(10, 50, 1, 12.5),
        "gpt-6-sol": Price(2, 10, 0.2, 2.5),
        "gpt-6-luna": Price(0.1, 0.5, 0.01, 0.125),
        "gpt-5.5": Price(5, 30, 0.5, 5),
        "gpt-5.4": Price(2.5, 15, 0.25, 2.5),
        "gpt-5.4-mini": Price(0.75, 4.5, 0.075, 0.75),
    },
}
_SNAPSHOT_DATE = re.compile(r"-\d{4}-?\d\d-?\d\d\Z")


def price_of(provider: str, model: str, usage: Usage, settings: Settings) -> float | None:
    """The cost in US dollars, or None if the price is unknown, as it is on a third-party server."""
    price = _price(provider, model, settings)
    if price is None:
        return None
    return (
        usage.input * price.input
        + usage.output * price.output
        + usage.cache_read * price.cache_read
        + usage.cache_write * price.cache_write
    ) / 1_000_000


def _price(provider: str, model: str, settings: Settings) -> Price | None:
    input_, output = settings.share("model.input_price"), settings.share("model.output_price")
    if input_ or output:
        return Price(input_, output, input_, input_)
    if provider not in _PRICES or not is_vendor(provider, base_url(provider, settings)):
        return None
    return _PRICES[provider].get(_SNAPSHOT_DATE.sub("", model))
