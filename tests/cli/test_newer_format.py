"""Every command and hook refuses a memory in a newer format, and changes nothing in it."""

import json

import pytest
from host_logs import write_log
from support import brain, edit, git, imported, session

from brain.cli import help_text
from brain.cli.program import root_context

REFUSAL = "This memory is in format 2, and this Brain reads 1. Upgrade Brain."
LINES = [
    *("status", "claims", "lint", "log", "diff", "reindex", "undo", "vocabulary", "changes", "sources"),
    *("sessions", "pin 7sf37sdyc7", "promote 7sf37sdyc7", "project list", "project private ."),
    *("outdated", "outdated --holds 7sf37sdyc7", "inbox", "inbox keep 7sf37sdyc7"),
    *("import . --dry-run", "publish --project . --into . --yes"),
    *("search tea", "context tea", "recall tea", "ask tea", "remember Tea", "retract --session s1"),
    *("query p(X)", "why p(a)", "why-not p(a)", "what-if --add p(a)", "timeline p", "rules list"),
    *("import .", "page alias Tea Cha", "config list", "config set owner Ilse", "init", "watch ."),
    *("dream", "dream begin", "dream abort", "dream schedule", "connect codex --yes"),
    *("view --export site", "setup --yes --no-connect --no-schedule"),
    *("mcp", "serve", "sandbox init set", "doctor", "doctor --dry-run", "sync", "forget --session s1 --yes"),
]
WITHOUT_A_MEMORY = {"completion", "connector", "datalog", "demo", "eval", "disconnect"}


def files(root):
    return {path: path.is_file() and path.read_bytes() for path in root.rglob("*")}


@pytest.fixture
def newer(memory):
    imported(memory, session("s1", "I like tea."))
    edit(memory.path / "brain.toml", "format = 1", "format = 2")
    git(memory.path, "commit", "--all", "--message", "Move to format 2")
    # A newer Brain may leave a journal behind if it is killed.
    (memory.path / ".git/brain-journal").write_text("")
    return memory.path


def test_every_command_refuses_it(newer, cli):
    commands, before = set(help_text.subcommands(root_context())), files(newer)
    assert commands - {line.split()[0] for line in LINES} <= {"hook", *WITHOUT_A_MEMORY}
    for line in LINES:
        run = cli("--memory", newer, *line.split())
        assert run.status == 1 and REFUSAL in run.err, (line, run)
        assert files(newer) == before, line


def test_hooks_refuse_it_without_stopping_the_host(newer, tmp_path):
    before, log = files(newer), write_log(tmp_path, "c1", tmp_path, "Hello.")
    call = json.dumps({"session_id": "c1", "cwd": str(tmp_path), "transcript_path": str(log)})
    for event in ("session-start", "session-end", "pre-compact", "catch-up"):
        done = brain("--memory", newer, "hook", event, input=call)
        assert (done.returncode, done.stdout) == (0, "") and REFUSAL in done.stderr, event
    assert files(newer) == before


def test_doctor_does_not_report_it_as_damaged(newer, cli):
    (newer / "brain.toml").unlink()
    assert REFUSAL in cli("--memory", newer, "doctor").err
    git(newer, "reset", "--hard", "HEAD~1")
    (newer / "brain.toml").write_text("format = 2\nsome { new syntax }\n")
    assert REFUSAL in cli("--memory", newer, "doctor").err


def test_a_working_set_takes_nothing_from_it(memory, cli, tmp_path, monkeypatch):
    assert cli("--memory", memory.path, "sandbox", "init", "set").status == 0
    edit(memory.path / "brain.toml", "format = 1", "format = 2")
    assert REFUSAL in cli("--memory", memory.path, "sandbox", "init", "other").err
    monkeypatch.chdir(tmp_path / "set")
    assert REFUSAL in cli("sandbox", "fetch", "knowledge").err
