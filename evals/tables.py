"""Format rows as aligned text columns."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any


def align_columns(cells: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for line in cells:
        yield "  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip()


def table(rows: Sequence[Any]) -> Iterator[str]:
    """Format dataclasses of one type, with their field names as the header."""
    heading = [list(asdict(row)) for row in rows[:1]]
    return align_columns([*heading, *([str(value) for value in asdict(row).values()] for row in rows)])
