"""A project is recognised whatever happens to its checkout, and unrelated folders stay separate."""

import json
import os
import shutil
import time
from dataclasses import replace

import pytest
from clones import published
from host_logs import hook, write_log
from support import git

from brain.errors import UsageError
from brain.formats.transcript import Transcript
from brain.hooks.session_start import start_context
from brain.importers.checkouts import place_of
from brain.ops import copy_registry
from brain.ops.importing import filtering
from brain.ops.projects.identity import Projects
from brain.settings import store_setting

SHOP = "git.example/acme/shop"
RULE = "From now on, never run migrations on production without a backup."


class Disk:
    def __init__(self, root, memory):
        self.root, self.memory, self.logs = root, memory, root / "logs"
        self.logs.mkdir(parents=True)

    def repository(self, name, remote=None):
        folder = self.root / name
        (folder / "src").mkdir(parents=True)
        git(folder, "init")
        if remote:
            git(folder, "remote", "add", "origin", f"https://{remote}.git")
        return folder

    def log(self, name, folder, text=None, **more):
        return write_log(self.logs, name, folder, text or f"Please look at the file {name}.txt.", **more)

    def import_session(self, name, folder, text=None, memory=None, **more):
        """The project that the session gets, or None if it is kept out."""
        (memory or self.memory).import_paths(self.log(name, folder, text, **more), remember=False)
        return projects_of(memory or self.memory).get(name)


def projects_of(memory):
    files = memory.path.glob("sessions/**/transcript.md")
    sessions = (Transcript.parse(file.read_bytes()).session for file in files)
    return {session.id: session.project for session in sessions}


def as_first_release(memory):
    """Remove what the first release did not store: projects.md and the sessions' project aliases."""
    (memory.path / "projects.md").unlink(missing_ok=True)
    for file in memory.path.glob("sessions/**/transcript.md"):
        transcript = Transcript.parse(file.read_bytes())
        file.write_bytes(transcript.to_bytes(replace(transcript.session, project_aliases=())))
    git(memory.path, "commit", "-am", "As released")


@pytest.fixture
def disk(tmp_path, memory):
    return Disk(tmp_path.resolve() / "disk", memory)


def new_remote(folder):
    git(folder, "config", "remote.origin.url", "git@git.example:other/store.git")
    return folder


def move(folder):
    return folder.rename(folder.with_name("elsewhere"))


def delete(folder):
    shutil.rmtree(folder)
    return folder / "src"


def restore(folder):
    copy = shutil.copytree(folder, folder.parent / "disk2" / folder.name)
    shutil.rmtree(folder)
    return copy


@pytest.mark.parametrize("remote", [None, SHOP])
def test_a_project_survives_a_restore_a_new_remote_a_move_and_deletion(disk, remote):
    folder = disk.repository("shop", remote)
    name = disk.import_session("first", folder, RULE)
    disk.memory.dream()
    for change in (restore, new_remote, move, delete):
        folder = change(folder)
        assert disk.import_session(change.__name__, folder) == name
    assert "backup" in start_context(disk.memory.path, str(folder))
    assert [project.name for project in disk.memory.projects()] == [name]
    assert len(disk.memory.sessions(project="other/store")) == 5


@pytest.mark.parametrize("method", ["exclude", "forget"])
@pytest.mark.parametrize("remote", [None, SHOP])
def test_an_excluded_or_forgotten_project_stays_out(disk, remote, method):
    folder = disk.repository("checkout", remote)
    if method == "exclude":
        filtering.exclude((), [remote or str(folder)])
    disk.import_session("first", folder)
    if method == "forget":
        disk.memory.forget(project=remote or str(folder))
    for change in (new_remote, move, delete):
        folder = change(folder)
        assert disk.import_session(change.__name__, folder) is None
    hook(disk.memory, "session-end", folder, disk.log("queued", folder, "The word is pumpkin."))
    assert "pumpkin" not in start_context(disk.memory.path, str(folder))
    assert disk.import_session("other", disk.repository("blog"))
    assert projects_of(disk.memory).keys() == {"other"}
    for file in disk.memory.path.glob("*.md"):
        assert not any(name in file.read_text() for name in ("acme", "other/store", "/checkout", "elsewhere"))


def test_an_exclusion_holds_for_a_checkout_that_no_import_saw_and_can_be_lifted(disk):
    folder = disk.repository("hr", "git.example/acme/payroll")
    filtering.exclude((), [str(folder)])
    folder = move(new_remote(folder))
    assert disk.import_session("excluded", folder) is None
    filtering.include((), [str(folder)])
    assert disk.import_session("admitted", folder)
    filtering.exclude((), ["acme/ledger"])
    assert disk.import_session("gone", disk.root / "ledger/src") is None


def test_what_was_excluded_under_a_released_name_stays_out(disk, home):
    git(home, "init")
    git(home, "remote", "add", "origin", "https://git.example/me/dotfiles")
    (home / "diary").mkdir()
    shop = disk.repository("shop", SHOP)
    (disk.root / "kiln/notes").mkdir(parents=True)
    (disk.root / "kiln/go.mod").touch()
    folders = (home / "diary", shop / "deleted", disk.root / "kiln/notes")
    store_setting("import.exclude_projects", ["git.example/me/dotfiles", *map(str, folders[1:])])
    assert [disk.import_session(folder.name, folder) for folder in folders] == [None] * 3


def test_a_merge_renames_the_project_in_facts(disk):
    old = disk.repository("old")
    disk.import_session("first", old, "From now on, always use Redis for the cache.")
    disk.import_session("second", disk.repository("shop", SHOP))
    disk.memory.dream()
    for file in (*disk.memory.path.glob("knowledge/projects/*.md"), *disk.memory.path.glob("notes/*/*.md")):
        file.write_text(file.read_text().replace(" project=", f' chosen("{old}", cache, redis) project='))
    disk.memory.merge_projects(old, SHOP)
    assert any(f'chosen("{SHOP}", cache, redis)' in claim.facts for claim in disk.memory.claims())
    assert disk.memory.lint().ok


def test_a_removed_worktree_is_known_from_its_repository_or_from_the_hook(disk):
    folder = disk.repository("shop")
    git(folder, "commit", "--allow-empty", "-m", "Start")
    git(folder, "worktree", "add", "../listed")
    name = disk.import_session("first", folder)
    git(folder, "worktree", "add", "../brief")
    hook(disk.memory, "session-end", disk.root / "brief", disk.log("captured", disk.root / "brief"))
    for worktree in ("../listed", "../brief"):
        git(folder, "worktree", "remove", worktree)
    assert (
        disk.import_session("late", disk.root / "listed/src") == name == projects_of(disk.memory)["captured"]
    )


@pytest.mark.parametrize("remotes", [(None, None), (SHOP, None), (None, SHOP), (SHOP, "git.example/b/c")])
def test_repositories_at_one_path_are_two_projects(disk, remotes):
    first = disk.import_session("first", folder := disk.repository("app", remotes[0]))
    shutil.rmtree(folder)
    assert disk.import_session("second", disk.repository("app", remotes[1])) not in (first, None)
    assert projects_of(disk.memory)["first"] == first


def test_an_old_log_goes_to_the_repository_of_its_day(disk):
    folder = disk.repository("app", SHOP)
    os.utime(folder / ".git/description", (1e9, 1e9))
    disk.import_session("first", folder)
    shutil.rmtree(folder)
    folder = disk.repository("app")
    assert disk.import_session("old", folder, day="2010-01-01") == SHOP
    disk.memory.forget(project=SHOP)
    assert disk.import_session("older", folder, day="2009-01-01") is None
    assert disk.import_session("new", folder, day=time.strftime("%Y-%m-%d", time.gmtime(time.time() + 86400)))


def test_copies_of_a_template_and_forks_are_not_joined(disk):
    template = disk.repository("template")
    git(template, "commit", "--allow-empty", "-m", "Start")
    names = {
        disk.import_session(name, shutil.copytree(template, disk.root / name)) for name in ("one", "two")
    }
    fork = disk.repository("fork", "git.example/me/shop")
    git(fork, "remote", "add", "upstream", f"https://{SHOP}")
    names |= {disk.import_session("fork", fork), disk.import_session("shop", disk.repository("shop", SHOP))}
    assert len(names) == 4
    clone = disk.repository("clone", SHOP)
    assert disk.import_session("clone", clone) == SHOP
    assert disk.import_session("spun-off", new_remote(clone)) == "git.example/other/store"
    assert projects_of(disk.memory)["shop"] == SHOP


def test_plain_folders_and_a_home_of_dot_files(disk, home):
    git(home, "init")
    git(home, "remote", "add", "origin", "https://git.example/me/dotfiles")
    for name in ("code/a", "code/b", "kiln/jobs"):
        (home / name).mkdir(parents=True)
    names = [disk.import_session(name.replace("/", "-"), home / name) for name in ("code", "code/a", "kiln")]
    assert names == [str(home / name) for name in ("code", "code/a", "kiln")]
    known = Projects((), [*names, str(home)])
    assert known.at(str(home / "kiln/jobs")) == str(home / "kiln")
    assert known.at(str(home / "code/b")) == str(home / "code/b")
    assert known.at(str(home / "new")) == str(home / "new")
    git(home / "kiln", "init")
    assert disk.import_session("in-git", new_remote(home / "kiln") / "jobs") == str(home / "kiln")


def test_a_released_memory_that_was_split_is_merged(disk):
    folder = disk.repository("shop")
    disk.import_session("first", folder, RULE)
    disk.import_session(
        "second", other := disk.repository("other", SHOP), "From now on, always use Redis for the cache."
    )
    disk.memory.dream()
    as_first_release(disk.memory)
    shutil.rmtree(other)
    git(folder, "remote", "add", "origin", f"https://{SHOP}")
    disk.memory.dream()
    assert set(projects_of(disk.memory).values()) == {SHOP}
    output = start_context(disk.memory.path, str(folder))
    assert "backup" in output
    assert "Redis" in output
    assert len(list(disk.memory.path.glob("knowledge/projects/*.md"))) == 1
    assert disk.memory.lint().ok


def test_logs_that_are_read_again_show_what_a_deleted_checkout_was(disk):
    disk.import_session("first", folder := disk.repository("checkout", SHOP))
    as_first_release(disk.memory)
    assert disk.import_session("second", delete(folder)) == str(folder / "src")
    disk.memory.import_paths(disk.logs, remember=False)
    assert set(projects_of(disk.memory).values()) == {SHOP}


def test_two_machines_agree(disk):
    folder = disk.repository("shop")
    disk.import_session("first", folder, RULE)
    _, other = published(disk.memory)
    disk.import_session("second", disk.repository("laptop/shop", "git.example/other/store"), memory=other)
    disk.import_session("third", new_remote(folder))
    for memory in (disk.memory, other, other, disk.memory):
        memory.sync()
    assert projects_of(disk.memory) == projects_of(other)
    assert set(projects_of(other).values()) == {"git.example/other/store"}


@pytest.mark.parametrize("marker", [0, 1])
def test_unrelated_repositories_at_one_path_on_two_machines_stay_apart(disk, cli, marker):
    _, other = published(disk.memory)
    machines, folder = (disk.memory, other), disk.repository("app")
    disk.import_session("first", folder, RULE)
    disk.memory.dream()
    away = folder.rename(disk.root / "away")
    disk.import_session(
        "second", disk.repository("app"), "From now on, always use Redis for the cache.", memory=other
    )
    other.dream()
    machines[marker].set_private(folder)
    made = cli("--memory", other.path, "sandbox", "init", disk.root / "set", "--project", folder)
    assert made.status == 0
    for memory in (*machines, disk.memory):
        memory.sync()
    names = projects_of(other)
    assert names == projects_of(disk.memory)
    assert names["first"] == str(folder) and names["second"].startswith(f"{folder}~")
    assert all(project.private for project in other.projects())
    assert copy_registry.origin_of(disk.root / "set").project == names["second"]
    assert len(list(other.path.glob("knowledge/projects/*.md"))) == 2 and other.lint().ok

    def pushed_words(memory):
        text = start_context(memory.path, str(folder))
        return {word for word in ("migrations", "Redis") if word in text}

    assert (
        pushed_words(other) == {"Redis"}
        and disk.import_session("third", folder, memory=other) == names["second"]
    )
    shutil.rmtree(folder)
    away.rename(folder)
    assert (
        pushed_words(disk.memory) == {"migrations"}
        and disk.import_session("fourth", folder) == names["first"]
    )


@pytest.mark.parametrize(("first", "purge"), [(0, True), (1, False), (1, True)])
def test_forgetting_a_project_keeps_another_of_its_name_on_another_machine(disk, first, purge):
    _, other = published(disk.memory)
    machines, folder = (disk.memory, other), disk.repository("app")
    disk.import_session("first", folder, RULE)
    disk.memory.dream()
    disk.memory.forget(project=str(folder), purge=purge)
    away = folder.rename(disk.root / "away")
    disk.import_session(
        "second", disk.repository("app"), "From now on, always use Redis for the cache.", memory=other
    )
    other.dream()
    other.set_private(folder)
    machines[first].sync()
    disk.import_session("third", folder, memory=other)
    for memory in (machines[1 - first], *machines, disk.memory):
        memory.sync()
    tomorrow = time.strftime("%Y-%m-%d", time.gmtime(time.time() + 86400))
    name = disk.import_session("fourth", folder, memory=other, day=tomorrow)
    assert name.startswith(f"{folder}~")
    assert projects_of(other) == dict.fromkeys(("second", "third", "fourth"), name)
    assert projects_of(disk.memory) == dict.fromkeys(("second", "third"), name)
    assert "Redis" in start_context(other.path, str(folder))
    for memory in machines:
        assert [(project.name, project.private) for project in memory.projects()] == [(name, True)]
        assert memory.lint().ok
    assert "migrations" not in git(other.path, "log", "-p", "--all")
    shutil.rmtree(folder)
    assert disk.import_session("fifth", away.rename(folder)) is None


@pytest.mark.parametrize(("first", "tie"), [(0, "checkout"), (0, "session"), (1, "session"), (1, "folder")])
def test_forgetting_a_project_holds_for_it_on_another_machine(disk, first, tie):
    _, other = published(disk.memory)
    machines, folder = (disk.memory, other), disk.repository("app")
    if tie == "folder":
        shutil.rmtree(folder / ".git")
    disk.import_session("first", folder)
    disk.memory.forget(project=str(folder))
    if tie != "checkout":
        folder.rename(disk.root / "away")
        disk.repository("app")
    assert disk.import_session("second", folder, memory=other)
    if tie == "session":
        assert disk.import_session("first", folder, memory=other)
    for memory in (machines[first], machines[1 - first], machines[first]):
        memory.sync()
    assert projects_of(other) == projects_of(disk.memory) == {}


def test_one_repository_that_two_clones_import_stays_one_project(disk):
    _, other = published(disk.memory)
    folder = disk.repository("app")
    disk.import_session("first", folder)
    disk.import_session("second", folder, memory=other)
    for memory in (disk.memory, other):
        memory.sync()
    assert projects_of(other) == dict.fromkeys(("first", "second"), str(folder))


def test_a_merge_by_hand_and_its_undoing(disk, cli):
    memory, old, new = disk.memory, disk.repository("old"), disk.repository("shop", SHOP)
    disk.import_session("first", old, RULE)
    disk.import_session("second", new, "From now on, always use Redis for the cache.")
    memory.dream()
    with pytest.raises(UsageError, match="nothing to merge"):
        memory.merge_projects(new, "acme/shop")
    merged = json.loads(cli("--memory", memory.path, "project", "merge", old, "shop", "--json").out)
    assert (merged["project"], merged["sessions"]) == (SHOP, 1)
    assert {claim.project for claim in memory.claims()} == {SHOP}
    assert memory.lint().ok
    assert disk.import_session("third", old) == SHOP
    assert f"also {old}" in cli("--memory", memory.path, "project", "list").out
    write_log(disk.logs, "first", old, RULE, ("assistant", "I will keep to that."))
    memory.import_paths(disk.logs, remember=False)
    memory.undo(merged["commit"])
    disk.import_session("fourth", old)
    assert projects_of(memory) == dict.fromkeys(("first", "third", "fourth"), str(old)) | {"second": SHOP}
    assert len(list(memory.path.glob("knowledge/projects/*.md"))) == 2


def test_forgetting_a_merged_project_blocks_both_and_a_purge_leaves_no_folder(disk):
    old, new = disk.repository("zanzibar"), disk.repository("shop", SHOP)
    disk.import_session("first", old)
    disk.import_session("second", new)
    disk.memory.merge_projects(old, new)
    disk.memory.forget(project="zanzibar", purge=True)
    assert (disk.import_session("third", old), disk.import_session("fourth", new)) == (None, None)
    assert "zanzibar" not in git(disk.memory.path, "log", "-p", "--all")


@pytest.mark.parametrize("merge", ["into", "from", "undone into", "undone from"])
def test_a_purge_takes_a_projects_name_from_its_private_mark_and_its_merges(disk, merge):
    memory, folder, shop = disk.memory, disk.repository("zanzibar"), disk.repository("shop", SHOP)
    disk.import_session("first", folder, RULE)
    disk.import_session("second", shop, "From now on, always use Redis for the cache.")
    memory.dream()
    memory.set_private(folder)
    merged = memory.merge_projects(*((folder, shop) if "into" in merge else (shop, folder)))
    if "undone" in merge:
        memory.undo(merged.commit)
    memory.forget(project="zanzibar", purge=True)
    history = git(memory.path, "log", "-p", "--all")
    assert not [line for line in history.splitlines() if "zanzibar" in line]
    assert projects_of(memory) == ({} if merge in ("into", "from") else {"second": SHOP})
    assert disk.import_session("third", folder) is None
    assert memory.lint().ok


def test_a_forgotten_private_folder_still_covers_the_projects_in_it(disk):
    inner = disk.repository("clients/acme")
    disk.import_session("first", inner.parent)
    disk.import_session("second", inner)
    disk.memory.set_private(inner.parent)
    disk.memory.forget(project=str(inner.parent))
    assert "clients" not in (disk.memory.path / "brain.toml").read_text()
    assert [(project.name, project.private) for project in disk.memory.projects()] == [(str(inner), True)]


def test_a_checkout_cannot_claim_the_home_folder(disk, home):
    folder = disk.repository("shop")
    (folder / ".git/worktrees/x").mkdir(parents=True)
    (folder / ".git/worktrees/x/gitdir").write_text(f"{home}/.git\n")
    assert place_of(str(folder)).checkout.folders == (str(folder),)
