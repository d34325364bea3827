"""`import --dry-run`, and the closing report."""

import json

import pytest
from host_logs import write_log
from support import edit, git, imported, session

from brain.store import capture_queue


@pytest.fixture
def logs(tmp_path):
    (folder := tmp_path / "logs").mkdir()
    write_log(folder, "one", "/work/shop", "Fix the cart.", ("assistant", "Done."), "And the tax.")
    write_log(folder, "two", "/work/shop", "Add a test.")
    write_log(folder, "three", "/work/blog", "Write a post.")
    return folder


def snapshot(*folders):
    files = (file for folder in folders for file in folder.rglob("*") if ".brain" not in file.parts)
    return {file: file.read_bytes() for file in files if file.is_file()}


def test_a_dry_run_reports_what_the_import_does_and_changes_nothing(memory, cli, logs, tmp_path, home):
    imported(memory, session("s1", "Kept"), session("s2", "Deleted by hand"))
    (memory.path / "sessions/2026/03/s2/transcript.md").unlink()
    edit(memory.path / "sessions/2026/03/s1/transcript.md", "> Kept", "> Kept\n\nA remark.")
    (logs / "chats.json").write_text(
        json.dumps([session("s1", "Kept", "More"), session("s2", "Deleted by hand")])
    )
    (logs / "bad.json").write_text("{")
    capture_queue.add(memory.path, logs / "two.jsonl")
    assert cli("--memory", memory.path, "sources", "exclude", "--project", "payroll").status == 0
    git(tmp_path, "init", "--quiet", "payroll")
    write_log(logs, "four", tmp_path / "payroll", "Raise my pay.")
    before = snapshot(memory.path, home)
    (memory.path / ".brain/dry-run-killed/memory").mkdir(parents=True)
    dry = cli("--memory", memory.path, "import", logs, "--dry-run", "--json")
    assert memory.import_paths([logs], remember=True, dry_run=True).added == dry.json["added"] == 3
    assert snapshot(memory.path, home) == before and not list(memory.path.glob(".brain/dry-run*"))
    real = cli("--memory", memory.path, "import", logs, "--json")
    assert (dry.status, dry.err, dry.json) == (1, real.err, real.json | {"commit": None, "dry_run": True})
    assert (real.json["updated"], real.json["unchanged"], real.json["excluded"]) == (1, 1, 1)


def test_the_report_counts_sessions_and_user_turns_by_host_and_project(memory, cli, logs):
    memory.import_paths([logs / "two.jsonl"])
    (logs / "copy.jsonl").write_bytes((logs / "one.jsonl").read_bytes())
    assert [line.split() for line in cli("--memory", memory.path, "import", logs).out.splitlines()[2:5]] == [
        ["claude-code", "/work/shop", "2", "3", "2"],
        ["claude-code", "/work/blog", "1", "1", "1"],
        ["Total", "3", "4", "3"],
    ]


def test_a_big_import_has_a_short_report(memory, cli, logs):
    for number in range(40):
        write_log(logs, f"log{number}", f"/work/p{number}", "Hello.")
        (logs / f"bad{number}.json").write_text("\n" * number + "{")
    run = cli("--memory", memory.path, "import", logs)
    assert len(run.out.splitlines()) < 25 and "(27 more)" in run.out
    assert len(run.err.splitlines()) == 3 and "and 38 more like that, in 38 files" in run.err
