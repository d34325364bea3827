from functools import partial

import pytest

from brain.cli.program import run
from brain.progress import silent
from evals.speed import scale
from evals.speed.timing import Cost, timed


def in_this_process(memory, *arguments, env=None):
    """The other benchmarks' tests start real processes. Here each would only load Dream again."""
    seconds, end = timed(
        partial(pytest.raises, SystemExit, run, ["--memory", str(memory), *map(str, arguments)])
    )
    assert end.value.code == 0
    return Cost(seconds, None)


def test_the_benchmark_really_imports_and_dreams(monkeypatch):
    monkeypatch.setattr(scale, "_NIGHTS", 1)
    monkeypatch.setattr(scale, "run_brain", in_this_process)
    small, large = scale.measure(20, 0, silent).rows
    assert (small.sessions, large.sessions) == (2, 20)
    assert large.claims > small.claims > 0
