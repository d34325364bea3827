"""The PATH here holds only stand-ins for the schedulers, so no real one can be reached."""

import json
import plistlib
import re
import shutil
import subprocess
from types import SimpleNamespace

import pytest
import typer
from support import imported, session
from typer.testing import CliRunner

from brain import Memory
from brain.errors import BrainError
from dream import schedule
from dream.cli.schedule import schedule as command

HOSTILE = 'it\'s 100% "a" $HOME `x` \\% \\\\ ; # <&> é'
THEIRS = b"MAILTO=me\n# caf\xe9\n\n0 1 * * * backup\n"
CRONTAB = """
[ -e "$HOME/broken" ] && { echo "cannot read the spool" >&2; exit 1; }
[ "$1" = - ] && exec cat >"$HOME/crontab"
[ -e "$HOME/crontab" ] && exec cat "$HOME/crontab"
echo "no crontab for you" >&2; exit 1
"""
CONTROL = """
[ -e "$HOME/broken" ] && { echo "no bus" >&2; exit 1; }
echo "$@" >>"$HOME/calls"
"""


@pytest.fixture(autouse=True)
def stand_ins(tmp_path, monkeypatch):
    folder = tmp_path / "bin"
    folder.mkdir()
    for name in ("git", "cat"):
        (folder / name).symlink_to(shutil.which(name))
    for name, script in {"crontab": CRONTAB, "systemctl": CONTROL, "launchctl": CONTROL}.items():
        (folder / name).write_text(f"#!/bin/sh{script}")
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(folder))


def run(memory, *arguments):
    app = typer.Typer()
    app.command()(command)
    done = CliRunner().invoke(app, [*arguments, "--json"], obj=memory, catch_exceptions=False)
    return json.loads(done.stdout)


def as_cron_reads(text):
    line = text.rstrip("\n").split(" ", 5)[5]
    assert "\\\\" not in line and not re.search(r"(?<!\\)%", line)
    return ["/bin/sh", "-c", line.replace("\\%", "%")], {}


def as_systemd_reads(text):
    def words(line):
        assert "%" not in line.replace("%%", "")
        quoted = re.findall(r'"((?:\\.|[^\\"])*)"', line.replace("%%", "%"))
        return [re.sub(r"\\(.)", r"\1", word) for word in quoted]

    (start,) = re.findall("ExecStart=(.*)", text)
    assert "$" not in start.replace("$$", "")
    variables = (words(line)[0].split("=", 1) for line in re.findall("Environment=(.*)", text))
    return words(start.replace("$$", "$")), dict(variables)


def as_launchd_reads(text):
    fields = plistlib.loads(text.encode())
    return fields["ProgramArguments"], fields["EnvironmentVariables"]


@pytest.mark.parametrize(
    ("kind", "read"), [("cron", as_cron_reads), ("systemd", as_systemd_reads), ("launchd", as_launchd_reads)]
)
def test_the_entry_dreams_whatever_the_path(tmp_path, home, monkeypatch, kind, read):
    monkeypatch.setenv("BRAIN_CONFIG", str(tmp_path / "50% $x.toml"))
    monkeypatch.setenv("ANTHROPIC_API_KEY", "not-a-real-key")
    with Memory.create(tmp_path / HOSTILE) as memory:
        imported(memory, session("s1", "I work at Acme."))
        shutil.rmtree(memory.path / ".brain")
        result = run(memory.path, "--kind", kind, "--engine", "offline")
        text = next(iter(result["entry"].values()))
        assert "BRAIN_CONFIG" in text and "not-a-real-key" not in text
        assert not list(home.iterdir())
        shutil.rmtree(memory.path / ".brain", ignore_errors=True)
        arguments, variables = read(text)
        subprocess.run(arguments, env={"HOME": str(home), **variables}, cwd=home, check=True)
        assert "Dreamt 1 session" in (memory.path / ".brain/dream.log").read_text()
        assert memory.status().waiting == 0


def test_cron_keeps_other_entries_and_one_for_each_memory(memory, home, tmp_path):
    table = home / "crontab"
    table.write_bytes(THEIRS.rstrip())
    schedule.install(schedule.job_for(tmp_path / "other", "1:00", None), "cron")
    others = table.read_bytes()
    for at in ("02:00", "04:15", "04:15"):
        run(memory.path, "--kind", "cron", "--at", at, "--install")
    assert others.startswith(THEIRS)
    assert re.fullmatch(rb"15 4 \* \* \* .*\n", table.read_bytes().removeprefix(others))
    shutil.rmtree(memory.path)
    assert [run(memory.path, "--remove")["removed"] for _ in range(2)] == [["cron"], []]
    assert table.read_bytes() == others


def test_installing_in_another_scheduler_moves_the_entry(memory, home):
    name = schedule.name_of(memory.path)
    run(memory.path, "--kind", "cron", "--install")
    assert run(memory.path, "--kind", "systemd", "--install")["removed"] == ["cron"]
    assert "03:30:00\nPersistent=true" in (home / f".config/systemd/user/{name}.timer").read_text()
    assert run(memory.path, "--kind", "launchd", "--install")["removed"] == ["systemd"]
    assert run(memory.path, "--kind", "launchd", "--install")["removed"] == []
    assert [file.suffix for file in home.rglob(f"{name}.*")] == [".plist"]
    assert run(memory.path, "--remove")["removed"] == ["launchd"]
    assert not list(home.rglob(f"{name}.*")) and not (home / "crontab").read_text()
    calls = (home / "calls").read_text()
    assert all(each in calls for each in (f"enable --now {name}", f"disable --now {name}", "bootstrap gui/"))


@pytest.mark.parametrize("kind", schedule.KINDS)
def test_a_scheduler_that_fails_is_left_as_it_was(memory, home, kind):
    (home / "crontab").write_bytes(THEIRS)
    (home / "broken").touch()
    with pytest.raises(BrainError, match=r"spool|no bus"):
        run(memory.path, "--kind", kind, "--install")
    assert (home / "crontab").read_bytes() == THEIRS
    assert not list(home.rglob("brain-dream-*"))


@pytest.mark.parametrize(
    ("name", "at", "engine", "cause"),
    [
        ("m", "24:00", None, "time of day"),
        ("m", "3:30", "ofline", "no engine"),
        ("a\n* * * * * b", "3:30", None, "control character"),
        ("/".join(["m" * 200] * 3), "3:30", None, "too long"),
    ],
)
def test_what_could_not_run_is_refused(tmp_path, name, at, engine, cause):
    with pytest.raises(BrainError, match=cause):
        schedule.entry(schedule.job_for(tmp_path / name, at, engine), "cron")


def test_windows_is_refused_whichever_scheduler_is_named(memory, home, monkeypatch):
    monkeypatch.setattr(schedule, "sys", SimpleNamespace(platform="win32"))
    with pytest.raises(BrainError, match="Task Scheduler"):
        run(memory.path, "--kind", "launchd", "--install")
    assert not list(home.rglob("brain-dream-*"))
