import json

import pytest

from evals.datasets import locomo
from evals.quality.grounding import measure

TARGETS = {
    "invented quote": 1.0,
    "name": 0.97,
    "number": 0.97,
    "speaker swapped by name": 0.95,
    "speaker swapped by pronoun": 0.95,
    "negation added": 0.95,
    "negation removed": 0.80,
    "negation removed from a restated turn": 0.80,
    "date changed": 0.90,
    "date added": 0.90,
    "moved to an unrelated turn": 0.90,
}


def test_grounding_meets_its_targets(shared_data, tmp_path):
    # Two conversations keep the test short. `brain eval grounding` measures them all.
    conversations = json.loads((shared_data / "locomo" / "locomo_dev.json").read_bytes())[:2]
    (tmp_path / "locomo.json").write_text(json.dumps(conversations))
    report = measure(tmp_path / "locomo.json", seed=1)
    assert report.accepted.rate >= 0.88
    rates = {count.kind: count.rate for count in report.refused}
    assert {kind: rates[kind] for kind, target in TARGETS.items() if rates[kind] < target} == {}


def test_the_loader_keeps_labels_out_of_the_sessions(tmp_path):
    turn = {"speaker": "Ines", "dia_id": "D2:1", "text": "Look!", "blip_caption": "a kayak", "query": "boats"}
    sample = {
        "sample_id": "c",
        "conversation": {
            "speaker_a": "Ines",
            "speaker_b": "Tomas",
            "session_2": [turn],
            "session_2_date_time": "1:05 pm on 3 May, 2021",
        },
        "observation": {"session_2_observation": {"Ines": [["Ines has a kayak.", "D2:1"]]}},
        "qa": [{"question": "How many?", "answer": 1, "category": 4, "evidence": ["D:2:01; D9:9"]}],
    }
    (tmp_path / "set.json").write_text(json.dumps([sample]))
    [conversation] = locomo.load(tmp_path / "set.json")
    message = {"role": "user", "name": "Ines", "content": "Look! [photo: a kayak]"}
    assert conversation.sessions == [
        {"id": "c-s2", "started": "2021-05-03T13:05:00+00:00", "messages": [message]}
    ]
    assert conversation.observations[0].evidence == conversation.questions[0].evidence == (("c-s2", 1),)


def test_another_file_format_is_rejected(tmp_path):
    (tmp_path / "set.json").write_text("[{}]")
    with pytest.raises(ValueError, match="not a LoCoMo file"):
        locomo.load(tmp_path / "set.json")
