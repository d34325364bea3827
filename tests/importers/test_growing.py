"""A log that grows is read from a checkpoint, with the result of a whole read."""

import json
import shutil
import tarfile
from dataclasses import replace
from random import Random

import pytest
from growing_logs import claude_code_log, codex_log
from seeding import seeded
from tantivy import Query
from transcripts import claude_code, codex, lines, save, shown, stored

from brain import Memory
from brain.hooks.capture import HookInput
from brain.hooks.capture import capture as queue
from brain.importers.resuming import Position, locate, only_session, read_tail
from brain.importers.transcripts import read_path
from brain.ops.importing import checkpoints, reading
from brain.ops.importing.batch import import_files
from brain.ops.importing.incremental import import_pending
from brain.progress import silent
from brain.search import state, turn_passages
from brain.search.index_view import IndexView
from brain.settings import store_setting
from brain.store.git import Git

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
    resume, resumed = checkpoints.Checkpoints.resume, []

    def spy(self, log):
        if items := resume(self, log):
            resumed.append(log)
        return items

    monkeypatch.setattr(checkpoints.Checkpoints, "resume", spy)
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
