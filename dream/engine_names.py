"""The engines' names. Cheap to import, because the CLI loads it at start-up."""

from brain.errors import UsageError

OFFLINE, COMMAND = "offline", "command"
ENGINES = (OFFLINE, "anthropic", "openai", COMMAND)


def check_engine(engine: str, *, redo: bool | None = None) -> None:
    if engine not in ENGINES:
        raise UsageError(f"There is no engine {engine!r}. Choose from {', '.join(ENGINES)}.")
    if redo and engine == OFFLINE:
        raise UsageError("--redo needs a model, to reread what was dreamt offline. Choose one with --engine.")
