"""The options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

Seed = Annotated[int, typer.Option(metavar="N", help="Seeds whatever is generated, drawn or resampled.")]
Workspace = Annotated[
    Path | None,
    typer.Option(file_okay=False, metavar="DIR", help="Keep what is built here, for the next run."),
]
Data = Annotated[
    str, typer.Argument(metavar="DATA", help="personas, LoCoMo's or LongMemEval's file, or Memora's folder.")
]
