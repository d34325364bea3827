"""Starts, talks to and stops worker processes, on this machine or on a Ray cluster."""

import contextlib
import importlib
import json
import logging
import os
import queue
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Protocol
from unittest import mock

from filelock import FileLock

from brain.errors import BrainError, UsageError
from brain.store import remote
from dream.fleet.messages import Message

_PREFIX = "brain-fleet-"
_GRACE_SECONDS = 5

_SLACK_SECONDS = 120
_LOOPBACK_ONLY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}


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


class _RemoteProcess(Process):
    def ready(self) -> None:
        """Returns once the cluster has scheduled the actor."""


class _Actor:
    """A `Worker` whose process is owned by a Ray actor on some node."""

    def __init__(self, ray: Any, actor_class: Any, start_timeout: float) -> None:
        self._ray, self._handle = ray, actor_class.remote()
        try:
            self._get(self._handle.ready.remote(), start_timeout)
        except BaseException:
            ray.kill(self._handle)
            raise

    def _get(self, call: object, seconds: float) -> Any:
        try:
            return self._ray.get(call, timeout=seconds + _SLACK_SECONDS)
        except self._ray.exceptions.RayError as error:
            lines = str(error).strip().splitlines() or [type(error).__name__]
            raise WorkerLostError(f"Ray lost its worker: {lines[-1][:300]}") from None

    def send(self, message: Message) -> None:
        self._get(self._handle.send.remote(message), 0)

    def receive(self, seconds: float) -> Message | None:
        message: Message | None = self._get(self._handle.receive.remote(seconds), seconds)
        return message

    def close(self) -> None:
        with contextlib.suppress(WorkerLostError):
            self._get(self._handle.close.remote(), 0)
        self._ray.kill(self._handle)


@contextlib.contextmanager
def cluster(address: str, workers: int, start_timeout: float) -> Iterator[Callable[[], Worker]]:
    """Connect to Ray, and yield a function that starts a worker.

    A worker waits up to `start_timeout` seconds for a free core.
    """
    local = address == "local"
    # Ray reads these variables on import. It also logs lost workers to stdout, which must hold only the
    # report.
    with mock.patch.dict(os.environ, _LOOPBACK_ONLY if local else {}), contextlib.redirect_stdout(sys.stderr):
        try:
            ray = importlib.import_module("ray")
        except ImportError:
            raise UsageError("--ray needs an extra: pip install 'brain-memory[ray]'") from None
        if ray.is_initialized():
            raise UsageError("This program is already connected to Ray. Run the fleet in another.")
        try:
            _connect(ray, address, workers)
            actor_class = ray.remote(num_cpus=1)(_RemoteProcess)
            yield lambda: _Actor(ray, actor_class, start_timeout)
        finally:
            ray.shutdown()


def _connect(ray: Any, address: str, workers: int) -> None:
    quiet = {"log_to_driver": False, "logging_level": logging.ERROR}
    try:
        if address != "local":
            ray.init(address, **quiet)
            return
        # Even with the dashboard and statistics off, Ray starts the dashboard's process, which queries cloud
        # metadata servers, as does its TPU detection. No option disables that process, so it is patched out,
        # and the extra is pinned to one release of Ray.
        with mock.patch("ray._private.node.Node.start_api_server"):
            ray.init(
                "local",
                num_cpus=workers,
                num_gpus=0,
                resources={"TPU": 0},
                object_store_memory=100 << 20,
                include_dashboard=False,
                **quiet,
            )
    except (OSError, ValueError, RuntimeError) as error:
        raise BrainError(
            remote.without_credentials(f"Ray could not be reached at {address}: {error}")
        ) from None
