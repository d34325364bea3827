import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

from support import brain, imported, session


def test_a_warm_search_starts_no_process(memory, monkeypatch):
    imported(memory, session("s1", "kumquat"))
    expected = memory.search("kumquat")
    monkeypatch.delattr(subprocess, "Popen")
    assert memory.search("kumquat") == expected != []


def test_a_cold_search_loads_nothing_heavy(memory):
    imported(memory, session("s1", "kumquat"))
    memory.search("kumquat")
    env = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    run = brain("--memory", memory.path, "search", "--mode", "lexical", "Who has a kumquat?", env=env)
    assert "kumquat" in run.stdout
    loaded = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    heavy = {
        "typer",
        "yaml",
        "markdown_it",
        "numpy",
        "rich",
        "sqlite3",
        "filelock",
        "hashlib",
        "brain.results",
        "brain.store.git",
    }
    assert "tantivy" in loaded and loaded & heavy == set()


def test_threads_and_processes_search_beside_a_writer_and_a_rebuild(memory):
    imported(memory, session("s0", "kumquat"))

    def write():
        for number in range(1, 4):
            imported(memory, session(f"s{number}", "kumquat"))
            assert len(memory.search("kumquat")) == number + 1

    def read():
        while not writing.done():
            assert "s0" in {hit.session for hit in memory.search("kumquat")}
            run = brain("--memory", memory.path, "search", "kumquat")
            assert "/s0/" in run.stdout, run.stderr

    with ThreadPoolExecutor(4) as pool:
        writing = pool.submit(write)
        others = [pool.submit(read), pool.submit(read)]
        assert brain("--memory", memory.path, "reindex").returncode == 0
        for future in (writing, *others):
            future.result()
    assert len(memory.search("kumquat")) == 4
