"""Behaviour shared by every host's database."""

import contextlib
import os
import shutil
import sqlite3
import subprocess
import sys
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from stores import SCHEMAS, cursor_rows, execute, goose_rows, insert, openclaw_rows, opencode_rows, store
from transcripts import read, shown, stored

from brain.errors import FormatError
from brain.hosts import app_data, xdg_data
from brain.importers import databases
from brain.importers.discovery import discover
from brain.importers.streams import records, sqlite
from brain.importers.transcripts import read_path
from brain.ops.importing import incremental
from brain.ops.sanitize import safe_session
from brain.store.git import Git
from brain.text.own_output import DREAM_MARK

each_host = pytest.mark.parametrize("host", SCHEMAS, ids=lambda host: host.__name__)
TEXTS = ("I run a café in Málaga.", "Très bien.")
SHOWN = [f"user: {TEXTS[0]}", f"assistant: {TEXTS[1]}"]


def files_in(folder):
    return {file.name: (file.read_bytes(), file.stat().st_mtime_ns) for file in folder.iterdir()}


def in_wal_mode(path):
    """A connection such as a running host has, which leaves what it writes in the WAL."""
    connection = sqlite3.connect(path, isolation_level=None)
    connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF")
    return contextlib.closing(connection)


def live_turns(memory):
    return sorted(turn.text for turns in stored(memory).values() for turn in turns if turn.live)


@each_host
def test_a_database_is_known_by_its_content_at_any_path(tmp_path, host):
    odd = "a b#c%20é&mode=rw" + ("" if os.name == "nt" else "?\udcff" * (sys.platform == "linux"))
    [session], [] = read(store(tmp_path / odd / "copy", host, "s", *TEXTS))
    assert (session.id, session.folder, shown(session.messages)) == ("s", "/work/shop", SHOWN)
    assert all(message.time and message.key for message in session.messages)


@pytest.mark.parametrize("left", [("-wal", "-shm"), ("-wal",), ()])
def test_rows_in_the_wal_are_read_and_no_file_changes(tmp_path, left):
    path, copy = store(tmp_path / "live/opencode.db", opencode_rows, "s", *TEXTS), tmp_path / "copy"
    with in_wal_mode(path) as host:
        insert(host, opencode_rows("t", "In the WAL."))
        shutil.copytree(path.parent, copy)
    for suffix in {"-wal", "-shm"} - {*left}:
        (copy / f"opencode.db{suffix}").unlink()
    before = files_in(copy)
    sessions, [] = read(copy / "opencode.db")
    assert [session.id for session in sessions] == ["s", "t"][: 1 + bool(left)]
    assert files_in(copy) == before


@pytest.mark.parametrize("mode", ["WAL", "DELETE"])
def test_the_host_can_write_in_the_middle_of_an_import(tmp_path, mode):
    path = store(store(tmp_path / "opencode.db", opencode_rows, "s", "a"), opencode_rows, "t", "old")
    execute(path, f"PRAGMA journal_mode = {mode}")
    items = read_path(path)
    assert next(items).id == "s"
    script = """import sqlite3, sys
with sqlite3.connect(sys.argv[1], timeout=0) as host:
    host.execute("UPDATE part SET data = replace(data, 'old', 'new')")"""
    subprocess.run([sys.executable, "-S", "-c", script, path], check=True)
    assert [shown(session.messages) for session in items] == [["user: new"]]


def test_other_tables_cannot_be_read(tmp_path):
    path = store(tmp_path / "state.vscdb", cursor_rows, "s", *TEXTS)
    with databases._open(path) as (database, _, _), pytest.raises(FormatError, match="prohibited"):
        database.rows("SELECT value FROM ItemTable")


def test_a_locked_damaged_or_unknown_database_is_named(home, monkeypatch):
    monkeypatch.setattr(sqlite, "_BUSY_SECONDS", 0)
    folder = xdg_data() / "opencode"
    locked, cut, noise = (store(folder / f"opencode-{name}.db", opencode_rows, "s", "a") for name in "123")
    cut.write_bytes(cut.read_bytes()[:5000])
    noise.write_bytes(b"\x01" * 5000)
    execute(folder / "opencode-4.db", "CREATE TABLE notes (text)")
    causes = ["is locked", "is damaged", "is damaged", "not recognised"]
    with contextlib.closing(sqlite3.connect(locked, isolation_level=None)) as host:
        host.execute("BEGIN EXCLUSIVE")
        for location, cause in zip(discover(lambda _: False), causes, strict=True):
            [], [notice] = read(folder / location.path)
            assert (notice.path, notice.lost, notice.reason) == (location.path, True, location.problem)
            assert cause in notice.reason


def test_a_changed_layout_and_a_huge_value_are_refused(tmp_path, monkeypatch):
    path = store(tmp_path / "opencode.db", opencode_rows, "s", "a" * 20_000)
    with monkeypatch.context() as patch:
        patch.setattr(records, "VALUE_CHARACTERS", 10_000)
        [], [huge] = read(path)
    [], [changed] = read(execute(path, "ALTER TABLE part RENAME data TO body"))
    assert "over the limit" in huge.reason and "unknown layout (no such column: data)" in changed.reason


@each_host
def test_a_broken_row_is_reported_and_the_rest_is_read(tmp_path, host):
    *rows, (table, last) = host("s", *TEXTS)
    broken = {name: "{oops" if isinstance(value, dict | list) else value for name, value in last.items()}
    [session], notices = read(execute(tmp_path / "db", SCHEMAS[host], [*rows, (table, broken)]))
    assert shown(session.messages) == SHOWN[:1]
    assert {(notice.reason, notice.lost) for notice in notices} == {
        ("session s: a record is not valid JSON", True)
    }


def slots(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])


@each_host
@settings(max_examples=30)
@given(
    st.lists(
        st.tuples(st.integers(0, 999), st.sampled_from([None, 0, -1.5, "", "s", "[", [], [1], {"a": 1}]))
    ),
    st.none() | st.tuples(st.integers(0, 99_999), st.binary(min_size=1, max_size=4)),
)
def test_damaged_input_never_raises(tmp_path, host, edits, splice):
    rows, path = list(host("s", *TEXTS, "c")), tmp_path / "opencode.db"
    for number, junk in edits[:4]:
        places = [slot for _, row in rows for slot in slots(row)]
        holder, key = places[number % len(places)]
        holder[key] = junk.copy() if isinstance(junk, dict | list) else junk
    path.unlink(missing_ok=True)
    with contextlib.suppress(sqlite3.IntegrityError):
        execute(path, f"PRAGMA page_size = 512; {SCHEMAS[host]}", rows)
    if splice:
        with path.open("r+b") as file:
            file.seek(splice[0] % path.stat().st_size)
            file.write(splice[1])
    sessions, notices = read(path)
    assert sessions or notices
    assert all(safe_session(session, 100).source for session in sessions)
    assert isinstance(databases.session_stamps(path), dict)


@each_host
def test_only_one_session_is_in_memory_at_a_time(tmp_path, host):
    rows = (row for n in range(60) for row in host(f"s{n}", "word " * 10_000))
    path = execute(tmp_path / "db", SCHEMAS[host], rows)
    next(read_path(path))
    tracemalloc.start()
    count = sum(1 for _ in read_path(path))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 60 and peak < path.stat().st_size / 4


def test_forks_growth_and_edits(memory, tmp_path):
    def imported(name, *texts):
        files = [
            store(tmp_path / f"{n}.db", host, f"{name}{n}", *(f"{text}{n}" for text in texts))
            for n, host in enumerate(SCHEMAS)
        ]
        return memory.import_paths(files)

    assert imported("s", "a", "b", "c").added == imported("fork", "a", "b", "own").added == len(SCHEMAS)
    assert imported("s", "a", "b", "edited", "d").updated == len(SCHEMAS)
    assert imported("dream", f"{DREAM_MARK} Go").commit is None
    texts = ("a", "b", "own", "edited", "d")
    assert live_turns(memory) == sorted(f"{text}{n}" for text in texts for n in range(len(SCHEMAS)))


@each_host
def test_a_stamp_changes_only_with_its_session(tmp_path, host):
    path = store(store(tmp_path / "db", host, "s", "a"), host, "t", "b")
    before, after = databases.session_stamps(path), databases.session_stamps(store(path, host, "t", "b", "c"))
    assert before["s"] == after["s"] and before["t"] != after["t"]


def test_a_dream_sees_the_wal_and_reads_only_what_changed(memory, tmp_path, monkeypatch):
    from brain.importers.readers import opencode_store

    def nightly():
        for file in path.parent.iterdir():
            if file.stat().st_mtime > 1.7e9:
                os.utime(file, (1.7e9, 1.7e9))
        names.clear()
        with Git(memory.path) as git:
            count, warnings = incremental.import_pending(git, lambda *_: None)
        return count, sorted(names), len(warnings)

    path = store(store(tmp_path / "in/opencode.db", opencode_rows, "s", "a"), opencode_rows, "t", "b")
    execute(
        store(path, opencode_rows, "broken", "x"), "UPDATE part SET data = '{' WHERE session_id = 'broken'"
    )
    names, real = [], opencode_store.read_session
    monkeypatch.setattr(opencode_store, "read_session", lambda *given: names.append(given[1]) or real(*given))
    with in_wal_mode(path) as host:
        memory.import_paths([path.parent], remember=True)
        assert nightly() == (0, ["broken"], 1)
        size = path.stat().st_size
        insert(host, opencode_rows("t", "b", "c"))
        insert(host, opencode_rows("broken", "mended", "y"))
        assert nightly() == (2, ["broken", "t"], 0) and path.stat().st_size == size
        assert nightly() == (0, [], 0)
        insert(host, opencode_rows("u", "d"))
        assert nightly() == (1, ["u"], 0)


@pytest.mark.parametrize("platform", ["linux", "darwin", "win32"])
def test_discovery_on_each_platform(home, monkeypatch, platform):
    monkeypatch.setattr("brain.hosts.sys", fake := type("sys", (), {"platform": platform}))
    monkeypatch.setattr("brain.hosts.goose.sys", fake)
    assert app_data() == home / {"linux": ".config", "darwin": "Library/Application Support"}.get(
        platform, ""
    )
    goose = home / ("Block/goose/data" if platform == "win32" else ".local/share/goose") / "sessions"
    store(goose / "sessions.db", goose_rows, "s", "a")
    paths = [
        store(app_data() / "Cursor/User/globalStorage/state.vscdb", cursor_rows, "s", "a"),
        goose,
        store(home / ".openclaw/agents/main/agent/openclaw-agent.sqlite", openclaw_rows, "s", "a"),
        store(home / ".local/share/opencode/opencode.db", opencode_rows, "s", "a"),
    ]
    found = [(location.path, location.files, location.problem) for location in discover(lambda _: False)]
    assert found == [(str(path), 1, None) for path in paths]
