import json
import os
import signal
import subprocess
import sys

import pytest
from host_logs import write_log
from support import git

from brain.ops.workspace import Workspace
from brain.store.git import Git
from brain.store.transaction import transaction
from brain.watcher import Watcher


@pytest.fixture
def logs(tmp_path):
    (tmp_path / "logs").mkdir()
    return tmp_path / "logs"


def events_at(watcher, now):
    return [event.event for event in watcher.poll(now)]


def test_files_are_imported_once_they_settle_despite_bad_ones_and_a_busy_lock(memory, logs):
    watcher = Watcher(Workspace(memory.path), [logs], settle=5)
    write_log(logs, "a", "/work/shop", "Rename the basket.")
    (logs / "bad.json").write_text("{")
    assert events_at(watcher, 0) == []
    write_log(logs, "a", "/work/shop", "Rename the basket.", ("assistant", "Done."))
    assert events_at(watcher, 6) == ["skipped"]
    with Git(memory.path) as repository, transaction(repository):
        assert events_at(watcher, 12) == []
    assert watcher.is_waiting
    assert events_at(watcher, 13) == ["imported"]
    head = git(memory.path, "rev-parse", "HEAD")
    assert (events_at(watcher, 99), watcher.is_waiting, git(memory.path, "rev-parse", "HEAD")) == (
        [],
        False,
        head,
    )


def test_remembered_sources_keep_their_filters_and_edits_are_indexed_uncommitted(memory, logs):
    memory.import_paths([write_log(logs, "a", "/work/shop", "One.").parent], projects=["shop"], remember=True)
    write_log(logs, "b", "/work/shop", "Two.")
    write_log(logs, "c", "/work/diary", "Three.")
    watcher = Watcher(Workspace(memory.path), [], settle=0)
    assert (events_at(watcher, 0), memory.status().sessions) == (["imported"], 2)
    (memory.path / "knowledge/okapi.md").write_text("# Okapi\n\nAn okapi is shy.\n")
    assert (events_at(watcher, 1), events_at(watcher, 2)) == (["reindexed"], [])
    (state,) = memory.path.glob(".brain/search-*/state.json")
    assert list(json.loads(state.read_bytes())["edited"]) == ["knowledge/okapi.md"]


@pytest.mark.skipif(os.name == "nt", reason="signals")
def test_the_command_notices_a_new_file_and_stops_cleanly(memory, logs):
    command = [sys.executable, "-m", "brain", "--memory", memory.path, "watch", logs, "--settle=0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            assert json.loads(process.stdout.readline())["event"] == "watching"
            write_log(logs.parent, "a", "/work/shop", "Rename the basket.").rename(logs / "a.jsonl")
            assert json.loads(process.stdout.readline())["sessions"] == 1
            process.send_signal(signal.SIGTERM)
            assert process.communicate(timeout=60) == (b"", b"")
        finally:
            process.kill()
    assert process.returncode == 0


def test_a_skipped_file_is_not_listed_as_imported(memory, logs):
    good = write_log(logs, "a", "/work/shop", "Rename the basket.")
    (logs / "bad.json").write_text("{")
    reported = {
        event.event: event.paths for event in Watcher(Workspace(memory.path), [logs], settle=0).poll(0)
    }
    assert reported == {"imported": (str(good),), "skipped": (str(logs / "bad.json"),)}
