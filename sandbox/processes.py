"""Run a program with a deadline, and kill its child processes when it ends."""

import atexit
import contextlib
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

from sandbox.agent.model import ProviderError

_running: set["subprocess.Popen[bytes]"] = set()


def run_program(
    command: Sequence[str], prompt: str, folder: Path, env: Mapping[str, str] | None, seconds: float
) -> "subprocess.CompletedProcess[str]":
    """Like `subprocess.run`, but kills the program's children too, so none can hold its pipes open.

    Raises `subprocess.TimeoutExpired` after `seconds`.
    """
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        try:
            process = subprocess.Popen(
                command,
                cwd=folder,
                env=env,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=errors,
                start_new_session=True,
            )
        except OSError as error:
            raise ProviderError(
                f"Cannot run {command[0]}: {error.strerror}. Check the command settings."
            ) from None
        with process:
            try:
                _running.add(process)
                process.communicate(prompt.encode(errors="replace"), seconds)
            finally:
                _running.discard(process)
                _kill(process)
        return subprocess.CompletedProcess(
            command, process.returncode, _read_text(output), _read_text(errors)
        )


@atexit.register
def kill_running_programs() -> None:
    """Kill the programs that other threads are waiting for. Ctrl-C reaches neither those threads nor them."""
    for process in _running.copy():
        _kill(process)


def _read_text(stream: IO[bytes]) -> str:
    stream.seek(0)
    return stream.read().decode(errors="replace")


def _kill(process: "subprocess.Popen[bytes]") -> None:
    """Kill the program's process group, or on Windows the program alone."""
    with contextlib.suppress(OSError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)
