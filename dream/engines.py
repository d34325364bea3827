"""Making an engine from the user's settings."""

from brain.settings import Settings
from dream.agent.author import ModelEngine
from dream.command import CommandEngine, commands
from dream.supervision import Engine
from sandbox import models
from sandbox.budget import Budget
from sandbox.trace import Trace


def make_engine(name: str, model: str | None, settings: Settings, budget: Budget, trace: Trace) -> Engine:
    if name == "command":
        return CommandEngine(*commands(settings), budget, trace)
    return ModelEngine(name, *models.models_for(name, model, settings), budget, trace, settings)
