"""Builds model clients and budgets from the settings. Only this module reads API keys and base URLs."""

import os
import subprocess
from collections.abc import Callable
from pathlib import Path

from brain.errors import UsageError
from brain.settings import Settings
from brain.store.paths import local_folder
from sandbox.agent.budget import Budget, Limits
from sandbox.agent.model import Model, ProviderError
from sandbox.clients import PROVIDERS, connect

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


def summariser_name(provider: str, model: str | None, settings: Settings) -> str | None:
    return settings.text("model.summariser") or model_name(provider, model, settings)


def models_for(provider: str, model: str | None, settings: Settings) -> tuple[Model, Model]:
    """The main model and the reviewer model."""
    name = _require_model_name(provider, model_name(provider, model, settings))
    client = _client_factory(provider, settings)
    worker, reviewer = client(name), settings.text("model.reviewer")
    return worker, client(reviewer) if reviewer else worker


def summariser_for(provider: str, model: str | None, settings: Settings) -> Model:
    """The model that summarises sessions."""
    name = _require_model_name(provider, summariser_name(provider, model, settings))
    return _client_factory(provider, settings)(name)


def _require_model_name(provider: str, name: str | None) -> str:
    if not name:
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
