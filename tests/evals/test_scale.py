from brain.progress import silent
from evals import scale


def test_the_benchmark_really_imports_and_dreams(monkeypatch):
    monkeypatch.setattr(scale, "_NIGHTS", 1)
    small, large = scale.measure(20, 0, silent).rows
    assert (small.sessions, large.sessions) == (2, 20)
    assert large.claims > small.claims > 0
