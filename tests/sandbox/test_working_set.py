"""The working set, with a memory on this machine as its source."""

import json
import shutil

import pytest
from histories import POTTERY, fill
from in_process import brain, copy_of
from support import edit, git, imported, open_workspace, session

from brain import Memory, UsageError
from brain.errors import FormatError, NotFoundError
from brain.ops.copy_registry import MANIFEST, CopyOrigin
from sandbox.workset import client
from sandbox.workset.client import Folder
from sandbox.workset.delivery import Delivery, File
from sandbox.workset.local import LocalSource


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    with Memory.create(tmp_path_factory.mktemp("original") / "memory") as memory:
        fill(memory)
        return memory.path


@pytest.fixture
def memory(original, tmp_path):
    with copy_of(original, tmp_path) as copy:
        yield copy


@pytest.fixture
def work(memory, tmp_path):
    init(memory, tmp_path / "work")
    return tmp_path / "work"


def init(memory, folder, budget=100_000):
    return client.create(CopyOrigin(str(folder), memory=str(memory.path)), budget)


def fetch(memory, folder, *names, budget=100_000):
    return Folder(folder).exchange(
        lambda held: LocalSource(open_workspace(memory)).fetch(names, budget, held)
    )


def files(folder):
    found = (file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file())
    return {path: (folder / path).read_bytes() for path in found if not path.startswith(".")}


def test_a_new_set_is_the_wiki_at_its_own_paths_without_transcripts(memory, work):
    held, whole = files(work), files(memory.path)
    guide = held.pop("AGENTS.md")
    assert guide.endswith(whole["AGENTS.md"][-1000:]) and b"git log" not in guide
    index = held.pop("INDEX.md").decode()
    assert "knowledge/entities/owner.md" in index and str(memory.path) not in index
    assert held.items() <= whole.items()
    assert {path.split("/")[0] for path in held} == {"knowledge", "notes", "sessions"}
    assert not [path for path in held if path.endswith(("transcript.md", "brain.toml"))]
    assert work.stat().st_mode & 0o077 == 0


def test_a_small_budget_keeps_the_best_and_the_newest(memory, tmp_path):
    days = range(1, 29)
    imported(memory, *(session(f"n{n}", "word " * 100, started=f"2026-06-{n:02}T09:00:00Z") for n in days))
    update = init(memory, tmp_path / "work", 3000)
    held = files(tmp_path / "work")
    assert 9000 < update.bytes == sum(map(len, held.values())) <= 12_000
    assert {"knowledge/entities/owner.md", "sessions/2026/06/n28/transcript.md"} <= held.keys()
    assert "sessions/2026/06/n1/transcript.md" not in held
    with pytest.raises(UsageError, match="does not hold AGENTS"):
        init(memory, tmp_path / "tiny", 300)
    assert not (tmp_path / "tiny").exists()


def test_a_page_arrives_with_the_sessions_that_it_cites_in_batches(memory, work):
    page = (work / "knowledge/entities/owner.md").read_text()
    cited = {path for path in files(memory.path) if path.endswith("transcript.md") and path in page}
    assert len(cited) > 1
    first = fetch(memory, work, "Owner", "nobody", budget=60)
    assert first.left and first.missing == ["nobody"]
    second = fetch(memory, work, "Owner")
    assert not second.left and set(first.added) | set(second.added) == cited


@pytest.mark.parametrize("name", ["pottery", "pottery#t2", POTTERY, f"{POTTERY}#t1", "sessions/2026/02/"])
def test_a_session_is_fetched_by_its_id_path_turn_or_folder(memory, work, name):
    assert POTTERY in fetch(memory, work, name).added


def test_a_refresh_brings_changes_and_removes_deleted_files(memory, work):
    page = memory.remember("Wombats dig.", subject="Wombat").files[0]
    fetch(memory, work, "wombat")
    (work / "mine.md").write_text("An agent's own notes on a Wombat.")
    memory.undo()
    memory.remember("I take my tea black.", subject="Owner")
    update = fetch(memory, work)
    assert page in update.removed and "knowledge/entities/owner.md" in update.updated
    assert [path for path, data in files(work).items() if b"ombat" in data] == ["mine.md"]
    assert "ombat" not in (work / MANIFEST).read_text()
    assert not [folder for folder in work.glob("sessions/*/*/*") if not any(folder.iterdir())]
    again = fetch(memory, work)
    assert (again.added, again.updated, again.removed) == ([], [], [])


def test_hand_edits_of_the_memory_arrive_and_edits_of_a_copy_are_undone(memory, work):
    page, summary = "knowledge/entities/owner.md", "sessions/2026/02/pottery/summary.md"
    (memory.path / page).write_text((memory.path / page).read_text() + "\nI also sing.\n")
    edit(work / summary, "pottery", "poetry")
    (work / "INDEX.md").unlink()
    assert set(fetch(memory, work).updated) == {page, summary, "INDEX.md"}
    assert all((work / path).read_bytes() == (memory.path / path).read_bytes() for path in (page, summary))


def test_recall_finds_what_is_not_in_the_set_and_brings_it(memory, work):
    assert not any(b"Delft" in data for path, data in files(work).items() if "pottery" not in path)
    done = brain("recall", "kiln workshop zeppelin", "--json", cwd=work / "knowledge")
    result = json.loads(done.stdout)
    assert "kiln workshop in Delft" in result["text"] and result["engine"] == "offline"
    assert "Nowhere in the memory: zeppelin." in result["text"]
    assert POTTERY in result["added"] and b"Delft" in (work / POTTERY).read_bytes()
    assert "sessions/2026/03/sesame/transcript.md" not in files(work)
    assert "Delft" in brain("search", "kiln", cwd=work).stdout


def test_other_files_are_never_written_over(memory, work, tmp_path):
    (tmp_path / "project").mkdir()
    (tmp_path / "project/AGENTS.md").write_text("mine")
    with pytest.raises(UsageError, match="holds other files"):
        init(memory, tmp_path / "project")
    with pytest.raises(UsageError, match="inside the memory"):
        init(memory, memory.path / "work")
    (work / POTTERY).write_text("mine")
    with pytest.raises(UsageError, match="is not Brain's"):
        fetch(memory, work, "pottery")
    assert (work / POTTERY).read_text() == (tmp_path / "project/AGENTS.md").read_text() == "mine"


@pytest.mark.parametrize("path", ["../out.md", "notes/../../out.md", "notes/..\\..\\out.md", ".git/config"])
def test_neither_a_source_nor_a_manifest_reaches_outside(work, path):
    with pytest.raises(FormatError, match="not a path of a memory"):
        Folder(work).exchange(lambda held: Delivery("", {path: File("1", b"x")}))
    (work / MANIFEST).write_text(json.dumps({"files": {path: ["1", 1, 1]}}))
    with pytest.raises(FormatError, match="damaged"):
        Folder(work).exchange(lambda held: Delivery("", gone=list(held)))
    assert not (work.parent / "out.md").exists()


def test_nothing_is_written_through_a_symlink(memory, work, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    shutil.rmtree(work / "sessions")
    (work / "sessions").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(UsageError, match="symlink"):
        fetch(memory, work, "pottery")
    assert not any((tmp_path / "elsewhere").iterdir())


def test_a_folder_does_not_choose_its_own_source(memory, work, tmp_path):
    moved = work.rename(tmp_path / "moved")
    with pytest.raises(NotFoundError, match="source is unknown"):
        client.origin_at(moved)
    assert init(memory, moved).added == []
    assert client.origin_at(moved / "notes").memory == str(memory.path)


def test_it_stays_out_of_a_repository_that_it_lies_in(memory, work):
    git(work.parent, "init", "-q")
    assert "work" not in git(work.parent, "status", "--porcelain", "--untracked-files=all")
