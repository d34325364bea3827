"""Starts, talks to and stops a worker process on this machine."""

import contextlib
import json
import queue
import shutil
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import Protocol

from filelock import FileLock

from brain.errors import BrainError
from dream.fleet.messages import Message

_PREFIX = "brain-fleet-"
_GRACE_SECONDS = 5


class WorkerLostError(BrainError):
    """The worker is gone, and the state of its attempt is unknown."""


class Worker(Protocol):
    def send(self, message: Message) -> None: ...

    def receive(self, seconds: float) -> Message | None:
        """The next message, or None if none arrives in time."""

    def close(self) -> None: ...


class Process:
    """A worker process and its private folder. The worker deletes the folder if it outlives this process."""

    def __init__(self) -> None:
        _remove_abandoned_clones()
        self._folder = Path(tempfile.mkdtemp(prefix=_PREFIX))
        self._lock = FileLock(self._folder / "lock", thread_local=False)
        self._lock.acquire()
        (self._folder / "work").mkdir()
        # The address goes over stdin, because any user can read a process's arguments.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "dream.fleet.worker", str(self._folder)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            # Ctrl-C should reach only the coordinator. Windows ignores this option.
            start_new_session=True,
        )
        self._lines = queue.SimpleQueue[bytes]()
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for line in lines:
                self._lines.put(line)
        self._lines.put(b"")

    def send(self, message: Message) -> None:
        assert self._process.stdin
        # `receive` reports a dead worker.
        with contextlib.suppress(OSError):
            self._process.stdin.write(json.dumps(message).encode() + b"\n")
            self._process.stdin.flush()

    def receive(self, seconds: float) -> Message | None:
        try:
            line = self._lines.get(timeout=seconds)
        except queue.Empty:
            return None
        if not line.endswith(b"\n"):
            raise WorkerLostError(f"Its worker died, with status {self._process.wait()}.")
        message: Message = json.loads(line)
        return message

    def close(self) -> None:
        assert self._process.stdin
        with contextlib.suppress(OSError):
            self._process.stdin.close()
        try:
            self._process.wait(_GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        self._lock.release()
        shutil.rmtree(self._folder, ignore_errors=True)


def _remove_abandoned_clones() -> None:
    """Remove clones left by a crash of both processes. A live folder is locked before `work` is created."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError):
            if not folder.is_symlink() and (folder / "work").is_dir():
                with FileLock(folder / "lock", timeout=0):
                    pass
                shutil.rmtree(folder, ignore_errors=True)
