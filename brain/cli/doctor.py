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
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only look, and mend nothing.")] = False,
    as_json: AsJson = False,
) -> None:
    """Check the memory, your settings and your hosts, and mend what is safe to mend.

    Example: brain doctor --dry-run
    """
    from brain.doctor.run import doctor

    path = None
    # Settings that cannot be read name no memory. The check-up says what is wrong with them.
    with contextlib.suppress(FormatError, OSError):
        path = find_memory(ctx)
        require_whole(ctx)
    with Git(path) if path else contextlib.nullcontext() as git, progress_bar() as progress:
        result = doctor(git, progress, dry_run=dry_run)
    show(result, as_json, _lines(result))
    if not result.ok:
        sys.exit(1)


def _lines(result: Checkup) -> Iterator[str]:
    for each in result.checks:
        yield f"{each.state:8} {each.check:12} {each.message}".rstrip()
        if each.remedy:
            yield f"{'':21} {each.remedy}"
    counts = Counter(each.state for each in result.checks)
    tally = f"{counted(counts['fault'], 'fault')}, {counted(counts['warning'], 'warning')}"
    yield f"{result.path or 'This machine'}: {tally}, {counts['mended']} mended."
