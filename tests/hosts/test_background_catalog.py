"""A catalog that takes longer to build than a hook may wait."""

import contextlib
import sqlite3
import time

import pytest
from filelock import FileLock
from host_logs import hook
from in_process import brain

from brain.hooks import background_catalog, detach
from brain.store import failures
from brain.store.catalog_reader import open_catalog
from brain.store.paths import CATALOG

RULE = "I prefer short answers."


@pytest.fixture
def stale(memory):
    memory.remember(RULE)
    memory.close()
    for file in memory.path.glob(".brain/catalog-*"):
        file.unlink()
    return memory


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_the_build_outlives_the_hook_and_a_later_prompt_brings_the_start_text(stale, home):
    # Holding the write lock makes the build last for as long as the test needs.
    with contextlib.closing(sqlite3.connect(stale.path / ".brain" / CATALOG, isolation_level=None)) as slow:
        slow.executescript("PRAGMA journal_mode = WAL; CREATE TABLE state (head); BEGIN IMMEDIATE")
        assert "Long-term memory is in" in hook(stale, "session-start", home)
        wait_until(lambda: background_catalog.is_running(stale.path))
        assert hook(stale, "user-prompt", home) == ""
    wait_until(lambda: not background_catalog.is_running(stale.path))
    assert not background_catalog.start_if_behind(stale.path)
    assert RULE in hook(stale, "user-prompt", home)
    assert hook(stale, "user-prompt", home) == ""
    assert not failures.list_recent(stale.path)


def test_only_one_build_runs(stale, monkeypatch):
    monkeypatch.setattr(detach, "start_python", lambda *arguments: pytest.fail("a second process"))
    monkeypatch.setattr(background_catalog, "_LOCK_SECONDS", 0)
    with FileLock(stale.path / ".brain/catalog-build.lock"):
        assert background_catalog.start_if_behind(stale.path)
        background_catalog.build(stale.path)
    assert not (stale.path / ".brain" / CATALOG).exists() and not failures.list_recent(stale.path)


def test_a_failed_build_is_reported(stale):
    (stale.path / ".git/HEAD").write_text("ref: refs/heads/lost\n")
    background_catalog.build(stale.path)
    assert "could not be built" in failures.list_recent(stale.path)[0].reason


def test_doctor_builds_a_missing_catalog(stale):
    brain("--memory", stale.path, "doctor", "--dry-run")
    assert not (stale.path / ".brain" / CATALOG).exists()
    brain("--memory", stale.path, "doctor")
    with open_catalog(stale.path) as catalog:
        assert catalog.rows("SELECT id FROM claims")
