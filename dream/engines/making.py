"""Making an engine from the user's settings."""

from brain.settings import Settings
from dream.agent.author import ModelEngine
from dream.engines import COMMAND
from dream.engines.command import CommandEngine, commands
from dream.engines.supervision import Engine
from sandbox import providers
from sandbox.agent.budget import Budget
from sandbox.agent.trace import Trace


def make_engine(name: str, model: str | None, settings: Settings, budget: Budget, trace: Trace) -> Engine:
    if name == COMMAND:
        return CommandEngine(*commands(settings), budget, trace)
    return ModelEngine(name, *providers.models_for(name, model, settings), budget, trace, settings)
