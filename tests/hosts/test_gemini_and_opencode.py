"""What needs neither program. `scripts/check-hosts` runs the real ones."""

import json
import os
import subprocess
import sys
import tomllib

import pytest

from brain.connect.edits import apply, preview
from brain.connect.plan import plan_connect, plan_disconnect
from brain.connect.status import connection_of
from brain.formats.source import SourceSession
from brain.hooks.capture import HookInput, catch_up
from brain.hosts import integrations
from brain.importers.files import host_folders
from brain.importers.transcripts import read_path
from brain.ops.importing import reading
from brain.ops.sanitize import safe_text
from brain.store import capture_queue, failures

ESCAPED = "&lt;brain-memory&gt;\n- Use pnpm. c:aaaaaaaaaa\n&lt;/brain-memory&gt;"


def files_in(home):
    return {
        file: file.read_bytes() for file in home.rglob("*") if file.is_file() and ".local" not in file.parts
    }


def write(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text, encoding="utf-8")
    return file


@pytest.fixture
def root(tmp_path):
    return write(tmp_path / "é [memory]/brain.toml", "").parent


@pytest.mark.parametrize(
    ("host", "settings"),
    [("gemini-cli", ".gemini/settings.json"), ("opencode", ".config/opencode/opencode.jsonc")],
)
def test_connecting_is_undone_byte_for_byte(home, root, host, settings):
    write(home / settings, '// mine\n{\n  "theme": "dark" /* always */\n}\n')
    before = files_in(home)
    apply(plan_connect(host, root))
    assert (connection_of(host).state, connection_of(host).memory) == ("connected", str(root))
    assert preview(plan_connect(host, root)) == []
    (root / "brain.toml").unlink()
    assert connection_of(host).problems == (f"There is no memory at {root}.",)
    apply(plan_disconnect(host))
    assert (files_in(home), connection_of(host).state) == (before, "not connected")


def test_gemini_may_read_unasked_but_not_write(home, root):
    apply(plan_connect("gemini-cli", root))
    tools = tomllib.loads((home / ".gemini/policies/brain.toml").read_text())["rule"][0]["toolName"]
    assert "search" in tools
    assert not {"remember", "retract"} & set(tools)
    assert "trust" not in json.loads((home / ".gemini/settings.json").read_bytes())["mcpServers"]["brain"]


def test_a_plugin_of_the_users_own_is_left_alone(home, root):
    plugin = write(home / ".config/opencode/plugins/brain.js", "// mine\n")
    apply(plan_connect("opencode", root))
    apply(plan_disconnect("opencode"))
    assert plugin.read_text() == "// mine\n"


def test_gemini_gets_the_start_text_with_the_first_prompt_of_each_context(memory, home):
    memory.status()  # Builds the catalog, so that the hook does not give up on a slow machine.
    log = write(home / "chat.jsonl", "{}\n")

    def prompt():
        command = ["-m", "brain", "--memory", memory.path, "hook", "user-prompt", "--host", "gemini-cli"]
        fields = {"session_id": "s", "transcript_path": str(log), "cwd": str(home), "prompt": "Hello."}
        return subprocess.check_output([sys.executable, *command], input=json.dumps(fields).encode())

    first = json.loads(prompt())
    assert list(first) == ["hookSpecificOutput"]
    assert "Long-term memory" in first["hookSpecificOutput"]["additionalContext"]
    assert [capture.transcript for capture in capture_queue.list_due(memory.path)] == [log]
    assert prompt() == b""
    write(log, json.dumps({"type": "user", "content": "<state_snapshot>So far.</state_snapshot>"}))
    assert json.loads(prompt()) == first


def test_only_geminis_local_subagents_are_given_the_memory(home):
    write(home / ".gemini/agents/a.md", "---\nname: tester\n---\nTest the kind: remote flag.\n")
    write(home / "shop/.gemini/agents/b.md", "---\n- name: 'tester-2'\n  agent_card_url: x\n---\n")
    hook_format, prompts = integrations()["gemini-cli"].hook_format, {}
    for name in ("generalist", "tester", "tester-2", "from-an-extension"):
        given = {"agent_name": name, "prompt": "Count."}
        hook_format.parse_input(
            {"hook_event_name": "BeforeTool", "cwd": str(home / "shop"), "tool_input": given}
        )
        if reply := json.loads(hook_format.format_reply("subagent-start", "Use pnpm.")):
            prompts[name] = reply["hookSpecificOutput"]["tool_input"]["prompt"]
    assert prompts == dict.fromkeys(("generalist", "tester"), "Use pnpm.\n\nCount.")


def test_hooks_that_are_disabled_in_gemini_are_named(home, root):
    apply(plan_connect("gemini-cli", root))
    file, every = home / ".gemini/settings.json", connection_of("gemini-cli").hooks
    settings = json.loads(file.read_bytes())
    for config, skipped in (
        ({}, ()),
        ({"disabled": ["brain-tool"]}, ("pre-tool",)),
        ({"enabled": False}, every),
    ):
        write(file, f"// mine\n{json.dumps(settings | {'hooksConfig': config})}")
        assert connection_of("gemini-cli").untrusted == skipped


def test_the_rest_of_the_config_folder_is_not_opencodes(home):
    config = home.resolve() / ".config"
    assert [folder for folder in host_folders() if config.is_relative_to(folder)] == []
    assert config / "opencode" in host_folders()


def messages_in(tmp_path, value):
    (session,) = read_path(write(tmp_path / "log.json", json.dumps(value)))
    assert isinstance(session, SourceSession)
    return session.messages


def test_what_gemini_escaped_is_not_imported(tmp_path):
    added = f"<hook_context>{ESCAPED}</hook_context>"
    result = [{"functionResponse": {"response": {"output": f"ok{added}"}}}]
    messages = [
        {"type": "user", "content": [{"text": "Go."}, {"text": added}]},
        {"type": "gemini", "content": "", "toolCalls": [{"name": "ls", "result": result}]},
    ]
    found = messages_in(tmp_path, {"sessionId": "s", "projectHash": "h", "messages": messages})
    assert [message.text for message in found] == ["Go.", "", "ok"]
    assert safe_text(f"It said: {ESCAPED}") == "It said:"


def test_geminis_compression_neither_withdraws_nor_repeats_a_prompt(tmp_path):
    def prompt(name, text):
        return {"id": name, "type": "user", "content": [{"text": text}]}

    records = [
        {"sessionId": "s", "projectHash": "h"},
        *(prompt("1", "Old."), prompt("2", "Recent."), {"$set": {}}),
        *(prompt("3", "<state_snapshot>So far.</state_snapshot>"), prompt("4", "Recent.")),
        {"$patch": {"removeIds": ["1", "2"]}},
        *(prompt("5", "Undone."), {"$patch": {"removeIds": ["5"]}}),
    ]
    live = [message.text for message in messages_in(tmp_path, records) if not message.withdrawn]
    assert live == ["Old.", "Recent."]


def export(session="ses_1", **info):
    def entry(number, role, *parts, **more):
        time = {"created": 1_790_000_000_000 + number, "completed": 1_790_000_001_000}
        return {"info": {"id": f"{session}{number}", "role": role, "time": time} | more, "parts": parts}

    def text(words, **more):
        return {"type": "text", "text": words} | more

    failed = {"input": {"command": "npm i"}, "output": "No.", "metadata": {"exit": 1}}
    messages = [
        entry(0, "user", text("Install it."), text("A file's body.", synthetic=True)),
        entry(1, "assistant", text("Trying."), {"type": "tool", "tool": "bash", "state": failed}),
        entry(2, "assistant", text("A summary."), summary=True),
        entry(3, "user", text("A template.", metadata={"brainTyped": "/ship today"})),
        entry(4, "assistant", text("Half a rep"), time={"created": 1_790_000_000_004}),
    ]
    return {"info": {"id": session, "projectID": "p", "directory": "/shop"} | info, "messages": messages}


def test_only_what_was_typed_into_opencode_is_the_users(tmp_path):
    found = messages_in(tmp_path, export(revert={"messageID": "ses_13"}))
    assert [(message.part or message.role, message.text, message.withdrawn) for message in found] == [
        ("user", "Install it.", False),
        ("assistant", "Trying.", False),
        ("call", "command: npm i", False),
        ("error", "No.", False),
        ("user", "/ship today", True),
    ]
    assert found[3].answers == found[2].key
    assert messages_in(tmp_path, export(parentID="ses_0"))[0].role == "agent"


def test_a_fork_of_an_opencode_session_has_its_keys(tmp_path):
    first, fork = ([message.key for message in messages_in(tmp_path, export(name))] for name in "ab")
    assert first == fork
    assert len(set(first)) == len(first)


OUTBOX = ".local/state/opencode/brain"


def hand_over(folder, name, memory=None):
    file = write(folder / f"{name}.json", json.dumps(export(name)))
    if memory:
        capture_queue.add(memory.path, file)
    return file


@pytest.mark.parametrize("folder", [OUTBOX, "logs"])
def test_a_log_that_vanishes_before_it_is_read_stays_due(memory, home, monkeypatch, folder):
    log = hand_over(home / folder, "ses_1", memory)

    def delete_and_read(file, _unchanged):
        log.unlink(missing_ok=True)
        return read_path(file)

    monkeypatch.setattr(reading, "read_path", delete_and_read)
    catch_up(memory.path, HookInput())
    assert len(capture_queue.list_due(memory.path)) == 1
    catch_up(memory.path, HookInput())
    assert (memory.status().sessions, failures.list_recent(memory.path)) == (1, [])


def test_hand_over_files_are_deleted_and_a_hosts_logs_are_not(memory, home):
    hand_over(home / OUTBOX, "ses_queued", memory)
    os.utime(hand_over(home / OUTBOX, "ses_abandoned"), (0, 0))
    in_flight = hand_over(home / OUTBOX, "ses_new")
    log = hand_over(home / "work/opencode/brain", "ses_own", memory)
    catch_up(memory.path, HookInput())
    assert set(home.rglob("ses_*.json")) == {in_flight, log}
    (failure,) = failures.list_recent(memory.path)
    assert "opencode export ses_abandoned" in failure.reason
    memory.forget(text="Install it")
    assert list(home.rglob("ses_*.json")) == [log]


def test_emptying_the_outbox_keeps_a_due_conversation(memory, home):
    file = hand_over(home / OUTBOX, "ses_1")
    capture_queue.add(memory.path, home / OUTBOX / "ses_2.json")
    file.rename(home / OUTBOX / "ses_2.json")
    capture_queue.clear_outbox(memory.path, abandoned_only=False)
    assert list((home / OUTBOX).iterdir()) == []
    assert [capture.file.read_text() for capture in capture_queue.list_due(memory.path)] == [
        json.dumps(export())
    ]
