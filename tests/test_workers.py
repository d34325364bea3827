"""Worker processes give what one process gives, and are safe for any caller."""

import os
import subprocess
import sys
from collections.abc import Iterator
from itertools import count

import pytest

from brain import workers
from brain.errors import StoreError


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(workers, "_cores", lambda: 2)


def numbered(times: int) -> Iterator[tuple[int, int]]:
    return ((os.getpid(), number) for number in range(times))


def dies_in_a_worker(task: tuple[int, int]) -> Iterator[bytes]:
    caller, results_first = task
    yield from [bytes(100_000)] * results_first
    if os.getpid() != caller:
        os._exit(1)
    yield b"done"


def endless(task: int) -> Iterator[tuple[int, bytes]]:
    return ((os.getpid(), bytes(1 << 20)) for _ in count())


def collect(function, tasks, size=workers.MIN_BYTES):
    with workers.run_all(function, tasks, size) as results:
        return [list(group) for group in results]


def test_results_keep_their_order_and_small_work_stays_here():
    tasks = [3, 0, 5, 1, 2]
    there, here = collect(numbered, tasks), collect(numbered, tasks, workers.MIN_BYTES - 1)
    for results in (there, here):
        assert [[number for _, number in group] for group in results] == [list(range(n)) for n in tasks]
    assert {pid for group in here for pid, _ in group} == {os.getpid()}
    assert len({pid for group in there for pid, _ in group} - {os.getpid()}) == 2


def test_a_failed_workers_tasks_run_here_unless_half_done():
    assert collect(dies_in_a_worker, [(os.getpid(), 0)] * 3) == [[b"done"]] * 3
    with pytest.raises(StoreError, match="worker process stopped"):
        collect(dies_in_a_worker, [(os.getpid(), 2)] * 2)


def test_an_interrupt_leaves_no_worker():
    pids = []
    with pytest.raises(KeyboardInterrupt), workers.run_all(endless, [1, 2], workers.MIN_BYTES) as results:
        pids += [next(iter(group))[0] for group in results]
        raise KeyboardInterrupt
    assert len(set(pids)) == 2
    for pid in pids:
        with pytest.raises(ProcessLookupError):
            os.kill(pid, 0)


def test_a_callers_script_runs_once(tmp_path):
    script = tmp_path / "unguarded.py"
    script.write_text(
        "from brain import workers\n"
        "open('runs', 'a').write('x')\n"
        "workers._cores = lambda: 2\n"
        "with workers.run_all(range, [1, 2], workers.MIN_BYTES) as results:\n"
        "    print([list(group) for group in results])\n"
    )
    ran = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert (ran.stdout, (tmp_path / "runs").read_text()) == ("[[0], [0, 1]]\n", "x")
