"""Running a generator function on many inputs in other processes, with the results of running it here.

`multiprocessing` would fork a threaded caller, or run the caller's `__main__` again. A worker is a fresh
interpreter that imports only the function's module, and talks through its standard streams.
"""

import contextlib
import gc
import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from brain.errors import StoreError

MIN_BYTES = 3 << 20
"""Less input than this is done before a worker has started."""

# The caller takes in the results on one core, and cannot keep up with more.
_MAX_WORKERS = 4
_BYTES_AHEAD = 4 << 20
_OBJECTS_BETWEEN_COLLECTIONS = 200_000
_START = (
    "import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer); import brain.workers as w; w.serve()"
)

_Task = TypeVar("_Task")
_Result = TypeVar("_Result")


@contextlib.contextmanager
def run_all(
    function: Callable[[_Task], Iterable[_Result]], tasks: Sequence[_Task], size: int
) -> Iterator[Iterator[Iterable[_Result]]]:
    """Yield `map(function, tasks)`, computed ahead by workers if `size`, the input's bytes, is worth it.

    Use up each task's results before taking the next. The function must have no side effects, and it, the
    tasks and the results must pickle. If a worker fails, its tasks run here, so errors are raised as usual.
    """
    count = min(_cores(), len(tasks), _MAX_WORKERS) if size >= MIN_BYTES and _can_start_python() else 0
    with contextlib.ExitStack() as stack:
        workers = []
        with contextlib.suppress(OSError):
            workers = [stack.enter_context(_Worker()) for _ in range(count if count > 1 else 0)]
        for number, worker in enumerate(workers):
            worker.start(function, tasks[number::count])
        yield (
            workers[number % count].results(function, task) if workers else function(task)
            for number, task in enumerate(tasks)
        )


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _can_start_python() -> bool:
    """In a frozen or embedding program, `sys.executable` is that program."""
    return Path(sys.executable or "").name.lower().startswith("python") and not hasattr(sys, "frozen")


class _Worker:
    """A process, and a thread that takes in its results until enough are waiting."""

    def __init__(self) -> None:
        # -P and -S: nothing in the current folder or the site's start-up files runs, or prints into the pipe.
        flags = ["-P", "-S", f"-Xutf8={sys.flags.utf8_mode}", *["-B"] * sys.dont_write_bytecode]
        self._process = subprocess.Popen(
            [sys.executable, *flags, "-c", _START],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        self._waiting: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        """Pickled results. Empty bytes end a task, and None means that the worker has ended."""
        self._waiting_bytes = 0
        self._room = threading.Condition()
        self._thread: threading.Thread | None = None
        self._ended = False

    def __enter__(self) -> "_Worker":
        return self

    def __exit__(self, *exception: object) -> None:
        self._process.kill()
        with self._room:
            self._ended = True
            self._room.notify()
        if self._thread:
            self._thread.join()
        with contextlib.suppress(OSError), self._process:
            pass

    def start(self, function: object, tasks: object) -> None:
        request = pickle.dumps(sys.path) + pickle.dumps((function, tasks))
        thread = threading.Thread(target=self._exchange, args=(request,), daemon=True)
        thread.start()
        self._thread = thread

    def _exchange(self, request: bytes) -> None:
        requests, replies = self._process.stdin, self._process.stdout
        assert requests and replies
        try:
            with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):
                requests.write(request)
                requests.close()
                while not self._ended:
                    data = pickle.load(replies)
                    with self._room:
                        self._waiting_bytes += len(data)
                        self._waiting.put(data)
                        self._room.wait_for(lambda: self._ended or self._waiting_bytes < _BYTES_AHEAD)
        finally:
            self._waiting.put(None)

    def results(self, function: Callable[[_Task], Iterable[Any]], task: _Task) -> Iterator[Any]:
        has_begun = False
        while data := self._waiting.get():
            with self._room:
                self._waiting_bytes -= len(data)
                self._room.notify()
            has_begun = True
            yield pickle.loads(data)
        if data is None:
            self._waiting.put(None)
            if has_begun:
                raise StoreError("A worker process stopped, so nothing was changed. Try again.")
            yield from function(task)


def serve() -> None:
    """A worker's whole life. If its caller is killed, the next write fails and ends it."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    replies, sys.stdout = sys.stdout.buffer, sys.stderr
    function, tasks = pickle.load(sys.stdin.buffer)
    for task in tasks:
        for result in function(task):
            pickle.dump(pickle.dumps(result), replies)
        pickle.dump(b"", replies)
        replies.flush()
