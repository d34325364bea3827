"""A Git hook for a test remote that kills, once, the fleet worker pushing to it. It uses only the stdlib."""

import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

MOMENTS = {
    "before its push": ("pre-receive", 1),
    "during a push that then arrives": ("pre-receive", 0),
    "after its push": ("post-receive", 0),
}


def install(repository: Path, moment: str, victim: str = "worker") -> Path:
    """Install the hook, and return the marker file that it creates when it kills.

    `victim` is `worker`, `holder` (the worker's parent Ray process) or `both`.
    """
    (name, status), marker = MOMENTS[moment], repository / "killed"
    hook = repository / "hooks" / name
    hook.parent.mkdir(exist_ok=True)
    command = shlex.join([sys.executable, "-I", __file__, str(marker), victim, str(status)])
    hook.write_text(f"#!/bin/sh\nexec {command}\n", encoding="utf-8")
    hook.chmod(0o700)
    return marker


def _describe(process: int) -> tuple[int, str]:
    command = ["ps", "-ww", "-o", "ppid=", "-o", "args=", "-p", str(process)]
    parent, arguments = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split(
        None, 1
    )
    return int(parent), arguments


def _run_hook(marker: Path, victim: str, status: int) -> int:
    if marker.exists():
        return 0
    # Only this hook's own ancestors are considered.
    worker = os.getppid()
    while " -m dream.fleet.worker " not in _describe(worker)[1]:
        worker = _describe(worker)[0]
    holder = _describe(worker)[0]
    if victim != "worker" and not _describe(holder)[1].startswith("ray::"):
        return 1
    marker.touch()
    for process in {"worker": [worker], "holder": [holder], "both": [holder, worker]}[victim]:
        os.kill(process, signal.SIGKILL)
    return status


if __name__ == "__main__":
    sys.exit(_run_hook(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3])))
