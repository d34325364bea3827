"""Brain behaves the same under any Git configuration, environment or locale."""

import json
import os
import subprocess
import sys

import pytest
from support import brain, edit, git, imported, session

from brain import BrainError, FormatError, Memory, StoreError

TEA = session("s1", "I prefer green tea.", "Two lines:\nalways $Id$ loose leaf.")
HOOKS = ("pre-commit", "commit-msg", "post-commit", "reference-transaction", "post-index-change", "fsmonitor")


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def work(memory):
    """An import, a Dream, a hand edit with CRLF, and a write after it."""
    imported(memory, TEA)
    memory.dream()
    (memory.path / "notes" / "mine.md").write_bytes(b"# Mine\r\n\r\n$Id: x $ stays\r\n")
    edit(memory.path / "instructions.md", "#", "# My")
    assert memory.status().edited == 2
    memory.set_policy("page_claims", 30)
    assert memory.lint().ok and memory.search("tea") and memory.diff().patch
    return [entry.operation for entry in memory.log()], memory.diff("HEAD").files, content_of(memory)


def content_of(memory):
    files = files_in(memory.path).items()
    named = {path.relative_to(memory.path).as_posix(): data for path, data in files}
    return {name: data for name, data in named.items() if not name.startswith((".git/", ".brain/"))}


def hostile(folder, marker):
    script = folder / "script"
    for path in (script, *(folder / "hooks" / hook for hook in HOOKS)):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\ntouch '{marker}'\nexit 1\n")
        path.chmod(0o755)
    (folder / "ignore").write_text("*.md\n")
    (folder / "attributes").write_text("* text eol=crlf filter=bad diff=bad ident\n")
    return f"""
[core]
hooksPath = {folder}/hooks
fsmonitor = {script}
autocrlf = true
safecrlf = true
ignoreStat = true
excludesFile = {folder}/ignore
attributesFile = {folder}/attributes
[commit]
gpgSign = true
template = {folder}/ignore
[gpg]
program = {script}
[init]
templateDir = {folder}
defaultBranch = trunk
[filter "bad"]
clean = {script}
smudge = {script}
required = true
[diff]
external = {script}
noprefix = true
[diff "bad"]
textconv = {script}
[user]
useConfigOnly = true
[status]
showUntrackedFiles = no
[color]
ui = always
[grep]
patternType = fixed
[i18n]
commitEncoding = ISO-8859-1
logOutputEncoding = UTF-16
"""


def test_hostile_global_and_local_settings_change_nothing(memory, tmp_path, home):
    expected, marker = work(memory), tmp_path / "ran"
    (home / ".gitconfig").write_text(hostile(tmp_path / "global", marker))
    other = Memory.create(tmp_path / "other")
    config = other.path / ".git" / "config"
    plain = config.read_text()
    settings = hostile(tmp_path / "local", marker)
    (tmp_path / "local" / "hooks").rename(other.path / ".git" / "hooks")
    config.write_text(plain + settings.replace(f"{tmp_path}/local/hooks", ".git/hooks"))
    with (other.path / ".git" / "info" / "attributes").open("a") as attributes:
        attributes.write("* text filter=bad diff=bad ident\n")
    assert work(other) == expected
    assert not marker.exists()
    config.write_text(plain)
    (home / ".gitconfig").unlink()
    assert git(other.path, "rev-parse", "HEAD^{tree}") == git(memory.path, "rev-parse", "HEAD^{tree}")


def test_the_repository_around_a_memory_is_untouched_even_if_variables_name_it(tmp_path, monkeypatch):
    git(tmp_path, "init")
    git(tmp_path, "commit", "--allow-empty", "-m", "Outer")
    before = files_in(tmp_path / ".git")
    for name, path in {"DIR": ".git", "INDEX_FILE": ".git/index", "OBJECT_DIRECTORY": ".git/objects"}.items():
        monkeypatch.setenv(f"GIT_{name}", str(tmp_path / path))
    monkeypatch.setenv("GIT_WORK_TREE", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    assert "dream" in work(Memory.create("docs/memory"))[0]
    assert files_in(tmp_path / ".git") == before


@pytest.mark.parametrize(
    ("identity", "owner", "author"),
    [
        ("[user]\nname = Zoë Q\nemail = z@example.invalid\n", "Nadia", "Zoë Q <z@example.invalid>"),
        ("", "Nadia", "Nadia <owner@localhost>"),
        ("", None, "Owner <owner@localhost>"),
        ("", "<.>", "Owner <owner@localhost>"),
    ],
)
def test_a_persons_edits_are_committed_first_as_theirs(tmp_path, home, identity, owner, author):
    (home / ".gitconfig").write_text(identity, encoding="utf-8")
    memory = Memory.create(tmp_path / "m", owner=owner)
    (memory.path / "instructions.md").write_text("Be brief.\n")
    (memory.path / "plans.md").write_text("Mine.\n")
    (memory.path / "AGENTS.md").unlink()
    imported(memory, TEA)
    assert [entry.operation for entry in memory.log()] == ["import", "edit", "init"]
    assert git(memory.path, "log", "-2", "--format=%an <%ae>").splitlines() == [
        "Brain <brain@localhost>",
        author,
    ]
    assert memory.diff("HEAD~1").files == ("AGENTS.md", "instructions.md", "plans.md")


def test_a_plain_clone_is_the_whole_memory(memory, tmp_path):
    work(memory)
    for autocrlf in ("false", "true"):
        git(tmp_path, "clone", "-c", f"core.autocrlf={autocrlf}", memory.path, autocrlf)
        clone = Memory.open(tmp_path / autocrlf)
        assert content_of(clone) == content_of(memory)
        assert (clone.claims(), clone.search("tea")) == (memory.claims(), memory.search("tea"))
        assert imported(clone, TEA).commit is None
        assert clone.dream().commit is None
        assert clone.remember("The shed key is with Ola").commit
        assert git(clone.path, "status", "--porcelain") == ""


def test_a_linked_work_tree_is_a_memory(memory, tmp_path):
    git(memory.path, "worktree", "add", tmp_path / "linked")
    assert imported(Memory.open(tmp_path / "linked"), TEA).added == 1
    assert memory.status().sessions == 0
    assert git(tmp_path / "linked", "status", "--porcelain") == ""


def test_reads_follow_a_checkout_and_a_reset(memory):
    imported(memory, TEA)
    imported(memory, session("s2", "Lisbon is hilly."))
    assert memory.search("Lisbon")
    git(memory.path, "checkout", "HEAD~1")
    assert (memory.status().sessions, memory.search("Lisbon")) == (1, [])
    with pytest.raises(StoreError, match="not on a branch"):
        memory.remember("This would be lost")
    git(memory.path, "checkout", "main")
    assert memory.search("Lisbon")
    git(memory.path, "reset", "--hard", "HEAD~1")
    git(memory.path, "reflog", "expire", "--expire=now", "--all")
    git(memory.path, "gc", "--prune=now")
    assert (memory.status().sessions, memory.search("Lisbon")) == (1, [])
    assert imported(memory, session("s2", "Lisbon is hilly.")).added == 1


def test_nothing_is_written_during_a_merge(memory):
    (memory.path / ".git" / "MERGE_HEAD").write_text(git(memory.path, "rev-parse", "HEAD"))
    with pytest.raises(StoreError, match="merge is unfinished"):
        imported(memory, TEA)


@pytest.mark.parametrize("utf8_mode", ["0", "1"])
def test_paths_in_any_script_under_the_c_locale(tmp_path, utf8_mode):
    memory = Memory.create(tmp_path / "память", owner="Zoë")
    file = tmp_path / "会话.json"
    file.write_text(json.dumps(session("Список задач", "Я люблю Москву, Ivan")))
    page = memory.path / memory.remember("Ola keeps the key", subject="购物清单").files[0]
    edit(page, "title: ", 'title: "a "b" ')
    env = os.environ | {"LC_ALL": "C", "PYTHONUTF8": utf8_mode, "PYTHONCOERCECLOCALE": "0"}
    assert brain("--memory", memory.path, "import", file, env=env).stderr == ""
    assert (memory.path / "sessions/2026/03/список-задач/transcript.md").exists()
    assert "Я люблю Москву" in brain("--memory", memory.path, "search", "ivan", env=env).stdout
    assert git(memory.path, "status", "--porcelain") == ""


@pytest.mark.skipif(sys.platform != "linux", reason="needs a file system that takes any name")
def test_a_persons_oddly_named_files_stop_nothing(memory):
    (memory.path / "notes").mkdir()
    for name in (b"caf\xe9.md", b"two\nlines.md", b'"quoted" *.md', "no\xa0break.md".encode()):
        (memory.path / "notes" / os.fsdecode(name)).write_text("Samovar\n")
    (memory.path / "notes" / "link.md").symlink_to(memory.path.parent)
    subprocess.run(["git", "init", "-q", memory.path / "nested"], check=True)
    assert len(memory.search("samovar")) == 2
    assert imported(memory, TEA).added == 1
    assert git(memory.path, "status", "--porcelain") == "?? nested/"
    assert len(memory.search("samovar")) == 2


@pytest.mark.skipif(sys.platform != "linux", reason="needs a file system that takes any name")
def test_a_memory_in_a_folder_whose_name_is_not_text(tmp_path):
    assert "dream" in work(Memory.create(tmp_path / os.fsdecode(b"caf\xe9")))[0]


def test_a_newer_format_is_refused_and_nothing_is_committed(memory):
    head = git(memory.path, "rev-parse", "HEAD")
    edit(memory.path / "brain.toml", "format = 1", "format = 2")
    for use in (lambda: Memory.open(memory.path), lambda: imported(memory, TEA)):
        with pytest.raises(FormatError, match="Upgrade Brain"):
            use()
    assert git(memory.path, "rev-parse", "HEAD") == head


def test_without_git_the_error_says_so(memory, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(BrainError, match="Install Git"):
        memory.status()


def test_packs_do_not_pile_up(memory, monkeypatch):
    monkeypatch.setattr("brain.store.transaction._MAX_PACKS", 4)
    for number in range(8):
        memory.set_policy("page_claims", 100 + number)
    assert len(list(memory.path.glob(".git/objects/pack/*.pack"))) <= 4
    assert git(memory.path, "fsck", "--no-dangling") == ""
