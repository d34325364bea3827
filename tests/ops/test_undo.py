"""`undo` reverts one write and keeps later ones."""

import pytest
from support import edit, git, imported, session

from brain import BrainError, NotFoundError

TEA = session("s1", "I prefer green tea.")


def tree_of(memory):
    return git(memory.path, "rev-parse", "HEAD^{tree}")


def texts(memory):
    return sorted(claim.text for claim in memory.claims())


def test_repeated_undo_walks_back_through_every_write(memory):
    writes = [
        lambda: imported(memory, TEA),
        memory.dream,
        lambda: imported(memory, session("s1", "I prefer green tea.", "I decided to move to Lisbon.")),
        memory.dream,
        lambda: memory.remember("Ola has the key", subject="Ola"),
        lambda: memory.set_policy("owner", "Nadia"),
    ]
    trees = []
    for write in writes:
        trees.append(tree_of(memory))
        write()
    for tree in reversed(trees):
        assert memory.undo().commit
        assert tree_of(memory) == tree
    with pytest.raises(NotFoundError, match="nothing to undo"):
        memory.undo()
    assert git(memory.path, "status", "--porcelain") == ""


def test_an_undone_dream_can_be_dreamt_again(memory):
    imported(memory, TEA)
    memory.dream()
    dreamt = tree_of(memory)
    memory.undo()
    assert (memory.status().waiting, memory.claims()) == (1, [])
    memory.dream()
    assert tree_of(memory) == dreamt


def test_undoing_an_undo_brings_the_write_back(memory):
    written = memory.remember("Ola has the key").commit
    memory.undo(memory.undo().commit)
    assert texts(memory) == ["Ola has the key"]
    assert memory.undo().undone == written


def test_later_writes_and_edits_are_kept(memory):
    first = memory.remember("Ola has the key", subject="Ola")
    memory.remember("Ola lives upstairs", subject="Ola")
    page = memory.path / first.files[0]
    page.write_text(page.read_text() + "\nMy own remark.\n")
    memory.undo(first.commit[:8])
    assert texts(memory) == ["Ola lives upstairs"]
    assert "My own remark." in page.read_text()
    assert memory.lint().findings == ()
    assert memory.undo(first.commit).commit is None


def test_an_earlier_import_goes_and_a_later_one_stays(memory):
    first = imported(memory, session("s1", "a", title="Earlier"))
    imported(memory, session("s2", "b", title="Later"))
    memory.undo(first.commit)
    index = (memory.path / "sessions/2026/03/index.md").read_text()
    assert "Later" in index and "Earlier" not in index
    assert memory.status().sessions == 1


def test_an_earlier_setting_goes_and_a_later_one_stays(memory):
    first = memory.set_policy("owner", "Nadia")
    memory.set_policy("page_claims", 12)
    memory.undo(first)
    policy = (memory.path / "brain.toml").read_text()
    assert 'owner = ""' in policy and "page_claims = 12" in policy


def test_a_setting_changed_again_is_not_undone(memory):
    first = memory.set_policy("page_claims", 11)
    memory.set_policy("page_claims", 12)
    with pytest.raises(BrainError, match="changed since"):
        memory.undo(first)


@pytest.mark.parametrize("which", [0, 1], ids=["added", "grown"])
def test_an_import_that_was_dreamt_is_not_undone(memory, which):
    imports = [imported(memory, TEA), imported(memory, session("s1", "I prefer green tea.", "ok"))]
    memory.dream()
    before = tree_of(memory)
    with pytest.raises(BrainError, match="Undo that Dream first"):
        memory.undo(imports[which].commit)
    assert tree_of(memory) == before


def test_turns_are_never_taken_from_the_middle(memory):
    commits = [imported(memory, session("s1", *"abc"[:count])).commit for count in (1, 2, 3)]
    with pytest.raises(BrainError, match="changed since"):
        memory.undo(commits[1])


def test_a_persons_edit_is_not_undone(memory):
    written = memory.remember("Ola has the key").commit
    edit(memory.path / "instructions.md", "#", "# My")
    assert memory.undo().undone == written
    assert "# My" in (memory.path / "instructions.md").read_text()
    for entry in memory.log():
        if entry.operation in ("edit", "init"):
            with pytest.raises(BrainError, match="git revert"):
                memory.undo(entry.commit)


def test_a_commit_of_another_history_is_not_undone(memory):
    gone = memory.remember("Ola has the key").commit
    git(memory.path, "reset", "--hard", "HEAD~1")
    with pytest.raises(NotFoundError, match="history"):
        memory.undo(gone)
