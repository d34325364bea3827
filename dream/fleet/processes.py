"""Starting, hearing and ending a worker on this machine."""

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
from dream.fleet.job import Message

_PREFIX = "brain-fleet-"
_GRACE_SECONDS = 5


class LostError(BrainError):
    """The worker is gone, with its attempt in an unknown state."""


class Worker(Protocol):
    def send(self, message: Message) -> None: ...

    def receive(self, seconds: float) -> Message | None:
        """None if nothing came in that time."""

    def close(self) -> None: ...


class Process:
    """A worker and its private folder, which the worker removes itself if it outlives this process."""

    def __init__(self) -> None:
        _sweep()
        self._folder = Path(tempfile.mkdtemp(prefix=_PREFIX))
        self._lock = FileLock(self._folder / "lock", thread_local=False)
        self._lock.acquire()
        (self._folder / "work").mkdir()
        # The address is sent on standard input, as any user can read a process's arguments.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "dream.fleet.worker", str(self._folder)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            # So that Ctrl-C reaches only the coordinator. Windows ignores this.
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
        # `receive` tells of a worker that has died.
        with contextlib.suppress(OSError):
            self._process.stdin.write(json.dumps(message).encode() + b"\n")
            self._process.stdin.flush()

    def receive(self, seconds: float) -> Message | None:
        try:
            line = self._lines.get(timeout=seconds)
        except queue.Empty:
            return None
        if not line.endswith(b"\n"):
            raise LostError(f"Its worker died, with status {self._process.wait()}.")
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


def _sweep() -> None:
    """Remove the clones that a crash of both processes left. A folder is locked before it has `work`."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError):
            if not folder.is_symlink() and (folder / "work").is_dir():
                with FileLock(folder / "lock", timeout=0):
                    pass
                shutil.rmtree(folder, ignore_errors=True)
