import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from brain.formats.source import Notice, SourceSession
from brain.importers.transcripts import read_path
from brain.text.own_output import DREAM_MARK


def record(kind, uuid, parent, **more):
    return {"type": kind, "uuid": uuid, "parentUuid": parent, "sessionId": "s", **more}


def user(uuid, parent, content, **more):
    return record("user", uuid, parent, message={"role": "user", "content": content}, **more)


def reply(uuid, parent, block, reply_id=None):
    block = {"type": "text", "text": block} if isinstance(block, str) else block
    return record("assistant", uuid, parent, message={"id": reply_id or uuid, "content": [block]})


def call(identity, **arguments):
    return {"type": "tool_use", "id": identity, "name": "Bash", "input": arguments}


def result(identity, content, **more):
    return [{"type": "tool_result", "tool_use_id": identity, "content": content, **more}]


WORK = [
    user("u1", None, "Run the tests", timestamp="2026-03-02T09:14:00Z", cwd="C:\\src\\shop"),
    reply("a0", "u1", {"type": "thinking", "thinking": "Hmm"}, "r"),
    reply("a1", "a0", "Sure.", "r"),
    reply("a2", "a1", "Starting.", "r"),
    reply("a3", "a2", call("c1", script="a\nb", command="npm test", quiet=True), "r"),
    reply("a4", "a3", call("c2", command="ls"), "r"),
    reply("a5", "a4", "Waiting.", "r"),
    user("u2", "a4", result("c2", [{"type": "text", "text": "a.js\n<system-reminder>x</system-reminder>"}])),
    user("u3", "a3", result("c1", "1 failed", is_error=True)),
    reply("a6", "u3", "One fails."),
]


@pytest.fixture
def read(tmp_path):
    def read(*records, tail="", name="log"):
        path = tmp_path / f"{name}.jsonl"
        path.write_text("".join(json.dumps(line) + "\n" for line in records) + tail)
        return list(read_path(path))

    return read


def roles_and_texts(session):
    return [(message.role, message.text) for message in session.messages]


def withdrawn(session):
    return [message.text for message in session.messages if message.withdrawn]


def test_a_reply_with_parallel_calls(read):
    titles = [{"type": "custom-title", "customTitle": "Mine"}, {"type": "ai-title", "aiTitle": "Theirs"}]
    [session] = read(*WORK, *titles)
    assert (session.id, session.title, session.folder, session.started.hour) == (
        "s",
        "Mine",
        "C:\\src\\shop",
        9,
    )
    assert roles_and_texts(session) == [
        ("user", "Run the tests"),
        ("assistant", "Sure.\n\nStarting."),
        ("tool", "command: npm test\nquiet: true\nscript: a\n  b"),
        ("tool", "command: ls"),
        ("assistant", "Waiting."),
        ("tool", "a.js"),
        ("tool", "1 failed"),
        ("assistant", "One fails."),
    ]
    error = session.messages[6]
    assert (error.speaker, error.part, error.answers) == ("Bash", "error", session.messages[2].key)
    assert withdrawn(session) == []


def test_keys_survive_growth_forks_and_repeats(read):
    def keys(records):
        return [message.key for message in read(*records)[0].messages]

    whole = keys(WORK)
    assert len(set(whole)) == 8
    assert keys({**line, "sessionId": "fork"} for line in WORK) == keys(WORK + WORK) == whole
    for length in range(1, len(WORK)):
        assert (early := keys(WORK[:length])) == whole[: len(early)]


def test_harness_text_is_not_dialogue(read):
    [session] = read(
        user("1", None, "Skill text", isMeta=True),
        user("2", "1", "<command-name>/model</command-name>\n<command-args>big</command-args>"),
        user("3", "2", "Fix it\n<ide_selection>x = 1</ide_selection>\nand explain `<system-reminder>`"),
        user("4", "3", "[Request interrupted by user for tool use]"),
        {"type": "attachment", "attachment": {"type": "queued_command", "prompt": "Use tabs"}},
        {
            "type": "attachment",
            "attachment": {"type": "queued_command", "prompt": "x", "commandMode": "task-notification"},
        },
    )
    assert roles_and_texts(session) == [
        ("user", "/model big"),
        ("user", "Fix it\nand explain `<system-reminder>`"),
        ("event", "[Request interrupted by user for tool use]"),
        ("user", "Use tabs"),
    ]


def test_a_denial_is_an_event_and_its_reason_is_the_users(read):
    denial = "The user doesn't want to proceed with this tool use."
    text = f"{denial} To tell you how to proceed, the user said:\nUse pnpm"
    [session] = read(
        reply("a", None, call("c", command="npm i")), user("u", "a", result("c", text, is_error=True))
    )
    assert roles_and_texts(session)[1:] == [("event", denial), ("user", "Use pnpm")]


def test_a_rewind_withdraws_its_branch_even_across_bookkeeping(read):
    [session] = read(
        *WORK,
        record("system", "t", "a6", subtype="turn_duration"),
        user("u4", "t", "Delete it"),
        reply("a7", "u4", "Deleted."),
        user("u5", "a7", "Push"),
        user("u6", "a6", "Mend it"),
    )
    assert withdrawn(session) == ["Delete it", "Deleted.", "Push"]


def test_a_second_root_withdraws_only_a_lone_first_prompt(read):
    start, again = [user("1", None, "One"), reply("2", "1", "Yes")], user("9", None, "Again")
    assert withdrawn(read(*start, again)[0]) == ["One", "Yes"]
    assert withdrawn(read(*start, user("3", "2", "Two"), again)[0]) == []


@pytest.mark.parametrize("logical_parent", ["a6", "u1", "unknown", None])
def test_compaction_keeps_what_came_before(read, logical_parent):
    [session] = read(
        *WORK,
        record("system", "b", None, subtype="compact_boundary", logicalParentUuid=logical_parent),
        user("c", "b", "A summary", isCompactSummary=True),
        user("d", "c", "Go on"),
    )
    assert roles_and_texts(session) == [*roles_and_texts(read(*WORK)[0]), ("user", "Go on")]
    assert withdrawn(session) == []


def test_a_subagent_is_its_own_session(read):
    [session] = read(user("1", None, "Find it", isSidechain=True), name="agent-7")
    assert (session.id, roles_and_texts(session)) == ("s-agent-7", [("agent", "Find it")])


@pytest.mark.parametrize(
    ("marks", "role"),
    [
        ({"promptSource": "sdk"}, "agent"),
        ({"entrypoint": "sdk-py"}, "agent"),
        ({"promptSource": "sdk", "origin": {"kind": "human"}}, "user"),
        ({"promptSource": "queued"}, "user"),
    ],
)
def test_a_program_is_not_the_user(read, marks, role):
    assert roles_and_texts(read(user("1", None, "Hi", **marks))[0]) == [(role, "Hi")]


def test_only_lost_content_fails_an_import(read):
    def losses(*records, tail=""):
        return [item.lost for item in read(*records, tail=tail) if isinstance(item, Notice)]

    assert losses(*WORK, tail='{"type": "us') == [False]
    assert losses({"type": "summary", "summary": "x", "leafUuid": "1"}) == [False]
    assert losses(user("1", None, "Hi", timestamp="soon")) == [False]
    assert losses(*WORK, tail='{"type": "us\n') == [False]
    assert losses(*WORK, record("human", "9", None, message={"content": "Hi"})) == [True]
    assert losses(*WORK, record("user", "9", None)) == [True]
    assert losses(*WORK, reply("9", "a6", {"type": "text"})) == [True]


def test_a_log_saved_as_one_list_reads_the_same(read):
    assert read(WORK) == read(*WORK)


def test_dreams_own_log_is_skipped(read):
    [notice] = read(user("1", None, f"{DREAM_MARK} Update the wiki", promptSource="sdk"))
    assert not notice.lost


NATIVE = [
    {"id": "s", "started": 1774170840, "messages": [{"id": 1, "role": "user", "content": [{"text": "é"}]}]}
]
JUNK = st.sampled_from(
    [None, True, -1, 1e308, "", "\0", "\ud800", "user", "a1", [], {}, [None], [[]], {"type": []}]
)


def damage(value, data):
    if isinstance(value, dict | list) and value and data.draw(st.integers(0, 5)):
        key = data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
        value = value.copy()
        value[key] = damage(value[key], data)
        return value
    return data.draw(JUNK)


@given(st.sampled_from([WORK, NATIVE]), st.data())
def test_damaged_input_gives_sessions_or_notices(tmp_path, records, data):
    content = "\n".join(json.dumps(damage(line, data)) for line in records).encode()
    if data.draw(st.booleans()):
        at = data.draw(st.integers(0, len(content)))
        content = (
            content[:at] + data.draw(st.binary(max_size=4)) + content[at + data.draw(st.integers(0, 99)) :]
        )
    (tmp_path / "damaged").write_bytes(content)
    items = list(read_path(tmp_path / "damaged"))
    assert items
    for item in items:
        if isinstance(item, SourceSession):
            assert item.messages and all(isinstance(message.text, str) for message in item.messages)
        else:
            assert item.reason


def test_copies_of_requests_are_neither_dialogue_nor_a_loss(read):
    copy = {
        "type": "api-request-blob",
        "sessionId": "s",
        "message": {"role": "user", "content": "A hook's text"},
    }
    assert read(*WORK, copy, {"type": "cost-state", "sessionId": "s"}) == read(*WORK)
