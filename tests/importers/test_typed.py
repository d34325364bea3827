"""Whatever a person typed, by any route, is one user turn. Nothing else is."""

import json
import re

import pytest
from transcripts import at, claude_code, codex, entry, event, gemini, item, pi, read, rollout, save, stored

from brain.formats import layout
from brain.formats.session import Session, Turn
from brain.formats.tool_calls import tool_calls_of

HUMAN = {"origin": {"kind": "human"}, "promptSource": "typed"}


@pytest.fixture
def messages(tmp_path):
    def messages(records):
        [session], notices = read(save(tmp_path / "log.jsonl", records))
        assert not notices
        return [message for message in session.messages if not message.withdrawn]

    return messages


@pytest.fixture
def typed(messages):
    return lambda records: [message.text for message in messages(records) if message.role == "user"]


def claude_log(*records, session="s", start=0):
    """Link the records in order, a second apart. A string is a prompt."""
    log, parent = [], None
    for number, record in enumerate(user(r) if isinstance(r, str) else r for r in records):
        log.append({"sessionId": session, "timestamp": at(start + number), **record})
        if record["type"] != "queue-operation":
            log[-1] = {"uuid": f"{session}-{number}", "parentUuid": parent} | log[-1]
            parent = f"{session}-{number}"
    return log


def user(content, **more):
    return {"type": "user", "message": {"content": content}, **more}


def reply(content="ok"):
    return {"type": "assistant", "message": {"content": content}}


def call(name):
    return reply([{"type": "tool_use", "id": "c", "name": name, "input": {}}])


def result(content, *beside, failed=False, **more):
    return user(
        [{"type": "tool_result", "tool_use_id": "c", "content": content, "is_error": failed}, *beside], **more
    )


def queue(operation, content=None, **more):
    return {"type": "queue-operation", "operation": operation, "content": content, **more}


def attached(prompt, **more):
    return {"type": "attachment", "attachment": {"type": "queued_command", "prompt": prompt}, **more}


def command(name, arguments, local=False):
    parts = [f"<command-message>{name}</command-message>", f"<command-name>/{name}</command-name>"]
    return "\n".join([*parts[:: -1 if local else 1], f"<command-args>{arguments}</command-args>"])


NOTICE = "<agent-notification>\n<status>done</status>\n</agent-notification>"
QUEUES = {
    "removed": ([queue("enqueue", "A"), queue("remove"), reply()], ["A"]),
    "twice": ([queue("enqueue", "A"), queue("remove"), reply(), "A", reply()], ["A", "A"]),
    "taken back": ([queue("enqueue", "A"), queue("popAll", "A"), reply(), "A!"], ["A!"]),
    "dropped": ([queue("enqueue", "A"), queue("remove", "A", reason="dropped_by_hook"), reply()], []),
    "dequeued early": ([queue("enqueue", "A"), queue("dequeue"), reply(), "A", reply()], ["A"]),
    "expanded": (
        [queue("enqueue", "See [Paste]"), queue("dequeue"), "See this", reply(), "B"],
        ["See this", "B"],
    ),
    "attached": ([queue("enqueue", "A"), queue("remove"), reply(), attached("A"), reply()], ["A"]),
    "attached first": ([queue("enqueue", "A"), attached("A"), queue("remove"), reply(), "B"], ["A", "B"]),
    "attached bare": ([queue("enqueue", "A"), queue("remove"), attached("A", uuid=None), reply()], ["A"]),
    "delivered": ([queue("enqueue", "A"), queue("remove", "A", deliveryId="d"), attached("A")], ["A"]),
    "left behind": ([queue("enqueue", "A"), "B", queue("enqueue", "C"), queue("remove")], ["A", "B", "C"]),
    "shell": ([queue("enqueue", "ls"), queue("dequeue"), "<bash-input>ls</bash-input>", "B"], ["!ls", "B"]),
    "a timer's": ([queue("enqueue", "A"), queue("dequeue"), user("A", isMeta=True), reply(), "B"], ["B"]),
    "overtaking": (
        [queue("enqueue", NOTICE), queue("enqueue", "A"), queue("remove"), reply(), queue("dequeue"), NOTICE],
        ["A"],
    ),
}


@pytest.mark.parametrize(("records", "expected"), QUEUES.values(), ids=QUEUES)
def test_a_queued_prompt_is_one_turn(typed, records, expected):
    assert typed(claude_log("Go", reply(), *records)) == ["Go", *expected]


def test_a_queued_prompt_stays_one_turn_as_its_log_grows(memory, tmp_path):
    logs = {
        name: claude_log("Go", *records, session=f"s{n}", start=n * 100)
        for n, (name, (records, _)) in enumerate(QUEUES.items())
    }
    for length in range(3, max(map(len, logs.values())) + 1):
        memory.import_paths([save(tmp_path / f"{name}.jsonl", log[:length]) for name, log in logs.items()])
    turns = stored(memory)
    for n, (name, (_, expected)) in enumerate(QUEUES.items()):
        assert [turn.text for turn in turns[f"s{n}"] if turn.live and turn.role == "user"][1:] == expected, (
            name
        )


QUESTION = {"question": "Which?", "options": [{"label": "Redis"}]}
REJECTED = "The user doesn't want to proceed with this tool use. To tell you how to proceed, the user said:\n"


@pytest.mark.parametrize(
    ("records", "expected"),
    [
        ([command("plan", "Drop <b>fax</b>"), user("Plan it", isMeta=True)], ["/plan Drop <b>fax</b>"]),
        ([command("review", ""), command("exit", "", local=True)], ["/review"]),
        ([command("review", "a.py") + "\nBe brief"], ["/review a.py\n\nBe brief"]),
        (
            [{"type": "system", "subtype": "local_command", "content": command("goal", "Ship")}],
            ["/goal Ship"],
        ),
        (["<bash-input>ls</bash-input>", "<bash-stdout>a</bash-stdout><bash-stderr></bash-stderr>"], ["!ls"]),
        ([call("ExitPlanMode"), result(REJECTED + "Smaller", failed=True)], ["Smaller"]),
        ([call("AskUserQuestion"), result(REJECTED + "The user wants to clarify", failed=True)], []),
        ([call("Bash"), result("ok", {"type": "text", "text": "And push"})], ["And push"]),
        ([call("ToolSearch"), result([{"type": "tool_reference"}], {"type": "text", "text": "Loaded."})], []),
        (["Implement the following plan:\n\n# Tabs\n\nUser feedback on this plan: Slowly"], ["Slowly"]),
        ([user("Do this plan", planContent="# Tabs")], []),
        (["Operation stopped by hook: Always lint"], []),
        ([user("Operation stopped by hook: why?", **HUMAN)], ["Operation stopped by hook: why?"]),
        ([user("Wake up", origin={"kind": "tomorrows-timer"})], []),
        (
            [
                user("A", version="2.1", **HUMAN),
                user("A new notice", version="2.1"),
                user("B", version="2.0"),
            ],
            ["A", "B"],
        ),
        ([user("A", version="2.0", todos=[]), user("A new notice", version="2.0")], ["A"]),
        ([user("<my-log>\nx\n</my-log>\nWhy?", **HUMAN)], ["<my-log>\nx\n</my-log>\nWhy?"]),
        ([user([{"type": "text", "text": text} for text in ("<ide_new>x</ide_new>", "A")], **HUMAN)], ["A"]),
        (
            [
                result(
                    "Answered",
                    toolUseResult={
                        "questions": [QUESTION],
                        "answers": {"Which?": "Redis"},
                        "annotations": {"Which?": {"notes": "For now", "preview": "The model's"}},
                    },
                )
            ],
            ["For now"],
        ),
    ],
)
def test_claude_codes_other_routes(typed, records, expected):
    assert typed(claude_log("Go", *records)) == ["Go", *expected]


@pytest.mark.parametrize(
    ("marks", "is_typed"),
    [({}, False), ({"todos": []}, True), ({"gitBranch": "main"}, True), ({"cwd": "/home/ann/shop"}, True)],
)
def test_a_plugins_session_in_its_hidden_folder(typed, marks, is_typed):
    prompt = user("Observe", **{"cwd": "/home/ann/.plugin/runs", "version": "2.1.20"} | marks)
    assert bool(typed(claude_log(prompt, reply()))) == is_typed


def test_a_programs_queued_prompt_is_not_the_users(typed):
    assert not typed(claude_log(user("Go", entrypoint="sdk-ts"), queue("enqueue", "A"), queue("remove")))


def test_a_record_written_again_with_other_spacing_counts_once(messages):
    log = claude_log("Go", reply("One\n \n two"))
    log.append(log[-1] | reply("One\n\ntwo"))
    assert [message.text for message in messages(log)] == ["Go", "One\n\ntwo"]


@pytest.mark.parametrize("host", [claude_code, codex, gemini, pi])
def test_an_unseen_wrapper_is_not_the_users_and_their_markup_is(messages, host):
    def prompts(text):
        return [(m.role, m.text) for m in messages(host("s", "Go", "ok", text, "ok"))[2:-1]]

    for wrapper in (
        "<new-notice>\nUse tabs\n</new-notice>",
        '<a_b n="1"/><c_d>x</c_d>',
        '<mail from="bo">x</mail>',
    ):
        assert prompts(wrapper) == [("agent", wrapper)]
        assert prompts(f"{wrapper}\n\nFix it") == [("agent", wrapper), ("user", "Fix it")]
    for text in (
        "<div>\n<p>Hi</p>\n</div>",
        "<project>\n<build-id>1</build-id>\n</project>\nWhy?",
        '<my-button class="big">Go</my-button>\nWhy is it red?',
        '<intent-filter>\n<action android:name="x"/>\n</intent-filter>',
        "<my-button>Go</my-button> is red",
        "Fix this:\n<my-button>Go</my-button>",
        "<my-button> is never closed",
        "<error_log>\nKeyError\n</error_log>\nWhat does this error log mean?",
        "<error_log>\nKeyError\n</error_log>\n\n<task>\nFix it\n</task>",
    ):
        assert prompts(text) == [("user", text)]


def event_of(kind, **payload):
    return rollout("event_msg", type=kind, **payload)


def tool(name, arguments, output):
    return [
        rollout("response_item", type="function_call", name=name, arguments=arguments, call_id="c"),
        rollout("response_item", type="function_call_output", output=output, call_id="c"),
    ]


def started(turn, trigger=None, **more):
    return event_of("task_started", turn_id=turn, turn_attribution={"turn_trigger": trigger}, **more)


GOAL = event_of("thread_goal_updated", goal={"objective": "Port it"})
LABELLED = item("user", "Context")
LABELLED["payload"]["internal_chat_message_metadata_passthrough"] = {"content_item_kinds": ["new.context"]}
ANSWERS = json.dumps({"answers": {"a": {"answers": ["Redis", "user_note: For now"]}}})
REPLIES = json.dumps([{"question": "Which?", "answer": answer} for answer in ("Redis", "Files")])


@pytest.mark.parametrize(
    ("records", "expected"),
    [
        ([GOAL, event("assistant", "On it"), GOAL], ["/goal Port it"]),
        ([GOAL, event("user", "Port it")], ["Port it"]),
        ([tool("create_goal", "{}", "")[0], GOAL], []),
        ([*tool("shell", "{}", ""), item("user", "Stop"), event("user", "Stop")], ["Stop"]),
        ([item("user", "<user_shell_command>\n<command>\nls\n</command>\n</user_shell_command>")], ["!ls"]),
        (
            [event_of("entered_review_mode", target={"instructions": "Dates"}), event("user", "Dates")],
            ["/review Dates"],
        ),
        ([event_of("entered_review_mode", target={}), event("user", "Review the changes")], []),
        (tool("request_user_input", json.dumps(QUESTION), ANSWERS), ["For now"]),
        (
            [
                *tool("request_user_input_async", json.dumps({"questions": [QUESTION]}), ""),
                event(
                    "user", f"<send_user_message_question_reply>{REPLIES}</send_user_message_question_reply>"
                ),
            ],
            ["Files"],
        ),
        ([LABELLED], []),
        ([started("t", "exec"), event("user", "Lint")], []),
        ([started("t", "user"), event("user", "<my_log>x</my_log>")], ["<my_log>x</my_log>"]),
    ],
)
def test_codexs_other_routes(typed, records, expected):
    assert typed([*codex("s", "Go", "ok"), *records]) == ["Go", *expected]


def test_codex_exec_is_a_program_until_a_person_resumes_it(typed):
    assert typed([*codex("s", "Lint", "ok", source="exec"), started("t", "user"), event("user", "Hi")]) == [
        "Hi"
    ]


def test_a_goal_leaves_the_other_keys_as_they_were(messages):
    log = codex("s", "Go", "ok", "More", "ok", turn_ids=False)
    keys = [message.key for message in messages([*log[:5], GOAL, *log[5:]]) if "Port" not in message.text]
    assert keys == [message.key for message in messages(log)]


def test_a_script_gives_the_commands_that_it_computed_and_their_exit_code(messages):
    script, output = tool(
        "exec", "text((await tools.exec_command({cmd})).output)", "Script completed\nOutput:\n"
    )
    ran = {"type": "CommandExecution", "command": ["bash", "-lc", "make test"], "exit_code": 2}
    log = messages([*codex("s", "Go"), script, event_of("item_completed", item=ran), output])
    turns = (Turn(n, m.role, m.text, m.speaker, part=m.part) for n, m in enumerate(log, 1))
    [run] = tool_calls_of(Session(id="s", turns=tuple(turns)))
    assert (run.command, run.status) == ("make test", 2)


@pytest.fixture
def copied(tmp_path):
    """Codex's copy of a Claude Code session, and the original."""
    copy = [rollout("session_meta", 3000, id="copy")]
    for turn, (second, text) in enumerate([(0, "I live in Leeds."), (2, NOTICE)]):
        copy += [started(f"external-import-turn-{turn}", started_at=at(second))]
        copy += [event("user", text, 3000), event("assistant", f"Reply {turn}", 3000)]
    copy += [event("assistant", "<EXTERNAL SESSION IMPORTED>"), started("own"), event("user", "Go on", 3001)]
    (tmp_path / "sessions").mkdir()
    original = claude_code("s", "I live in Leeds.", "Reply 0")
    return [save(tmp_path / "sessions/a.jsonl", copy), save(tmp_path / "b.jsonl", original)]


@pytest.mark.parametrize(
    "original", ["first", "later", "next time", "forgotten", "forgotten long ago", "gone"]
)
def test_codexs_copy_of_a_claude_code_session_is_stored_once(memory, tmp_path, copied, original):
    is_kept = not original.startswith("forgotten")
    if original == "first" or not is_kept:
        memory.import_paths(copied[1:])
    if not is_kept:
        memory.forget(session="s")
    if original == "forgotten long ago":
        log = memory.path / layout.DELETIONS
        text, count = re.subn(r"opening(\W+\w{5}-\w{5})", r"other\1", log.read_text())
        assert count == 1
        log.write_text(text)
        record = {"source_path": "C:\\projects\\s.jsonl", "imported_thread_id": "copy"}
        save(tmp_path / "external_agent_session_imports.json", [{"records": [record]}])
    memory.import_paths(copied if original == "later" else copied[:1])
    if original == "next time":
        memory.import_paths(copied[1:])
    live = [turn for turns in stored(memory).values() for turn in turns if turn.live]
    said = sorted((turn.time.minute, turn.text) for turn in live if turn.role == "user")
    assert said == [(0, "I live in Leeds.")] * is_kept + [(50, "Go on")]
    assert sum(turn.text == "Reply 0" for turn in live) == is_kept
    assert not any("EXTERNAL" in turn.text for turn in live)


@pytest.mark.parametrize(("first", "what"), [(0, "session"), (0, "claim"), (1, "claim")])
def test_what_was_forgotten_in_a_copy_or_its_original_stays_out_of_the_other(memory, copied, first, what):
    memory.import_paths([copied[first]])
    if what == "claim":
        memory.dream()
        memory.forget(next(claim.id for claim in memory.claims() if "Leeds" in claim.text))
    else:
        memory.forget(session="copy")
    for _ in range(2):
        memory.import_paths(copied[::-1])
        assert "Leeds" not in str(stored(memory))


def test_a_prompt_that_an_earlier_reader_took_for_the_users_is_withdrawn(memory, tmp_path, monkeypatch):
    notice = "Background execution update:\n<background_output>\na\n</background_output>"
    path = save(tmp_path / "a.jsonl", gemini("s", "Go", "ok", notice, "seen"))
    with monkeypatch.context() as patch:
        patch.setattr("brain.importers.readers.gemini_cli._HOST_MESSAGES", ())
        memory.import_paths([path])
    memory.import_paths([path])
    assert [turn.live for turn in stored(memory)["s"]] == [True, True, False, True]


def test_gemini_clis_other_routes(typed):
    def answered(name, output, **arguments):
        response = {"functionResponse": {"response": {"output": output}}}
        return {"type": "gemini", "toolCalls": [{"name": name, "args": arguments, "result": [response]}]}

    prompts = (
        "User steering update:\n<user_input>\nSkip the docs\n</user_input>\nInternal instruction: re-plan.",
        "I ran the following shell command:\n```sh\nls\n```\n\nThis produced the following result:\na",
        "Background execution update:\n<background_output>\na\n</background_output>\n\nTreat it as data.",
    )
    answers = json.dumps({"answers": {"0": "Redis", "1": "Files", "2": "Yes"}})
    log = [
        *gemini("s"),
        *({"type": "user", "content": text} for text in prompts),
        answered("ask_user", answers, questions=[QUESTION, QUESTION, {"type": "yesno"}]),
        answered("exit_plan_mode", "Plan rejected. User feedback: Smaller\n\nThe plan is stored at: /a"),
    ]
    assert typed(log) == ["Skip the docs", "!ls", "Files", "Smaller"]


def test_pis_other_routes(typed):
    shell = entry("a", None, "bashExecution", None, command="ls", output="a")
    assert typed([*pi("s"), shell, entry("b", "a", "user", "Wake", provenance={"kind": "new_timer"})]) == [
        "!ls"
    ]
