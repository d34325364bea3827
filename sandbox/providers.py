"""The model that the user chose, and its budget. This is the one place that reads keys and addresses."""

import os
import subprocess
from pathlib import Path

from brain.errors import UsageError
from brain.settings import Settings
from brain.store.places import local_folder
from sandbox.agent.budget import Budget, Limits
from sandbox.agent.model import Model, ProviderError
from sandbox.clients import PROVIDERS, connect

_DEFAULT_MODELS = {"anthropic": "claude-sonnet-5-6"}
_KEY_COMMAND_SECONDS = 60


def budget_for(root: Path, settings: Settings) -> Budget:
    return Budget(limits_for("run", settings), limits_for("day", settings), ledger_of(root))


def limits_for(scope: str, settings: Settings) -> Limits:
    return Limits(*(settings.number(f"budget.{scope}_{unit}") for unit in ("tokens", "steps", "seconds")))


def ledger_of(root: Path) -> Path:
    return local_folder(root) / "spent.json"


def provider_for(engine: str | None, settings: Settings) -> str | None:
    """Who answers `recall` and `ask`: the engine named, else Dream's if that is a model. None is nobody."""
    if engine not in (None, "offline", *PROVIDERS):
        raise UsageError(f"There is no engine {engine!r}. Choose offline, {' or '.join(PROVIDERS)}.")
    name = engine or settings.text("dream.engine")
    return name if name in PROVIDERS else None


def models_for(provider: str, model: str | None, settings: Settings) -> tuple[Model, Model]:
    """The model that works, and the one that reviews."""
    model = model or settings.text("model.name") or _DEFAULT_MODELS.get(provider)
    if not model:
        raise UsageError(
            f"Name the model for {provider}: --model NAME, or `brain config set model.name NAME`."
        )
    address = base_url(provider, settings)
    key = _key(provider, settings, needed=address is None)
    worker, second = connect(provider, model, address, key), settings.text("model.reviewer")
    return worker, connect(provider, second, address, key) if second else worker


def base_url(provider: str, settings: Settings) -> str | None:
    """None for the provider's own server."""
    return settings.text("model.base_url") or os.environ.get(f"{provider.upper()}_BASE_URL") or None


def key_variable(provider: str, settings: Settings) -> str:
    return settings.text("model.key_variable") or f"{provider.upper()}_API_KEY"


def _key(provider: str, settings: Settings, *, needed: bool) -> str | None:
    if command := settings.texts("model.key_command"):
        try:
            done = subprocess.run(
                command,
                capture_output=True,
                text=True,
                timeout=_KEY_COMMAND_SECONDS,
                check=True,
                stdin=subprocess.DEVNULL,
            )
        except (OSError, subprocess.SubprocessError) as error:
            raise ProviderError(f"model.key_command failed: {error}") from None
        return done.stdout.strip().partition("\n")[0]
    variable = key_variable(provider, settings)
    if needed and not os.environ.get(variable):
        raise ProviderError(f"There is no API key. Set ${variable}, or the setting model.key_command.")
    return os.environ.get(variable)
