import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import git, imported, session

from brain import Memory, StoreError
from brain.store.git import Git
from brain.store.transaction import transaction

WRITER = """
import sys
from brain import Memory
memory, name = Memory.open(sys.argv[1]), sys.argv[2]
for colour in ("red", "blue"):
    print(memory.remember(f"Locker {name} is {colour}").id, flush=True)
    assert any(name in hit.text for hit in memory.search(name))
    assert memory.status().edited == 0
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="the driver forks")
def test_every_acknowledged_write_is_there_though_one_writer_is_killed(memory, interrupt, tmp_path):
    file = tmp_path / "s.json"
    file.write_text(json.dumps(session("killed", "Hello")))
    writers = [
        subprocess.Popen(
            [sys.executable, "-c", WRITER, memory.path, f"w{n}"], stdout=subprocess.PIPE, text=True
        )
        for n in range(4)
    ]
    first = writers[0].stdout.readline().split()
    interrupt("import", memory.path, file=file, moment="replace sessions/2026/03/killed/transcript.md")
    acknowledged = set(first)
    for writer in writers:
        with writer:
            acknowledged.update(writer.stdout.read().split())
        assert writer.returncode == 0
    assert len(acknowledged) == 8
    assert {claim.id for claim in memory.claims()} == acknowledged
    assert memory.status().sessions == 9
    assert {entry.operation for entry in memory.log(limit=99)} == {"init", "import", "remember"}
    assert git(memory.path, "status", "--porcelain") == git(memory.path, "fsck", "--no-dangling") == ""


def test_threads_share_one_memory(memory):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda n: imported(memory, session(f"s{n % 3}", f"Hi {n % 3}")), range(6)))
    assert sum(result.added for result in results) == memory.status().sessions == 3


def test_a_reader_never_sees_half_of_a_write(memory):
    seen = set()

    def read(task, done, total):
        if task in ("Committing", "Writing files"):
            status = memory.status()
            seen.add((status.sessions, status.edited, len(memory.search("hello"))))

    imported(Memory.open(memory.path, progress=read), *(session(f"s{n}", f"Hello {n}") for n in range(3)))
    assert seen == {(0, 0, 0), (3, 0, 3)}


def test_deleting_the_caches_does_not_let_a_second_writer_in(memory):
    with Git(memory.path) as repository, transaction(repository):
        shutil.rmtree(memory.path / ".brain")
        with pytest.raises(StoreError, match="Another process"), transaction(repository, wait=0):
            pass


def test_a_waiting_writer_says_so(memory):
    tasks = []
    with (
        Git(memory.path) as repository,
        transaction(repository),
        pytest.raises(StoreError),
        transaction(repository, lambda task, *_: tasks.append(task), wait=0.6),
    ):
        pass
    assert set(tasks) == {"Waiting for another write"}


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_no_child_process_or_open_file_is_left(memory):
    def use(name):
        imported(memory, session(name, f"I prefer {name} tea."))
        memory.dream()
        assert memory.search("tea") and memory.claims() and memory.log() and memory.diff().files
        with pytest.raises(StoreError):
            memory.log(path="../outside")

    def open_resources():
        with open(f"/proc/self/task/{os.getpid()}/children") as children:  # noqa: PTH123
            return set(children.read().split()), len(os.listdir("/proc/self/fd"))  # noqa: PTH208

    children = open_resources()[0]
    use("green")
    files = open_resources()[1]
    use("black")
    assert open_resources()[0] <= children
    assert open_resources()[1] <= files
