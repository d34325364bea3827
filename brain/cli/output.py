"""Printing: results to standard output, progress and warnings to standard error."""

import contextlib
import json
import re
import sys
import time
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Annotated

from brain.errors import DOCTOR_HINT, BrainError, RefusedError, explain_os_error
from brain.formatting import json_value
from brain.progress import Progress, silent

if TYPE_CHECKING:
    import rich.progress

    from brain.results import Report

    AsJson = bool

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_QUIET_SECONDS = 0.5


def __getattr__(name: str) -> object:
    """The option `AsJson` is made on demand, so that printing does not need Typer."""
    if name != "AsJson":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    import typer

    return Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def say(*lines: str) -> None:
    """Text from a memory cannot drive the terminal: control characters are dropped."""
    sys.stdout.write("".join(f"{_CONTROL.sub('', line)}\n" for line in lines))


def warn(*lines: str) -> None:
    sys.stderr.write("".join(f"{_CONTROL.sub('', line)}\n" for line in lines))


def is_attended() -> bool:
    """Whether a person can see a question, and answer it."""
    return bool(sys.stdin) and sys.stdin.isatty() and sys.stderr.isatty()


def _write_json(result: object) -> None:
    sys.stdout.write(json.dumps(result, default=json_value, ensure_ascii=False, indent=2) + "\n")


def show(result: object, as_json: bool, lines: Iterable[str]) -> None:
    if as_json:
        _write_json(result)
    else:
        say(*lines)


def show_report(report: "Report", as_json: bool, passed: str) -> None:
    """Findings are the result, and fail the command."""
    if not as_json:
        warn(*(f"warning: {warning}" for warning in report.warnings))
    show(report, as_json, list(map(str, report.findings)) or [passed])
    if not report.ok:
        sys.exit(1)


def _message(error: BaseException) -> str:
    if isinstance(error, BrainError):
        return str(error)
    if isinstance(error, OSError):
        return explain_os_error(error)
    return (
        f"Unexpected {type(error).__name__}: {str(error)[:300]}\n"
        f"This is a bug in Brain. For a trace to report, run it again with BRAIN_TRACEBACK=1. {DOCTOR_HINT}"
    )


def report_error(error: BaseException, *, as_json: bool) -> None:
    message = _message(error)
    warn(f"brain: {message}")
    if as_json:
        findings = error.findings if isinstance(error, RefusedError) else ()
        _write_json({"ok": False, "error": message, "findings": findings})


class _Bar:
    """One bar for whichever task is under way. Quick work never draws it, nor imports rich."""

    def __init__(self) -> None:
        self._started = time.monotonic()
        self._bar: rich.progress.Progress | None = None
        self._task = ""

    def __call__(self, task: str, done: int, total: int | None) -> None:
        if self._bar is None:
            if time.monotonic() - self._started < _QUIET_SECONDS:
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
    bar = _Bar()
    try:
        yield bar if sys.stderr.isatty() else silent
    finally:
        bar.stop()
