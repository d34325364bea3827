"""Options shared by several `brain eval` commands."""

from pathlib import Path
from typing import Annotated

import typer

Seed = Annotated[int, typer.Option(metavar="N", help="The seed for generating, sampling and resampling.")]
Workspace = Annotated[
    Path | None,
    typer.Option(file_okay=False, metavar="DIR", help="Cache built memories here, for the next run."),
]
Data = Annotated[
    str, typer.Argument(metavar="DATA", help="personas, LoCoMo's or LongMemEval's file, or Memora's folder.")
]
