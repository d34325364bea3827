"""`brain doctor`."""

import contextlib
import sys
from collections import Counter
from collections.abc import Iterator
from typing import Annotated

import typer

from brain.cli.locating import find_memory, require_whole
from brain.cli.output import AsJson, progress_bar, show
from brain.doctor.results import Checkup
from brain.errors import FormatError
from brain.store.git import Git
from brain.text.words import counted

app = typer.Typer(add_completion=False)


@app.command()
def doctor(
    ctx: typer.Context,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only check, and repair nothing.")] = False,
    as_json: AsJson = False,
) -> None:
    """Check the memory, your settings and your hosts, and repair what is safe to repair.

    Example: brain doctor --dry-run
    """
    from brain.doctor.run import doctor

    path = None
    # With unreadable settings, go on without a memory: the settings check reports the error.
    with contextlib.suppress(FormatError, OSError):
        path = find_memory(ctx)
        require_whole(ctx)
    with Git(path) if path else contextlib.nullcontext() as git, progress_bar() as progress:
        result = doctor(git, progress, dry_run=dry_run)
    show(result, as_json, _lines(result))
    if not result.ok:
        sys.exit(1)


def _lines(result: Checkup) -> Iterator[str]:
    for diagnosis in result.checks:
        yield f"{diagnosis.state:8} {diagnosis.check:12} {diagnosis.message}".rstrip()
        if diagnosis.remedy:
            yield f"{'':21} {diagnosis.remedy}"
    counts = Counter(diagnosis.state for diagnosis in result.checks)
    tally = f"{counted(counts['fault'], 'fault')}, {counted(counts['warning'], 'warning')}"
    yield f"{result.path or 'This machine'}: {tally}, {counts['mended']} mended."
