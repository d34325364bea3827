"""Runs fleet workers on a Ray cluster. An actor on some node owns each worker process."""

import contextlib
import importlib
import logging
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

from brain.errors import BrainError, UsageError
from brain.store import remote
from dream.fleet.messages import Message
from dream.fleet.processes import Process, Worker, WorkerLostError

_SLACK_SECONDS = 120
_LOOPBACK_ONLY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}


class _RemoteProcess(Process):
    def ready(self) -> None:
        """Returns once the cluster has scheduled the actor."""


class _Actor:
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
