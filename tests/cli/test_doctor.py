"""`brain doctor`, on memories that are really damaged."""

import os
import shutil
import sys
import time

import pytest
from staging import Staged
from support import edit, git, imported, session

from brain.doctor.run import doctor as run_doctor
from brain.ops.erasure import cleanup
from brain.settings import settings_file, store_setting
from brain.store import failures
from brain.store.git import Git
from brain.store.history import Message
from brain.store.paths import PENDING_FILE
from brain.store.transaction import transaction
from dream import schedule

KEY = "ghp" + "_" + "q7Zt" * 9
TRANSCRIPT = "sessions/2026/03/s1/transcript.md"
posix = pytest.mark.skipif(os.name == "nt", reason="needs file modes")


@pytest.fixture
def doctor(cli, memory):
    imported(memory, session("s1", "I live in Ghent."))

    def run(*flags):
        result = cli("--memory", memory.path, "doctor", "--json", *flags)
        by_state = {}
        for check in result.json["checks"]:
            assert check["remedy"] or check["state"] in ("ok", "skipped")
            by_state.setdefault(check["state"], {}).setdefault(check["check"], "")
            by_state[check["state"]][check["check"]] += f"{check['message']} {check['remedy']}\n"
        assert result.status == ("fault" in by_state) == (not result.json["ok"])
        return {"fault": {}, "mended": {}, "warning": {}, "skipped": {}} | by_state

    return run


def set_age(path, days):
    os.utime(path, (time.time() - days * 86400,) * 2)


def snapshot_files(root):
    return {path: (path.stat().st_mode, path.is_file() and path.read_bytes()) for path in root.rglob("*")}


def test_a_copied_memory_is_not_called_damaged(cli, memory, tmp_path):
    memory.remember("I live in Ghent.")
    memory.search("Ghent")
    result = cli("--memory", shutil.copytree(memory.path, tmp_path / "copy"), "doctor", "--dry-run")
    assert result.status == 0 and "were copied or changed" in result.out and "damaged" not in result.out


@posix
def test_a_dry_run_reports_and_a_real_run_repairs(doctor, memory):
    root = memory.path
    memory.dream()
    memory.search("Ghent")
    assert [state for state, checks in doctor().items() if checks] == ["ok"]
    head = git(root, "rev-parse", "HEAD")
    git(root, "switch", "--detach")
    (root / ".git/index.lock").touch()
    set_age(root / ".git/index.lock", 1)
    (root / ".git/index").write_bytes(b"DIRC")
    next(root.glob(".brain/catalog-*.db")).write_bytes(b"noise" * 999)
    next(root.glob(".brain/search-*/*/meta.json")).write_text("{")
    (root / ".brain/runs/lost/stage").mkdir(parents=True)
    set_age(root / ".brain/runs/lost", 2)
    (root / "knowledge/mine.md").write_text("---\ntitle: Mine\ntype: concept\n---\n\nNot committed.\n")
    root.chmod(0o755)

    before, dry_run = snapshot_files(root), doctor("--dry-run")
    assert dry_run["fault"].keys() == {"repository", "catalog", "index", "permissions"}
    assert not dry_run["mended"] and snapshot_files(root) == before

    by_state = doctor()
    assert not by_state["fault"] and by_state["mended"].keys() == {*dry_run["fault"], "stages"}
    assert not doctor()["mended"] and root.stat().st_mode & 0o777 == 0o700
    assert git(root, "rev-parse", "HEAD") == head and git(root, "status", "-s") == "?? knowledge/mine.md"
    assert memory.remember("I keep bees.").commit


def test_doctor_finishes_a_write_that_was_interrupted(doctor, memory):
    with Git(memory.path) as repository, transaction(repository) as writer:
        parent = repository.head()
        commit = writer.build(parent, {"instructions.md": b"New.\n"}, Message("Change"))
    (memory.path / ".git/brain-journal").write_text(f"{commit} {parent}")
    assert "interrupted" in doctor("--dry-run")["fault"]["repository"]
    assert "interrupted" in doctor()["mended"]["repository"]
    assert (memory.path / "instructions.md").read_text() == "New.\n"


def test_doctor_leaves_a_persons_git_work_alone(doctor, memory):
    root = memory.path
    git(root, "switch", "--detach", "HEAD~1")
    (root / ".git/index.lock").touch()
    set_age(root / ".git/index.lock", 0.01)
    faults = doctor()["fault"]["repository"]
    assert "no branch" in faults and "index.lock" in faults
    (root / ".git/index.lock").unlink()
    git(root, "merge", "--no-ff", "--no-commit", "main")
    assert "merge --abort" in doctor()["fault"]["repository"] and (root / ".git/MERGE_HEAD").exists()


@pytest.mark.parametrize("path", [TRANSCRIPT, "instructions.md"])
def test_doctor_finds_a_credential_that_only_the_history_holds(doctor, memory, path):
    memory.undo(memory.remember("I keep bees.").commit)
    assert "secrets" not in doctor()["warning"]
    file = memory.path / path
    clean = file.read_text()
    for text in (f"{clean.rstrip()} {KEY}\n", clean):
        file.write_text(text)
        git(memory.path, "commit", "-am", "Edit")
    by_state = doctor()
    assert path in by_state["warning"]["secrets"] and KEY not in str(by_state)
    memory.forget(text=KEY, purge=True)
    assert "secrets" not in doctor()["warning"]


def test_doctor_reports_what_the_tree_should_not_hold(doctor, memory):
    retracted, misquoted = memory.remember("I keep bees."), memory.remember("I own a kayak.")
    edit(memory.path / TRANSCRIPT, "in Ghent.", f"in Ghent. {KEY} HB-4471")
    edit(memory.path / misquoted.files[0], '"I own a kayak."', '"I own a yacht."')
    log = memory.path / "deletions.md"
    entries = f"- 2026-01-01 retracted `claim={retracted.id}`\n- 2026-01-01 forgotten `session=s1`\n"
    log.write_text(log.read_text() + entries)
    store_setting("redact.patterns", [r"HB-\d+"])
    by_state = doctor()
    assert TRANSCRIPT in by_state["fault"]["secrets"] and TRANSCRIPT in by_state["warning"]["secrets"]
    assert KEY not in str(by_state) and "4471" not in str(by_state)
    assert misquoted.files[0] in by_state["fault"]["citations"]
    assert retracted.id in by_state["fault"]["deletions"] and TRANSCRIPT in by_state["fault"]["deletions"]
    log.write_text(log.read_text() + "- 2026-01-01 forgotten session\n")
    assert "deletions.md:" in doctor()["fault"]["deletions"]


def test_doctor_runs_when_other_commands_cannot_start(doctor, memory, cli):
    root = memory.path
    settings_file().parent.mkdir(parents=True)
    settings_file().write_text("[import\n")
    (root / "brain.toml").write_text("format = \n")
    by_state = doctor()
    assert by_state["fault"].keys() == {"settings", "policy"} and "citations" in by_state["skipped"]
    unnamed = cli("doctor")
    assert unnamed.status == 1 and "not TOML" in unnamed.out and "--memory" in unnamed.out
    for pack in root.glob(".git/objects/pack/*.pack"):
        pack.chmod(0o600)
        pack.write_bytes(pack.read_bytes()[:40])
    assert "history" in doctor()["fault"]
    (root / ".git").rename(root / "moved")
    assert "lost its .git" in doctor()["fault"]["history"]


def test_doctor_reads_settings_and_runs_nothing(doctor, tmp_path, monkeypatch):
    store_setting("dream.engine", "anthropic")
    store_setting("dream.paralel", 2)
    monkeypatch.setenv("BRAIN_SEARCH_MODEL", str(tmp_path))
    by_state = doctor()
    assert (
        "ANTHROPIC_API_KEY" in by_state["fault"]["engine"]
        and "dream.parallel" in by_state["warning"]["settings"]
    )
    assert "lexical" in by_state["warning"]["embeddings"]
    store_setting("model.key_command", [sys.executable, "-c", f"open({str(tmp_path / 'ran')!r}, 'w')"])
    assert not doctor()["fault"] and not (tmp_path / "ran").exists()
    store_setting("redact.patterns", ["("])
    assert "Pattern 1" in doctor()["fault"]["settings"]


@posix
def test_doctor_checks_hosts_sources_and_the_schedule(doctor, memory, cli, home, tmp_path):
    root, source = memory.path, tmp_path / "notes"
    source.mkdir()
    (source / "a.md").write_text("I keep bees.\n")
    assert cli("--memory", root, "import", source).status == 0
    shutil.rmtree(source)
    assert cli("--memory", root, "connect", "codex", "--yes").status == 0
    (home / ".codex/hooks.json").unlink()
    failures.record("session-end", root, "The disk was full.")
    set_age(Staged(memory).stage.home, 2)
    service = schedule._files(root, "systemd")[0]
    service.parent.mkdir(parents=True)
    service.write_text(schedule.entry_texts(schedule.job_for(root, "03:00", None), "systemd")[str(service)])
    assert "schedule" in doctor()["ok"]
    edit(service, sys.executable, "/gone/python")
    by_state = doctor()
    assert (
        "brain connect codex" in by_state["fault"]["hosts"]
        and "/gone/python" in by_state["fault"]["schedule"]
    )
    assert {"sources", "hosts", "stages", "backlog"} <= by_state["warning"].keys()


@posix
def test_a_lax_umask_opens_nothing(cli, home, tmp_path):
    before = os.umask(0)
    try:
        cli("init")
        git(tmp_path, "clone", str(home / "brain-memory"), "clone")
        assert "only you can read it" in cli("config", "trust", "clone").err
        failures.record("session-end", None, "The disk was full.")
        cli("connect", "claude-code", "--yes")
    finally:
        os.umask(before)
    made = [*home.iterdir(), *home.glob(".config/**/*"), tmp_path / "clone"]
    assert settings_file() in made and [path for path in made if path.stat().st_mode & 0o077] == []


def test_doctor_finishes_a_forget_that_was_interrupted(memory, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    memory.remember("The blue heron nests here.")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(cleanup, "_clear_caches", interrupt)
        memory.forget(text="blue heron")
    assert (memory.path / ".git" / PENDING_FILE).exists()
    log, back = memory.path / "deletions.md", "0123456789"
    log.write_text(log.read_text() + f"- 2026-01-01 forgotten `claim={back}`\n")
    (memory.path / "knowledge/back.md").write_text(
        f"---\ntitle: Back\ntype: entity\n---\n\n- I row. <!-- c:{back} -->\n"
    )
    with Git(memory.path) as repository:
        checks = run_doctor(repository).checks
    assert any(f"`brain forget {back}`" in (check.remedy or "") for check in checks)
    states = {check.check: check.state for check in checks}
    assert states["forgetting"] == "mended" and not (memory.path / ".git" / PENDING_FILE).exists()
