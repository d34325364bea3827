"""Caches can be damaged or deleted, and nothing is lost."""

import contextlib
import os
import shutil
import sys
import time
from pathlib import Path
from random import Random

import pytest
from prebuilt import prebuilt_memory
from support import brain, git, imported, session

from brain import StoreError
from brain.store.git import Git
from brain.store.paths import CATALOG
from brain.wiki.tree import Tree

DAMAGE = {
    "emptied": lambda data: b"",
    "overwritten": lambda data: b"rubbish " * 600,
    "cut": lambda data: data[: len(data) // 2],
    "second half corrupt": lambda data: data[: len(data) // 2].ljust(len(data), b"\xff"),
    "deleted": None,
}
MAPPED_FILES = [f".brain/search-*/**/*{end}" for end in (".idx", ".term", ".store")]
SEARCH_FILES = [".brain/search-*/**/meta.json", ".brain/search-*/state.json", *MAPPED_FILES]


def snapshot(memory):
    return memory.status(), memory.claims(), memory.search("tea")


@prebuilt_memory
def populated(memory):
    imported(memory, session("s1", "I prefer green tea."))
    memory.remember("Ola brings the tea", subject="Ola")
    (memory.path / "knowledge" / "mine.md").write_text("Uncommitted thoughts on tea.\n")


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_rebuilt(populated, damage):
    expected = snapshot(populated)
    for pattern in (".brain/catalog-*.db", ".git/index", *SEARCH_FILES):
        files = list(populated.path.glob(pattern))
        assert files, pattern
        for file in files:
            data = file.read_bytes()
            if pattern in MAPPED_FILES or not DAMAGE[damage]:
                file.unlink()
            if DAMAGE[damage]:
                file.write_bytes(DAMAGE[damage](data))
        assert snapshot(populated) == expected, pattern
    assert imported(populated, session("s2", "Hello")).added == 1
    assert [entry.subject for entry in populated.log() if entry.operation == "edit"] == [
        "Edit knowledge/mine.md by hand"
    ]
    assert git(populated.path, "status", "--porcelain") == ""


def running_threads():
    running = 0
    for task in Path("/proc/self/task").iterdir():
        with contextlib.suppress(OSError):
            running += (task / "stat").read_text().rpartition(") ")[2][0] != "S"
    return running


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("damage", ["emptied", "second half corrupt"])
def test_index_files_damaged_in_place_beneath_an_open_memory(populated, damage):
    expected = snapshot(populated)
    # Just after it opens an index, tantivy reads the mapped files once more in a thread. Brain never cuts
    # such a file short, and doing so at that moment would kill this process.
    for _ in range(500):
        time.sleep(0.02)
        if running_threads() == 1:
            break
    for file in (file for pattern in MAPPED_FILES for file in populated.path.glob(pattern)):
        file.write_bytes(DAMAGE[damage](file.read_bytes()))
    assert snapshot(populated) == expected


@pytest.mark.skipif(os.name == "nt", reason="an open file cannot be deleted")
def test_a_new_catalog_leaves_the_log_of_a_deleted_one_to_its_readers(populated):
    """As when `reindex` or `forget` has deleted the first of the catalog's three files."""
    file, query = populated.path / ".brain" / CATALOG, "SELECT title FROM {db}.documents"
    for number in range(40):
        (populated.path / "knowledge" / f"{number}.md").write_text(f"# {number} {'long ' * 500}")
    git(populated.path, "add", ".")
    git(populated.path, "commit", "-m", "Pages that the catalog will hold only in its log")
    with Git(populated.path) as repository, Tree.at_head(repository) as old:
        file.unlink()
        git(populated.path, "reset", "--hard", "HEAD~")
        populated.status()
        old.catalog.rows("PRAGMA shrink_memory", (), overlaid=False)
        assert len(old.rows(query)) > 40


def test_invalid_utf8_in_the_catalog(populated):
    expected, file = snapshot(populated), populated.path / ".brain" / CATALOG
    assert b"Ola brings the tea" in file.read_bytes()
    file.write_bytes(file.read_bytes().replace(b"Ola brings the tea", b"Ola brings the \xff\xff\xff"))
    assert snapshot(populated) == expected


def test_a_blob_that_git_can_only_half_read_is_an_error(memory, tmp_path):
    (tmp_path / "big").write_bytes(Random(0).randbytes(200_000))
    blob = git(memory.path, "hash-object", "-w", tmp_path / "big")
    loose = memory.path / ".git" / "objects" / blob[:2] / blob[2:]
    loose.chmod(0o600)
    loose.write_bytes(DAMAGE["cut"](loose.read_bytes()))
    with Git(memory.path) as repository:
        with pytest.raises(StoreError, match="git fsck"):
            repository.blob(blob)
        assert repository.blob("HEAD:brain.toml") == (memory.path / "brain.toml").read_bytes()


def test_a_state_file_of_the_wrong_shape(populated):
    expected = snapshot(populated)
    next(populated.path.glob(".brain/search-*/state.json")).write_text("[]")
    assert snapshot(populated) == expected


def test_deleting_the_caches_loses_nothing(populated):
    expected = snapshot(populated)
    shutil.rmtree(populated.path / ".brain")
    assert snapshot(populated) == expected


def test_a_memory_is_read_where_no_cache_can_be_written(populated):
    expected = snapshot(populated)
    shutil.rmtree(populated.path / ".brain")
    (populated.path / ".brain").write_text("in the way")
    assert snapshot(populated) == expected


def test_reindex_builds_the_same_again_and_commits_nothing(populated):
    expected, log = snapshot(populated), populated.log()
    assert populated.reindex().passages == 4
    assert (snapshot(populated), populated.log()) == (expected, log)


def test_a_damaged_git_index_under_an_unfinished_write(populated):
    populated.remember("Ola brings the cups", subject="Ola")
    commit, parent = git(populated.path, "rev-parse", "HEAD", "HEAD~").split()
    (populated.path / ".git" / "brain-journal").write_text(f"{commit} {parent}")
    index = populated.path / ".git" / "index"
    index.write_bytes(DAMAGE["second half corrupt"](index.read_bytes()))
    assert populated.remember("Ola brings the milk", subject="Ola").commit
    assert git(populated.path, "status", "--porcelain") == ""


def test_a_git_that_dies_alone_leaves_no_lock_in_the_way(populated, monkeypatch):
    resource = pytest.importorskip("resource")
    arguments = ("--memory", populated.path, "remember", "Ola brings the cups")
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # The limit would cut Python's own caches short.
    died = brain(*arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (400, 400)))
    assert "it was stopped" in died.stderr
    os.utime(populated.path / ".git" / "index.lock", (0, 0))
    assert populated.remember("Ola brings the cups").commit
