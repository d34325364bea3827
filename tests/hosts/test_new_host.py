"""Adding a host takes one file: with `toy_host.py` in `brain.hosts`, every command knows the host."""

import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

# Imported before the toy exists, since their help text lists the hosts at import.
import brain.cli.commands.hosts
import brain.cli.commands.setup
import brain.hosts
from brain.store import capture_queue
from dream import schedule
from sandbox.agent.budget import Budget, Limits
from sandbox.agent.model import Conversation, UserMessage
from sandbox.presets import preset_model


@pytest.fixture(autouse=True)
def hosts_folder(tmp_path, monkeypatch):
    """A second folder of the package `brain.hosts`, so that the test does not write into the source tree."""
    (folder := tmp_path / "hosts").mkdir()
    shutil.copy(Path(__file__).with_name("toy_host.py"), folder / "toy.py")
    monkeypatch.setattr(brain.hosts, "__path__", [*brain.hosts.__path__, str(folder)])
    yield folder
    sys.modules.pop("brain.hosts.toy", None)


@pytest.fixture
def log(home):
    (file := home / ".toy/chats/monday.jsonl").parent.mkdir(parents=True)
    file.write_text('{"toy_role": "user", "words": "I keep bees."}\n')
    return file


@pytest.fixture
def run(cli, memory):
    return lambda *arguments: cli("--memory", memory.path, *arguments)


def in_new_process(hosts_folder, arguments, stdin=""):
    program = f"import brain.hosts; brain.hosts.__path__.append({str(hosts_folder)!r})"
    command = [sys.executable, "-c", f"{program}; from brain.cli.main import main; main()", *arguments]
    return subprocess.run(command, input=stdin, capture_output=True, encoding="utf-8", check=True).stdout


def test_its_logs_are_discovered_and_read(run, memory, log):
    assert run("import", "--discover").out.split()[:2] == ["Toy", str(log.parent)]
    assert run("import", log.parent).status == 0
    assert "I keep bees." in memory.search("bees")[0].text


def test_it_is_connected_checked_and_disconnected(run, home):
    settings = home / ".toy/settings.json"
    assert "toy: not connected" in run("connect").out
    assert run("connect", "toy", "--yes").status == 0
    assert "toy is connected" in run("doctor").out
    assert "Nothing to change" in run("connect", "toy").out
    connected = settings.read_text()
    settings.write_text(json.dumps({"servers": json.loads(connected)["servers"]}))
    assert "toy: The session-start hook is missing" in run("doctor").out
    settings.write_text(connected)
    assert run("disconnect", "toy", "--yes").status == 0
    assert not settings.exists()


def test_its_hooks_use_its_own_format(run, memory, home, log, hosts_folder):
    memory.status()  # Builds the catalog, so that the start hook does not give up on a slow machine.
    run("connect", "toy", "--yes")
    hooks = json.loads((home / ".toy/settings.json").read_text())["hooks"]

    def fire(event):
        words = shlex.split(hooks[event][0]["hooks"][0]["command"])
        fields = {"log": str(log), "directory": str(home)}
        return in_new_process(hosts_folder, words[words.index("--memory") :], json.dumps(fields))

    assert fire("Close") == ""
    assert [capture.transcript for capture in capture_queue.list_due(memory.path)] == [log]
    assert "I keep bees." in json.loads(fire("Open"))["context"]


def test_its_shell_is_an_agents(run, memory, monkeypatch):
    monkeypatch.setenv("TOY_AGENT", "1")
    assert run("remember", "The tests need Docker.").status == 0
    assert any("toy" in file.read_text("utf-8") for file in memory.path.glob("sessions/**/transcript.md"))


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in is a script")
def test_it_is_an_engine(run, memory, tmp_path, monkeypatch, hosts_folder):
    (tmp_path / "toy").write_text('#!/bin/sh\nprintf "Ran with $1"\n')
    (tmp_path / "toy").chmod(0o755)
    (tmp_path / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("TOY_HOME", str(tmp_path))
    assert run("config", "set", "command.preset", "toy").err == ""
    reply = preset_model("toy", None).complete(Conversation("", (UserMessage("Hello."),)), Budget(Limits()))
    assert reply.text == "Ran with --headless"
    assert schedule.job_for(memory.path, "3:30", None).environment["TOY_HOME"] == str(tmp_path)
    assert "codex, toy," in " ".join(in_new_process(hosts_folder, ["setup", "--help"]).split())
