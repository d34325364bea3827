"""Archives, streaming, encodings and limits."""

import gzip
import json
import tracemalloc
import zipfile

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st
from in_process import brain
from seeding import seeded
from transcripts import chatgpt, claude_ai, codex, lines, pi, read, save

from brain.importers.streams import archives, records
from brain.importers.streams.records import Cursor
from brain.importers.transcripts import read_path
from evals.speed.importing import Export, measure
from evals.speed.timing import Cost, timed

ROLLOUT = lines(codex("s", "a", "b")).encode()


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return path


def written(path, data):
    path.write_bytes(data)
    return path


def test_compressed_logs_are_detected_by_content(tmp_path):
    expected = read(written(tmp_path / "plain", ROLLOUT))
    two_frames = zstandard.compress(ROLLOUT[:99]) + zstandard.compress(ROLLOUT[99:])
    for data in (zstandard.compress(ROLLOUT), two_frames, gzip.compress(ROLLOUT)):
        assert read(written(tmp_path / "packed", data)) == expected
        [], [notice] = read(written(tmp_path / "cut", data[:-9]))
        assert notice.lost and "damaged or incomplete" in notice.reason


@pytest.mark.parametrize("host", [chatgpt, claude_ai])
def test_an_export_is_read_zipped_or_not_and_its_side_files_are_not(tmp_path, host):
    members = {f"conversations-00{n}.json": lines(host(f"c{n}", f"Text {n}")) for n in range(2)}
    members |= {"user.json": '{"email": "ann@example.com"}'}
    packed = {f"export/{name}": data for name, data in members.items()} | {"export/upload.json": ROLLOUT}
    sessions, notices = read(zipped(tmp_path / "export.zip", packed))
    assert ([session.id for session in sessions], notices) == (["c0", "c1"], [])
    for name, data in members.items():
        (tmp_path / name).write_text(data)
    assert [notice.lost for notice in read(tmp_path / "user.json")[1]] == [False]


def test_a_bad_member_is_named_and_the_rest_is_read(tmp_path):
    members = {"../a.json": "{oops", "s.jsonl.reset.2026-03-02": lines(pi("s", "a")), "inner.zip": ""}
    [session], [bad, nested] = read(zipped(tmp_path / "logs.zip", members))
    assert session.id == "s" and bad.reason.startswith("../a.json: line 1") and "inner.zip" in nested.reason
    assert bad.path == str(tmp_path / "logs.zip")


@settings(max_examples=60)
@given(st.integers(0, 9999), st.binary(min_size=1, max_size=3), st.sampled_from(["zip", "zst", "gz"]))
def test_a_damaged_archive_gives_sessions_or_notices(tmp_path, place, junk, kind):
    data = {
        "zip": zipped(tmp_path / "a.zip", {zipfile.ZipInfo("a.jsonl"): ROLLOUT[:150]}).read_bytes(),
        "zst": zstandard.compress(ROLLOUT),
        "gz": gzip.compress(ROLLOUT, mtime=0),
    }[kind]
    place %= len(data)
    assert any(read(written(tmp_path / "damaged", data[:place] + junk + data[place + len(junk) :])))


def test_exceeding_a_limit_gives_an_error_that_names_it(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "EXPANSION_FLOOR", 1 << 20)
    monkeypatch.setattr(records, "VALUE_CHARACTERS", 5000)
    monkeypatch.setattr(archives, "ARCHIVE_MEMBERS", 2)
    bomb, long = b"\n" * (2 << 20), chatgpt("c", "x" * 6000)
    for path, cause in (
        (zipped(tmp_path / "bomb.zip", {"conversations.json": bomb}), "limit of 1 MB"),
        (written(tmp_path / "bomb.zst", zstandard.compress(bomb)), "limit of 1 MB"),
        (zipped(tmp_path / "many.zip", dict.fromkeys("abc", "")), "limit of 2 files"),
        (save(tmp_path / "long.json", long), "limit of 5,000 characters"),
        (save(tmp_path / "long.jsonl", codex("s", "x" * 6000)), "limit of 5,000 characters"),
        (written(tmp_path / "deep.json", b'[{"mapping": ' + b"[" * 200_000), "nested too deeply"),
    ):
        [], [notice] = read(path)
        assert notice.lost and cause in notice.reason


def test_an_export_that_is_cut_off_keeps_its_whole_conversations(tmp_path):
    data = json.dumps([chatgpt(name, "Text")[0][0] for name in "abc"]).encode()
    sessions, [notice] = read(written(tmp_path / "conversations.json", data[:-50]))
    assert [session.id for session in sessions] == ["a", "b"]
    assert notice.lost and "nothing after it was read" in notice.reason


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=50),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=3), inner, max_size=4),
)


@settings(max_examples=60)
@given(st.lists(VALUES, max_size=4), st.integers(1, 9))
def test_the_cursor_reads_what_json_does_wherever_the_text_is_cut(values, size):
    text = json.dumps(values, indent=1)
    cursor = Cursor(text[start : start + size] for start in range(0, len(text), size))
    assert [cursor.value() for _ in cursor.members("[", "]")] == values
    assert (cursor.peek(), cursor.line) == ("", text.count("\n") + 1)


@pytest.mark.parametrize("frame", ["%s", '{"version": 1, "conversations": %s}'])
def test_an_export_is_not_held_in_memory(tmp_path, monkeypatch, frame):
    monkeypatch.setattr(archives, "_BLOCK", 1 << 16)
    [[chat]] = chatgpt("c", "word " * 10_000)
    path = written(tmp_path / "conversations.json", (frame % json.dumps([chat] * 400)).encode())
    tracemalloc.start()
    try:
        assert sum(len(session.messages) for session in read_path(path)) == 400
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < path.stat().st_size / 3


def test_a_file_has_one_code_page(tmp_path):
    texts = (
        "明日の会議は十時からです。予定表を確認しておいてください。",
        "はい、表",
        "ありがとうございます。",
    )
    text = lines(codex("s", *texts))
    sessions, [note] = read(written(tmp_path / "a", text.encode("shift_jis")))
    assert (sessions, []) == read(written(tmp_path / "b", text.encode())) and "cp932" in note.reason


def test_a_logs_first_accent_may_come_late_and_later_damage_costs_one_line(tmp_path):
    filler = "Plain words. " * 100_000
    text = lines(codex("s", filler, "Zoë is at the café", filler, "Größe"))
    expected, _ = read(written(tmp_path / "a", text.encode()))
    sessions, [note] = read(written(tmp_path / "b", text.encode("cp1252")))
    assert sessions == expected and "Windows-1252" in note.reason
    [session], [loss, *_] = read(written(tmp_path / "c", text.encode().replace("ö".encode(), b"\xc3")))
    assert session.messages == expected[0].messages[:-1] and loss.lost and "as UTF-8" in loss.reason


@seeded(first=1)
def test_the_benchmarks_export_is_what_it_says(tmp_path, seed):
    export = Export(seed=seed)
    size = export.write(tmp_path / "conversations.json", 0.2)
    sessions, notices = read(tmp_path / "conversations.json")
    kept = sum(
        len(message.text) for session in sessions for message in session.messages if not message.withdrawn
    )
    assert (len(sessions), kept, notices) == (export.conversations, export.dialogue, [])
    assert size == (tmp_path / "conversations.json").stat().st_size


def test_the_benchmark_runs(monkeypatch):
    def run_in_process(memory, *arguments):
        seconds, done = timed(lambda: brain("--memory", memory, *arguments))
        assert done.returncode == 0, done.stderr
        return Cost(seconds, None)

    # Only the peak size needs a process of its own. The access benchmark's test covers `run_brain`.
    monkeypatch.setattr("evals.speed.importing.run_brain", run_in_process)
    small, large = measure(0.2, 4, 0, lambda *_: None).rows
    assert 0 < small.conversations < large.conversations and large.seconds > 0


@pytest.mark.parametrize(
    "value",
    [
        *(
            "-0",
            "-0.0",
            "1e400",
            "2.2250738585072011e-308",
            "NaN",
            "-Infinity",
            "9" * 30,
            "9" * 5000,
            "01",
            "1.",
        ),
        *('"\\ud83d\\ude00"', '"\\ud83d"', '"a\tb"', '"\\u0000"', '"\udcff"', '"\\x"', '{"a": 1, "a": 2}'),
        *("[1,]", "[" * 300 + "]" * 300, '1}{"b": 2'),
    ],
    ids=lambda value: ascii(value[:24]),
)
def test_the_fast_parser_reads_a_line_as_the_standard_one_does(value):
    line = f'{{"a": {value}}}\n'
    assert repr(list(records.json_lines([line]))) == repr(records._records(1, line))
