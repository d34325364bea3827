"""Figures in aligned columns."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any


def aligned(cells: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for line in cells:
        yield "  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip()


def table(rows: Sequence[Any]) -> Iterator[str]:
    """Dataclasses of one kind, under the names of their fields."""
    heading = [list(asdict(row)) for row in rows[:1]]
    return aligned([*heading, *([str(value) for value in asdict(row).values()] for row in rows)])
