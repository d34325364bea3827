import json

import pytest

from brain.errors import BrainError
from brain.formats.session import Session, Turn
from brain.statements.typed import typed_statements
from evals.datasets import memora
from evals.quality import admission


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
    result = admission.compare(persona.name, [persona], [("bee-keeper-0001", turn) for turn in (1, 2, 3)])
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
            (session["id"], said.turn.number)
            for said in typed_statements(Session(session["id"], tuple(turns)))
        )
    result = admission.compare("all", personas, cited)
    assert result.precision >= 0.85
    assert result.recall >= 0.3
