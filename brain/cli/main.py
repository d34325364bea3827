"""The `brain` command's entry point: try the fast paths, else Typer, and turn errors into exit statuses."""

import atexit
import contextlib
import gc
import io
import os
import sys

from brain.errors import BrainError, UsageError

_OBJECTS_BETWEEN_COLLECTIONS = 200_000


def _run(arguments: list[str]) -> None:
    from brain.cli import fast_paths

    if fast_paths.run_if_fast(arguments):
        sys.exit(0)
    from brain.cli.program import run

    try:
        run(arguments)
    except SystemExit as error:
        if error.code != 2 or not fast_paths.record_garbled_hook(arguments):
            raise


def main() -> None:
    # Importing and parsing create many objects and little garbage.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    # Skip garbage collection at exit, which would take much of a short command's time.
    atexit.register(gc.freeze)
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:
            setattr(sys, name, io.StringIO())
        elif isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="replace")
    try:
        try:
            _run(sys.argv[1:])
        finally:
            sys.stdout.flush()
    except (Exception, KeyboardInterrupt, BaseExceptionGroup) as error:
        sys.exit(_report_error(error))
    finally:
        _discard_unwritable_output()


def _report_error(error: BaseException) -> int:
    """Print the error, and return the exit status."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, KeyboardInterrupt):
        return 130
    if isinstance(error, BrokenPipeError):
        return 1
    if not isinstance(error, BrainError | OSError) and os.environ.get("BRAIN_TRACEBACK"):
        raise error
    from brain.cli.output import report_error

    with contextlib.suppress(OSError):
        report_error(error, as_json="--json" in sys.argv)
    return 2 if isinstance(error, UsageError) else 1


def _discard_unwritable_output() -> None:
    """Redirect a broken stream to the null device, or Python's flush at exit would print an error."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
