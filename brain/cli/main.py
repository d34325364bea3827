"""The entry point."""

import atexit
import contextlib
import gc
import io
import os
import sys
from importlib import import_module

from brain.errors import BrainError, UsageError

# By name, since looking up an entry point takes much of the time that these commands have.
_HOOKS = "brain.hooks.capture"
_WITHOUT_TYPER = {
    "search": "brain.cli.fast_paths",
    "context": "brain.cli.fast_paths",
    "sandbox": "brain.cli.quick_init",
}


def _run() -> None:
    if "hook" in sys.argv[1:] and "-h" not in sys.argv:
        import_module(_HOOKS).dispatch(sys.argv[1:], _run_command)
    else:
        _run_command()


def _run_command() -> None:
    for command, module in _WITHOUT_TYPER.items():
        if command in sys.argv[1:4] and import_module(module).run_quickly(sys.argv[1:]):
            sys.exit(0)
    from brain.cli.program import run

    run(sys.argv[1:])


def main() -> None:
    # The collector's last passes at exit take much of a short command's time, and free nothing of use.
    atexit.register(gc.freeze)
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:
            setattr(sys, name, io.StringIO())
        elif isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="replace")
    try:
        try:
            _run()
        finally:
            sys.stdout.flush()
    except (Exception, KeyboardInterrupt, BaseExceptionGroup) as error:
        sys.exit(_report(error))
    finally:
        _drop_unwritable()


def _report(error: BaseException) -> int:
    """Say what stopped the command, and give its exit status."""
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


def _drop_unwritable() -> None:
    """Python flushes again at exit; what could not be written must go nowhere rather than fail aloud."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
