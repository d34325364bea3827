"""Builds a model or command engine from the user's settings."""

from functools import partial

from brain.settings import Settings
from dream.engine_names import COMMAND
from dream.engines.base import Reviewer
from dream.engines.command import Command, CommandEngine
from dream.engines.model import ModelEngine, review_with_model
from sandbox import providers
from sandbox.agent.budget import Budget
from sandbox.agent.model import Model
from sandbox.agent.trace import Trace
from sandbox.presets import find_preset, preset_model


def make_engine(
    name: str, model: str | None, settings: Settings, budget: Budget, trace: Trace
) -> ModelEngine | CommandEngine:
    review = settings.texts("command.review") if name == COMMAND else None
    own_reviewer = Reviewer(Command(review, budget, trace).review) if review else None
    if name == COMMAND and (command := settings.texts("command.run")):
        return CommandEngine(Command(command, budget, trace), own_reviewer, settings)
    if name == COMMAND:
        preset = settings.text("command.preset")
        author = reviewer_model = preset_model(preset, model)
        summariser = preset_model(preset, settings.text("model.summariser") or model)
    else:
        author, reviewer_model = providers.models_for(name, model, settings)
        summariser = providers.summariser_for(name, model, settings)
    reviewer = own_reviewer or model_reviewer(reviewer_model, budget, trace, settings)
    return ModelEngine(name, author, summariser, reviewer, budget, trace, settings)


def model_reviewer(model: Model, budget: Budget, trace: Trace, settings: Settings) -> Reviewer:
    return Reviewer(
        partial(review_with_model, model=model, budget=budget, trace=trace), settings.number("dream.parallel")
    )


def command_programs(settings: Settings) -> list[str]:
    """The programs that the command engine would run."""
    author = settings.texts("command.run") or [find_preset(settings.text("command.preset")).executable]
    return list(dict.fromkeys((author[0], *settings.texts("command.review")[:1])))
