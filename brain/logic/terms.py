"""Datalog values and facts. `str` gives the canonical text of each, which the parser reads back."""

import json
from dataclasses import dataclass
from datetime import date
from decimal import Decimal


@dataclass(frozen=True, slots=True)
class Symbol:
    name: str

    def __str__(self) -> str:
        return self.name


Value = Symbol | str | int | Decimal | date


def format_value(value: Value) -> str:
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False)
    return format(value, "f") if isinstance(value, Decimal) else str(value)


@dataclass(frozen=True, slots=True)
class Fact:
    """A ground atom."""

    relation: str
    args: tuple[Value, ...] = ()

    def __str__(self) -> str:
        return f"{self.relation}({', '.join(map(format_value, self.args))})" if self.args else self.relation
