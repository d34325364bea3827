"""Model clients, budgets and prices, from the settings. Only this module reads API keys and base URLs."""

import os
import re
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from brain.errors import UsageError
from brain.settings import Settings
from brain.store.paths import local_folder
from sandbox.agent.budget import Budget, Limits, Usage
from sandbox.agent.model import Model, ProviderError
from sandbox.clients import PROVIDERS, connect, is_vendor_url

_DEFAULT_MODELS = {"anthropic": "claude-sonnet-5-6"}
_KEY_COMMAND_SECONDS = 60


def budget_for(root: Path, settings: Settings) -> Budget:
    return Budget(limits_for("run", settings), limits_for("day", settings), ledger_path(root))


def limits_for(scope: str, settings: Settings) -> Limits:
    return Limits(*(settings.number(f"budget.{scope}_{unit}") for unit in ("tokens", "steps", "seconds")))


def ledger_path(root: Path) -> Path:
    return local_folder(root) / "spent.json"


def provider_for(engine: str | None, settings: Settings) -> str | None:
    """The provider for `recall` and `ask`: `engine`, else Dream's engine. None if that is no provider."""
    if engine not in (None, "offline", *PROVIDERS):
        raise UsageError(f"There is no engine {engine!r}. Choose offline, {' or '.join(PROVIDERS)}.")
    name = engine or settings.text("dream.engine")
    return name if name in PROVIDERS else None


def model_name(provider: str, model: str | None, settings: Settings) -> str | None:
    """The main model's name. Reads no key."""
    return model or settings.text("model.name") or _DEFAULT_MODELS.get(provider)


def models_for(provider: str, model: str | None, settings: Settings) -> tuple[Model, Model]:
    """The main model and the reviewer model."""
    name = _require_model_name(provider, model, settings)
    client = _client_factory(provider, settings)
    main_model, reviewer = client(name), settings.text("model.reviewer")
    return main_model, client(reviewer) if reviewer else main_model


def summariser_for(provider: str, model: str | None, settings: Settings) -> Model:
    """The model that summarises sessions."""
    name = _require_model_name(provider, settings.text("model.summariser") or model, settings)
    return _client_factory(provider, settings)(name)


def _require_model_name(provider: str, model: str | None, settings: Settings) -> str:
    if not (name := model_name(provider, model, settings)):
        raise UsageError(
            f"Name the model for {provider}: --model NAME, or `brain config set model.name NAME`."
        )
    return name


def _client_factory(provider: str, settings: Settings) -> Callable[[str], Model]:
    url = base_url(provider, settings)
    key = _read_api_key(provider, settings, needed=url is None)
    return lambda name: connect(provider, name, url, key, settings.number("model.max_output") or None)


def base_url(provider: str, settings: Settings) -> str | None:
    """The configured server URL, or None for the provider's own server."""
    return settings.text("model.base_url") or os.environ.get(f"{provider.upper()}_BASE_URL") or None


def key_variable(provider: str, settings: Settings) -> str:
    return settings.text("model.key_variable") or f"{provider.upper()}_API_KEY"


def _read_api_key(provider: str, settings: Settings, *, needed: bool) -> str | None:
    if command := settings.texts("model.key_command"):
        try:
            process = subprocess.run(
                command,
                capture_output=True,
                text=True,
                timeout=_KEY_COMMAND_SECONDS,
                check=True,
                stdin=subprocess.DEVNULL,
            )
        except (OSError, subprocess.SubprocessError) as error:
            raise ProviderError(f"model.key_command failed: {error}") from None
        return process.stdout.strip().partition("\n")[0]
    variable = key_variable(provider, settings)
    if needed and not os.environ.get(variable):
        raise ProviderError(f"There is no API key. Set ${variable}, or the setting model.key_command.")
    return os.environ.get(variable)


class Price(NamedTuple):
    """US dollars per million tokens."""

    input: float
    output: float
    cache_read: float
    cache_write: float


# December 2026 list prices at the standard tier, for prompts below any long-context surcharge.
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
    if provider not in _PRICES or not is_vendor_url(provider, base_url(provider, settings)):
        return None
    return _PRICES[provider].get(_SNAPSHOT_DATE.sub("", model))
