"""The engines by name. The modules here take an agent, a model or the user's own, through the backlog."""

from brain.errors import UsageError

OFFLINE, COMMAND = "offline", "command"
ENGINES = (OFFLINE, "anthropic", "openai", COMMAND)


def check_engine(engine: str, *, redo: bool = False) -> None:
    if engine not in ENGINES:
        raise UsageError(f"There is no engine {engine!r}. Choose from {', '.join(ENGINES)}.")
    if redo and engine == OFFLINE:
        raise UsageError("--redo has a model go over what was dreamt offline. Name one with --engine.")
