"""The logs of Codex, Gemini CLI, pi and OpenClaw, and message lists."""

import json

import pytest
from transcripts import codex, completed, entry, event, gemini, item, pi, read, rollout, save, shown, stored


@pytest.fixture
def log(tmp_path):
    def log(*records):
        [session], notices = read(save(tmp_path / "log.jsonl", records))
        assert not notices
        return session

    return log


@pytest.mark.parametrize(
    "channels", [(item,), (event,), (completed,), (item, event), (completed, item), (item, completed, event)]
)
def test_codex_dialogue_counts_once_on_any_channels(log, channels):
    session = log(*codex("s", "Go", "Done", "Go", "Done", channels=channels))
    assert shown(session.messages) == ["user: Go", "assistant: Done"] * 2
    assert session.messages == log(*codex("s", "Go", "Done", "Go", "Done")).messages


def test_codex_harness_text_is_not_the_users(log):
    command = json.dumps({"command": ["bash", "-lc", "pytest -q"]})
    output = json.dumps({"output": "1 failed", "metadata": {"exit_code": 1}})
    session = log(
        rollout("session_meta", id="s", git={"repository_url": "git@example.com:ann/shop.git"}),
        item("developer", "Rules"),
        item("user", "# AGENTS.md instructions for /work\n\n<INSTRUCTIONS>Use tabs</INSTRUCTIONS>"),
        item("user", "<environment_context>x</environment_context>"),
        item("user", "<tomorrows_tag>x</tomorrows_tag>"),
        event("user", "# Context from my IDE setup:\n\nx\n\n## My request for Codex:\nTest it\n"),
        rollout("response_item", type="function_call", name="shell", arguments=command, call_id="c"),
        rollout("response_item", type="function_call_output", output=output, call_id="c"),
        item("user", "A warning from the harness"),
        rollout("compacted", message="Summary", replacement_history=[item("user", "Test it")["payload"]]),
    )
    assert shown(session.messages) == ["user: Test it", "tool: command: pytest -q", "tool: 1 failed"]
    _, call, result = session.messages
    assert (result.part, result.answers, session.project) == ("error", call.key, "example.com/ann/shop")


@pytest.mark.parametrize(
    ("status", "printed", "part"),
    [
        ("completed", '{"exit_code":2,"output":"No such file"}', "error"),
        ("completed", '{"exit_code":2}\n{"exit_code":0,"output":"{\\"exit_code\\":1}"}', "result"),
        ("failed", "Script error: TypeError", "error"),
    ],
)
def test_a_codex_script_fails_with_its_last_command(log, status, printed, part):
    output = [{"type": "input_text", "text": text} for text in (f"Script {status}\nOutput:\n", printed)]
    session = log(
        *codex("s", "Go"),
        rollout("response_item", type="custom_tool_call", name="exec", input="run()", call_id="c"),
        rollout("response_item", type="custom_tool_call_output", output=output, call_id="c"),
        rollout("token_usage_record", usage={}),
    )
    assert session.messages[-1].part == part


def test_the_first_codex_versions_wrote_bare_items(log):
    header = {"id": "s", "timestamp": "2025-06-01T10:00:00Z", "instructions": None}
    session = log(header, {"record_type": "state"}, item("user", "Go")["payload"])
    assert (session.id, shown(session.messages)) == ("s", ["user: Go"])


@pytest.mark.parametrize("order", [1, -1])
def test_a_codex_rollback_holds_against_an_older_copy(memory, tmp_path, order):
    old = codex("s", "a", "b", "Use Redis", "Redis it is")
    new = [*old, rollout("event_msg", type="thread_rolled_back", num_turns=1), event("user", "Use files", 30)]
    for records in (old, new)[::order]:
        memory.import_paths([save(tmp_path / "log.jsonl", records)])
    assert [turn.text for turn in stored(memory)["s"] if turn.live] == ["a", "b", "Use files"]


@pytest.mark.parametrize("turn_ids", [True, False])
def test_a_codex_fork_shares_only_its_replays_keys(log, turn_ids):
    parent = log(*codex("p", "a", "ok", "b", "ok", turn_ids=turn_ids))
    own, *replay = codex("f2", "a", "ok", "c", "ok", turn_ids=turn_ids, late=600, forked_from_id="f1")
    fork = log(own, rollout("session_meta", id="f1", forked_from_id="p"), codex("p")[0], *replay)
    assert fork.id == "f2"
    assert [a.key == b.key for a, b in zip(parent.messages, fork.messages, strict=True)] == [1, 1, 0, 0]


def test_a_codex_subagent_keeps_only_its_own_turns(log):
    def timed(millisecond):
        return f"019c0000-{millisecond:04}-7000-8000-000000000000"

    meta = {"source": {"subagent": {"thread_spawn": {}}}, "forked_from_id": "p"}
    by_time = [*codex("s", "Ann's words", "ok", "Task", "Done", **meta), event("user", "More", 90)]
    by_id = [rollout("session_meta", id=timed(5), **meta)]
    for number, text in ((1, "Ann's words"), (6, "Task"), (7, "More")):
        by_id += [
            rollout("turn_context", turn_id=timed(number)),
            event("user", text),
            event("assistant", "ok"),
        ]
    for records in (by_time, by_id):
        prompts = [message for message in log(*records).messages if message.role != "assistant"]
        assert shown(prompts) == ["agent: Task", "agent: More"]


def test_a_gemini_log_is_replayed(log):
    header, a, b, c, d = gemini("s", "a", "b", "c", "d")
    edited, later = b | {"content": [{"text": "hm", "thought": True}, {"text": "B"}]}, c | {"id": "e"}
    session = log(header, a, b, c, d, edited, {"$rewindTo": c["id"]}, later, {"$set": {"summary": "Title"}})
    assert shown(session.messages) == ["user: a", "assistant: B", "-user: c", "-assistant: d", "user: c"]
    assert session.title == "Title"
    assert shown(log(header, a, b, {"$set": {"messages": [a]}}).messages) == ["user: a", "-assistant: b"]
    summary = a | {"id": "z", "content": "<state_snapshot>x</state_snapshot>"}
    assert shown(log(header, a, b, {"$set": {"messages": [summary]}}).messages) == ["user: a", "assistant: b"]


def test_gemini_harness_text_is_not_the_users(log):
    header, prompt = gemini("s", "")
    context = "<session_context>\n- **Workspace Directories:**\n  - /work/shop\n</session_context>"
    texts = (context, "System: Please continue.", "See @a\n--- Content from referenced files ---\nx", [])
    prompts = [prompt | {"id": f"m{n}", "content": text} for n, text in enumerate(texts)]
    session = log(header, *prompts, prompt | {"content": "expanded", "displayContent": "/review"})
    assert (shown(session.messages), session.folder) == (["user: See @a", "user: /review"], "/work/shop")
    assert shown(log(header | {"kind": "subagent"}, prompts[2]).messages) == ["agent: See @a"]


@pytest.mark.parametrize("order", [1, -1])
def test_a_resumed_gemini_chat_is_one_session(memory, tmp_path, order):
    header, *messages = gemini("s", "a", "b", "c")
    old = save(tmp_path / "s.json", [header | {"messages": messages[:2]}])
    memory.import_paths([old, save(tmp_path / "s.jsonl", [header, *messages])][::order])
    assert {name: len(turns) for name, turns in stored(memory).items()} == {"s": 3}


def test_a_pi_branch_is_withdrawn_and_summaries_are_left_out(log):
    records = pi("s", "a", "b", "Use Redis", "Redis it is")
    session = log(
        *records,
        {"type": "branch_summary", "id": "x", "parentId": records[2]["id"], "summary": "Tried Redis"},
        entry("y", "x", "compactionSummary", "Summary"),
        entry("z", "y", "user", "Use files"),
        entry("end", "z", "assistant", [{"type": "thinking", "thinking": "hm"}], stopReason="aborted"),
    )
    assert shown(session.messages)[2:] == [
        *("-user: Use Redis", "-assistant: Redis it is", "user: Use files", "event: [Reply stopped: aborted]")
    ]


def test_upgrading_a_pi_log_keeps_its_keys(log):
    header, *entries = pi("s", "a", "b")
    bare = [{key: value for key, value in line.items() if key not in ("id", "parentId")} for line in entries]
    assert log(header, *bare) == log(header, *entries)


def test_openclaws_additions_are_cut(log):
    def relayed(text, **about):
        return (
            f"Conversation info (untrusted metadata):\n```json\n{json.dumps(about, indent=1)}\n```\n\n{text}"
        )

    records = pi(
        "s",
        *(relayed("[Mon 2026-03-02 10:00 GMT+1] Hi", sender_id="7"), "[[reply_to_current]] Hello"),
        *("Check the inbox", "HEARTBEAT_OK", "Read HEARTBEAT.md if it exists", "The disk is full"),
        *(relayed("I am vegan", is_group_chat=True, sender="Bo"), "Noted"),
    )
    mirror = {
        "type": "message",
        "message": {"role": "assistant", "content": "Noted", "model": "delivery-mirror"},
    }
    messages = [message for message in log(*records, mirror).messages if not message.withdrawn]
    assert shown(messages) == [
        *(
            "user: Hi",
            "assistant: Hello",
            "assistant: The disk is full",
            "user: I am vegan",
            "assistant: Noted",
        )
    ]
    assert (messages[0].speaker, messages[3].speaker) == (None, "Bo")


def call(name):
    return {"id": name, "type": "function", "function": {"name": name, "arguments": '{"city": "Kyoto"}'}}


def test_each_result_follows_its_call_and_is_not_the_users(log):
    session = log(
        [
            {"role": "user", "content": "<system-reminder>x</system-reminder>Weather?"},
            {"role": "assistant", "content": None, "tool_calls": [call("rain"), call("wind")]},
            {"role": "tool", "tool_call_id": "wind", "content": "calm"},
            {"role": "tool", "tool_call_id": "rain", "content": "dry"},
            {"role": "user", "content": "<returncode>0</returncode>"},
            {"type": "function_call", "call_id": "c", "name": "sun", "arguments": "{broken"},
            {"type": "function_call_output", "call_id": "c", "output": "some"},
        ]
    )
    assert shown(session.messages) == [
        *("user: Weather?", "tool: city: Kyoto", "tool: dry", "tool: city: Kyoto", "tool: calm"),
        *("tool: <returncode>0</returncode>", "tool: input: {broken", "tool: some"),
    ]


def test_a_list_that_grows_past_its_first_tool_call_stays_one_session(memory, tmp_path):
    messages = [
        {"role": "user", "content": "Weather?"},
        {"role": "assistant", "content": "Looking.", "tool_calls": [call("rain")]},
        {"role": "tool", "tool_call_id": "rain", "content": "dry"},
    ]
    for length in (1, 2, 3):
        memory.import_paths([save(tmp_path / "list.json", [messages[:length]])])
    [turns] = stored(memory).values()
    assert shown(turns) == ["user: Weather?", "assistant: Looking.", "tool: city: Kyoto", "tool: dry"]
