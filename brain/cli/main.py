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
_HOOKS = "sandbox.hosts.hooks"
_WITHOUT_TYPER = {"search": "brain.cli.quick_search", "sandbox": "sandbox.cli.quick_init"}


def _run() -> None:
    if "hook" in sys.argv[1:]:
        import_module(_HOOKS).dispatch(sys.argv[1:], _run_command)
    else:
        _run_command()


def _run_command() -> None:
    for command, module in _WITHOUT_TYPER.items():
        if command in sys.argv[1:4] and import_module(module).run_quickly(sys.argv[1:]):
            sys.exit(0)
    from brain.cli.program import app

    app(prog_name="brain")


def main() -> None:
    # The collector's last passes at exit take much of a short command's time, and free nothing of use.
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="replace")
    try:
        try:
            _run()
        finally:
            sys.stdout.flush()
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:
        # Python flushes again at exit; that must go nowhere rather than fail aloud.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (BrainError, OSError) as error:
        from brain.cli.output import report_error

        with contextlib.suppress(BrokenPipeError):
            report_error(error, as_json="--json" in sys.argv)
        sys.exit(2 if isinstance(error, UsageError) else 1)
