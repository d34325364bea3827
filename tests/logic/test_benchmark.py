import sys
from dataclasses import replace

import pytest

from brain.errors import BrainError
from brain.progress import silent
from evals.speed import datalog
from evals.speed.datalog import workloads


@pytest.fixture(autouse=True)
def single_run(monkeypatch):
    """Repeats only steady the timings, which no test reads."""
    monkeypatch.setattr(datalog, "_BATCH_RUNS", 1)


def test_the_three_systems_agree_on_every_workload():
    report = datalog.measure(0.02, 1, silent)
    assert [row.workload for row in report.batch] == ["chain", "random graph", "same generation", "memory"]
    assert all(row.derived_facts and row.base_facts for row in report.batch)
    assert all(row.updates for row in report.updates)


def test_a_disagreement_fails_the_benchmark(monkeypatch):
    wrong = replace(workloads(0.01, 1)[0], clingo="path(X, Y) :- edge(X, Y).")
    monkeypatch.setattr(datalog, "workloads", lambda *_: [wrong])
    with pytest.raises(BrainError, match="disagrees with clingo"):
        datalog.measure(0.01, 1, silent)


def test_it_says_how_to_get_clingo(monkeypatch):
    monkeypatch.setitem(sys.modules, "clingo", None)
    with pytest.raises(BrainError, match="pip install clingo"):
        datalog.measure(0.01, 1, silent)
