"""The PATH here holds only stand-ins for the schedulers, so no real one can be reached."""

import json
import os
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
from brain.cli.commands.dream import schedule as command
from brain.errors import BrainError
from brain.hosts import all_hosts
from brain.settings import store_setting
from dream import schedule
from sandbox.clients import connect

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
    for name in os.environ.keys() - {"HOME", "BRAIN_SEARCH_MODEL", "PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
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
    name = schedule.entry_name(memory.path)
    run(memory.path, "--kind", "cron", "--install")
    assert run(memory.path, "--kind", "systemd", "--install")["removed"] == ["cron"]
    assert "03:30:00\nPersistent=true" in (home / f".config/systemd/user/{name}.timer").read_text()
    assert run(memory.path, "--kind", "launchd", "--install")["removed"] == ["systemd"]
    assert run(memory.path, "--kind", "launchd", "--install")["removed"] == []
    assert [file.suffix for file in home.rglob(f"{name}.*")] == [".plist"]
    assert run(memory.path, "--remove")["removed"] == ["launchd"]
    assert not list(home.rglob(f"{name}.*")) and not (home / "crontab").read_text()
    calls = (home / "calls").read_text()
    assert all(
        command in calls for command in (f"enable --now {name}", f"disable --now {name}", "bootstrap gui/")
    )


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
        schedule.entry_texts(schedule.job_for(tmp_path / name, at, engine), "cron")


def test_windows_is_refused_whichever_scheduler_is_named(memory, home, monkeypatch):
    monkeypatch.setattr(schedule, "sys", SimpleNamespace(platform="win32"))
    with pytest.raises(BrainError, match="Task Scheduler"):
        run(memory.path, "--kind", "launchd", "--install")
    assert not list(home.rglob("brain-dream-*"))


def nightly_environment(tmp_path, engine=None):
    return schedule.job_for(tmp_path / "m", "3:30", engine).environment


def test_the_entry_carries_what_chooses_the_endpoint_login_and_folders(tmp_path, monkeypatch):
    folders = ("HF_HOME", "XDG_STATE_HOME", *filter(None, (host.folder_variable for host in all_hosts())))
    choices = {
        "ANTHROPIC_BASE_URL": "https://gateway.example/a%20b",
        "OPENAI_BASE_URL": "http://localhost:11434/v1",
        "https_proxy": "http://proxy.example:3128",
        "CLAUDE_CODE_USE_BEDROCK": "1",
        "ANTHROPIC_DEFAULT_OPUS_MODEL": "ours",
        "ANTHROPIC_VERTEX_PROJECT_ID": "shop",
        "AWS_PROFILE": "work",
        "AWS_REGION": "eu-west-2",
    }
    keys = ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_CUSTOM_HEADERS", "AWS_ACCESS_KEY_ID", "HF_TOKEN", "OTHER")
    monkeypatch.chdir(tmp_path)
    for name, value in (dict.fromkeys(folders, "here") | choices | dict.fromkeys(keys, "made-up")).items():
        monkeypatch.setenv(name, value)
    carried = nightly_environment(tmp_path, "anthropic")
    assert (dict.fromkeys(folders, str(tmp_path / "here")) | choices).items() <= carried.items()
    assert "made-up" not in carried.values()


@pytest.mark.parametrize(
    "url",
    [
        "https://me:hunter2abc@gateway.example",
        "https://gateway.example/v1?code=hunter2abc",
        "https://gateway.example/hunter2abc/v1",
    ],
)
def test_an_address_with_a_secret_is_never_written_nor_replaced_by_the_vendors(tmp_path, monkeypatch, url):
    monkeypatch.setenv("OPENAI_BASE_URL", url)
    monkeypatch.setenv("HTTPS_PROXY", url)
    monkeypatch.setenv("GATEWAY_TOKEN", "hunter2abc")
    carried = nightly_environment(tmp_path)
    assert "hunter2abc" not in str(carried)
    with pytest.raises(BrainError, match="base URL"):
        connect("openai", "a-model", carried["OPENAI_BASE_URL"], "made-up")
    store_setting("dream.engine", "openai")
    with pytest.raises(BrainError, match=r"OPENAI_BASE_URL.*model\.base_url") as refusal:
        nightly_environment(tmp_path)
    assert "hunter2abc" not in str(refusal.value)
    store_setting("model.base_url", url)
    assert "hunter2abc" not in str(nightly_environment(tmp_path))


@pytest.mark.parametrize(
    ("preset", "name", "file", "text"),
    [
        ("claude-code", "ANTHROPIC_AUTH_TOKEN", ".claude/settings.json", '{"env": {"NAME": "x"}}'),
        ("claude-code", "HTTPS_PROXY", ".claude/settings.json", '{"env": {"NAME": "x"}}'),
        ("codex", "GATEWAY_KEY", ".codex/.env", "export NAME=x"),
    ],
)
def test_a_presets_login_from_the_shell_is_refused_until_it_is_stored(
    tmp_path, home, monkeypatch, preset, name, file, text
):
    for folder in (".claude", ".codex"):
        (home / folder).mkdir()
    (home / ".codex/config.toml").write_text(
        'model_provider = "ours"\nmodel_providers.ours.env_key = "GATEWAY_KEY"\n'
    )
    store_setting("command.preset", preset)
    monkeypatch.setenv(name, "me:hunter2abc@gateway.example")
    with pytest.raises(BrainError, match=f"{name}.*{file}"):
        nightly_environment(tmp_path, "command")
    (home / file).write_text(text.replace("NAME", name))
    assert name not in nightly_environment(tmp_path, "command")


def test_a_path_too_long_for_cron_keeps_the_agents_folder(tmp_path, monkeypatch):
    folders = [tmp_path / (letter * 200) for letter in "abcde"] + [tmp_path / "agents"]
    for folder in folders:
        folder.mkdir()
    (tmp_path / "agents/claude").touch(mode=0o755)
    monkeypatch.setenv("PATH", os.pathsep.join(map(str, folders)))
    line = schedule.entry_texts(schedule.job_for(tmp_path / "m", "3:30", None), "cron")["crontab"]
    assert f"PATH={tmp_path}/agents:/usr/bin:/bin " in line
