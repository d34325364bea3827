"""What was undone, edited away or moved stays that way, whichever side's history a purge has rewritten."""

from clones import files_of, objects_of, published, sync_cut_short
from support import edit, git, imported, session

MINE = "knowledge/mine.md"
TURNS = ("My code word is Zanzibarite.", "I hide in Quarrington.")
REVERTED = ("wrong note", "wrong import", "wrong turn", "old line", "scrap", "doomed", "nadia.md", "tom.md")


def write(memory):
    """Nearly every file holds something that will be forgotten."""
    secrets = "Zanzibarite, Quarrington"
    imported(memory, session("s1", *TURNS))
    memory.remember("Nadia rows", subject="Nadia")
    memory.remember(f"Nadia knows {secrets}", subject="Nadia")
    memory.remember("Tomas swims", subject="Tomas")
    memory.remember("Tom cooks", subject="Tom")
    (memory.path / MINE).write_text(f"# Mine\n\nThe old line on {secrets}.\n", "utf-8")
    (memory.path / "knowledge/bits.md").write_text(f"A scrap on {secrets}.\n", "utf-8")
    (memory.path / "knowledge/rules/mine.dl").write_text(f"% {secrets}\ndoomed(1).\n", "utf-8")
    memory.remember("Wrong note")
    imported(memory, session("s2", f"Wrong import on {secrets}."))
    imported(memory, session("s1", *TURNS, "Wrong turn."))


def revert(memory):
    for _ in range(3):
        memory.undo()
    edit(memory.path / MINE, "old line", "new line")
    (memory.path / "knowledge/bits.md").unlink()
    memory.remove_rules("mine")
    memory.rename("Nadia", "Nadia Karim")
    memory.merge("Tom", "Tomas")


def assert_reverted(memory, *purged):
    files = {path: text for path, text in files_of(memory).items() if path != "AGENTS.md"}
    everything = "\n".join((*files, *files.values())).lower()
    assert [words for words in REVERTED if words in everything] == []
    assert files[MINE].count("new line") == 1
    assert {"Nadia rows", "Tomas swims", "Tom cooks"} <= {claim.text for claim in memory.claims()}
    assert (memory.status().conflicts, memory.lint().findings) == ((), ())
    caches = [file.read_bytes().lower() for file in memory.path.glob(".brain/**/*") if file.is_file()]
    stored = b"".join((objects_of(memory.path), *caches))
    assert [word for word in purged if word.lower().encode() in stored] == []


def test_one_machine_receives_nothing_after_its_own_purge(memory):
    memory.remember("Blue heron secret")
    memory.remember("Wrong note")
    published(memory, 0)
    old = git(memory.path, "rev-list", "HEAD").split()
    memory.undo()
    purged = memory.forget(text="blue heron", purge=True).commit
    assert not any(commit.encode() in objects_of(memory.path) for commit in old[:2])
    result = memory.sync()
    assert (result.commit, result.received, result.replaced) == (purged, False, ("remote",))
    assert memory.claims() == []


def test_two_purges_and_a_kill_bring_back_nothing_that_a_clone_reverted(memory):
    _, other = published(memory)
    imported(memory, session("s0", "Zanzibarite is a word."))
    memory.forget(text="Zanzibarite", purge=True)
    write(other)
    other.sync()
    # All that `other` wrote is carried over as one commit, and is then rewritten in its own history too.
    sync_cut_short(memory)
    memory.remember("Eve sings", subject="Eve")
    memory.sync()
    revert(other)
    other.forget(text="Quarrington", purge=True)
    assert other.sync().replaced == ("local", "remote")
    assert not memory.sync().sent
    assert "Eve sings" in [claim.text for claim in other.claims()]
    for clone in (memory, other):
        assert_reverted(clone, "Zanzibarite", "Quarrington")
