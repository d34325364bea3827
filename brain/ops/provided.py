"""Operations that the packages above `brain` provide, as entry points."""

from importlib.metadata import entry_points
from typing import Any


def provided(operation: str) -> Any:
    return entry_points(group="brain.operations")[operation].load()
