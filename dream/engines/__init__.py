"""The engines' names and shared limits. Cheap to import, because the CLI loads it at start-up."""

from brain.errors import UsageError
from brain.settings import Settings

OFFLINE, COMMAND = "offline", "command"
ENGINES = (OFFLINE, "anthropic", "openai", COMMAND)


def check_engine(engine: str, *, redo: bool | None = None) -> None:
    if engine not in ENGINES:
        raise UsageError(f"There is no engine {engine!r}. Choose from {', '.join(ENGINES)}.")
    if redo and engine == OFFLINE:
        raise UsageError("--redo needs a model, to reread what was dreamt offline. Choose one with --engine.")


def batch_characters(settings: Settings) -> int:
    """Characters of digest in one batch.

    A character costs up to two tokens in all, and a batch must fit in one run's budget.
    """
    return max(min(settings.number("dream.batch_chars"), settings.number("budget.run_tokens") // 3), 1)
