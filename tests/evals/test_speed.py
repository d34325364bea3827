from brain.progress import silent
from evals.speed.search import measure


def test_speed_is_measured_at_two_sizes_and_without_a_model_has_no_hybrid_figure(monkeypatch):
    monkeypatch.setattr("evals.speed.search._COLD_RUNS", 1)
    report = measure(1000, 0, silent)
    assert [row.turns for row in report.rows] == [100, 1000]
    assert report.lexical_times_faster_than_whoosh > 0 and report.cold_times_bare_start > 0
    assert report.hybrid_times_faster_than_whoosh is None
