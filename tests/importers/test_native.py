import json
from datetime import UTC, datetime

import pytest

from brain.formats.source import Message, Notice, SourceSession
from brain.importers.transcripts import read_path

START = datetime(2026, 3, 2, 9, 14, tzinfo=UTC)
HELLO = {"role": "user", "name": "Zoë", "content": "I run a café."}
SESSION = {"id": "s1", "title": "Intro", "started": "2026-03-02T09:14:00Z", "messages": [HELLO]}
EXPECTED = SourceSession(
    "native", "s1", (Message("user", "I run a café.", "Zoë"),), title="Intro", started=START
)


@pytest.fixture
def read(tmp_path):
    def read(value, encoding="utf-8"):
        path = tmp_path / "input"
        path.write_bytes((value if isinstance(value, str) else json.dumps(value)).encode(encoding))
        return list(read_path(path))

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_every_layout_and_encoding_gives_the_same_sessions(read, encoding, line_end):
    line, block = (json.dumps(SESSION, ensure_ascii=False, indent=indent) for indent in (None, 2))
    for text in (
        f"\n{line}\n\n{line}",
        f"[\n{line},\n{line}\n]",
        f"{block}\n{block}",
        f'{{"sessions": [{block},{block}]}}',
    ):
        first, second, *notes = read(text.replace("\n", line_end), encoding)
        assert first == second == EXPECTED and len(notes) == (encoding == "cp1252")


def test_other_spellings_of_keys_and_roles(read):
    message = {"Sender": " HUMAN: ", "Name": "Zoë", "Text": [{"type": "text", "text": "I run a café."}]}
    other = {"Session_ID": "s1", "TITLE": "Intro", "createdAt": "2 March 2026 9:14", "Turns": [message]}
    assert read(other) == [EXPECTED]


def test_keys_that_other_formats_use_do_not_make_a_session_theirs(read):
    turns = {key.replace("messages", "turns"): value for key, value in SESSION.items()}
    for more in ({"current_node": "x"}, {"type": "session", "version": 1}, {"chat_messages": []}):
        assert read(SESSION | more) == read(turns | more) == [EXPECTED]


def test_no_message_is_dropped(read):
    [session] = read(
        [
            {"role": "developer", "content": "Be brief."},
            {"role": "user", "content": None},
            {"role": "ai", "content": 42},
        ]
    )
    assert session.id is None
    assert session.messages == (
        Message("system", "Be brief."),
        Message("user", ""),
        Message("assistant", "42"),
    )


def test_keys_are_unique_within_and_between_sessions(read):
    messages = [{**HELLO, "id": 1}, {**HELLO, "id": 1}]
    first, second, nameless = read([{"id": number, "messages": messages} for number in (1, 2, None)])
    assert first.id == "1"
    assert len({message.key for message in first.messages + second.messages}) == 4
    assert [message.key for message in nameless.messages] == [None, None]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ('{"messages": [', "not valid JSON"),
        ("7", '"messages" list'),
        ({"kind": "remember", "messages": [HELLO]}, "'remember'"),
        ({"messages": [HELLO, {"role": "wizard", "content": "x"}]}, "message 2: \"role\" is 'wizard'"),
        ({"messages": [{"role": "user"}]}, '"content" is missing'),
        ({"messages": [{**HELLO, "time": "01/02/2024"}]}, "'01/02/2024' is ambiguous"),
        ({"messages": [{**HELLO, "tool_calls": [{}]}]}, 'a tool call has no "name"'),
    ],
)
def test_a_bad_session_is_named_and_the_rest_is_read(read, bad, cause):
    good = json.dumps(SESSION)
    before, notice, after = read(f"{good}\n{bad if isinstance(bad, str) else json.dumps(bad)}\n{good}\n")
    assert before == after == EXPECTED
    assert notice.lost and notice.reason.startswith("line 2") and cause in notice.reason


def test_a_damaged_first_or_last_line_is_lost_alone(read):
    first, session, last = read(f'{{"id": "s0", "mess\n{json.dumps(SESSION)}\n{{"id": "s2"')
    assert (first.lost, session, last.lost) == (True, EXPECTED, True)


@pytest.mark.parametrize(
    "text", ["# Notes", '{"name": "a package"}', "[" * 100_000, "9" * 5000], ids=range(4)
)
def test_anything_else_is_not_recognised(read, text):
    [notice] = read(text)
    assert isinstance(notice, Notice) and notice.lost and "not recognised" in notice.reason
