"""Setting up a remote, refusing unsafe content from it, and connection errors."""

import json
import socket
import stat
import sys

import pytest
from clones import files_of, published
from support import brain, edit, git

from brain import Memory
from brain.errors import BrainError, NotFoundError, RefusedError, StoreError, UsageError
from brain.ops.importing import captures
from brain.store import remote
from brain.store.git import Git


def test_first_use_and_a_second_machine(memory, tmp_path):
    git(tmp_path, "init", "--bare", "--initial-branch=trunk", "hub.git")
    with pytest.raises(BrainError, match="no remote yet"):
        memory.sync()
    first = brain("--memory", memory.path, "sync", "hub.git", "--json", cwd=tmp_path)
    assert json.loads(first.stdout)["sent"]
    git(tmp_path, "clone", "hub.git", "second")
    second = Memory.open(tmp_path / "second")
    second.remember("I like tea")
    assert second.sync().sent
    assert stat.S_IMODE(second.path.stat().st_mode) == 0o700
    assert (memory.sync().commit, files_of(memory)) == (
        git(second.path, "rev-parse", "HEAD"),
        files_of(second),
    )


def test_what_a_remote_must_not_bring(memory, tmp_path):
    hub, other = published(memory)
    start, files = git(memory.path, "rev-parse", "HEAD"), files_of(memory)

    def link():
        (other.path / "outside").symlink_to(tmp_path)

    def cache():
        (other.path / ".Brain").mkdir(exist_ok=True)
        (other.path / ".Brain/spent.json").write_text("{}")

    def newer():
        edit(other.path / "brain.toml", "format = 1", "format = 2")

    for change, cause in ((link, "symlink"), (cache, "bad-path"), (newer, "Upgrade Brain")):
        change()
        git(other.path, "add", "--force", "--", ".", ":!.brain")
        git(other.path, "commit", "-m", "Change")
        git(other.path, "push", "--force", "origin", "HEAD")
        with pytest.raises(BrainError, match=cause):
            memory.sync()
        assert (git(memory.path, "rev-parse", "HEAD"), files_of(memory)) == (start, files)
        git(other.path, "reset", "--hard", start)
    git(other.path, "push", "--force", "origin", "HEAD")
    with pytest.raises(BrainError, match="another memory"):
        Memory.create(tmp_path / "unrelated", owner="Eve").sync(str(hub))
    (memory.path / "outside.md").symlink_to(tmp_path)
    with pytest.raises(RefusedError, match="Remove it here"):
        memory.sync()


def test_a_remote_that_moves_is_tried_again_without_the_lock(memory):
    _, other = published(memory)
    memory.remember("I like tea")
    stages = []

    def push_meanwhile(task, done, total):
        if task in ("Fetching", "Sending"):
            stages.append(task)
            with Git(memory.path) as repository:
                assert not captures.is_locked(repository)
            if len(stages) == 2:
                other.remember("I like rowing")
                other.sync()

    assert Memory.open(memory.path, progress=push_meanwhile).sync().sent
    assert (len(stages), len(memory.claims())) == (4, 2)


def test_an_address_is_text_and_its_password_is_not_shown(memory, monkeypatch):
    with pytest.raises(UsageError):
        memory.sync("--upload-pack=touch x")
    with pytest.raises(NotFoundError, match="nor a folder"):
        memory.sync("~no-such-user/hub.git")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(StoreError, match=r"127\.0\.0\.1") as failure:
            memory.sync(f"http://ann:hunter2@127.0.0.1:{closed.getsockname()[1]}/memory.git")
    assert "hunter2" not in str(failure.value)
    assert git(memory.path, "remote") == ""


def test_the_users_ssh_is_used_and_cannot_hang(memory, monkeypatch):
    monkeypatch.setenv("GIT_SSH_COMMAND", f"{sys.executable} -c 'import time; time.sleep(60)'")
    monkeypatch.setenv("GIT_SSH_VARIANT", "simple")
    monkeypatch.setattr(remote, "_SILENT_SECONDS", 0.3)
    with pytest.raises(StoreError, match="did not respond"):
        memory.sync("host.invalid:memory.git")
