from brain.progress import silent
from evals.speed.access import measure


def test_each_way_in_is_measured_beside_a_baseline():
    rows = {row.measure.partition(",")[0]: row for row in measure(12, 1, None, 0, silent)}
    assert len(rows) == 8 and all(row.value > 0 and row.baseline_value > 0 for row in rows.values())
    requests = rows["requests of a recall over HTTP"]
    assert requests.value == 1 < requests.baseline_value
    assert rows["working set"].ratio < 1
