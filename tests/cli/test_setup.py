"""`brain setup`. The PATH holds only fake programs, so no real agent or scheduler can run."""

import io
import json
import shutil
import sys

import pytest
from dream_script import file_every_observation, script
from host_logs import write_log
from model_server import ModelServer, fail
from support import git, session

from brain import Memory
from brain.connect.status import connections
from brain.hooks.capture import HookInput, capture
from brain.settings import Settings, settings_file, store_setting
from brain.setup import engines
from brain.setup.engines import EngineChoice
from brain.store import capture_queue
from dream import schedule

CRONTAB = """
[ -e "$HOME/broken" ] && { echo "cannot read the spool" >&2; exit 1; }
[ "$1" = - ] && exec cat >"$HOME/crontab"
[ -e "$HOME/crontab" ] && exec cat "$HOME/crontab"
echo "no crontab for you" >&2; exit 1
"""
AGENT = '\necho "$0" >>"$HOME/ran"; echo "not logged in" >&2; exit 1'
SHOP, CLIENT = "/work/shop", "/work/client"


@pytest.fixture(autouse=True)
def install(tmp_path, monkeypatch):
    folder = tmp_path / "bin"
    folder.mkdir()
    for name in ("git", "cat"):
        (folder / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.delenv("OLLAMA_HOST", raising=False)
    monkeypatch.setattr(schedule, "default_kind", lambda: "cron")

    def stand_in(name, script=AGENT):
        (folder / name).write_text(f"#!/bin/sh{script}")
        (folder / name).chmod(0o755)

    stand_in("crontab", CRONTAB)
    return stand_in


@pytest.fixture
def logs(home):
    folder = home / ".claude/projects/all"
    folder.mkdir(parents=True)
    write_log(folder, "shop1", SHOP, "We deploy with make ship.", day="2026-03-02")
    write_log(folder, "shop2", SHOP, "Always run the linter first.", day="2026-04-05")
    write_log(folder, "client1", CLIENT, "The merger is in May.", day="2026-03-10")
    return folder


@pytest.fixture
def root(home):
    return home / "brain-memory"


@pytest.fixture
def server(monkeypatch):
    """A model server that the environment points to, and that rejects every request."""
    with ModelServer(lambda request: fail(401, "The key has expired.")) as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url_for("anthropic"))
        monkeypatch.setenv("ANTHROPIC_API_KEY", server.key)
        yield server


@pytest.fixture
def guided(cli, monkeypatch):
    """Runs setup interactively. `answers` maps some words of each question to its answer."""

    def run(answers, *flags):
        remaining = list(answers.items())
        asked = []

        class Person(io.StringIO):
            def readline(self, *size):
                assert remaining, f"one question too many: {shown.getvalue()[-300:]}"
                words, answer = remaining.pop(0)
                asked.append(shown.getvalue())
                assert words in asked[-1].splitlines()[-1], asked[-1]
                shown.write("\n")
                return f"{answer}\n"

        shown = io.StringIO()
        with monkeypatch.context() as patch:
            patch.setattr("brain.cli.commands.setup.has_terminal", lambda: True)
            patch.setattr(sys, "stdin", Person())
            patch.setattr(sys, "stderr", shown)
            done = cli("setup", *flags)
        assert not remaining, shown.getvalue()
        done.err = shown.getvalue()
        return done

    return run


NEW = {"Make a memory": "", "Your name": "Ada", "Read it": "", "Import which": ""}
NO_MORE = ("--no-connect", "--no-schedule")


def stored_sessions(root):
    return sorted(file.parent.name for file in root.glob("sessions/*/*/*/transcript.md"))


def engine():
    return Settings.load().text("dream.engine")


def files_in(home):
    return {file: file.read_bytes() for file in home.rglob("*") if file.is_file()}


def test_without_a_terminal_or_yes_nothing_is_done(cli, home, logs):
    before = files_in(home)
    run = cli("setup", "--engine", "offline")
    assert run.status == 2 and "--yes" in run.err and "--engine" in run.err
    assert files_in(home) == before


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--engine", "ollama"), "no engine 'ollama'"),
        (("--engine", "codex"), "Codex is not on the PATH"),
        (("--engine", "anthropic"), "ANTHROPIC_API_KEY"),
        (("--engine", "openai", "--base-url", "http://127.0.0.1:9/v1"), "Name the model"),
        (("--engine", "openai", "--model", "m", "--base-url", "nowhere"), "base URL"),
        (("--model", "m"), "need --engine"),
        (("--since", "lately"), "is not a time"),
        (("--from", "missing"), "no file or folder missing"),
    ],
)
def test_a_wrong_flag_changes_nothing(cli, home, flags, message):
    run = cli("setup", "--yes", *flags)
    assert run.status != 0 and message in run.err
    assert files_in(home) == {}


def test_yes_alone_does_everything_offline_and_again_does_nothing(cli, home, root, logs, install, server):
    install("claude")
    done = cli("setup", "--yes", "--owner", "Ada", "--json").json
    assert (done["ok"], done["engine"], done["scheduled"]) == (True, "offline", "cron")
    assert done["chosen"][0] == {"project": SHOP, "sessions": 2, "first": "2026-03-02", "last": "2026-04-05"}
    assert (done["dream"]["sessions"], done["connected"]) == (3, ["claude-code"])
    assert connections()[0].memory == str(root)
    assert cli("status", "--json").json["waiting"] == 0
    state = git(root, "rev-parse", "HEAD"), settings_file().read_text(), (home / "crontab").read_text()
    again = cli("setup", "--yes", "--owner", "Ada", "--json").json
    assert (again["ok"], again["created"], again["imported"]) == (True, False, None)
    assert state == (
        git(root, "rev-parse", "HEAD"),
        settings_file().read_text(),
        (home / "crontab").read_text(),
    )
    assert (server.requests, (home / "ran").exists(), engine()) == ([], False, "offline")


def test_yes_alone_neither_runs_nor_schedules_a_model_that_was_saved(cli, home, logs, server):
    store_setting("dream.engine", "anthropic")
    run = cli("setup", "--yes")
    assert run.status == 0 and "--engine anthropic" in run.out
    assert (server.requests, (home / "crontab").exists(), engine()) == ([], False, "anthropic")


def test_declining_the_memory_or_the_logs_reads_nothing(guided, home, root, logs, monkeypatch):
    before = files_in(home)
    assert guided({"Make a memory": "n"}).status == 0
    assert files_in(home) == before
    monkeypatch.setattr(
        "brain.setup.first_import.preview_import", lambda *arguments: pytest.fail("the logs were read")
    )
    answers = {"Make a memory": "", "Your name": "", "Read it": "n", "Which one": "2"}
    assert guided(answers | {"Connect Claude Code": "n", "every night": "n"}).status == 0
    assert (stored_sessions(root), Memory.open(root).sources()) == ([], [])
    assert not (home / "crontab").exists() and not (home / ".claude.json").exists()


@pytest.mark.parametrize("choice", ["1", "2"], ids=["own agent", "key"])
def test_a_model_that_is_declined_is_not_contacted_saved_or_scheduled(
    guided, home, logs, install, server, choice
):
    install("claude")
    model = {"model's name": ""} if choice == "2" else {}
    # Enter alone never agrees to send.
    answers = (
        NEW
        | {"Which one": choice}
        | model
        | {"Send it": "", "offline for now": "", "offline every night": ""}
    )
    run = guided(answers, "--no-connect")
    assert run.status == 0 and "tokens" in run.err
    assert (
        "goes to your Claude Code"
        if choice == "1"
        else f"goes to the server at {server.url_for('anthropic')}"
    ) in run.err
    assert (server.requests, (home / "ran").exists(), engine()) == ([], False, "offline")
    assert not {"model", "command", "dream"} & Settings.load().table.keys()


def test_only_a_person_agrees_to_background_dreams(guided, cli, root, logs, monkeypatch):
    def state():
        return Memory.open(root).status().background_dream.state

    assert cli("setup", "--yes", "--engine", "offline").status == 0
    with monkeypatch.context() as agents_shell:
        agents_shell.setenv("CODEX_THREAD_ID", "1")
        assert guided({}, "--engine", "offline").status == 0
    assert state() == "off"
    assert guided({"in the background": "y"}, "--engine", "offline").status == 0
    assert state() == "on"
    assert guided({}, "--engine", "offline").status == 0


def test_a_saved_model_is_asked_for_again_before_it_runs(guided, home, logs, server):
    store_setting("dream.engine", "anthropic")
    assert guided(NEW | {"Send it": "n"}, "--no-connect").status == 0
    assert (server.requests, (home / "crontab").exists()) == ([], False)


def test_a_failed_dream_says_how_to_continue_and_the_next_run_offers_other_engines(
    guided, home, root, logs, server
):
    run = guided(NEW | {"Which one": "1", "model's name": "", "Send it": "y", "Connect Claude Code": ""})
    assert run.status == 1 and server.requests
    assert "Dream failed" in run.err and "Run `brain setup` to continue" in run.err
    assert (len(stored_sessions(root)), connections()[0].state) == (3, "connected")
    assert not (home / "crontab").exists()
    sent = len(server.requests)
    assert guided({"Which one": "3", "offline every night": "", "in the background": "n"}).status == 0
    assert Memory.open(root).status().background_dream.state == "off"
    assert (len(server.requests), engine(), Memory.open(root).status().waiting) == (sent, "offline", 0)


def test_what_is_left_out_stays_out_of_nightly_imports_and_captures(guided, cli, home, root, logs):
    write_log(logs, "above", "/work", "Tidy these folders.", day="2026-02-02")
    write_log(logs, "home", home, "My knee hurts.", day="2026-02-01")
    (home / ".claude/CLAUDE.md").write_text("Call me Captain.\n")
    answers = NEW | {"Import which": "9", "1 3-5": "2", "Which one": "2"}
    run = guided(answers, *NO_MORE)
    assert f"  2         2  2026-03-02  2026-04-05  {SHOP}" in run.err
    assert stored_sessions(root) == ["shop1", "shop2"]
    for name, folder in (("client2", CLIENT), ("above2", "/work"), ("home2", home)):
        capture(root, HookInput(transcript=str(write_log(logs, name, folder, "More.")), folder=str(folder)))
    assert capture_queue.list_all(root) == []
    write_log(logs, "shop3", SHOP, "Use pnpm.")
    write_log(logs, "later", home / "garden", "Plan the beds.")
    cli("dream")
    cli("setup", "--yes", "--since", "2020", *NO_MORE)
    assert stored_sessions(root) == ["later", "shop1", "shop2", "shop3"]
    assert cli("sources", "include", "--project", "/work").status == 0
    cli("dream")
    assert {"above", "above2"} <= set(stored_sessions(root)) and "client1" not in stored_sessions(root)


def test_flags_choose_the_projects_and_the_period(cli, root, logs):
    run = cli("setup", "--yes", "--project", "shpo")
    assert run.status == 1 and f"The history has: {SHOP}, {CLIENT}" in run.err
    assert (stored_sessions(root), connections()[0].state) == ([], "not connected")
    done = Memory.setup(root, projects=["shop"], since="2026-04", connect=False, schedule=False)
    assert done.ok and [history.project for history in done.left_out] == [CLIENT]
    Memory.setup(root, projects=["shop"], connect=False, schedule=False)
    cli("dream")
    assert stored_sessions(root) == ["shop2"]


def test_a_chosen_project_may_have_nothing_in_the_period(root, logs):
    done = Memory.setup(root, projects=["shop", "client"], since="2026-04", connect=False, schedule=False)
    assert (done.failures, done.dream.sessions, done.left_out) == ((), 1, ())


def test_an_export_is_read_in_place_of_the_logs(cli, root, logs, tmp_path):
    (tmp_path / "chats.json").write_text("not an export")
    assert "no history to import" in cli("setup", "--yes", "--from", "chats.json").err
    (tmp_path / "chats.json").write_text(json.dumps([session("chat", "I keep bees.")]))
    assert cli("setup", "--yes", "--from", "chats.json", *NO_MORE).status == 0
    assert (stored_sessions(root), Memory.open(root).sources()) == (["chat"], [])


def test_a_large_backlog_is_offered_recent_work_first(guided, logs, server):
    for day in range(1, 31):
        write_log(logs, f"may{day}", SHOP, f"Work on part {day}.", day=f"2026-05-{day:02}")
    answers = {"Which one": "1", "model's name": "", "How much now": "", "Send it": "y"}
    run = guided(NEW | answers, *NO_MORE)
    assert "Since 2026-05-16" in run.err and "33 sessions" in run.err and "15 sessions" in run.err
    assert server.requests and "make ship" not in json.dumps([request.body for request in server.requests])


def test_a_server_that_is_agreed_to_upgrades_the_offline_wiki_and_is_scheduled(guided, cli, home, root, logs):
    cli("setup", "--yes", "--project", "shop", *NO_MORE)
    with ModelServer(script(file_every_observation), quirks=["no_key"]) as local:
        answers = {"Which one": "1", "Its address": local.url_for("openai"), "model's name": "small"}
        run = guided(answers | {"Send it": "y", "Dream every night": "y"}, "--no-connect")
        sent = json.dumps([request.body for request in local.requests])
        assert run.status == 0 and "Dreamt 2 sessions" in run.err and "cannot get the key" not in run.out
        assert "make ship" in sent and "merger" not in sent
        assert "make ship" in "".join(claim.text for claim in Memory.open(root).claims(page="Work"))
        assert (engine(), Settings.load().text("model.name")) == ("openai", "small")
        assert str(root) in (home / "crontab").read_text()
        local.requests.clear()
        assert (guided({}, "--no-connect").status, local.requests) == (0, [])


def test_a_nightly_run_that_would_lack_the_key_is_named(cli, home, server):
    run = cli("setup", "--yes", "--engine", "anthropic")
    assert run.status == 0 and "cannot get the key in $ANTHROPIC_API_KEY" in run.out
    assert server.key not in settings_file().read_text() + (home / "crontab").read_text()
    store_setting("model.key_command", ["cat", "/dev/null"])
    assert "cannot get the key" not in cli("setup", "--yes", "--engine", "anthropic").out


def test_a_host_or_scheduler_that_fails_stops_no_other_step(cli, home, root, logs, install):
    install("codex")
    (home / ".claude.json").write_text("{oops")
    (home / "broken").touch()
    done = cli("setup", "--yes", "--json").json
    assert (done["ok"], done["connected"], done["dream"]["sessions"]) == (False, ["codex"], 3)
    assert [failure.partition(" failed")[0] for failure in done["failures"]] == [
        "Connecting claude-code",
        "Scheduling",
    ]


def test_yes_does_not_take_a_host_from_another_memory(cli, memory, logs):
    cli("--memory", memory.path, "connect", "claude-code", "--yes")
    assert "stays connected to" in cli("setup", "--yes", "--no-schedule").out
    assert connections()[0].memory == str(memory.path)


def test_engines_are_offered_in_order_and_none_is_run(home, install, monkeypatch):
    for name in ("claude", "codex", "ollama"):
        install(name)
    for name in ("ANTHROPIC_API_KEY", "OPENAI_API_KEY"):
        monkeypatch.setenv(name, "made-up")
    assert engines.available_engines(Settings()) == [
        EngineChoice("command", "claude-code"),
        EngineChoice("command", "codex"),
        EngineChoice("anthropic"),
        EngineChoice("openai"),
        EngineChoice("openai", address="http://localhost:11434/v1"),
        EngineChoice("openai", address=""),
        EngineChoice("offline"),
    ]
    assert not (home / "ran").exists()
    monkeypatch.setenv("OPENAI_BASE_URL", "http://ada:secret@gateway.invalid/v1")
    labels = "\n".join(
        engines.menu_label(choice, Settings()) for choice in engines.available_engines(Settings())
    )
    assert "OpenAI's API" not in labels and "http://gateway.invalid/v1" in labels


@pytest.mark.parametrize(
    ("named", "address"),
    [
        ("0.0.0.0", "http://localhost:11434/v1"),
        (":9000", "http://localhost:9000/v1"),
        ("[::1]", "http://[::1]:11434/v1"),
        ("https://box.invalid/", "https://box.invalid/v1"),
    ],
)
def test_ollamas_variable_names_a_server(monkeypatch, named, address):
    monkeypatch.setenv("OLLAMA_HOST", named)
    assert engines.available_engines(Settings())[0].address == address


def test_one_servers_key_and_model_do_not_follow_to_another(cli, server):
    for key, value in {"dream.engine": "openai", "model.name": "old", "model.key_command": ["false"]}.items():
        store_setting(key, value)
    run = cli("setup", "--yes", "--engine", "anthropic", *NO_MORE)
    assert run.status == 0 and "removed: model.name, model.key_command" in run.out
    assert Settings.load().table["model"] == {"base_url": server.url_for("anthropic")}


def test_an_agent_whose_login_a_nightly_run_would_lack_is_not_scheduled(cli, home, install, monkeypatch):
    install("claude")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up-key")
    run = cli("setup", "--yes", "--engine", "claude-code", "--no-connect")
    assert run.status == 1 and "Scheduling failed: $ANTHROPIC_API_KEY" in run.err
    assert (engine(), Settings.load().text("command.preset")) == ("command", "claude-code")
    assert not (home / "crontab").exists()
