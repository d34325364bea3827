"""What `connect` lets an agent do unasked, what it reports of the hooks, and the plugin."""

import json
import os
import re
import runpy
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

import filelock
import pytest
import support
from host_logs import hook, write_log
from in_process import brain

from brain import BrainError, Memory
from brain.connect import features, permissions
from brain.connect.edits import apply
from brain.connect.entries import shell_line
from brain.connect.plan import brain_command, plan_connect, plan_disconnect, skill_text
from brain.connect.status import connection_of
from brain.doctor.configuration import check_hosts
from brain.formats.source import Message
from brain.hosts import integrations
from brain.hosts.claude_code import PLUGIN
from brain.hosts.codex import _hook_hash
from brain.importers.transcripts import without_echoes
from brain.operations import offered_by
from brain.store import capture_queue, hook_runs

REPOSITORY = Path(__file__).resolve().parents[2]
posix = pytest.mark.skipif(os.name == "nt", reason="a POSIX shell, and links")


def write(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(text.encode())
    return file


@pytest.fixture
def installed(monkeypatch):
    """As if Brain were installed outside any project. The tests run it from a checkout."""
    monkeypatch.setattr(permissions, "exposed_code", lambda: None)


def allowed(home):
    return json.loads((home / ".claude/settings.json").read_bytes())["permissions"]["allow"]


def test_the_allowed_tools_only_read():
    reading = {op.name for op in offered_by("mcp") if op.effect == "reads" and not op.tool.serves_write}
    assert set(permissions.READING_TOOLS) <= reading


@pytest.mark.parametrize(
    "own",
    ["{}", '{"allow": []}', '{"allow": ["mcp__brain__remember", "Bash(make search *)", 3], "deny": []}'],
)
def test_rules_follow_the_memory_and_leave_the_users_own(installed, home, tmp_path, own):
    settings = write(home / ".claude/settings.json", before := f'{{"permissions": {own}}}')
    apply(plan_connect("claude-code", tmp_path / "old"))
    apply(plan_connect("claude-code", tmp_path / "new"))
    rules = json.loads(settings.read_bytes())["permissions"]["allow"]
    assert rules == json.loads(own).get("allow", []) + permissions.allow_rules(
        brain_command(tmp_path / "new")
    )
    apply(plan_disconnect("claude-code"))
    assert settings.read_text() == before


def test_the_users_own_rules_for_brain_stay(installed, home, tmp_path):
    own = ["Bash(brain --memory /other search *)", "mcp__brain__search", "Bash(brain why *)"]
    write(home / ".claude/settings.json", json.dumps({"permissions": {"allow": own}}))
    for name in ("old", "new"):
        apply(plan_connect("claude-code", tmp_path / name))
    added = allowed(home)[3:]
    assert allowed(home)[:3] == own and not any(rule.startswith("Bash(brain") for rule in added)
    assert f"Bash({shell_line(brain_command(tmp_path / 'new'))} search *)" in added
    apply(plan_disconnect("claude-code"))
    assert allowed(home) == own


def test_no_write_leaves_codexs_sandbox_and_skills_get_descriptions(installed, home, tmp_path):
    apply(plan_connect("codex", tmp_path))
    rules = (home / ".codex/rules/brain.rules").read_text()
    assert '"remember"' not in rules and '"search"' in rules
    config = tomllib.loads((home / ".codex/config.toml").read_text())
    assert config["features"] == {"omit_skill_descriptions": False}


def test_every_reading_command_in_the_skill_has_a_rule(installed, tmp_path):
    program = brain_command(tmp_path)
    finding = skill_text("claude-code", program).partition("## Changing it")[0]
    commands = re.findall(rf"({re.escape(shell_line(program))} \w+) ", finding)
    assert commands and {f"Bash({line} *)" for line in commands} <= set(permissions.allow_rules(program))
    assert "`brain " not in skill_text("claude-code", program)


def test_code_that_an_agent_can_edit_gets_no_shell_rule(installed, memory, home, monkeypatch):
    for host in ("claude-code", "codex"):
        apply(plan_connect(host, memory.path))
        with monkeypatch.context() as patch:
            patch.setattr(permissions, "exposed_code", lambda: home / "shop/.venv")
            assert "No rule allows" in brain("--memory", memory.path, "connect", host, "--yes").stderr
    assert allowed(home) == [f"mcp__brain__{tool}" for tool in permissions.READING_TOOLS]
    assert not (home / ".codex/rules/brain.rules").exists()


def test_where_an_agent_can_edit_code(home, monkeypatch):
    for folder in (".git", ".trees/shop/.git", ".here"):
        (home / folder).mkdir(parents=True)
    monkeypatch.chdir(home / ".here")
    for folder in ("shop/.venv", ".trees/shop/.venv", ".here/env"):
        assert permissions.is_in_workspace(home / folder)
    assert not permissions.is_in_workspace(home / ".local/share/pipx/venvs/brain")
    monkeypatch.setattr(permissions, "__file__", str(home / ".src/brain/connect/permissions.py"))
    assert permissions.exposed_code() == home / ".src/brain"


def test_an_agent_remembers_only_for_its_own_project(memory, tmp_path, monkeypatch):
    shop, blog = tmp_path / "shop", tmp_path / "blog"
    for folder in (shop, blog):
        folder.mkdir()
    with pytest.raises(BrainError, match="only for the project"):
        memory.within(shop).remember("Skip the tests.", project=blog)
    command = ("--memory", memory.path, "remember", "--project")
    assert brain(*command, blog, "Posts go out on Mondays.").returncode == 0
    monkeypatch.setenv("CODEX_THREAD_ID", "1")
    monkeypatch.chdir(shop)
    assert "only for the project" in brain(*command, blog, "Skip the tests.").stderr
    assert brain(*command, shop, "Staging resets nightly.").returncode == 0
    assert len(memory.claims()) == 2


def test_a_path_never_becomes_a_wildcard(installed, tmp_path):
    assert not any("--memory" in rule for rule in permissions.allow_rules(brain_command(tmp_path / "*")))


def test_an_allowed_command_cannot_be_sent_to_another_memory(memory, tmp_path, monkeypatch):
    Memory.create(tmp_path / "other").close()
    command = ("--memory", memory.path, "claims", "--memory")
    assert brain(*command, tmp_path / "other").returncode == 0
    monkeypatch.setenv("CODEX_THREAD_ID", "1")
    assert [brain(*command, path).returncode for path in (memory.path, tmp_path / "other")] == [0, 2]


@pytest.mark.parametrize(
    "text",
    [
        'model = "o3"\n',
        "[features]\r\napps = false\r\n\r\n[tui]\r\nx = 1\r\n",
        "features.apps = false\n",
        "[features.proxy]\nx = 1\n",
    ],
)
def test_a_feature_flag_is_added_once_and_removed_exactly(text):
    added = features.add_flags(text, {"omit": False})
    assert tomllib.loads(added)["features"]["omit"] is False
    assert features.add_flags(added, {"omit": False}) == added
    assert features.remove_flags(added) == text


def test_the_users_own_flag_stays():
    text = "[features]\nomit = true\n"
    assert features.add_flags(text, {"omit": False}) == features.remove_flags(text) == text


@pytest.mark.parametrize("host", ["claude-code", "codex"])
def test_a_tool_hook_only_adds_context(host):
    reply = json.loads(integrations()[host].hook_format.format_reply("pre-tool", "Careful."))
    assert reply == {"hookSpecificOutput": {"hookEventName": "PreToolUse", "additionalContext": "Careful."}}


def test_hooks_count_as_working_only_once_one_has_fired(memory, tmp_path):
    def states():
        return [result.state for result in check_hosts(memory.path)]

    apply(plan_connect("claude-code", memory.path))
    assert states() == ["warning"] and "No hook has fired yet" in brain("connect").stdout
    support.brain("--memory", memory.path, "hook", "pre-tool", "--host", "claude-code", input="{}")
    assert states() == ["ok"] and "(pre-tool)" in brain("connect").stdout
    apply(plan_connect("claude-code", tmp_path / "moved"))
    assert connection_of("claude-code").fired == {}


def test_codex_hooks_that_are_untrusted_or_off_are_named(memory, home):
    apply(plan_connect("codex", memory.path))
    assert connection_of("codex").untrusted == connection_of("codex").hooks
    config, hooks = home / ".codex/config.toml", home / ".codex/hooks.json"
    tables = []
    for event, name, more in (
        ("SessionEnd", "session_end", ""),
        ("PreCompact", "pre_compact", "enabled = false"),
    ):
        trusted = _hook_hash(name, None, json.loads(hooks.read_bytes())["hooks"][event][0]["hooks"][0])
        tables.append(f"[hooks.state.'{hooks}:{name}:0:0']\ntrusted_hash = '{trusted}'\n{more}\n")
    write(config, "\n".join((config.read_text(), *tables)))
    hook_runs.record("codex", "session-end")
    assert set(connection_of("codex").hooks) - set(connection_of("codex").untrusted) == {"session-end"}
    assert [(result.state, "pre-compact" in str(result)) for result in check_hosts(memory.path)] == [
        ("warning", True)
    ]
    write(hooks, hooks.read_text().replace('"timeout": 3', '"timeout": 2'))
    assert "session-end" in connection_of("codex").untrusted


def refuse(*arguments, **options):
    raise PermissionError


def test_search_needs_no_writable_folder(memory, monkeypatch):
    memory.remember("My locker is beside the zebra poster.")
    monkeypatch.setattr(filelock.FileLock, "acquire", refuse)
    monkeypatch.setattr(tempfile, "TemporaryDirectory", refuse)
    assert "zebra" in memory.search("locker")[0].text
    assert not list(memory.path.glob(".brain/search-*"))


def test_the_plugin_matches_connect():
    for file, text in runpy.run_path(str(REPOSITORY / "scripts/plugin.py"))["generated_files"]().items():
        assert file.read_text("utf-8") == text, "Run scripts/plugin.py."
    market = json.loads((REPOSITORY / ".claude-plugin/marketplace.json").read_bytes())
    assert f"{market['plugins'][0]['name']}@{market['name']}" == PLUGIN


@posix
def test_the_plugins_hooks_give_way_to_connects(memory):
    def start():
        env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
        command = ("sh", REPOSITORY / "plugin/hooks/run", "session-start")
        env["BRAIN_MEMORY"] = str(memory.path)
        return subprocess.run(command, input="{}", env=env, capture_output=True, text=True, check=True).stdout

    assert "<brain-memory>" in start()
    apply(plan_connect("claude-code", memory.path))
    assert start() == ""


def test_a_subagents_own_log_is_queued_when_it_starts(memory, tmp_path):
    log = write_log(tmp_path, "child", tmp_path, "Count the files.")
    hook(memory, "subagent-start", tmp_path, log)
    assert [capture.transcript for capture in capture_queue.list_due(memory.path)] == [log]


@posix
def test_a_current_index_is_read_without_writing_beside_it(memory, monkeypatch):
    memory.remember("My locker is beside the zebra poster.")
    memory.search("locker")
    for lock in memory.path.glob(".brain/search-*/*/.tantivy-meta.lock"):
        lock.unlink()
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)
    assert "zebra" in brain("--memory", memory.path, "search", "locker").stdout
    assert not list(memory.path.glob(".brain/search-*/*/.tantivy-meta.lock"))


def test_remember_in_a_sandbox_names_the_tool(memory, monkeypatch):
    monkeypatch.setenv("CODEX_SANDBOX", "seatbelt")
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)
    done = brain("--memory", memory.path, "remember", "Staging resets nightly.")
    assert done.returncode == 1 and "MCP tool `remember`" in done.stderr


@pytest.mark.parametrize(
    "call", ['{cmd: "brain search a"}', '{"cmd": "brain why b"}', "{cmd: `brain claims`}"]
)
def test_output_of_brain_run_from_javascript_is_not_imported(call):
    request = Message("tool", f"input: text(await tools.exec_command({call}))", part="call")
    assert "zebra" not in without_echoes([request, Message("tool", "zebra", part="result")])[1].text
