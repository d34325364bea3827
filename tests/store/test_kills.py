"""A write that is killed leaves the old state or the new, and the next command recovers."""

import json
import os
import shutil

import pytest
from in_process import brain
from support import git, imported, session

from brain import BrainError, Memory, NotFoundError
from brain.search.state import FOLDER

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="the driver forks")

KILLED = -9
FIRST = session("s1", "I prefer green tea in the morning.")
GROWN = session("s1", "I prefer green tea in the morning.", ("assistant", "Noted."))
SECOND = session("s2", "I decided to move to Lisbon in May.")
TRANSCRIPT = "sessions/2026/03/s1/transcript.md"
BEFORE_THE_FILES = "git diff-tree"
GIT_READS = {"git rev-parse", "git cat-file", "git diff-tree", "git log"}


@pytest.fixture
def file(memory, tmp_path):
    imported(memory, FIRST)
    path = tmp_path / "more.json"
    path.write_text(json.dumps([GROWN, SECOND]))
    return path


def tree_of(root):
    return git(root, "rev-parse", "HEAD^{tree}")


def assert_consistent(root):
    assert git(root, "status", "--porcelain") == ""
    assert git(root, "fsck", "--no-dangling") == ""


def kill_points(run, how, *, reads=True):
    """Killing Brain alone differs from killing its group only when it has just started a Git that writes."""
    moments = [(moment, name) for moment, name in enumerate(run["moments"]) if reads or name not in GIT_READS]
    if how == "group":
        return moments
    return [(moment, name) for moment, name in moments if name.startswith("git ") and name not in GIT_READS]


def append(file, text):
    file.write_text(file.read_text() + text)


# A Dream commits through the same Git commands as an import, so only the import is tried with orphans,
# and during reads.
@pytest.mark.parametrize(("operation", "how"), [("import", "alone"), ("import", "group"), ("dream", "group")])
def test_a_kill_at_every_moment(memory, file, interrupt, tmp_path, operation, how):
    whole = shutil.copytree(memory.path, tmp_path / "whole")
    run = interrupt(operation, whole, file=file)
    assert run["status"] == 0
    states = {tree_of(path): Memory.open(path).status() for path in (memory.path, whole)}
    seen, new = [], tree_of(whole)
    for moment, name in kill_points(run, how, reads=operation == "import"):
        root = shutil.copytree(memory.path, tmp_path / f"killed-{moment}")
        assert interrupt(operation, root, file=file, moment=moment, how=how)["status"] == KILLED, name
        if moment % 2:
            shutil.rmtree(root / ".brain")
        status = Memory.open(root).status()
        seen.append(tree_of(root))
        expected = states[seen[-1]]
        assert (status.sessions, status.waiting, status.claims, status.edited) == (
            (expected.sessions, expected.waiting, expected.claims, 0)
        ), name
        assert_consistent(root)
        if name.startswith(("git fast-import", "git update", "replace .")):
            assert interrupt(operation, root, file=file)["status"] == 0, name
            assert tree_of(root) == new, name
    assert len(set(seen)) == 2
    assert seen == sorted(seen, key=list(states).index)


@pytest.mark.parametrize("how", ["alone", "group"])
def test_a_kill_at_every_moment_of_init(interrupt, tmp_path, how):
    whole, outcomes = tmp_path / "whole", set()
    run = interrupt("init", whole)
    new = tree_of(whole)
    for moment, name in kill_points(run, how):
        root = tmp_path / f"killed-{moment}"
        assert interrupt("init", root, moment=moment, how=how)["status"] == KILLED, name
        try:
            assert Memory.open(root).status().edited == 0
            outcomes.add("new")
        except NotFoundError:
            Memory.create(root)
            outcomes.add("old")
        assert tree_of(root) == new, name
        assert_consistent(root)
    assert outcomes == {"old", "new"}


def test_init_again_finishes_a_killed_init(interrupt, tmp_path):
    interrupt("init", tmp_path / "m", moment="replace brain.toml")
    with pytest.raises(BrainError, match="already a memory"):
        Memory.create(tmp_path / "m")
    assert_consistent(tmp_path / "m")


@pytest.mark.parametrize(
    "moment", ["git update-index", "git write-tree", "git commit-tree", "git update-ref"]
)
def test_a_kill_while_a_persons_edit_is_committed(memory, file, interrupt, moment):
    append(memory.path / "instructions.md", "Be brief.\n")
    assert interrupt("import", memory.path, file=file, moment=moment)["status"] == KILLED
    assert memory.import_paths([file]).added == 1
    assert "Be brief." in git(memory.path, "show", "HEAD:instructions.md")
    assert_consistent(memory.path)


@pytest.mark.parametrize("moment", [BEFORE_THE_FILES, "git update-index"])
def test_an_edit_between_the_kill_and_the_recovery_survives(memory, file, interrupt, moment):
    assert interrupt("import", memory.path, file=file, moment=moment)["status"] == KILLED
    append(memory.path / TRANSCRIPT, "\nMy own remark.\n")
    append(memory.path / "instructions.md", "Be brief.\n")
    again = memory.import_paths([file])
    assert (again.added, again.updated) == (0, 0)
    text = git(memory.path, "show", f"HEAD:{TRANSCRIPT}")
    assert (text.count("My own remark."), text.count("## t2")) == (1, 1)
    assert "Be brief." in git(memory.path, "show", "HEAD:instructions.md")
    assert memory.lint().ok
    assert_consistent(memory.path)


def test_an_edit_to_a_note_that_a_killed_dream_was_about_to_write(memory, interrupt):
    imported(memory, FIRST)
    memory.dream()
    [note] = memory.path.glob("notes/*/*.md")
    imported(memory, session("s3", "I prefer black tea in the evening."))
    assert interrupt("dream", memory.path, moment=BEFORE_THE_FILES)["status"] == KILLED
    append(note, "\nMy own remark.\n")
    assert memory.status().waiting == 0
    assert all(words in note.read_text() for words in ("green tea", "black tea", "My own remark."))


def test_locks_left_by_a_killed_git_are_cleared(memory, file, interrupt):
    interrupt("import", memory.path, file=file, moment=BEFORE_THE_FILES)
    for name in ("index.lock", "HEAD.lock", "refs/heads/main.lock"):
        (memory.path / ".git" / name).touch()
        os.utime(memory.path / ".git" / name, (1, 1))
    assert json.loads(brain("--memory", memory.path, "status", "--json").stdout)["sessions"] == 2
    assert memory.remember("The shed key is with Ola").commit
    assert_consistent(memory.path)


def test_a_kill_while_indexing_leaves_search_right(memory, file, interrupt):
    memory.search("tea")
    memory.import_paths([file])
    assert interrupt("search", memory.path, moment=f"remove .brain/{FOLDER}/state.json")["status"] == KILLED
    assert [hit.session for hit in memory.search("Lisbon")] == ["s2"]
