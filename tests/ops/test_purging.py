"""A purge works in each kind of repository, and verifies its own result.

Reftable needs Git 2.45. `CURRENT_GIT_BIN` may name the folder of a newer Git than the one on the PATH.
"""

import os
import re
import shutil

import pytest
from clones import objects_of
from support import git, imported, session

from brain import Memory
from brain.errors import BrainError, StoreError
from brain.ops.erasure import file_scrubbing, purging

MESSAGE = "My therapist is Zorbulon."


@pytest.fixture
def current_git(monkeypatch):
    if folder := os.environ.get("CURRENT_GIT_BIN"):
        monkeypatch.setenv("PATH", folder, prepend=os.pathsep)
    version = tuple(map(int, re.findall(r"\d+", git(".", "version"))[:2]))
    if version < (2, 45):
        pytest.skip("this needs Git 2.45; name its folder in CURRENT_GIT_BIN")


def leftovers(root):
    files = [file for file in root.rglob("*") if file.is_file() and b"zorbulon" in file.read_bytes().lower()]
    return files + ["objects"] * (b"zorbulon" in objects_of(root))


def cloned(memory, *options):
    git(memory.path, "config", "uploadpack.allowFilter", "true")
    folder = memory.path.parent / "clone"
    git(folder.parent, "clone", "--quiet", *options, str(folder))
    return folder


@pytest.mark.parametrize("option", ["--object-format=sha256", "--ref-format=reftable"])
def test_a_purge_works_in_every_format(current_git, memory, option):
    root = memory.path
    shutil.rmtree(root / ".git")
    shutil.rmtree(root / ".brain")
    git(root, "init", "--quiet", option)
    git(root, "add", "-A")
    git(root, "commit", "-m", "Start")
    imported(memory, session("s1", MESSAGE))
    undone = memory.undo(memory.remember("The kettle is blue").commit)
    git(root, "commit", "--allow-empty", "-m", "Ask Zorbulon")
    git(root, "reset", "--hard", "HEAD~1")
    git(root, "branch", "zorbulon")
    git(root, "tag", "-a", "v1", "-m", "Zorbulon")
    git(root, "update-ref", "refs/tool/snapshot", "HEAD^{tree}")
    git(root, "update-ref", "refs/tool/file", "HEAD:sessions/2026/03/s1/transcript.md")
    for text in ("one Zorbulon", "two"):
        (root / "instructions.md").write_text(text)
        git(root, "stash")

    assert memory.forget(text="Zorbulon", purge=True).purged

    assert leftovers(root) == []
    assert "Zorbulon" not in git(root, "reflog", "--all")
    assert [git(root, "show", f"stash@{{{n}}}:instructions.md") for n in (0, 1)] == ["two", "one [forgotten]"]
    assert "[forgotten]" in git(root, "show", "refs/tool/snapshot:sessions/2026/03/s1/transcript.md")
    git(root, "fsck", "--strict")
    undo, remember = memory.log()[1:3]
    assert remember.commit != undone.undone
    assert f"Brain-Undoes: {remember.commit}" in git(root, "show", "-s", undo.commit)


def test_a_partial_clone_is_refused_until_it_is_whole(current_git, memory):
    imported(memory, session("s1", MESSAGE))
    imported(memory, session("s1", MESSAGE, "We met twice."))
    root = cloned(memory, "--filter=blob:none", memory.path.as_uri())
    with Memory.open(root) as clone:
        with pytest.raises(StoreError, match="partial clone") as refusal:
            clone.forget(text="Zorbulon", purge=True)
        assert git(root, "rev-parse", "HEAD") == git(memory.path, "rev-parse", "HEAD")
        git(root, *re.search("`git (.*?)`", str(refusal.value))[1].split())
        clone.forget(text="Zorbulon", purge=True)
    assert leftovers(root) == []
    assert "promisor" not in (root / ".git/config").read_text()
    git(root, "fsck", "--strict")


def test_a_partial_clone_drops_what_another_clone_purged(current_git, memory):
    imported(memory, session("s1", MESSAGE))
    root = cloned(memory, "--filter=blob:none", memory.path.as_uri())
    memory.forget(text="Zorbulon", purge=True)
    with Memory.open(root) as clone:
        assert clone.sync().replaced == ("local",)
    assert leftovers(root) == []


def test_a_clone_that_borrows_objects_is_purged(memory):
    imported(memory, session("s1", MESSAGE))
    root = cloned(memory, "--shared", str(memory.path))
    with Memory.open(root) as clone:
        clone.forget(text="Zorbulon", purge=True)
    assert leftovers(root) == []
    git(root, "fsck", "--strict")


def test_a_new_memory_has_the_usual_formats_whatever_git_prefers(current_git, tmp_path, monkeypatch):
    """The wrapper stands for a Git whose own defaults differ, as those of Git 3 will."""
    wrapper = tmp_path / "bin" / "git"
    wrapper.parent.mkdir()
    defaults = "-c init.defaultObjectFormat=sha256 -c init.defaultRefFormat=reftable"
    wrapper.write_text(f'#!/bin/sh\nexec "{shutil.which("git")}" {defaults} "$@"\n')
    wrapper.chmod(0o700)
    monkeypatch.setenv("PATH", str(wrapper.parent), prepend=os.pathsep)
    with Memory.create(tmp_path / "memory") as made:
        assert git(made.path, "rev-parse", "--show-object-format", "--show-ref-format") == "sha1\nfiles"


def test_no_success_is_reported_while_a_file_holds_the_text(memory):
    root = memory.path
    imported(memory, session("s1", MESSAGE))
    (root / ".git/info/exclude").write_text("/cache/\n*.bundle\n")
    (root / "cache").mkdir()
    files = [root / "cache/recent.json", root / ".git/notes.txt", root / "backup.bundle"]
    for file in files[:2]:
        file.write_text('{"last": "Zorbulon"}')
    git(root, "bundle", "create", "backup.bundle", "HEAD")
    with pytest.raises(BrainError, match="not complete") as failure:
        memory.forget(text="Zorbulon", purge=True)
    for file in files:
        assert file.relative_to(root).as_posix() in str(failure.value)
        file.unlink()
    assert memory.forget(purge=True).purged
    assert leftovers(root) == []


def test_no_success_is_reported_while_an_object_holds_the_text(memory, monkeypatch):
    imported(memory, session("s1", MESSAGE))
    with monkeypatch.context() as patch, pytest.raises(StoreError, match="has kept"):
        patch.setattr(purging, "drop_unreachable", lambda repository: None)
        memory.forget(session="s1", purge=True)
    (memory.path / "plan.md").write_text("Call Quaxley.\n")
    with monkeypatch.context() as patch, pytest.raises(BrainError, match=r"not complete: plan\.md"):
        patch.setattr(file_scrubbing, "scrub_file", lambda scrubber, path, data: data)
        memory.forget(text="Quaxley", purge=True)


@pytest.mark.parametrize("phrase", ["2026-03-02", "assistant"])
def test_a_phrase_that_the_format_also_uses_is_purged(memory, phrase):
    imported(memory, session("s1", f"I like {phrase} a lot.", ("assistant", "Noted.")))
    assert memory.forget(text=phrase, purge=True).purged
    assert f"like {phrase}".encode() not in objects_of(memory.path)
