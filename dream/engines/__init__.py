"""The engines by name."""

from brain.errors import UsageError
from brain.settings import Settings

OFFLINE, COMMAND = "offline", "command"
ENGINES = (OFFLINE, "anthropic", "openai", COMMAND)


def check_engine(engine: str, *, redo: bool | None = None) -> None:
    if engine not in ENGINES:
        raise UsageError(f"There is no engine {engine!r}. Choose from {', '.join(ENGINES)}.")
    if redo and engine == OFFLINE:
        raise UsageError("--redo has a model go over what was dreamt offline. Name one with --engine.")


def batch_characters(settings: Settings) -> int:
    """Of digest. A batch takes up to two tokens a character, and one run must be able to finish it."""
    return max(min(settings.number("dream.batch_chars"), settings.number("budget.run_tokens") // 3), 1)
