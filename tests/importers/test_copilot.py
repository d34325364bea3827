"""GitHub Copilot. The CLI's events have the shapes that version 1.0.102 wrote for a scripted model."""

import json

import pytest
from transcripts import chat_request, copilot_cli, copilot_event, copilot_vscode, read, save, shown, stored

from brain.formats.transcript import Transcript
from brain.formats.work import work_record


def work(memory):
    [file] = memory.path.rglob("transcript.md")
    entries = work_record(Transcript.parse(file.read_bytes()).session)
    return {(entry.kind, entry.value, entry.status) for entry in entries if entry.kind != "day"}


def tool(name, arguments, *between, **outcome):
    return [
        copilot_event("tool.execution_start", 1, toolCallId=name, toolName=name, arguments=arguments),
        *between,
        copilot_event("tool.execution_complete", 2, toolCallId=name, **{"success": True} | outcome),
    ]


def typed(path, *events):
    sessions, notices = read(save(path / "events.jsonl", [*copilot_cli("s", "Go"), *events]))
    assert not notices
    return [message.text for session in sessions for message in session.messages if message.role == "user"][
        1:
    ]


@pytest.mark.parametrize(
    "marks", [{"source": "skill-pdf"}, {"source": "never-seen"}, {"isAutopilotContinuation": True}]
)
def test_a_prompt_from_the_host_is_not_the_users(tmp_path, marks):
    steering = copilot_event(
        "user.message", content="No amending", transformedContent="x", delivery="steering"
    )
    wrapped = copilot_event("user.message", content="<new_notice>\nDone\n</new_notice>")
    events = copilot_event("user.message", content="I live in Graz", **marks), steering, wrapped
    assert typed(tmp_path, *events) == ["No amending"]


@pytest.mark.parametrize("has_records", [True, False])
def test_answers_and_reasons_count_once(tmp_path, has_records):
    schema = {"properties": {"size": {"enum": ["Small"]}}}
    form = {"content": {"db": "Postgres", "size": "Small"}, "requestedSchema": schema}
    answer = copilot_event(
        "human_response.recorded", toolCallId="ask_user", actor="human_response", response=form
    )
    denial = copilot_event("permission.completed", toolCallId="bash", result={"feedback": "use git"})
    error = {"message": "The user rejected this tool call. User feedback: use git"}
    events = [
        *tool("ask_user", {}, *[answer] * has_records, result={"content": "User responded: Postgres"}),
        *tool("bash", {}, *[denial] * has_records, success=False, error=error),
        *tool("view", {}, result={"content": "User responded: I live in Graz"}),
        copilot_event("human_response.recorded", actor="host_automation", response={"feedback": "Go on"}),
    ]
    assert typed(tmp_path, *events) == ["Postgres", "use git"]


def test_a_subagent_has_its_own_session(tmp_path):
    task = copilot_event("user.message", content="Find it") | {"agentId": "a1"}
    [main, subagent], _ = read(save(tmp_path / "log", [*copilot_cli("s", "Go"), task]))
    assert (shown(main.messages), subagent.id, shown(subagent.messages)) == (
        ["user: Go"],
        "s-a1",
        ["agent: Find it"],
    )


def test_the_cli_gives_a_record_of_work_and_withdraws_a_rewind(memory, tmp_path):
    events = [
        *copilot_cli("s", "Go"),
        *tool("bash", {"command": "make"}, shellExecution={"exitCode": 2}, result={"content": "no"}),
        *tool("create", {"path": "/work/shop/a.py"}, result={"content": "Created"}),
    ]
    for last in (
        ("user.message", {"content": "Oops"}),
        ("session.info", {"infoType": "rewind", "message": "Back"}),
    ):
        memory.import_paths([save(tmp_path / "log", [*events, copilot_event(last[0], 9, **last[1])])])
    assert shown(stored(memory)["s"])[-2:] == ["-user: Oops", "event: Back"]
    assert work(memory) == {("branch", "main", None), ("command", "make", 2), ("changed", "a.py", None)}


def test_the_clis_earliest_format_is_refused_by_name(tmp_path):
    old = {"sessionId": "s", "chatMessages": [{"role": "user", "content": "<reminder/>"}], "timeline": []}
    [], [notice] = read(save(tmp_path / "session_1.json", [old]))
    assert notice.lost and "earliest format" in notice.reason


def test_vs_code_keeps_typed_words_replies_and_work(memory, tmp_path):
    terminal = {"commandLine": {"original": "make"}, "terminalCommandState": {"exitCode": 2}}
    answers = {"a": {"selectedValue": "Small"}, "b": {"freeformValue": "Postgres"}}
    parts = [
        {"kind": "thinking", "value": "Hm"},
        {"value": "See "},
        {"kind": "inlineReference", "inlineReference": {"path": "/work/my shop/a.py"}},
        {"value": ".\n```\n"},
        {"kind": "textEditGroup", "uri": {"path": "/work/my shop/a.py"}},
        {"value": "\n```\n"},
        {"kind": "toolInvocationSerialized", "toolId": "run_in_terminal", "toolSpecificData": terminal},
        {"kind": "questionCarousel", "questions": [{"title": "Which?"}], "isUsed": True, "data": answers},
    ]
    requests = [
        chat_request("Go", 1, *parts, variableData={"variables": [{"value": "I live in Graz"}]}),
        chat_request("Continue", 2, confirmation="Continue"),
        chat_request("It ended", 3, {"value": "Half a sen"}, isSystemInitiated=True, modelState={"value": 0}),
    ]
    (tmp_path / "chatSessions").mkdir()
    (tmp_path / "workspace.json").write_text(json.dumps({"folder": "file:///work/my%20shop"}))
    log = [*copilot_vscode("s"), {"kind": 2, "k": ["requests"], "v": requests}]
    memory.import_paths([save(tmp_path / "chatSessions" / "s.jsonl", log)])
    assert shown(turn for turn in stored(memory)["s"] if turn.role != "tool") == [
        *("user: Go", "assistant: See `a.py`.", "assistant: Which?", "event: Small", "user: Postgres"),
        *("event: Continue", "event: It ended"),
    ]
    assert work(memory) == {("command", "make", 2), ("changed", "a.py", None)}


@pytest.mark.parametrize(
    "change",
    [
        {"kind": 2, "k": ["requests"], "i": 1},
        {"kind": 1, "k": ["requests", 1, "shouldBeRemovedOnSend"], "v": {"requestId": "request_2"}},
    ],
)
def test_vs_code_withdraws_a_rewind_and_survives_compaction(memory, tmp_path, change):
    log, file = copilot_vscode("s", "a", "b", "c", "d"), tmp_path / "s.jsonl"
    memory.import_paths([save(file, log)])
    memory.import_paths([save(file, [*log, change])])
    assert shown(stored(memory)["s"]) == ["user: a", "assistant: b", "-user: c", "-assistant: d"]
    compacted = {"kind": 0, "v": log[0]["v"] | {"requests": [chat_request("a", 0, {"value": "b"})]}}
    assert memory.import_paths([save(file, [compacted])]).commit is None


def test_a_change_that_fits_nowhere_is_a_loss(tmp_path):
    change = {"kind": 2, "k": ["requests", 7, "response"], "v": [{"value": "Lost"}]}
    [_], [notice] = read(save(tmp_path / "s.jsonl", [*copilot_vscode("s", "a"), change]))
    assert notice.lost and "line 3" in notice.reason
