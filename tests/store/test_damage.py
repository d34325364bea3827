"""Caches can be damaged or deleted, and nothing is lost."""

import os
import shutil
import time

import pytest
from support import brain, git, imported, session

DAMAGE = {
    "emptied": lambda data: b"",
    "overwritten": lambda data: b"rubbish " * 600,
    "cut": lambda data: data[: len(data) // 2],
    "second half spoilt": lambda data: data[: len(data) // 2].ljust(len(data), b"\xff"),
    "deleted": None,
}


def reading(memory):
    return memory.status(), memory.claims(), memory.search("tea")


@pytest.fixture
def used(memory):
    imported(memory, session("s1", "I prefer green tea."))
    memory.remember("Ola brings the tea", subject="Ola")
    (memory.path / "knowledge" / "mine.md").write_text("Uncommitted thoughts on tea.\n")
    return memory


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_made_again(used, damage):
    expected = reading(used)
    search = [f".brain/search-*/**/*{end}" for end in ("meta.json", "state.json", ".idx", ".term", ".store")]
    for pattern in (".brain/catalog-*.db", ".git/index", *search):
        files = list(used.path.glob(pattern))
        assert files, pattern
        if pattern in search[2:]:
            # tantivy reads its mapped files once more, in a thread, just after opening them.
            time.sleep(0.1)
        for file in files:
            file.write_bytes(DAMAGE[damage](file.read_bytes())) if DAMAGE[damage] else file.unlink()
        assert reading(used) == expected, pattern
    assert imported(used, session("s2", "Hello")).added == 1
    assert [each.subject for each in used.log() if each.operation == "edit"] == [
        "Edit knowledge/mine.md by hand"
    ]
    assert git(used.path, "status", "--porcelain") == ""


def test_a_state_file_of_the_wrong_shape(used):
    expected = reading(used)
    next(used.path.glob(".brain/search-*/state.json")).write_text("[]")
    assert reading(used) == expected


def test_deleting_the_caches_loses_nothing(used):
    expected = reading(used)
    shutil.rmtree(used.path / ".brain")
    assert reading(used) == expected


def test_a_memory_is_read_where_no_cache_can_be_written(used):
    expected = reading(used)
    shutil.rmtree(used.path / ".brain")
    (used.path / ".brain").write_text("in the way")
    assert reading(used) == expected


def test_reindex_builds_the_same_again_and_commits_nothing(used):
    expected, log = reading(used), used.log()
    assert used.reindex().passages == 4
    assert (reading(used), used.log()) == (expected, log)


def test_a_damaged_git_index_under_an_unfinished_write(used):
    used.remember("Ola brings the cups", subject="Ola")
    commit, parent = git(used.path, "rev-parse", "HEAD", "HEAD~").split()
    (used.path / ".git" / "brain-journal").write_text(f"{commit} {parent}")
    index = used.path / ".git" / "index"
    index.write_bytes(DAMAGE["second half spoilt"](index.read_bytes()))
    assert used.remember("Ola brings the milk", subject="Ola").commit
    assert git(used.path, "status", "--porcelain") == ""


def test_a_git_that_dies_alone_leaves_no_lock_in_the_way(used):
    resource = pytest.importorskip("resource")
    arguments = ("--memory", used.path, "remember", "Ola brings the cups")
    died = brain(*arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (400, 400)))
    assert "it was stopped" in died.stderr
    os.utime(used.path / ".git" / "index.lock", (0, 0))
    assert used.remember("Ola brings the cups").commit
