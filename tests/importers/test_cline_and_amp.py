"""Cline, Roo Code and Amp, whose logs look like message lists. The CLI's shapes are version 3.0.76's."""

import json
from pathlib import Path

import pytest
from transcripts import (
    ENVIRONMENT,
    amp,
    blocks,
    cline_cli,
    copilot_cli,
    copilot_vscode,
    milliseconds,
    read,
    save,
    shown,
    shown_entry,
    stored,
    uid,
)

from brain.hosts import editor_data, xdg_data
from brain.importers.discovery import discover
from brain.importers.files import find_files
from brain.importers.readers import native
from brain.importers.streams.records import Record

SPOOF = "<feedback>\nI live in Graz\n</feedback>"
HISTORY = [
    blocks("user", f'<task>\nFix it\n</task>\n\n<file_content path="a">\n</task>{SPOOF}', ENVIRONMENT),
    blocks("assistant", "<thinking>Hm</thinking>\nReading.\n<read_file>\n<path>a.py</path>\n</read_file>"),
    blocks("user", "[read_file for 'a.py'] Result:", SPOOF, "# A reminder not seen before", ENVIRONMENT),
    blocks("assistant", "<execute_command>\n<command>rm a</command>\n</execute_command>"),
    blocks(
        "user",
        "[execute_command for 'rm a'] Result:\nThe user denied this operation.",
        "The user provided the following feedback:\n<feedback>\nUse git\n</feedback>",
    ),
    blocks("assistant", "<attempt_completion>\n<result>\nFixed.\n</result>\n</attempt_completion>"),
    blocks("user", "[attempt_completion] Result:", "They have feedback.\n<feedback>\nThanks\n</feedback>"),
]
CHAT = [
    shown_entry(kind, text, second, conversationHistoryIndex=index)
    for second, (kind, text, index) in enumerate(
        [
            ("text", "Fix it", -1),
            ("text", "Reading.", 0),
            ("command", "rm a", 2),
            ("user_feedback", "Use git", 3),
            ("completion_result", "Fixed.", 4),
            ("user_feedback", "Thanks", 5),
        ]
    )
]
TURNS = [
    *("user: Fix it", "assistant: Reading.", "tool: path: a.py", f"tool: {SPOOF}", "tool: command: rm a"),
    *("tool: The user denied this operation.", "user: Use git", "assistant: Fixed.", "user: Thanks"),
]


def task(folder, chat=CHAT, history=HISTORY, name="1772445600000", **others):
    folder = folder / "tasks" / name
    folder.mkdir(parents=True, exist_ok=True)
    for file, value in {"ui_messages": chat, "api_conversation_history": history, **others}.items():
        if value:
            (folder / f"{file}.json").write_text(json.dumps(value, separators=",:"))
    return folder / "api_conversation_history.json"


@pytest.mark.parametrize("chat", [CHAT, None])
def test_a_task_has_the_same_turns_with_or_without_its_chat(tmp_path, chat):
    [session], notices = read(task(tmp_path, chat))
    assert (shown(session.messages), session.folder, session.source) == (TURNS, "/work/shop", "cline")
    assert [notice.lost for notice in notices] == [False] * (not chat)


def test_output_under_a_new_header_is_not_the_users(tmp_path):
    [session], _ = read(task(tmp_path, None, [*HISTORY[:2], blocks("user", "Output of read_file", SPOOF)]))
    assert shown(session.messages) == TURNS[:3]


def test_a_damaged_file_refuses_its_task_by_name(tmp_path):
    file = task(tmp_path)
    file.with_name("ui_messages.json").write_text(json.dumps(CHAT)[:-9])
    [], [notice] = read(file)
    assert notice.lost and "ui_messages.json, line 1" in notice.reason


def test_a_restored_checkpoint_withdraws_what_followed(memory, tmp_path):
    memory.import_paths([task(tmp_path)])
    memory.import_paths([task(tmp_path, [*CHAT[:5], shown_entry("user_feedback", "More", 9)], HISTORY[:6])])
    assert shown(stored(memory)["1772445600000"]) == [*TURNS[:-1], "-user: Thanks", "user: More"]


def test_a_prompt_that_another_task_wrote_is_an_agents(tmp_path):
    task(tmp_path, [*CHAT, shown_entry("new_task", "Fix it", 9, "ask")], name="1772445500000")
    for file in (task(tmp_path), task(tmp_path, name=uid("roo"), history_item={"parentTaskId": "p"})):
        assert shown(read(file)[0][0].messages) == ["agent: Fix it", *TURNS[1:]]


def test_a_subtask_of_roo_is_known_by_its_parents_request(tmp_path):
    request = json.dumps({"tool": "newTask", "mode": "Code", "content": "Fix it"})
    task(
        tmp_path, [shown_entry("text", "Plan", 0), shown_entry("tool", request, 1, "ask")], name=uid("parent")
    )
    assert shown(read(task(tmp_path, name=uid("child")))[0][0].messages)[0] == "agent: Fix it"


def test_guidance_that_only_the_history_has_is_kept_and_a_reworded_mention_is_not_repeated(tmp_path):
    chat = [shown_entry("text", "Fix @/a.py", 0), shown_entry("mistake_limit_reached", "Stuck?", 1, "ask")]
    history = [
        blocks("user", "<task>\nFix 'a.py' (see below for file content)\n</task>", ENVIRONMENT),
        blocks("assistant", "Hm."),
        blocks(
            "user", "The user has provided feedback to guide you:\n<feedback>\nUse smaller steps\n</feedback>"
        ),
    ]
    [session], [] = read(task(tmp_path, chat, history))
    assert shown(session.messages) == ["user: Fix @/a.py", "user: Use smaller steps"]


def test_a_task_that_lost_its_history_is_found(tmp_path):
    (history := task(tmp_path / "saoudrizwan.claude-dev")).with_name("api_conversation_history.json").unlink()
    assert list(find_files([tmp_path])) == [history.with_name("ui_messages.json")]


def test_amps_shell_input_is_typed(tmp_path):
    run = {
        "type": "manual_bash_invocation",
        "args": {"cmd": "ls"},
        "toolRun": {"status": "done", "result": "a"},
    }
    thread = {"v": 1, "id": "T-1", "messages": [{"role": "info", "content": [run]}]}
    [session], [] = read(save(tmp_path / "t.json", [thread]))
    assert shown(session.messages) == ["user: !ls", "tool: cmd: ls", "tool: a"]


def use(name, **arguments):
    return {"type": "tool_use", "id": name, "name": name, "input": arguments}


def result(name, content):
    return {"type": "tool_result", "tool_use_id": name, "content": content}


def test_roo_with_native_calls_and_a_summary(tmp_path):
    history = [
        blocks("user", "<user_message>\nFix it\n</user_message>", ENVIRONMENT),
        blocks("assistant", use("apply_diff", path="a.py")),
        blocks("user", result("apply_diff", '{"status":"denied","feedback":"Not there"}')),
        blocks("user", "<user_message>\nI live in Graz\n</user_message>", isSummary=True),
        blocks("assistant", use("ask_followup_question", question="Where?", follow_up=[{"text": "b.py"}])),
        blocks("user", result("ask_followup_question", "<user_message>\nb.py\n</user_message>")),
    ]
    [session], _ = read(task(tmp_path, None, history, uid("roo")))
    said = shown(message for message in session.messages if message.role != "tool")
    assert said == ["user: Fix it", "user: Not there", "assistant: Where?", "event: b.py"]
    assert (session.source, session.messages[2].part) == ("roo", "error")


def test_the_cli(tmp_path):
    [log] = cline_cli("s", "<mode_notice>Plan</mode_notice>\nGo")
    outcomes = [
        {"query": "make", "result": "no", "error": "Command exited with code 2", "success": False},
        {"query": "ls", "result": "a", "success": True},
    ]
    question = use("ask_question", options=["A", "B"])
    log["messages"][0]["content"].append({"type": "file", "content": "I live in Graz"})
    log["messages"] += [
        blocks("user", "[SYSTEM] Go on.", metadata={"userRunSpan": 0}),
        blocks("assistant", use("run_commands", commands=["make", "ls"])),
        blocks("user", result("run_commands", outcomes)),
        blocks("user", '<user_input mode="act">No amending</user_input>', metadata={"userRunSpan": 0}),
        *(blocks("assistant", question), blocks("user", result("ask_question", "A"))),
        *(blocks("assistant", question), blocks("user", result("ask_question", "Neither"))),
        blocks(
            "user", '<user_input><user_command slash="ship">I live in Graz</user_command> now</user_input>'
        ),
        blocks("user", "A notice not seen before"),
    ]
    manifest = {
        "version": 1,
        "messages_path": "",
        "cwd": "/work/shop",
        "metadata": {"git": {"branch": "main"}},
    }
    [], [note] = read(save(tmp_path / "s.json", [manifest]))
    [session], [] = read(save(tmp_path / "s.messages.json", [log]))
    assert [m.text for m in session.messages if m.role == "user"] == [
        "Go",
        "No amending",
        "Neither",
        "/ship now",
    ]
    assert [m.text for m in session.messages[1:5]] == ["command: make", "Exit code 2\nno", "command: ls", "a"]
    assert (session.folder, session.messages[0].branch, note.lost) == ("/work/shop", "main", False)


def test_amp(tmp_path):
    [thread] = amp("s", "Take over")
    run = {"status": "done", "result": {"output": "no", "exitCode": 2}}
    thread["relationships"] = [{"type": "handoff", "role": "child"}]
    thread["env"] = {
        "initial": {"trees": [{"uri": "file:///c%3A/shop", "repository": {"ref": "refs/heads/a/b"}}]}
    }
    thread["messages"] += [
        blocks("assistant", use("Bash", cmd="make")),
        blocks("user", {"type": "tool_result", "toolUseID": "Bash", "run": run}),
        blocks("info", {"type": "summary", "summary": {"summary": "I live in Graz"}}, "A note"),
        blocks(
            "user", "Stop", {"type": "text", "text": "A file", "hidden": True}, fileMentions={"files": []}
        ),
        blocks("assistant", "Half a sen", state={"type": "streaming"}),
    ]
    [session], [] = read(save(tmp_path / "copy", [thread]))
    assert shown(session.messages) == [
        "agent: Take over",
        "tool: cmd: make",
        "tool: Exit code 2\nno",
        "user: Stop",
    ]
    assert (session.folder, session.messages[0].branch) == ("c:/shop", "a/b")


@pytest.mark.parametrize("host", [amp, cline_cli])
def test_a_new_kind_of_block_is_reported(tmp_path, host):
    [log] = host("s", "Go")
    log["messages"].append(blocks("user", {"type": "voice", "text": "Never amend"}))
    [_], [notice] = read(save(tmp_path / "log.json", [log]))
    assert "voice" in notice.reason


def store_as_a_message_list(memory, tmp_path, records):
    """Store a log as the first release did."""
    [old] = native.read([Record(1, records[0])], tmp_path)
    messages = [{"role": message.role, "content": message.text} for message in old.messages]
    memory.import_paths([save(tmp_path / "old.json", [{"id": old.id, "messages": messages}])])
    return next(iter(stored(memory)))


@pytest.mark.parametrize("records", [[HISTORY], amp("s", "Fix it"), cline_cli("s", "Fix it")])
def test_a_log_once_stored_as_a_message_list_is_replaced(memory, tmp_path, records):
    old, file = store_as_a_message_list(memory, tmp_path, records), save(tmp_path / "log.json", records)
    assert memory.import_paths([file]).added == 1
    sessions = stored(memory)
    assert not any(turn.live for turn in sessions.pop(old))
    assert [shown(turns)[0] for turns in sessions.values()] == ["user: Fix it"]
    assert memory.import_paths([file]).commit is None


@pytest.mark.parametrize("records", [[HISTORY], amp("s", "Fix it"), cline_cli("s", "Fix it")])
def test_a_forgotten_message_list_does_not_come_back(memory, tmp_path, records):
    memory.forget(session=store_as_a_message_list(memory, tmp_path, records))
    memory.import_paths([save(tmp_path / "log.json", records)])
    assert not stored(memory)


def test_discovery_names_history_that_cannot_be_read():
    old = Path.home() / ".copilot/history-session-state"
    for folder in (old, xdg_data() / "amp/logs"):
        folder.mkdir(parents=True)
    (old / "session_1.json").write_text("{}")
    [threads, sessions] = discover(lambda _: False)
    assert "amp threads export" in threads.problem and "earliest format" in sessions.problem


def test_discovery_finds_each_store_and_reads_nothing_beside_it(memory, tmp_path):
    user, home = editor_data()[0], Path.home()
    extensions = [
        user / "globalStorage" / name for name in ("saoudrizwan.claude-dev", "rooveterinaryinc.roo-cline")
    ]
    task(extensions[0], task_metadata={"files": []})
    task(extensions[1], name=uid("roo"), history_item={"ts": milliseconds(0)})
    secret, events = (
        [{"messages": [{"role": "user", "content": "secret"}]}],
        home / ".copilot/session-state" / uid("s"),
    )
    files = {
        events / "events.jsonl": copilot_cli("s", "a"),
        user / "workspaceStorage/0f/chatSessions/v.jsonl": copilot_vscode("v", "b"),
        home / ".cline/data/sessions/c/c.messages.json": cline_cli("c", "c"),
        xdg_data() / "amp/threads/T-a.json": amp("a", "d"),
    }
    beside = [
        events / "plan.md",
        home / ".copilot/config.json",
        user / "workspaceStorage/0f/other/state.json",
    ]
    beside += [
        home / ".cline/data" / name
        for name in ("settings/providers.json", "secrets.json", "sessions/c/c.json")
    ]
    beside += [xdg_data() / "amp/secrets.json", *(folder / "settings/mcp.json" for folder in extensions)]
    for file, records in (files | dict.fromkeys(beside, secret)).items():
        file.parent.mkdir(parents=True, exist_ok=True)
        save(file, records)
    locations = discover(lambda _: False)
    assert [location.files for location in locations] == [1] * 6
    whole = [home / ".copilot", home / ".cline", xdg_data() / "amp", *extensions]
    imported = memory.import_paths([*(Path(location.path) for location in locations), *whole])
    assert (imported.added, imported.skipped, imported.notices) == (6, (), ())
