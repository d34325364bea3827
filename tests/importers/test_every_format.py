"""Behaviour shared by every transcript format."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from transcripts import (
    HOSTS,
    LINE_LOGS,
    WITH_IDS,
    codex,
    lines,
    read,
    rollout,
    save,
    stored,
)

from brain.importers.report import MAY_BE_LOST
from brain.ops.sanitize import safe_session
from brain.text.own_output import DREAM_MARK, mark

TEXTS = ("I run a café in Málaga.", "Très bien.")
each_host = pytest.mark.parametrize("host", HOSTS, ids=lambda host: host.__name__)


def folder_of(path, make, hosts=HOSTS):
    path.mkdir(exist_ok=True)
    for host in hosts:
        save(path / f"{host.__name__}.json", make(host, host.__name__))
    return path


def dialogue(memory):
    turns = (turn for turns in stored(memory).values() for turn in turns)
    return sorted(turn.text for turn in turns if turn.live and turn.role != "tool")


def upper_case_keys(value):
    if isinstance(value, dict):
        roles = ("role", "sender", "type")
        return {
            key.upper(): item.title() if key in roles else item if key == "input" else upper_case_keys(item)
            for key, item in value.items()
        }
    return list(map(upper_case_keys, value)) if isinstance(value, list) else value


@each_host
def test_a_file_as_people_save_it_gives_the_same_sessions(tmp_path, host):
    records, path = host("s", *TEXTS), tmp_path / "разговор 1"
    expected, text = read(save(path, records)), lines(records)
    assert [message.text for message in expected[0][0].messages if message.role != "tool"] == list(TEXTS)
    forms = [text.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32-le")]
    forms += [text.replace("\n", "\r\n\r\n").encode(), lines(records, indent=2).encode()]
    forms += [
        lines(map(upper_case_keys, records)).encode(),
        text.replace("T10:", " 10:").replace('Z"', ' UTC"').encode(),
    ]
    for data in forms:
        path.write_bytes(data)
        assert read(path) == expected, data
    path.write_bytes(text.encode("cp1252"))
    sessions, [note] = read(path)
    # So few accents cannot tell Windows-1252's è from Windows-1250's č, which is why the guess is reported.
    assert sessions[0].messages[0] == expected[0][0].messages[0]
    assert "read as Windows-125" in note.reason and not note.lost


@pytest.mark.parametrize("host", LINE_LOGS)
def test_one_cut_off_or_broken_line_is_a_note(tmp_path, host):
    path = tmp_path / "log.jsonl"
    for tail, doubt in ((b'{"type": "caf\xc3', False), (b'{"type"\n', False), (b'{"text": "No\n', True)):
        path.write_bytes(lines(host("s", *TEXTS)).encode() + tail)
        [session], [notice] = read(path)
        assert (len(session.messages), notice.lost, MAY_BE_LOST in notice.reason) == (2, False, doubt)


@pytest.mark.parametrize("host", LINE_LOGS)
def test_a_thousand_broken_lines_are_not_a_thousand_notices(tmp_path, host):
    path = tmp_path / "log.jsonl"
    path.write_text(lines(host("s", *TEXTS)) + "{oops\n" * 1000, encoding="utf-8")
    [_], [*named, rest] = read(path)
    assert (len(named), rest.reason, rest.lost) == (20, "980 more records could not be read", True)


@pytest.mark.parametrize("host", LINE_LOGS)
def test_drift_is_reported_if_dialogue_may_be_lost(tmp_path, host):
    def novel(**fields):
        return rollout("novel", **fields) if host is codex else {"type": "novel", "sessionId": "s", **fields}

    path = tmp_path / "log.jsonl"
    harmless = [novel(usd=1.5, model="big-2", cwd="/a/b"), novel(copy={"text": TEXTS[0]})] * 40
    assert not read(save(path, [*host("s", *TEXTS), *harmless]))[1]
    for record in (novel(said="Never squash my commits"), novel(item={"text": "No"})):
        [_], [one] = read(save(path, [*host("s", *TEXTS), record]))
        [], [nothing] = read(save(path, [*host("s"), record]))
        assert (one.lost, nothing.lost) == (False, True)
        assert "novel" in one.reason and "no dialogue" in nothing.reason


@pytest.mark.parametrize("host", LINE_LOGS)
def test_records_that_ran_together_are_all_read(tmp_path, host):
    records, path = host("s", *TEXTS, 'Use {"a": 1}{"b": 2}', "ok"), tmp_path / "log.jsonl"
    expected, text = read(save(path, records)), lines(records)
    for seam, count in (("}{", 1), ("}{", 2), ("}{", -1), ("} {", -1)):
        path.write_text(text.replace("}\n{", seam, count), encoding="utf-8")
        assert read(path) == expected
    *whole, last = text.splitlines()
    path.write_text("\n".join([*whole, last[:14] + last, ""]), encoding="utf-8")
    sessions, [note] = read(path)
    assert sessions == expected[0] and not note.lost


@pytest.mark.parametrize("order", [1, -1])
def test_forks_count_once_in_separate_runs(memory, tmp_path, order):
    folders = [
        folder_of(tmp_path / side, lambda host, name, own=side: host(name + own, "a", "b", own), WITH_IDS)
        for side in ("parent", "fork")
    ]
    for folder in folders[::order]:
        assert memory.import_paths([folder]).added == len(WITH_IDS)
    assert dialogue(memory) == sorted(["a", "b", "parent", "fork"] * len(WITH_IDS))
    assert memory.import_paths(folders).commit is None


def test_a_conversation_that_grows_updates_its_session(memory, tmp_path):
    def imported(*texts):
        return memory.import_paths([folder_of(tmp_path / "in", lambda host, name: host(name, *texts))])

    assert imported("a", "b").added == imported("a", "b", "a", "b").updated == len(HOSTS)
    assert imported("a", "b").commit is None
    assert dialogue(memory) == sorted(["a", "b"] * 2 * len(HOSTS))


def test_brains_own_output_is_not_stored(memory, tmp_path):
    context = mark("Ann prefers tea")
    dreams = folder_of(tmp_path / "a", lambda host, name: host(name, f"{context}\n{DREAM_MARK} Go", "Done"))
    result = memory.import_paths([dreams])
    assert (result.commit, result.skipped, len(result.notices)) == (None, (), len(HOSTS))
    memory.import_paths([folder_of(tmp_path / "b", lambda host, name: host(name, f"{context}\nHi"))])
    assert dialogue(memory) == ["Hi"] * len(HOSTS)


def containers(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from containers(value[key])


NAMES = [
    *("type", "role", "content", "text", "id", "parent", "parentId", "messages", "item", "input"),
    *("$set", "$rewindTo", "tool_calls", "index"),
]
WORDS = [*NAMES, "user", "assistant", "message", "tool_use", "toolResult", "item_completed", "session"]
JUNK = st.recursive(
    st.sampled_from([None, True, 0, -1, 10**30, float("nan"), "", "\ud800", *WORDS]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(NAMES), inner, max_size=3),
    max_leaves=4,
)
ANYWHERE = st.integers(0, 9999)


@each_host
@settings(max_examples=40)
@given(
    st.lists(st.tuples(ANYWHERE, JUNK), max_size=4), st.none() | st.tuples(ANYWHERE, st.binary(max_size=3))
)
def test_damaged_input_gives_sessions_or_notices(tmp_path, host, edits, splice):
    records, path = host("s", *TEXTS, "c"), tmp_path / "damaged"
    for number, junk in edits:
        slots = list(containers(records))
        holder, key = slots[number % len(slots)]
        holder[key] = json.loads(json.dumps(junk))
    data = lines(records).encode(errors="backslashreplace")
    if splice:
        start = splice[0] % len(data)
        data = data[:start] + splice[1] + (data[start + 1 :] if splice[1] else b"")
    path.write_bytes(data)
    sessions, notices = read(path)
    assert sessions or notices
    for session in sessions:
        assert all("\ud800" not in message.text for message in safe_session(session, 100).messages)
