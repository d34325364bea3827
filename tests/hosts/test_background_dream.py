"""A start hook begins an overdue Dream in the background."""

import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from host_logs import hook
from support import imported, session

from brain.hooks import background_dream as starter
from brain.settings import settings_file, store_setting
from brain.store import last_dream

HOUR = 3600

# Dream's agent. It notes how it was started, runs a start hook as a host would, and waits to be let go.
AGENT = """
import json, os, pathlib, subprocess, sys, time
home = pathlib.Path(sys.argv[1])
hook = [sys.executable, "-m", "brain", "hook", "session-start"]
subprocess.run(hook, input=b"{}", capture_output=True)
(home / "seen.tmp").write_text(json.dumps({"env": dict(os.environ), "session": os.getsid(os.getppid())}))
(home / "seen.tmp").replace(home / "seen.json")
for _ in range(1200):
    if (home / "go").exists():
        break
    time.sleep(0.05)
sys.exit(1)
"""


@pytest.fixture
def waiting(memory):
    imported(memory, session("s1", "I work at Acme.", project="/work/shop"))
    memory.status()
    return memory


@pytest.fixture
def started(monkeypatch):
    """Records the Dreams that would be started."""
    calls = []
    monkeypatch.setattr(starter, "_spawn", lambda root, environment: calls.append(environment))
    return calls


@pytest.fixture
def hours_pass(monkeypatch):
    def advance(hours):
        now = time.time
        monkeypatch.setattr(time, "time", lambda: now() + hours * HOUR)

    return advance


def agree(cli, memory):
    return cli("--memory", memory.path, "dream", "background", "--on")


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_it_is_off_until_the_owner_agrees_and_paused_when_the_engine_changes(
    waiting, cli, started, monkeypatch
):
    with monkeypatch.context() as agents_shell:
        agents_shell.setenv("CLAUDE_CODE_CHILD_SESSION", "1")
        assert "owner's to run" in agree(cli, waiting).err
        assert cli("config", "set", "background", "true").status == 2
    starter.start_if_overdue(waiting.path)
    assert "is on" in agree(cli, waiting).out
    store_setting("dream.engine", "anthropic")
    starter.start_if_overdue(waiting.path)
    assert "Background Dream is paused" in cli("--memory", waiting.path, "status").out
    store_setting("dream.engine", None)
    assert cli("--memory", waiting.path, "dream", "background", "--off", "--json").json["state"] == "off"
    starter.start_if_overdue(waiting.path)
    assert not started


def test_an_engine_whose_key_is_only_in_a_variable_is_refused(waiting, cli, monkeypatch):
    store_setting("dream.engine", "anthropic")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up-key")
    assert "model.key_command" in agree(cli, waiting).err
    store_setting("model.key_command", ["cat", "key"])
    assert agree(cli, waiting).status == 0
    assert "made-up-key" not in settings_file().read_text()


def test_one_starts_at_a_time_and_failures_back_off(waiting, cli, started, hours_pass):
    def starts():
        before = len(started)
        starter.start_if_overdue(waiting.path)
        return len(started) > before

    agree(cli, waiting)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(starter.start_if_overdue, [waiting.path] * 8))
    assert len(started) == 1
    for wait in (1, 2, 4, 8, 16, 24, 24):
        hours_pass(wait - 0.1)
        assert not starts()
        hours_pass(0.2)
        assert starts()
    assert "8 started and did not finish" in cli("--memory", waiting.path, "status").out
    last_dream.record_start(waiting.path, engine="offline")
    hours_pass(48)
    assert not starts()
    last_dream.record_end(waiting.path, engine="offline", error=None)
    hours_pass(23)
    assert not starts() and waiting.status().background_dream.unfinished == 0
    hours_pass(2)
    assert starts()
    waiting.dream(embed=False)
    hours_pass(48)
    assert not starts(), "nothing is waiting"


def test_the_real_hook_leaves_a_dream_that_lands_as_the_owner(waiting, cli, monkeypatch):
    waiting.set_private("/work/shop")
    agree(cli, waiting)
    monkeypatch.setenv("BRAIN_PROJECT", "/work/other")
    assert hook(waiting, "session-start", "/work/other")
    log = waiting.path / ".brain/dream.log"
    wait_until(lambda: "Dreamt 1 session" in log.read_text())
    status = waiting.status()
    assert (status.waiting, status.background_dream.unfinished) == (0, 0)


@pytest.mark.skipif(sys.platform == "win32", reason="reads a process's session")
def test_the_dream_outlives_the_hook_takes_nothing_from_the_host_and_starts_no_other(
    waiting, cli, home, monkeypatch
):
    store_setting("dream.engine", "command")
    store_setting("command.run", [sys.executable, "-c", AGENT, str(home)])
    for name in [name for name in os.environ if name.lower().endswith(("_proxy", "_url", "_endpoint"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("ANTHROPIC_MODEL", "agreed")
    assert agree(cli, waiting).status == 0
    for name in ("ANTHROPIC_MODEL", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "HTTPS_PROXY", "CLAUDECODE"):
        monkeypatch.setenv(name, "from-the-host")
    try:
        hook(waiting, "session-start", "/work/shop")
        wait_until((home / "seen.json").exists)
        background = waiting.status().background_dream
        assert (background.state, background.unfinished) == ("running", 1)
    finally:
        (home / "go").touch()
    seen = json.loads((home / "seen.json").read_text())
    assert seen["env"]["ANTHROPIC_MODEL"] == "agreed" and "from-the-host" not in seen["env"].values()
    assert seen["session"] != os.getsid(0)
    wait_until(lambda: waiting.status().failed_dream)
