"""The user's own coding agent as a model: one headless run a reply, with none of the agent's own tools."""

import shutil

from brain.errors import UsageError
from sandbox.agent.model import Model
from sandbox.processes import run_program
from sandbox.programs.claude_code import ClaudeCode
from sandbox.programs.codex import Codex
from sandbox.programs.model import Program, ProgramError, ProgramModel

__all__ = ["PRESETS", "ProgramError", "executable_of", "installed_presets", "preset_model", "run_program"]

_PROGRAMS: dict[str, type[Program]] = {"claude-code": ClaudeCode, "codex": Codex}
PRESETS = tuple(_PROGRAMS)


def preset_model(preset: str, model: str | None) -> Model:
    """With no `model`, the program uses the one that it uses by hand. Nothing runs until the first call."""
    return ProgramModel(model or preset, _program(preset)(model or None))


def variables_of(preset: str) -> tuple[list[str], str]:
    """The variables from which the program would take its endpoint or login, and where else they can go."""
    return _program(preset).variables()


def _program(preset: str) -> type[Program]:
    if preset not in _PROGRAMS:
        raise UsageError(f"There is no preset {preset!r}. Set command.preset to {' or '.join(PRESETS)}.")
    return _PROGRAMS[preset]


def executable_of(preset: str) -> str:
    return _PROGRAMS[preset].executable


def installed_presets() -> list[str]:
    return [preset for preset, program in _PROGRAMS.items() if shutil.which(program.executable)]
