"""The main job on a real coding history. `scripts/check-history` runs it on every session."""

import os
import tarfile

import pytest
from dream_script import file_every_observation, script
from in_process import copy_of

from brain import Memory
from brain.settings import store_setting

STEP = 1 if os.environ.get("WHOLE_HISTORY") else 12


@pytest.fixture(scope="module")
def original(tmp_path_factory, shared_data):
    logs = tmp_path_factory.mktemp("logs")
    with tarfile.open(shared_data / "coding/history.tar.xz") as archive:
        for number, member in enumerate(entry for entry in archive if entry.isfile()):
            if number % STEP == 0:
                (logs / member.name.rpartition("/")[2]).write_bytes(archive.extractfile(member).read())
    with Memory.create(tmp_path_factory.mktemp("original") / "memory") as memory:
        assert memory.import_paths([logs]).added >= 9
        return memory.path


def test_it_is_dreamt_offline_and_then_by_a_model(original, tmp_path, run):
    with copy_of(original, tmp_path) as memory:
        count = memory.status().sessions
        offline = memory.dream()
        assert (offline.sessions, offline.set_aside, offline.left_out) == (count, (), ())
        assert memory.lint().ok
        store_setting("budget.run_steps", 4 * count + 20)
        result = run(memory, script(file_every_observation))
        assert (result.sessions, result.stopped, result.set_aside) == (count, None, ())
        assert result.added > count
        assert memory.lint().ok
        sent = sum(
            len(request.text)
            for request in run.requests
            if request.schema and "title" in request.schema["properties"]
        )
        assert (
            sent < sum(file.stat().st_size for file in memory.path.glob("sessions/*/*/*/transcript.md")) / 5
        )
        assert run(memory, []).commit is None
