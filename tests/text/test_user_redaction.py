"""Private spans and the user's patterns, through every way that text enters a memory."""

import json
import random
import subprocess
from datetime import UTC, datetime

import pytest
from host_logs import shell, write_log
from seeding import seeded
from staging import NADIA, S1, Staged, page
from support import git, imported, session

from brain import BrainError, UsageError
from brain.hooks.session_start import start_context
from brain.settings import PATTERNS, parse_value, store_setting
from brain.store import capture_queue, catalog
from brain.store.git import Git
from brain.text.secrets import find_secrets, redact
from dream.connectors import transcripts
from evals.quality import redaction
from sandbox.agent.trace import Trace

GONE = "[redacted:private]"
SAID = "Case HB-4471 is open. <Private>the\n\nzebra</PRIVATE> I live in Ghent."


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("a <private>b</private> c <PRIVATE >d\n\ne</ Private> f", f"a {GONE} c {GONE} f"),
        ("a <private>b <private>c</private> d</private> e", f"a {GONE} e"),
        ("a <private>b <private>c</private>\nd", f"a {GONE}"),
        ('a </private> <private why="x">b<\\/private> c', f"a </private> {GONE} c"),
        ("ssh -i <private key> <private-ip> <private/> List<PrivateKey>", None),
        ("a PKey<Private>, Rsa::<Private>::new() or `<private>` b", None),
        ("PKey<Private> a <private>PKey<Private></private> c", f"PKey<Private> a {GONE} c"),
        ("a pin<private>2", f"a pin{GONE}"),
        ("pin<Private>1</Private> a", f"pin{GONE} a"),
    ],
)
def test_private_spans(text, kept):
    assert redact(text) == (kept or text)


@pytest.mark.parametrize(
    ("pattern", "text", "kept"),
    [
        (r"PIN (?P<secret>\d+)", "PIN 12, PIN x", "PIN [redacted:custom], PIN x"),
        (r"(?i)^red\w*|custom", "a\nRedwood", "a\n[redacted:custom]"),
        (r"(?<=code )\S+", "code 12 b", "code [redacted:custom] b"),
        (r"\d+", "1\n[… 25 characters clipped …]", "[redacted:custom]\n[… 25 characters clipped …]"),
        (r"plum", "DB_PASSWORD=plum42tree", "DB_PASSWORD=[redacted:password]"),
    ],
)
def test_a_pattern_redacts_once(pattern, text, kept):
    store_setting(PATTERNS, [pattern])
    assert redact(text) == redact(kept) == kept


def test_no_input_path_stores_private_text(memory, tmp_path):
    from sandbox.memory_tool import BrainMemoryTool

    store_setting(PATTERNS, [r"HB-\d+"])
    imported(memory, session("s1", SAID, {"role": "user", "name": "HB-4471", "content": "Hi"}, title=SAID))
    (tmp_path / "note.md").write_text(f"# A <private>zebra</private>\n\n{SAID}\n")
    log = write_log(tmp_path, "c1", tmp_path, SAID, *shell(f"echo '{SAID}'", SAID), ("assistant", SAID))
    capture_queue.add(memory.path, log, str(tmp_path))
    start = start_context(memory.path, str(tmp_path))
    assert "not yet imported" in start
    assert memory.import_paths([tmp_path / "note.md", log]).added >= 1
    memory.remember(SAID, subject="HB-4471")
    BrainMemoryTool(memory).call({"command": "create", "path": "/memories/a.md", "file_text": SAID})
    memory.dream()
    Trace(tmp_path / "trace").record("agent", "step", said=[{SAID: SAID}])
    reply = transcripts.for_call("tracker", SAID, SAID, datetime.now(UTC))
    command = ["git", "-C", memory.path, "cat-file", "--batch-all-objects", "--batch"]
    objects = subprocess.run(command, capture_output=True, check=True).stdout.decode("latin-1")
    for text in (start, objects, (tmp_path / "trace").read_text(), repr(reply)):
        assert "Ghent" in text and "zebra" not in text and "hb-4471" not in text.lower()


@pytest.mark.parametrize("pattern", ["(", "a*", "\bHB"])
def test_a_bad_pattern_stops_the_import(memory, pattern):
    with pytest.raises(UsageError, match="Pattern 2"):
        parse_value(PATTERNS, json.dumps(["ok", pattern]), [])
    store_setting(PATTERNS, ["ok", pattern])
    head = git(memory.path, "rev-parse", "HEAD")
    with pytest.raises(BrainError, match=r"Pattern 2 of redact\.patterns"):
        imported(memory, session("s1", SAID))
    assert git(memory.path, "rev-parse", "HEAD") == head


def test_a_new_pattern_blocks_no_write(memory):
    imported(memory, session("s1", "I live in Ghent."))
    held = memory.remember("I work in Ghent.", subject="Work")
    store_setting(PATTERNS, ["Ghent"])
    assert memory.dream().commit and memory.remember("I keep bees.", subject="Work").commit
    assert memory.retract(held.id).closed and memory.lint().ok


def test_dream_quotes_nothing_that_a_newer_pattern_matches(memory):
    imported(memory, session("s1", "I live in Ghent.", "I'm allergic to sesame."))
    store_setting(PATTERNS, ["Ghent"])
    memory.dream()
    assert any("sesame" in claim.text for claim in memory.claims())
    assert [file.name for file in memory.path.rglob("*.md") if "Ghent" in file.read_text()] == [
        "transcript.md"
    ]


def test_a_span_that_the_user_leaves_open_hides_the_session_until_they_close_it(memory):
    messages = (
        ("tool", "A page with <private> in it"),
        "How does `<private>` work?",
        "I live in Ghent. <private>My zebra",
        ("assistant", "</private> So you have a zebra."),
        "The zebra is ill.",
        "One zebra.</private> I keep bees.",
        ("assistant", "Bees are good."),
    )
    imported(memory, session("s1", *messages[:5]))
    imported(memory, session("s1", *messages))
    text = next(memory.path.rglob("transcript.md")).read_text()
    assert "zebra" not in text and text.count("\n## t") == len(messages)
    assert all(words in text for words in ("Ghent", "I keep bees", "Bees are good"))


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        (NADIA, "", ""),
        (NADIA, "title: Nadia", "title: Nadia HB-12"),
        (NADIA, "type: entity", "type: entity\naliases: [HB-12]"),
        (NADIA, "## Life", "## Case HB-12"),
        ("knowledge/entities/hb-12.md", "", ""),
        ("knowledge/rules/cases.dl", None, "% HB-12\nrower(X) :- rows(X).\n"),
    ],
)
def test_a_model_writes_no_match_outside_claims(memory, path, old, new):
    imported(memory, session("s1", "Nadia rows."))
    store_setting(PATTERNS, [r"(?i)HB-\d+"])
    text = page("Nadia", "## Life", "", "- Nadia rows. [cite:1]", cites=[(S1, 1, "Nadia rows.")])
    staged = Staged(memory).write(path, new if old is None else text.replace(old, new))
    assert ("secret" in staged.codes()) == ("hb-12" in f"{path} {new}".lower())


@pytest.mark.parametrize("padding", [0, 120_000], ids=["short log", "tag in the unread middle"])
def test_an_open_span_also_hides_the_last_reply_of_a_queued_session(memory, tmp_path, padding):
    catalog.discard(Git(memory.path))
    filler = ("assistant", "Fine. " + "x" * padding)
    messages = ("I live in Ghent.", filler, "<private>My pet", filler, ("assistant", "It is a zebra."))
    capture_queue.add(memory.path, write_log(tmp_path, "c1", tmp_path, *messages), str(tmp_path))
    start = start_context(memory.path, str(tmp_path))
    assert "Ghent" in start and "zebra" not in start


def test_a_new_pattern_repeats_no_turn(memory, tmp_path):
    said, folder = "Case HB-4471 is open, and short.", tmp_path / "in"
    folder.mkdir()
    named = {"role": "user", "name": "HB-4471", "content": "Hi"}
    sessions = [
        session("s1", said, named, ("tool", said * 200)),
        session(None, said),
        session("HB-4471", said),
    ]
    (folder / "sessions.json").write_text(json.dumps(sessions))
    for name in ("HB-1.md", "HB-2.md"):
        (folder / name).write_text(f"{said}\n\nThe case {name} has a second paragraph, which is long.\n")
    write_log(folder, "c1", tmp_path, said, ("assistant", said))

    def count():
        return [file.read_text().count("\n## t") for file in sorted(memory.path.rglob("transcript.md"))]

    assert memory.import_paths([folder]).added == 6
    before, now = count(), datetime.now(UTC)
    reply = transcripts.revise(transcripts.for_file("notes", "a.md", now), said, now)[0]
    store_setting(PATTERNS, [r"HB-\d+"])
    assert memory.import_paths([folder]).added == 0 and count() == before
    assert memory.import_paths([folder]).commit is None
    assert transcripts.revise(reply, said, now)[0] == reply

    sessions[0]["messages"].append({"role": "user", "content": "And HB-9."})
    assert imported(memory, sessions[0]).updated == 1 and sum(count()) == sum(before) + 1
    with pytest.raises(UsageError, match="private text"):
        memory.remember("A case is open.", facts=['open("HB-4471")'])


@seeded()
def test_the_measured_figures_hold(seed):
    report = redaction.measure(30, seed=seed)
    missed = {row.kind for row in report.removed if row.share < 0.9}
    assert missed == {"tokens with no prefix or name"} and len(report.removed) > 20
    assert [row.count for row in report.changed] == [0, 0, 0]


@seeded()
def test_clipping_never_reveals_a_secret(seed):
    rng = random.Random(seed)
    for sample in (secret for _ in range(8) for secret in redaction.secret_samples(rng)):
        safe = redact(sample.text)
        assert not any(find_secrets(safe[:end]) for end in range(min(len(safe), 150) + 1)), safe
