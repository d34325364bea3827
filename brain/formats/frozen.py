"""A dataclass for values that are made for every record or turn."""

from dataclasses import dataclass
from typing import TypeVar, dataclass_transform

_Value = TypeVar("_Value")


@dataclass_transform(frozen_default=True)
def statically_frozen(cls: type[_Value]) -> type[_Value]:
    """Only the type checker forbids assignment. `frozen=True` makes construction five times slower."""
    return dataclass(slots=True, unsafe_hash=True)(cls)
