"""Without a purge the history still has the text, but no view, queue or copy shows it."""

import re
import shutil

import pytest
from clones import objects_of
from host_logs import hook, write_log
from in_process import brain
from support import git, imported, session

from brain import Memory
from brain.store import capture_queue
from brain.store.git import Git
from brain.store.paths import state_folder
from brain.wiki.tree import Tree
from sandbox.exploring.patches import committed_patch

MARKERS = re.compile("quillon|vesper|sesame|pottery|lunch|tarragon", re.IGNORECASE)


@pytest.fixture(scope="module")
def before(tmp_path_factory, module_home):
    with Memory.create(tmp_path_factory.mktemp("before") / "full") as memory:
        imported(
            memory,
            session("work", "I work at Quillon Vesperine. I live in Ghent.", title="About Quillon Vesperine"),
            session("food", "I'm allergic to sesame. I like pottery.", title="Lunch"),
        )
        memory.dream()
        # The commit's subject is cut off inside the phrase.
        memory.remember("It pays well", subject=f"{'x' * 25} Quillon Vesperine and sons")
        memory.remember("Bo grows tarragon", subject="Bo", facts=["grows(bo, tarragon)"])
        memory.remember("Bo keeps bees", subject="Bo", facts=["keeps(bo, bees)"])
    return memory.path


def forget_all(memory, **options):
    memory.forget(next(claim.id for claim in memory.claims() if "tarragon" in claim.text))
    memory.forget(session="food")
    return memory.forget(text="Quillon Vesperine", **options)


def test_no_view_of_the_history_shows_it(before, copy_of, tmp_path):
    memory = copy_of(before)
    last = memory.log()[0]
    forget_all(memory)
    log = memory.log()
    shown = [log, memory.changes(last.commit), memory.timeline("bo", known_at=last.commit)]
    with Git(memory.path) as repository, Tree.at_head(repository) as tree:
        for entry in log:
            shown += (memory.diff(entry.commit), committed_patch(tree, entry.commit, ""))
    with pytest.warns(UserWarning, match="nothing defines grows"):
        assert memory.query("grows(X, Y)", known_at=last.commit) == []
    assert memory.query("keeps(X, Y)", known_at=last.commit) == [{"X": "bo", "Y": "bees"}]
    assert "+- Bo keeps bees" in memory.diff(last.commit).patch
    assert "I work at [forgotten]. I live in Ghent." in repr(shown)
    shown.append(memory.undo(last.commit))
    assert brain("--memory", memory.path, "view", "--export", tmp_path / "site").returncode == 0
    shown += (file.read_text("utf-8") for file in (tmp_path / "site").rglob("*.html"))
    assert MARKERS.findall(repr(shown)) == []
    assert b"tarragon" in objects_of(memory.path)


@pytest.mark.parametrize("committed", [False, True])
def test_copies_under_other_names_lose_it_too(before, copy_of, committed):
    memory = copy_of(before)
    root = memory.path
    (root / ".git/info/exclude").write_text(".stversions\n")
    for file in [file for top in ("sessions", "knowledge", "notes") for file in (root / top).rglob("*.md")]:
        if "xxx" not in file.name:
            shutil.copy(file, file.with_stem(f"{file.stem} (conflicted copy)"))
            kept = root / ".stversions" / file.relative_to(root).with_stem(f"{file.stem}~20260303")
            kept.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, kept)
    (root / "todo.txt").write_text("Ring Quillon Vesperine.\n")
    if committed:
        git(root, "add", "-A")
        git(root, "commit", "-m", "Copies")
    plan = memory.forget(text="Quillon Vesperine", dry_run=True)
    assert "Ring Quillon Vesperine." in [line.text for line in plan.own_lines]
    forget_all(memory, purge=True)
    files = (file for file in root.rglob("*") if file.is_file())
    assert [file for file in files if MARKERS.search(file.read_text("latin-1"))] == []
    assert MARKERS.findall(objects_of(root).decode("latin-1")) == []
    assert "Ghent" in (root / "sessions/2026/03/work/transcript (conflicted copy).md").read_text()
    assert (root / "todo.txt").read_text() == "Ring [forgotten].\n"


def test_the_queue_neither_keeps_nor_shows_it(memory, tmp_path):
    (folder := tmp_path / "shop").mkdir()
    forgotten_log = write_log(tmp_path, "a", str(folder), "Draft my letter about sesame.")
    capture_queue.add(memory.path, forgotten_log, str(folder))
    memory.forget(session="a")
    memory.forget(text="Quillon")
    capture_queue.add(memory.path, forgotten_log, str(folder))
    assert capture_queue.list_all(memory.path) == list(state_folder().glob("captures/*/*")) == []
    for log in (
        shutil.copy(forgotten_log, tmp_path / "moved.jsonl"),
        write_log(tmp_path, "b", str(folder), "Is Quillon gone?"),
    ):
        capture_queue.add(memory.path, log, str(folder))
    output = hook(memory, "session-start", folder)
    assert "Is [forgotten] gone?" in output
    assert MARKERS.findall(output) == []


def test_an_import_keeps_another_session_that_has_a_forgotten_id(memory):
    old, new = session("1", "I like sesame."), session("1", "Mara is due", started="2026-03-09T10:00:00Z")
    imported(memory, old)
    memory.forget(session="1")
    assert imported(memory, old, session("1", "The same chat, going on after a cut.")).commit is None
    assert imported(memory, new).added == 1
    assert imported(memory, old, new).commit is None
    (kept,) = memory.path.glob("sessions/*/*/1-*")
    memory.forget(session=kept.name)
    assert imported(memory, old, new).commit is None
