"""Running a program so that nothing it started outlives it."""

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
    """Unlike `subprocess.run`, it ends the program's children too, and none that holds a pipe delays it.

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
                _end(process)
        return subprocess.CompletedProcess(command, process.returncode, _text(output), _text(errors))


@atexit.register
def end_programs() -> None:
    """End the programs that other threads are waiting for. Ctrl-C reaches neither those threads nor them."""
    for process in _running.copy():
        _end(process)


def _text(stream: IO[bytes]) -> str:
    stream.seek(0)
    return stream.read().decode(errors="replace")


def _end(process: "subprocess.Popen[bytes]") -> None:
    """The program and whatever it started. Windows has no process groups to signal."""
    with contextlib.suppress(OSError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)
