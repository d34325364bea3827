"""Timing whole commands, as a user meets them."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass

from brain import BrainError


@dataclass(frozen=True, slots=True)
class Cost:
    seconds: float
    megabytes: float | None
    """The peak resident size of the largest process; None on Windows, which has no `wait4`."""


def run_python(*arguments: object, env: Mapping[str, str] | None = None) -> Cost:
    with tempfile.TemporaryFile() as errors:
        started, megabytes = time.perf_counter(), None
        command = [sys.executable, *map(str, arguments)]
        with subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=errors, env=os.environ | dict(env or {})
        ) as process:
            if sys.platform != "win32":
                _, status, usage = os.wait4(process.pid, 0)
                process.returncode = os.waitstatus_to_exitcode(status)
                megabytes = round(usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10))
        seconds = time.perf_counter() - started
        if process.returncode:
            errors.seek(0)
            raise BrainError(f"{' '.join(command)} failed: {errors.read().decode(errors='replace')}")
    return Cost(round(seconds, 3), megabytes)


def run_brain(memory: object, *arguments: object, env: Mapping[str, str] | None = None) -> Cost:
    return run_python("-m", "brain", "--memory", memory, *arguments, env=env)
