"""The Memora loader, and the admission and closing benchmarks."""

import json

import pytest

from brain.errors import BrainError
from brain.formats.session import Session, Turn
from brain.formats.statements import typed_statements
from evals.datasets import memora
from evals.quality import offline_engine
from evals.quality.offline_engine import ClosingRow, measure_closing


@pytest.fixture
def root(tmp_path):
    folder = tmp_path / "weekly" / "bee_keeper" / "conversations"
    folder.mkdir(parents=True)
    conversation = [
        {"speaker": "ai_agent", "message": "Morning.", "share_memory": False},
        {"speaker": "user_agent", "message": "I like heather honey.", "share_memory": True},
        {"speaker": "user_agent", "message": "Bye.", "share_memory": False},
    ]
    record = {"session_type": "preference", "operation": "add", "date": "2025-01-02"}
    (folder / "session_0001.json").write_text(json.dumps({**record, "conversation": conversation}))
    return tmp_path


@pytest.mark.parametrize("folder", [".", "weekly", "weekly/bee_keeper"])
def test_labels_are_kept_apart_from_sessions(root, folder):
    (persona,) = memora.load(root / folder)
    (session,) = persona.sessions
    assert persona.name == "bee_keeper"
    assert set(session) == {"id", "started", "messages"}
    assert session["messages"][1] == {"role": "user", "content": "I like heather honey."}
    assert persona.marked == {(session["id"], 2)}
    assert persona.labels[session["id"]].operation == "add"


def test_admission_counts_users_turns(root):
    (persona,) = memora.load(root)
    result = offline_engine.compare(
        persona.name, [persona], [("bee-keeper-0001", turn) for turn in (1, 2, 3)]
    )
    assert (result.precision, result.recall) == (0.5, 1.0)


def test_bad_input_is_named(root):
    with pytest.raises(BrainError, match="no Memora persona"):
        memora.load(root / "absent")
    (root / "weekly/bee_keeper/conversations/session_0002.json").write_text("{}")
    with pytest.raises(BrainError, match="session_0002"):
        memora.load(root)


def test_the_statements_kept_are_those_that_memora_marks(shared_data):
    personas, cited = memora.load(shared_data / "memora"), set()
    for session in (session for persona in personas for session in persona.sessions):
        turns = (Turn(n, turn["role"], turn["content"]) for n, turn in enumerate(session["messages"], 1))
        cited.update(
            (session["id"], statement.turn.number)
            for statement in typed_statements(Session(session["id"], tuple(turns)))
        )
    result = offline_engine.compare("all", personas, cited)
    assert result.precision >= 0.85
    assert result.recall >= 0.3


def test_the_labels_decide_what_is_outdated(tmp_path):
    folder = tmp_path / "bee_keeper" / "conversations"
    folder.mkdir(parents=True)
    sessions = [
        ("I love jazz.", "add", "jazz"),
        ("I love opera.", "add", "opera"),
        ("I love tango.", "add", "tango"),
        ("I no longer like jazz.", "delete", "jazz"),
        ("Opera and I have parted ways.", "delete", "opera"),
        ("I no longer like tango.", "add", "waltz"),
    ]
    for day, (message, operation, item) in enumerate(sessions, 1):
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
