"""Time function calls and whole commands."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import dataclass
from importlib.util import cache_from_source
from pathlib import Path
from typing import TypeVar

import brain
from brain import BrainError

_T = TypeVar("_T")
_WARM_UPS = 1


@dataclass(frozen=True, slots=True)
class Cost:
    seconds: float
    megabytes: float | None
    """The peak resident size of the largest process; None on Windows, which has no `wait4`."""
    cpu_seconds: float | None = None


def timed(work: Callable[[], _T], clock: Callable[[], float] = time.perf_counter) -> tuple[float, _T]:
    started = clock()
    result = work()
    return clock() - started, result


def run_interleaved(runs: int, *tasks: Callable[[int], _T]) -> list[list[_T]]:
    """Run the tasks in turn for `runs` rounds, after a warm-up. Each is passed the round's number."""
    rounds = [[task(number) for task in tasks] for number in range(_WARM_UPS + runs)]
    return [list(results) for results in zip(*rounds[_WARM_UPS:], strict=True)]


@contextlib.contextmanager
def as_installed(folder: Path) -> Iterator[None]:
    """Make commands run from compiled bytecode, as they do once installed, and with empty settings."""
    saved = dict(os.environ)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    # Moving the cache recompiles every library, so do it only if Brain has no bytecode cached.
    if not Path(cache_from_source(brain.__file__)).exists():
        os.environ["PYTHONPYCACHEPREFIX"] = str(folder / "bytecode")
    os.environ["BRAIN_CONFIG"] = str(folder / "config.toml")
    os.environ["XDG_STATE_HOME"] = str(folder / "state")
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(saved)


def run_python(
    *arguments: object,
    env: Mapping[str, str] | None = None,
    feed: bytes = b"",
    allowed: Container[int] = (0,),
) -> Cost:
    with tempfile.TemporaryFile() as errors, tempfile.TemporaryFile() as stdin:
        stdin.write(feed)
        stdin.seek(0)
        started, megabytes, cpu_seconds = time.perf_counter(), None, None
        command = [sys.executable, *map(str, arguments)]
        with subprocess.Popen(
            command, stdin=stdin, stdout=subprocess.DEVNULL, stderr=errors, env=os.environ | dict(env or {})
        ) as process:
            if sys.platform != "win32":
                _, status, usage = os.wait4(process.pid, 0)
                process.returncode = os.waitstatus_to_exitcode(status)
                cpu_seconds = usage.ru_utime + usage.ru_stime
                megabytes = round(usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10))
        seconds = time.perf_counter() - started
        if process.returncode not in allowed:
            errors.seek(0)
            raise BrainError(f"{' '.join(command)} failed: {errors.read().decode(errors='replace')}")
    return Cost(round(seconds, 3), megabytes, cpu_seconds)


def run_brain(
    memory: object,
    *arguments: object,
    env: Mapping[str, str] | None = None,
    feed: bytes = b"",
    allowed: Container[int] = (0,),
) -> Cost:
    return run_python("-m", "brain", "--memory", memory, *arguments, env=env, feed=feed, allowed=allowed)
