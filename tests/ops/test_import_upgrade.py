"""What a better reader does to stored sessions. A log with a changed record stands in for a worse one."""

import os
import tarfile
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from clones import files_of, objects_of, published
from hypothesis import given
from hypothesis import strategies as st
from staging import NADIA, Staged, page
from support import git
from transcripts import codex, event, save, shown

from brain import Memory
from brain.cli import inbox_review
from brain.formats.order import Order
from brain.formats.session import Session
from brain.formats.source import Message, SourceSession
from brain.formats.transcript import Transcript, render
from brain.importers.readers import claude_code
from brain.ops.importing import incremental
from brain.ops.importing.reconcile import reconcile
from brain.ops.paging import session_page
from brain.ops.workspace import Workspace
from brain.store import capture_queue
from brain.store.git import Git
from brain.wiki.tree import Tree
from dream.digest import digest_of
from evals.repeats.history import History

PATH = "sessions/2026/03/s1/transcript.md"
SAID = {
    "u1": "Tidy the billing module. I work at Acme.",
    "a1": "I will amend the last commit with the tidied module.",
    "u2": "Please never amend commits.",
    "a2": "Understood, I made a new commit.",
    "u3": "Thanks, now push it.",
    "a3": "Pushed.",
}
IN_ORDER = list(SAID.values())
NOTICE = "Hook finished."


def record(name, text=None, second=0, **more):
    role = "assistant" if name.startswith("a") else "user"
    time = {} if second is None else {"timestamp": f"2026-03-02T10:00:{second:02}Z"}
    message = {"id": name, "content": text or SAID[name]}
    return {"type": role, "uuid": name, "sessionId": "s1", "message": message, **time, **more}


@pytest.fixture
def load(memory, tmp_path):
    def load(*records, into=memory):
        records = [record(item) if isinstance(item, str) else item for item in records]
        return into.import_paths([save(tmp_path / "s1.jsonl", records)])

    return load


def sessions_of(memory):
    parsed = (Transcript.parse(file.read_bytes()).session for file in memory.path.rglob("transcript.md"))
    return {stored.id: stored for stored in parsed}


def said(memory):
    return [turn.text for turn in sessions_of(memory)["s1"].in_order() if turn.live]


def digest(memory, first):
    with Git(memory.path) as repository, Tree.at_head(repository) as tree:
        return digest_of(tree, PATH, first).text


def claim(memory, text, turn, quote):
    """Dream one claim, and return its id."""
    summary = f"---\ntitle: Billing\nsession: s1\nthrough: {len(sessions_of(memory)['s1'].turns)}\n---\n"
    stage = Staged(memory).write(NADIA, page("Billing", f"- {text} [cite:1]", cites=[(PATH, turn, quote)]))
    stage.write(PATH.replace("transcript", "summary"), summary).commit()
    return next(found.id for found in memory.claims() if found.text == text)


def without(*names):
    return [name for name in SAID if name not in names]


@pytest.mark.parametrize("seconds", [[None] * 6, [0] * 6, range(6), range(6, 0, -1)])
@pytest.mark.parametrize("missed", ["u1", "u2"])
def test_a_missed_turn_gets_a_new_number_and_its_place(memory, load, seconds, missed):
    records = [record(name, second=second) for name, second in zip(SAID, seconds, strict=True)]
    load(*(item for item in records if item["uuid"] != missed))
    before = sessions_of(memory)["s1"].turns
    load(*records)
    after = sessions_of(memory)["s1"]
    assert (after.turns[:5], said(memory)) == (before, IN_ORDER)
    assert [line.split(": ")[1] for line in session_page(after).splitlines()[1:]] == IN_ORDER
    assert load(*records).commit is None


def test_every_reader_follows_the_order(memory, load, tmp_path):
    load(*without("u2"))
    claim(memory, "The owner works at Acme.", 1, "I work at Acme")
    memory.search("amend")
    load(*SAID)
    assert memory.status().waiting == 1
    memory.export(tmp_path / "site", transcripts=True)
    [html] = (text for file in (tmp_path / "site").rglob("*.html") if 'id="t6"' in (text := file.read_text()))
    context = memory.context("amend commit understood").text
    for text in (
        session_page(sessions_of(memory)["s1"]),
        digest(memory, 1),
        digest(memory, 6),
        html,
        context,
    ):
        places = [text.rfind(SAID[name]) for name in ("a1", "u2", "a2")]
        assert 0 <= places[0] < places[1] < places[2], text
    assert "t2 assistant [read before]: " in digest(memory, 6) and "t6 user: " in digest(memory, 6)
    history = History(memory.path, 7)
    assert [history.stored_number(turn) for turn in history.turns] == [1, 6, 4]
    text = (memory.path / PATH).read_text()
    assert f"> {SAID['a1']}\n\n*Next comes [t6](#t6).*\n\n## t3" in text
    assert f"> {SAID['u2']}\n\n*Said after [t2](#t2).*\n" in text
    assert memory.lint().ok


def test_the_inbox_opens_a_turn_between_those_said_around_it(memory, load, monkeypatch, capsys):
    load("u1", "a1", "a2", "u3", "a3")
    load(*SAID)
    claim(memory, "The owner asks never to amend commits.", 6, "never amend commits")
    monkeypatch.setattr(inbox_review, "read_key", lambda: "q")
    inbox_review._Review(Workspace(memory.path))._read_turn(memory.inbox().items[0])
    screen = capsys.readouterr().out
    assert [text for text in IN_ORDER if text in screen] == IN_ORDER[1:4]


def test_paging_visits_each_turn_once():
    messages = tuple(Message("user", f"{number} " * 150, key=str(number)) for number in range(6))
    stored = reconcile(Session("s", ()), SourceSession("native", "s", messages[2:]))
    stored = reconcile(stored, SourceSession("native", "s", messages))
    pages, start = [], None
    while not pages or "start=" in pages[-1]:
        pages.append(session_page(stored, start, 700))
        start = int(pages[-1].partition("start=")[2].rstrip(".]") or 0)
    assert [line[:2] for text in pages for line in text.splitlines() if line[0] == "t"] == [
        "t5",
        "t6",
        "t1",
        "t2",
        "t3",
        "t4",
    ]


@given(st.lists(st.sets(st.integers(0, 7), min_size=1), max_size=4), st.sampled_from([0, 1, 3, 100]))
def test_any_copies_and_then_the_whole_log_give_its_order(copies, per_second):
    times = [datetime.fromtimestamp(at // per_second, UTC) if per_second else None for at in range(8)]
    log = [Message("user", f"m{at}", time=times[at], key=f"k{at}") for at in range(8)]
    data = render(Session("s", (), source="claude-code"))
    for copy in (*copies, range(8)):
        transcript = Transcript.parse(data)
        incoming = SourceSession("claude-code", "s", tuple(log[at] for at in sorted(copy)))
        data = transcript.to_bytes(reconcile(transcript.session, incoming))
    stored = Transcript.parse(data).session
    assert shown(stored.in_order()) == shown(log)
    assert reconcile(stored, incoming) == stored
    assert data.split() == render(stored).split()


@pytest.mark.parametrize("texts", [["t2"], ["t1-t2", "t2-t3"], ["t3-t1"], ["t2-t999999999", "t1"], ["x"]])
def test_a_damaged_order_hides_no_turn(texts):
    assert Order.parse(texts, 3) == Order()


def test_a_claim_on_harness_text_falls(memory, load):
    load(*SAID)
    claim_id = claim(memory, "The owner asked never to amend commits.", 3, "never amend commits")
    result = load("u1", "a1", record("u2", isMeta=True), "a2", "u3", "a3")
    assert (result.closed, said(memory)) == ((claim_id,), [SAID[name] for name in without("u2")])
    assert (result.counts[0].user_turns, result.counts[0].withdrawn_turns) == (2, 1)


def test_a_claim_follows_a_trimmed_turn(memory, load):
    load(record("u1", f"{NOTICE} {SAID['u1']}"), "a1")
    claim_id = claim(memory, "The owner works at Acme.", 1, "I work at Acme")
    assert load("u1", "a1").closed == ()
    assert [(found.id, found.citations[0].turn) for found in memory.claims()] == [(claim_id, 3)]
    assert said(memory) == IN_ORDER[:2] and memory.lint().ok


@pytest.mark.parametrize(
    ("text", "stays"),
    [
        ("The invoices are stored in Postgres.", True),
        ("Always store the invoices in Postgres.", False),
        ("The owner's invoices are stored in Postgres.", False),
    ],
)
def test_a_claim_on_a_relabelled_turn_stays_or_goes_before_dream(memory, load, text, stays):
    load(record("u1", text), "a1")
    claim_id = claim(memory, text, 1, text)
    result = load(record("u1", text, promptSource="sdk"), "a1")
    assert shown(sessions_of(memory)["s1"].in_order())[:2] == [f"-user: {text}", f"agent: {text}"]
    assert result.closed == (() if stays else (claim_id,))
    assert (f'the claim "{text}" closed' in digest(memory, 3)) != stays
    assert memory.lint().ok


@pytest.mark.parametrize("copy", [["u1", "a1", "u2"], ["u2", "a2"], ["u1", "u2", "a3"], ["u1", "a3"]])
def test_a_shorter_copy_adds_what_was_missed_and_withdraws_nothing(memory, load, copy):
    load(*without("u2"))
    load(*copy)
    assert len(said(memory)) == 5 + ("u2" in copy)
    load(*SAID)
    assert said(memory) == IN_ORDER


@pytest.mark.parametrize("kept", [[0, 1, 2], [0, 2, 7], [0, 1, 2, 3, 4], [0, 2, 6, 7, 8]])
def test_a_partial_copy_of_any_source_with_ids_withdraws_only_what_it_corrects(kept):
    log = [Message("user", f"m{at}.", time=datetime.fromtimestamp(at, UTC), key=f"k{at}") for at in range(9)]
    misread = (*log[:2], log[3], replace(log[4], text=f"{NOTICE} m4."), *log[5:8])
    stored = reconcile(Session("s", (), source="pi"), SourceSession("pi", "s", misread))
    stored = reconcile(stored, SourceSession("pi", "s", tuple(log[at] for at in kept)))
    assert [turn.key for turn in stored.turns if turn.withdrawn] == ["k4"] * (4 in kept)


def test_a_copy_from_before_a_rewind_does_not_undo_it(memory, load):
    load("u1", "a1", "a2", "u3", "a3")
    load("u1", "a1", "a2", "u3", "a3", record("u4", "Wait, do not push.", 9, parentUuid="a2"))
    load(*SAID)
    assert said(memory) == [*IN_ORDER[:4], "Wait, do not push."]


def test_codex_turns_survive_the_keys_that_a_new_prompt_changes(memory, tmp_path):
    def load(records):
        return memory.import_paths([save(tmp_path / "log.jsonl", records)])

    whole = codex("s1", *IN_ORDER, channels=(event,), turn_ids=False)
    load(whole[:3] + whole[4:])
    load(whole[:5])
    assert (said(memory), len(sessions_of(memory)["s1"].turns)) == (IN_ORDER, 6)
    load([*whole[:3], event("user", "<environment_context>x</environment_context>", 2), *whole[4:]])
    assert (said(memory), len(sessions_of(memory)["s1"].turns)) == (IN_ORDER[:2] + IN_ORDER[3:], 6)


@pytest.mark.parametrize("name", ["u1", "u9"])
def test_retracted_words_stay_retracted_in_a_turn_read_again(memory, load, name):
    load(record("u1", f"{NOTICE} {SAID['u1']}"), "a1")
    memory.retract(claim(memory, "The owner works at Acme.", 1, "I work at Acme"))
    load(*([] if name == "u1" else [record("u1", isMeta=True)]), record(name, SAID["u1"]), "a1")
    assert 't3 [retracted: "I work at Acme"]' in digest(memory, 3)
    assert "Acme" not in memory.context("billing module").text
    text = page("Work", "- The owner's employer is Acme. [cite:1]", cites=[(PATH, 3, "work at Acme")])
    assert "deleted" in Staged(memory).write("knowledge/entities/work.md", text).codes()


@pytest.mark.parametrize("name", ["u1", "u9"])
@pytest.mark.parametrize("forget_first", [True, False])
def test_a_forgotten_turn_is_gone_from_both_readings(memory, load, name, forget_first):
    load(record("u1", f"{NOTICE} My PIN hint is zebra."), "a1")
    claim_id = claim(memory, "The owner's PIN hint is zebra.", 1, "zebra")
    if forget_first:
        memory.forget(claim_id)
    load(*([] if name == "u1" else [record("u1", isMeta=True)]), record(name, "My PIN hint is zebra."), "a1")
    if not forget_first:
        memory.forget(claim_id)
    assert "zebra" not in (memory.path / PATH).read_text()


def test_a_forgotten_session_does_not_return_through_a_fork(memory, load, tmp_path):
    load(*without("u2"))
    memory.forget(session="s1")
    fork = [record(name, sessionId="s2") for name in SAID] + [record("u4", "A new idea.", sessionId="s2")]
    memory.import_paths([save(tmp_path / "s2.jsonl", fork)])
    assert shown(sessions_of(memory)["s2"].turns) == ["user: A new idea."]


def test_clones_agree_on_the_order(memory, load):
    load(*without("u2", "a3"))
    _, other = published(memory)
    load(*without("u2"), into=other)
    other.sync()
    load(*without("a3"))
    memory.sync()
    other.sync()
    assert said(memory) == IN_ORDER and files_of(memory) == files_of(other)


@pytest.mark.parametrize("route", ["source", "capture", "undone capture"])
def test_dream_reads_unchanged_logs_again_with_a_new_importer(memory, tmp_path, monkeypatch, route):
    log = save(tmp_path / "s1.jsonl", list(map(record, SAID)))
    os.utime(log, (1, 1))
    read = claude_code.read

    def worse(records, path):
        return (replace(item, messages=item.messages[:2] + item.messages[3:]) for item in read(records, path))

    with monkeypatch.context() as earlier:
        earlier.setattr(claude_code, "read", worse)
        earlier.setattr(incremental, "importer_version", lambda: "earlier")
        if route == "source":
            memory.import_paths([log], remember=True)
        else:
            capture_queue.add(memory.path, log)
            memory.import_paths([])
        if route == "undone capture":
            memory.undo("HEAD")
        memory.dream()
    memory.dream()
    assert not sessions_of(memory) if route == "undone capture" else said(memory) == IN_ORDER


def test_the_releases_memory_becomes_what_a_fresh_import_gives(memory, tmp_path, shared_data):
    git(tmp_path, "clone", "--quiet", str(shared_data / "coding/memory.bundle"), "release")
    with tarfile.open(shared_data / "coding/history.tar.xz") as archive:
        for member in archive:
            data = archive.extractfile(member).read() if member.isfile() else b""
            if b'"operation":"remove"' in data.replace(b": ", b":") and len(data) < 1e6:
                (tmp_path / "logs").mkdir(exist_ok=True)
                (tmp_path / "logs" / member.name.rpartition("/")[2]).write_bytes(data)
    memory.import_paths([tmp_path / "logs"])
    with Memory.open(tmp_path / "release") as release:
        before = sessions_of(release)
        result = release.import_paths([tmp_path / "logs"])
        assert (result.added, result.skipped) == (0, ()) and result.counts[0].added_turns == 5
        after = sessions_of(release)
        for name, fresh in sessions_of(memory).items():
            assert shown(turn for turn in after[name].in_order() if turn.live) == shown(fresh.turns)
            assert [turn.text for turn in before[name].turns] == [turn.text for turn in after[name].turns][
                : len(before[name].turns)
            ]
        assert release.lint().ok
        assert release.import_paths([tmp_path / "logs"]).commit is None


@pytest.mark.parametrize("upgrade_arrives", ["first", "last"])
@pytest.mark.parametrize("removal", ["retract", "forget"])
def test_a_removal_reaches_another_clones_new_reading(memory, load, removal, upgrade_arrives):
    load(record("u1", f"{NOTICE} My PIN hint is zebra."), "a1")
    claim_id = claim(memory, "The owner's PIN hint is zebra.", 1, "zebra")
    hub, other = published(memory)
    memory.retract(claim_id) if removal == "retract" else memory.forget(claim_id, purge=True)
    load(record("u1", isMeta=True), record("u9", "My PIN hint is zebra."), "a1", into=other)
    first, last = (other, memory) if upgrade_arrives == "first" else (memory, other)
    first.sync()
    last.sync()
    if removal == "retract":
        assert 't3 [retracted: "zebra"]' in digest(last, 3)
    else:
        assert b"zebra" not in objects_of(last.path) and "zebra" not in git(hub, "log", "-p", "--all")
