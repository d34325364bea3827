"""A log that grows is read from a checkpoint, with the result of a whole read."""

import json
import shutil
import tarfile
from contextlib import closing
from dataclasses import replace
from random import Random

import pytest
from growing_logs import claude_code_log, codex_log, worked_session
from seeding import seeded
from tantivy import Query
from transcripts import claude_code, codex, lines, save, shown, stored

from brain import Memory
from brain.formats import layout, transcript
from brain.formats.session import Turn
from brain.formats.work import extended_record, whole_record
from brain.gate.files import check_transcript
from brain.hooks.capture import HookInput
from brain.hooks.capture import capture as queue
from brain.importers.resuming import Position, locate, only_session, read_tail
from brain.importers.transcripts import read_path
from brain.ops.importing import batch, reading
from brain.ops.importing.batch import import_files
from brain.ops.importing.incremental import import_pending
from brain.progress import silent
from brain.search import state, turn_passages
from brain.search.index_view import IndexView
from brain.settings import store_setting
from brain.store.catalog import Catalog
from brain.store.git import Git
from brain.wiki.tree import Tree

LOGS = pytest.mark.parametrize("make", [claude_code_log, codex_log])


def count_resumed_reads(log, data, cuts):
    """Grow a log, and compare each resumed read with a whole one."""
    position, earlier, resumed = None, (), 0
    for cut in cuts:
        log.write_bytes(data[:cut])
        items = list(read_path(log))
        if tail := position and read_tail(log, Position(*json.loads(json.dumps(position)))):
            (session, notices, position), whole = tail, items[0]
            assert (*earlier, *session.messages) == whole.messages
            assert session.title in (None, whole.title)
            same = {"title": whole.title, "started": whole.started, "passed_over": whole.passed_over}
            assert [replace(session, messages=whole.messages, **same), *notices] == items
            earlier += session.messages[: session.resume.messages]
            resumed += 1
        elif whole := only_session(items):
            position, earlier = locate(log, whole.resume), whole.messages[: whole.resume.messages]
    return resumed


@LOGS
@seeded()
def test_a_resumed_read_gives_the_end_of_a_whole_one(tmp_path, make, seed):
    random, resumed = Random(seed), 0
    for _ in range(30):
        data = lines(make(random, 50, random.choice([0.1, 0.4]))).encode()
        cuts = sorted(random.sample(range(len(data)), 10))
        resumed += count_resumed_reads(tmp_path / "log.jsonl", data, [*cuts, len(data)])
    assert resumed > 60


def test_real_logs_resume(tmp_path, shared_data):
    random, resumed = Random(0), 0
    with tarfile.open(shared_data / "coding/history.tar.xz") as archive:
        logs = (member for member in archive if member.name.endswith(".jsonl") and member.size < 300_000)
        for _, member in zip(range(10), logs, strict=False):
            data = archive.extractfile(member).read()
            cuts = sorted(random.sample(range(len(data)), 5))
            resumed += count_resumed_reads(tmp_path / "log.jsonl", data, cuts)
    assert resumed > 10


@pytest.fixture
def tails(monkeypatch):
    """Give the smallest log a checkpoint, and list the logs that were resumed."""
    monkeypatch.setattr(reading, "_MIN_RESUMED_BYTES", 0)
    resume, resumed = batch._Batch.resume, []

    def spy(self, log, named):
        if done := resume(self, log, named=named):
            resumed.append(log)
        return done

    monkeypatch.setattr(batch._Batch, "resume", spy)
    return resumed


def capture(memory, log, chars=2000, *, resume=True):
    with Git(memory.path) as git:
        return replace(import_files(git, [log], chars, silent, resume=resume), commit=None)


def transcripts(memory):
    return {path.parent.name: path.read_text() for path in memory.path.rglob("transcript.md")}


@pytest.fixture
def twin(memory, tmp_path):
    shutil.copytree(memory.path, tmp_path / "twin")
    with Memory(tmp_path / "twin") as twin:
        yield twin


@LOGS
@seeded()
def test_captures_store_what_whole_reads_do(memory, twin, tmp_path, tails, make, seed):
    random, log = Random(seed), tmp_path / "log.jsonl"
    data = lines(make(random, 90, 0.08)).encode()
    for cut in [*sorted(random.sample(range(len(data)), 10)), len(data)]:
        log.write_bytes(data[:cut])
        assert capture(memory, log) == capture(twin, log, resume=False)
        assert transcripts(memory) == transcripts(twin)
        assert catalog_rows(memory, stored=True) == catalog_rows(memory, stored=False)


def catalog_rows(memory, *, stored):
    tables = ("sessions", "turn_keys", "previews", "work", "prompts")
    with Git(memory.path) as git, closing(Catalog(git, silent, stored=stored)) as catalog:
        return [
            catalog.rows(f"SELECT * FROM {name} ORDER BY path, rowid", (), overlaid=False) for name in tables
        ]


def test_a_capture_parses_no_earlier_reply_and_git_keeps_one_copy(memory, tmp_path, tails, monkeypatch):
    random, parsed, read_turn = Random(0), set(), transcript._read_turn
    texts = [random.randbytes(1500).hex(" ") for _ in range(48)]
    records = [record | {"cwd": "/work/shop"} for record in claude_code("log", *texts)]
    capture(memory, save(tmp_path / "log.jsonl", records[:40]))
    before = pack_bytes(memory)
    monkeypatch.setattr(transcript, "_read_turn", lambda n, text: parsed.add(n) or read_turn(n, text))
    for count in (42, 44, 46, 48):
        capture(memory, save(tmp_path / "log.jsonl", records[:count]))
        assert pack_bytes(memory) < 1.5 * before
    assert len(tails) == 4
    assert parsed.isdisjoint(range(4, 40, 2))


def pack_bytes(memory):
    return sum(pack.stat().st_size for pack in memory.path.glob(".git/objects/pack/*.pack"))


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        (b"> Asked", b"> Askew", "transcript-changed"),
        (b"> Three\n", b"> Three\n> and more\n", "transcript-changed"),
        (b"id: log", b"id: other", "transcript-changed"),
        (b"## t7", b"## t8", "bad-transcript"),
        (b"> New", b"> \xff", "bad-transcript"),
        (b"> New", b"> AKIAIOSFODNN7EXAMPLQ", "secret"),
        (b"> New", b"> Newer", None),
    ],
)
def test_the_gate_checks_a_lazily_read_transcript(memory, tmp_path, old, new, code):
    capture(memory, save(tmp_path / "log.jsonl", claude_code("log", *TEXTS[:6])))
    with Git(memory.path) as git, Tree.at_head(git) as tree:
        [path] = filter(layout.is_transcript, tree.paths())
        lazy = tree.lazy_transcript(path)[1]
        tree.write(path, lazy.with_turns(lazy.session, [Turn(7, "user", "New")]).replace(old, new))
        findings = list(check_transcript(tree, path, batch._POLICY))
        assert [finding.code for finding in findings] == ([code] if code else [])
    with Git(memory.path) as git, Tree.at_head(git) as plain:
        plain.write(path, lazy.with_turns(lazy.session, [Turn(7, "user", "New")]).replace(old, new))
        assert list(check_transcript(plain, path, batch._POLICY)) == findings


@seeded()
def test_an_extended_work_record_equals_a_whole_one(seed):
    random, extended = Random(seed), 0
    for _ in range(60):
        session = worked_session(random, 40)
        for count in range(1, 40, 3):
            old = replace(session, turns=session.turns[:count])
            old = replace(old, branches=tuple(change for change in old.branches if change[0] <= count))
            record = extended_record(whole_record(old), old, session)
            assert record in (None, whole_record(session))
            extended += bool(record)
    assert extended > 200


def edit(memory):
    [file] = memory.path.rglob("transcript.md")
    file.write_text(file.read_text().replace("> First", "> Edited"))


EVENTS = {
    "nothing": lambda memory, log: None,
    "undo": lambda memory, log: memory.undo(),
    "edit": lambda memory, log: edit(memory),
    "forget": lambda memory, log: memory.forget(text="Quillon"),
    "pattern": lambda memory, log: store_setting("redact.patterns", [r"HB-\d+"]),
    "rewrite": lambda memory, log: log.write_text(log.read_text().replace("First", "Final")),
    "truncate": lambda memory, log: log.write_text(log.read_text()[:700]),
    "damage": lambda memory, log: [file.write_text("{") for file in memory.path.glob(".brain/checkpoints/*")],
}
TEXTS = ("First ask Quillon about HB-12", "Asked", "Second", "Two", "Third", "Three", "Fourth", "Four")


@pytest.mark.parametrize("name", EVENTS)
def test_any_other_change_means_a_whole_read(memory, twin, tmp_path, tails, name):
    for target, resume in ((memory, True), (twin, False)):
        store_setting("redact.patterns", None)
        log = tmp_path / "log.jsonl"
        for count in (4, 6):
            capture(target, save(log, claude_code("log", *TEXTS[:count])), resume=resume)
        EVENTS[name](target, save(log, claude_code("log", *TEXTS)))
        capture(target, log, resume=resume)
    assert transcripts(memory) == transcripts(twin)
    assert len(tails) == 1 + (name == "nothing")


@pytest.mark.parametrize("host", [claude_code, codex])
def test_steps_end_as_one_import_does_and_keep_no_text(memory, twin, tmp_path, tails, host):
    for count in (4, 6, 8):
        capture(memory, log := save(tmp_path / "log.jsonl", host("log", *TEXTS[:count])))
    capture(twin, log)
    assert (transcripts(memory), len(tails)) == (transcripts(twin), 2)
    [file] = memory.path.glob(".brain/checkpoints/*")
    assert not [text for text in ("Quillon", *TEXTS) if text in file.read_text()]


def test_hooks_and_dreams_resume_a_log_and_its_subagents(memory, tmp_path, tails):
    logs, source = tmp_path / "logs", tmp_path / "source"
    (logs / "log/subagents").mkdir(parents=True)
    source.mkdir()
    memory.import_paths([source], remember=True)
    for count in (4, 6):
        log = save(logs / "log.jsonl", claude_code("log", *TEXTS[:count]))
        aside = [record | {"isSidechain": True} for record in claude_code("aside", *TEXTS[::-1][:count])]
        save(logs / "log/subagents/agent-1.jsonl", aside)
        save(source / "rollout.jsonl", codex("rollout", *TEXTS[:count]))
        with Git(memory.path) as git:
            queue(
                memory.path,
                HookInput.parse(json.dumps({"transcript_path": str(log)}).encode(), None),
                ended=True,
            )
            import_pending(git, silent)
    assert [log.name for log in tails] == ["log.jsonl", "agent-1.jsonl", "rollout.jsonl"]
    assert [len(turns) for turns in stored(memory).values()] == [6, 6, 6]


def test_nothing_forgotten_comes_back_at_the_end_of_a_log(memory, twin, tmp_path, tails):
    texts = (*TEXTS[2:], "Fifth", "Five", "Now ask Quillon", "Asked")
    for target, resume in ((memory, True), (twin, False)):
        capture(target, save(tmp_path / "other.jsonl", codex("other", *TEXTS[:2])))
        target.forget(text="Quillon")
        for count in (6, 8, 10):
            capture(target, save(tmp_path / "log.jsonl", claude_code("log", *texts[:count])), resume=resume)
    assert (transcripts(memory), len(tails)) == (transcripts(twin), 1)
    assert "Quillon" not in str(transcripts(memory))


def test_a_broken_transcript_is_reported(memory, tmp_path, tails):
    capture(memory, log := save(tmp_path / "log.jsonl", claude_code("log", *TEXTS[:4])))
    [file] = memory.path.rglob("transcript.md")
    file.write_text(file.read_text().replace("## t2", "## t9"))
    capture(memory, log)
    [skipped] = capture(memory, save(log, claude_code("log", *TEXTS))).skipped
    assert "does not parse" in skipped.reason


def test_a_private_span_stays_open(memory, tmp_path, tails):
    texts = ("One", "Yes", "Two <private>hidden", "Hidden", "Hidden", "Hidden", "Hidden", "Hidden")
    for count in (2, 4, 6, 8):
        capture(memory, save(tmp_path / "log.jsonl", claude_code("log", *texts[:count])))
    assert "idden" not in str(transcripts(memory))


def test_a_fork_takes_over_the_turns_of_a_parent_that_is_gone(memory, tmp_path, tails):
    capture(memory, save(tmp_path / "parent.jsonl", claude_code("parent", *TEXTS[:2])))
    [parent] = memory.path.rglob("transcript.md")
    records = [record | {"sessionId": "fork"} for record in claude_code("parent", *TEXTS)]
    for count in (4, 6):
        capture(memory, save(tmp_path / "fork.jsonl", records[:count]))
    assert (len(stored(memory)["fork"]), len(tails)) == (4, 1)
    parent.unlink()
    capture(memory, save(tmp_path / "fork.jsonl", records))
    assert "assistant: Asked" in shown(stored(memory)["fork"])


def passages(memory):
    memory.search("prompt")
    folder = memory.path / ".brain" / state.FOLDER
    view, found = IndexView(folder, state.read(folder)), []
    for part in (view.turns, view.sessions):
        addresses = part.search(Query.all_query(), part.size).addresses
        columns = (part.column(name, addresses) for name in ("batch", "key", "traits", "exchange", "bounds"))
        found += zip(*columns, map(part.stored, addresses), strict=True)
    return {row[0] for row in found}, sorted(str(row[1:]) for row in found)


@LOGS
@seeded()
def test_the_index_keeps_settled_passages_and_equals_a_new_one(memory, tmp_path, monkeypatch, make, seed):
    monkeypatch.setattr(turn_passages, "_MIN_SETTLED_TURNS", 0)
    records, kept = make(Random(seed), 80, 0.15), False
    for count in (40, 44, 48, 70, 74, 80):
        capture(memory, save(tmp_path / "log.jsonl", records[:count]))
        batches, updated = passages(memory)
        shutil.rmtree(memory.path / ".brain" / state.FOLDER)
        assert passages(memory)[1] == updated
        kept |= len(batches) > 1
    assert kept or seed
