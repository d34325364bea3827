"""The speed benchmarks at their smallest sizes. They time real work, but no test asserts a time."""

import operator
from itertools import chain, repeat

import pytest

from brain.cli.program import run
from brain.progress import silent
from evals.speed import access, growing, scale, search, timing


@pytest.fixture
def no_warm_up(monkeypatch):
    monkeypatch.setattr(timing, "_WARM_UPS", 0)


def test_tasks_are_interleaved_and_the_first_round_is_dropped():
    ticks = iter(range(6))
    assert timing.run_interleaved(2, lambda _: next(ticks), lambda _: next(ticks)) == [[2, 4], [3, 5]]


def test_search_is_timed_at_two_sizes_and_without_a_model_has_no_hybrid_figure(no_warm_up, monkeypatch):
    monkeypatch.setattr(search, "_COLD_RUNS", 1)
    # Only peak sizes need a process for each step, so one shows that it works.
    runners = chain([search._in_subprocess], repeat(operator.call))
    monkeypatch.setattr(search, "_in_subprocess", lambda *arguments: next(runners)(*arguments))
    report = search.measure(200, 0, silent)
    assert [row.turns for row in report.rows] == [20, 200]
    assert report.lexical_times_faster_than_whoosh > 0 and report.cold_times_bare_start > 0
    assert report.hybrid_times_faster_than_whoosh is None


def test_each_access_path_is_measured_against_a_baseline(no_warm_up):
    rows = {row.measure.partition(",")[0]: row for row in access.measure(12, 1, None, 0, silent)}
    assert len(rows) == 8 and all(row.value > 0 and row.baseline_value > 0 for row in rows.values())
    requests = rows["requests of a recall over HTTP"]
    assert requests.value == 1 < requests.baseline_value
    assert rows["working set"].ratio < 1


def in_this_process(memory, *arguments, env=None):
    """Run in process: other tests cover real subprocesses, and each would have to load Dream again."""

    def command():
        with pytest.raises(SystemExit, match=r"^0$"):
            run(["--memory", str(memory), *map(str, arguments)])

    return timing.Cost(timing.timed(command)[0], None)


def test_scale_really_imports_and_dreams(monkeypatch):
    monkeypatch.setattr(scale, "_NIGHTS", 1)
    monkeypatch.setattr(scale, "run_brain", in_this_process)
    small, large = scale.measure(20, 0, silent).rows
    assert (small.sessions, large.sessions) == (2, 20)
    assert large.claims > small.claims > 0


def test_a_growing_log_is_really_captured(monkeypatch):
    monkeypatch.setattr(growing, "_CAPTURES", 1)
    row = growing._row(0.1, 0)
    assert row.log_megabytes > row.transcript_megabytes > 0
