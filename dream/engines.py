"""Making an engine from the user's settings. This is the one place that reads keys and addresses."""

import os
import subprocess

from brain.errors import UsageError
from brain.settings import Settings
from brain.store.git import Git
from brain.store.transaction import local_folder
from dream.agent.author import ModelEngine
from dream.command import CommandEngine, commands
from dream.supervision import Engine
from sandbox.budget import Budget, Limits
from sandbox.clients import connect
from sandbox.model import ProviderError
from sandbox.trace import Trace

_DEFAULT_MODELS = {"anthropic": "claude-sonnet-5-6"}
_KEY_COMMAND_SECONDS = 60


def budget_for(git: Git, settings: Settings) -> Budget:
    run, day = (
        Limits(*(settings.number(f"budget.{scope}_{unit}") for unit in ("tokens", "steps", "seconds")))
        for scope in ("run", "day")
    )
    return Budget(run, day, local_folder(git.root) / "spent.json")


def make_engine(name: str, model: str | None, settings: Settings, budget: Budget, trace: Trace) -> Engine:
    if name == "command":
        return CommandEngine(*commands(settings), budget, trace)
    model = model or settings.text("model.name") or _DEFAULT_MODELS.get(name)
    if not model:
        raise UsageError(f"Name the model for {name}: --model NAME, or `brain config set model.name NAME`.")
    address = settings.text("model.base_url") or os.environ.get(f"{name.upper()}_BASE_URL") or None
    key = _key(name, settings, needed=address is None)
    writer = connect(name, model, address, key)
    reviewer = connect(name, second, address, key) if (second := settings.text("model.reviewer")) else writer
    return ModelEngine(name, writer, reviewer, budget, trace, settings)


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
    variable = settings.text("model.key_variable") or f"{provider.upper()}_API_KEY"
    if needed and not os.environ.get(variable):
        raise ProviderError(f"There is no API key. Set ${variable}, or the setting model.key_command.")
    return os.environ.get(variable)
