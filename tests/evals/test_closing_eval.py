import json

from evals.quality.closing import ClosingRow, measure_closing


def test_the_labels_decide_what_is_outdated(tmp_path):
    folder = tmp_path / "bee_keeper" / "conversations"
    folder.mkdir(parents=True)
    told = [
        ("I love jazz.", "add", "jazz"),
        ("I love opera.", "add", "opera"),
        ("I love tango.", "add", "tango"),
        ("I no longer like jazz.", "delete", "jazz"),
        ("Opera and I have parted ways.", "delete", "opera"),
        ("I no longer like tango.", "add", "waltz"),
    ]
    for day, (message, operation, item) in enumerate(told, 1):
        record = {
            "session_type": "preference",
            "operation": operation,
            "operation_details": {"item": item, "preference": "like"},
            "date": f"2025-01-0{day}",
            "conversation": [{"speaker": "user_agent", "message": message, "share_memory": True}],
        }
        (folder / f"session_{day:04}.json").write_text(json.dumps(record))
    assert measure_closing(tmp_path) == [
        ClosingRow(name, 2, 2, 1, 0.5, 0.5, 2, 0.5) for name in ("bee_keeper", "all")
    ]
