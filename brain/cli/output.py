"""Printing: results to standard output, progress and warnings to standard error."""

import contextlib
import json
import re
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Annotated

from brain.errors import DOCTOR_HINT, BrainError, RefusedError, explain_os_error
from brain.formatting import claim_line, json_value
from brain.progress import Progress, silent

if TYPE_CHECKING:
    import rich.progress

    from brain.ops.workspace import Workspace
    from brain.results import Report

    AsJson = bool

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_BAR_DELAY_SECONDS = 0.5
_CLAIMS_SHOWN = 40


def __getattr__(name: str) -> object:
    """Build the option type `AsJson` on demand, so that the fast paths can print without importing Typer."""
    if name != "AsJson":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    import typer

    return Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def printable(text: str) -> str:
    """Drop control characters, so that stored text cannot drive the terminal."""
    return _CONTROL.sub("", text)


def say(*lines: str) -> None:
    sys.stdout.write("".join(f"{printable(line)}\n" for line in lines))


def warn(*lines: str) -> None:
    sys.stderr.write("".join(f"{printable(line)}\n" for line in lines))


def has_terminal() -> bool:
    """Whether there is a terminal in which to prompt the user."""
    return bool(sys.stdin) and sys.stdin.isatty() and sys.stderr.isatty()


def _write_json(result: object) -> None:
    text = json.dumps(result, default=json_value, ensure_ascii=False, indent=2)
    # JSON escapes only the control characters below the space.
    sys.stdout.write(_CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", text) + "\n")


def show(result: object, as_json: bool, lines: Iterable[str]) -> None:
    if as_json:
        _write_json(result)
    else:
        say(*lines)


def show_report(report: "Report", as_json: bool, passed: str) -> None:
    """Print the findings, or `passed` if there are none. Exit with status 1 if there are any."""
    if not as_json:
        warn(*(f"warning: {warning}" for warning in report.warnings))
    show(report, as_json, list(map(str, report.findings)) or [passed])
    if not report.ok:
        sys.exit(1)


def _error_message(error: BaseException) -> str:
    if isinstance(error, BrainError):
        return str(error)
    if isinstance(error, OSError):
        return explain_os_error(error)
    return (
        f"Unexpected {type(error).__name__}: {str(error)[:300]}\n"
        f"This is a bug in Brain. To get a traceback, run it again with BRAIN_TRACEBACK=1. {DOCTOR_HINT}"
    )


def report_error(error: BaseException, *, as_json: bool) -> None:
    message = _error_message(error)
    warn(f"brain: {message}")
    if as_json:
        findings = error.findings if isinstance(error, RefusedError) else ()
        _write_json({"ok": False, "error": message, "findings": findings})


class _ProgressBar:
    """A progress bar for the current task. It appears after a delay, so quick commands never import rich."""

    def __init__(self) -> None:
        self._started = time.monotonic()
        self._bar: rich.progress.Progress | None = None
        self._task = ""

    def __call__(self, task: str, done: int, total: int | None) -> None:
        if self._bar is None:
            if time.monotonic() - self._started < _BAR_DELAY_SECONDS:
                return
            from rich import console, progress

            columns = (
                progress.TextColumn("{task.description}"),
                progress.BarColumn(),
                progress.MofNCompleteColumn(),
            )
            self._bar = progress.Progress(
                *columns, console=console.Console(stderr=True), transient=True, redirect_stdout=False
            )
            self._bar.start()
        if task != self._task:
            for old in self._bar.task_ids:
                self._bar.remove_task(old)
            self._bar.add_task(task, total=total)
            self._task = task
        self._bar.update(self._bar.task_ids[0], completed=done, total=total)

    def stop(self) -> None:
        if self._bar:
            self._bar.stop()


@contextlib.contextmanager
def progress_bar() -> Iterator[Progress]:
    bar = _ProgressBar()
    try:
        yield bar if sys.stderr.isatty() else silent
    finally:
        bar.stop()


def effect_lines(
    workspace: "Workspace", closed: Sequence[str], reopened: Sequence[str] = (), survived: Sequence[str] = ()
) -> Iterator[str]:
    """List the claims, given by id, that a write closed, reopened or left current."""
    from brain.operations import Operations

    groups = {"Closed:": closed, "Reopened:": reopened, "Still current, on other evidence:": survived}
    if not any(groups.values()):
        return
    by_id = {claim.id: claim for claim in Operations(workspace).claims(all=True)}
    for heading, ids in groups.items():
        if claims := [by_id[claim_id] for claim_id in ids if claim_id in by_id]:
            yield heading
            yield from (f"  {claim_line(claim)}" for claim in claims[:_CLAIMS_SHOWN])
            if len(claims) > _CLAIMS_SHOWN:
                yield f"  and {len(claims) - _CLAIMS_SHOWN:,} more"
