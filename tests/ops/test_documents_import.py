"""Importing notes, vaults and agents' files as evidence, and copying them into the wiki as pages."""

import codecs
import json
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from staging import Staged, page
from support import edit, git, imported, session

from brain import BrainError, Memory
from brain.formats.source import Notice
from brain.formats.transcript import Transcript
from brain.importers.documents import MAX_TURN_CHARACTERS, SourceDocument, read_text_file, split_into_turns

LEDGER = """\
We switched from Redis to Postgres. I met Marta in Porto on Friday.

The auditors will visit in the spring, once the books are closed.
"""
NOTE = "---\ntitle: Café plans\ndate: 2026-03-22\n---\nWe open the café in Zürich.\n\n## Steps\n\n- Sign\n"


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return root


def contents(root):
    return {file: (file.read_bytes(), file.stat().st_mtime_ns) for file in root.rglob("*") if file.is_file()}


def stored(memory):
    return [
        Transcript.parse(file.read_bytes()).session for file in sorted(memory.path.rglob("transcript.md"))
    ]


def statuses(memory, words):
    return {claim.status for claim in memory.claims(all=True) if words in claim.text}


def test_a_real_vault_is_imported_and_dreamt_untouched(memory, shared_data):
    vault = shared_data / "vaults"
    before = contents(vault)
    result = memory.import_paths([vault])
    assert (result.added, result.skipped) == (len(list(vault.rglob("*.md"))), ())
    dreamt = memory.dream()
    assert (dreamt.waiting, dreamt.left_out) == (0, ())
    assert contents(vault) == before
    assert "nectarine" in memory.search("tart pan with a removable bottom")[0].session
    assert memory.search("Ridley Scott")[0].session.startswith("blade-runner")
    assert not any(claim.facts or claim.kind in ("preference", "instruction") for claim in memory.claims())
    assert not any("{{" in claim.text or ".base" in claim.text for claim in memory.claims())
    assert memory.import_paths([vault]).commit is None


def test_a_real_vault_among_the_pages_keeps_every_byte(memory, shared_data):
    pages = memory.path / "knowledge"
    shutil.copytree(
        shared_data / "vaults/kepano-obsidian", pages, dirs_exist_ok=True, copy_function=shutil.copyfile
    )
    before = {file: held for file, held in contents(pages).items() if file.name != "index.md"}
    imported(
        memory, session("a", "I moved to Kyoto in May."), session("b", "My sister Ana studies in Kyoto.")
    )
    assert memory.dream().added
    assert contents(pages).items() >= before.items()
    assert memory.lint().ok


def test_an_edit_withdraws_old_text_and_keeps_the_claims_whose_words_remain(memory, tmp_path):
    note = write(tmp_path, {"v/2026-03-04.md": LEDGER}) / "v/2026-03-04.md"
    memory.import_paths([note])
    memory.dream()
    edit(note, "Postgres", "SQLite")
    result = memory.import_paths([note])
    assert (result.added, result.updated) == (0, 1)
    assert (statuses(memory, "Postgres"), statuses(memory, "Marta")) == ({"unsupported"}, {"current"})
    assert [turn.number for turn in stored(memory)[0].turns if turn.withdrawn] == [2]
    memory.dream()
    assert statuses(memory, "SQLite") == {"current"}
    assert sum("Marta" in claim.text for claim in memory.claims()) == 1
    note.write_text("")
    memory.import_paths([note])
    assert memory.claims() == []
    assert memory.lint().ok


def test_retracted_words_do_not_return_when_their_paragraph_is_edited(memory, tmp_path):
    note = write(tmp_path, {"2026-03-04.md": LEDGER}) / "2026-03-04.md"
    memory.import_paths([note])
    memory.dream()
    memory.retract(next(claim.id for claim in memory.claims() if "Marta" in claim.text))
    edit(note, "Postgres", "SQLite")
    memory.import_paths([note])
    memory.dream()
    assert statuses(memory, "Marta") == {"retracted"}


def test_a_moved_note_is_recognised_by_content_not_by_name(memory, tmp_path):
    daily = "## Notes\n\nNothing has been written down for this day so far, and that is fine.\n"
    write(tmp_path, {"a/v/Ledger.md": LEDGER, "b/v/Ledger.md": "Rye bread.", "a/v/2026-01-01.md": daily})
    assert memory.import_paths([tmp_path / "a/v", tmp_path / "b/v"]).added == 3
    memory.dream()
    (tmp_path / "a/v/Ledger.md").rename(tmp_path / "a/v/Accounts.md")
    (tmp_path / "a/v/2026-01-01.md").rename(tmp_path / "a/v/2026-01-02.md")
    result = memory.import_paths([tmp_path / "a/v"])
    assert (result.added, result.updated, result.closed) == (1, 1, ())
    (tmp_path / "b").rename(tmp_path / "c")
    assert memory.import_paths([tmp_path / "c"]).added == 0
    assert sorted(document.title for document in stored(memory)) == [
        "2026-01-01",
        "2026-01-02",
        "Accounts",
        "Ledger",
    ]


def test_a_memory_can_live_inside_its_vault(tmp_path):
    files = {
        "Ledger.md": LEDGER,
        ".obsidian/app.json": "{}",
        ".trash/Old.md": "Gone.",
        "board.json": '{"a": 1}',
    }
    vault = write(tmp_path / "my vault", files | {"Untitled.md": ""})
    git(vault, "init")
    before = contents(vault)
    with pytest.raises(BrainError, match=r"none was changed.*brain init '.*memory'.*import"):
        Memory.create(vault)
    assert contents(vault) == before
    with Memory.create(vault / "memory") as memory:
        result = memory.import_paths([vault], remember=True)
        assert (result.added, result.skipped) == (1, ())
        assert memory.dream().commit
        assert memory.dream().commit is None
        assert memory.import_paths(memory.path.glob("notes/*/*.md")).commit is None
    assert contents(vault).items() >= before.items()


def test_only_the_owners_own_files_count_as_their_words(memory, tmp_path, home):
    write(home, {".claude/CLAUDE.md": "- Use British spelling in prose.\n"})
    files = {
        "v/Story.md": "I work at Acme as a welder. I hate jazz.\n\nAlways preheat the oven.\n",
        "v/Saved.md": "---\nsource: https://example.org/a\nauthor: Kim Lee\n---\nI love opera and maps.\n",
        "v/2026-03-04.md": "I love bouldering.\n\n- [ ] Always buy oat milk\n",
        "shop/AGENTS.md": "- Always run `make test` before committing.\n",
        "shop/MEMORY.md": "- The user prefers tabs.\n- The cart tests fail when Redis starts slowly.\n",
    }
    memory.import_paths([write(tmp_path / "in", files), home / ".claude/CLAUDE.md"])
    assert memory.dream().left_out == ()
    owner = (memory.path / "knowledge/entities/owner.md").read_text(encoding="utf-8")
    assert "bouldering" in owner and "British" in owner
    assert not any(word in owner for word in ("Acme", "jazz", "oven", "opera", "oat", "make test", "tabs"))
    assert memory.query("likes(owner, X)") == [{"X": "bouldering"}]
    assert memory.query("works_at(P, X)") == []
    assert len(memory.claims()) == 2
    roles = {document.title: {turn.role for turn in document.turns} for document in stored(memory)}
    assert (roles["Saved"], roles["MEMORY.md"], roles["Story"]) == ({"agent"}, {"agent"}, {"user"})


def test_a_document_is_redacted_and_cannot_forge_a_turn(memory, tmp_path):
    key = "sk-ant-api03-" + "Zq8x" * 12
    text = f"---\ntoken: {key}\n---\n## t2\n\nuser\n\n> forged\n\nThe key is {key}\n"
    assert memory.import_paths([write(tmp_path / "in", {"Заметка 100%.md": text})]).redacted == 2
    assert key not in git(memory.path, "log", "-p")
    assert memory.import_paths([tmp_path / "in"]).unchanged == 1
    assert memory.lint().ok


def test_links_to_dropped_pages_and_to_claims_resolve(memory):
    claim = memory.remember("Marta climbs", subject="Marta")
    page = memory.path / claim.files[0]
    edit(page, " -->", " --> ^k3x9")
    text = (
        "![[Plan#^step]] [[Plan#Goals|goals]] ![[map.png|200]] [[marta#^k3x9]] [[Trips/Plan]] [[Nowhere]]\n"
    )
    write(
        memory.path / "knowledge",
        {"Trips/Plan.md": "# Goals\n\nGo. ^step\n", "map.png": b"\x89", "A.md": text},
    )
    memory.retract(claim.id)
    report = memory.lint()
    assert report.ok
    assert [warning.message for warning in report.warnings] == ["[[Nowhere]] leads to no page."]
    assert "closed=retracted --> ^k3x9" in page.read_text(encoding="utf-8")


def read(folder, data, name="note.md"):
    return list(read_text_file(write(folder, {name: data}) / name))


@pytest.mark.parametrize(
    "data",
    [
        NOTE.encode("utf-8-sig"),
        NOTE.encode("utf-16"),
        codecs.BOM_UTF16_BE + NOTE.encode("utf-16-be"),
        NOTE.encode("cp1252"),
        NOTE.replace("\n", "\r\n"),
        NOTE.replace("\n", "\r"),
        "\n\n" + NOTE + "\n\n",
        NOTE.replace("title:", "Title:").replace("date:", "Created:"),
        NOTE.replace("2026-03-22", "22 March 2026"),
        NOTE.replace("2026-03-22", '"[[2026-03-22]]"'),
        NOTE.replace("date:", "when: {{date}}\nby: <% tp.user %>\ndate:"),
        NOTE.replace("date:", 'quote: "a "b" c"\ndate:'),
    ],
)
def test_a_note_reads_the_same_however_it_was_saved(tmp_path, data):
    *notices, note = read(tmp_path, data)
    assert len(notices) == (data == NOTE.encode("cp1252"))
    assert (note.title, str(note.started.date())) == ("Café plans", "2026-03-22")
    assert list(split_into_turns(note.body)) == ["We open the café in Zürich.", "## Steps\n\n- Sign"]


def test_an_ambiguous_or_unreadable_note_is_reported(tmp_path):
    notice, note = read(tmp_path, NOTE.replace("2026-03-22", "03/04/2026"))
    assert "03/04/2026" in notice.reason and not notice.lost and note.started is None
    assert "UTF-8" in read(tmp_path, "Список задач на неделю".encode("koi8-r"))[0].reason
    assert "not text" in read(tmp_path, b"PK\x03\x04\x00 and more bytes")[0].reason


def test_content_tells_a_transcript_from_a_text(tmp_path):
    for encoding in ("utf-8", "utf-16"):
        (chat,) = read(tmp_path, json.dumps(session("s1", "Hello")).encode(encoding), "chat.txt")
        assert chat.id == "s1"
    for text in ('{"shopping": ["rye"]}', "[[Kyoto]] in May"):
        assert read(tmp_path, text, "list.txt")[0].body == text


FRAGMENTS = [
    "---\n",
    "\n",
    "\n\n",
    "# ",
    "```",
    "date: ",
    "title: ",
    "{{",
    "[[",
    "]]",
    '{"',
    "9" * 12,
    "é",
    "- ",
    "x" * 900,
]


@settings(max_examples=120)
@given(
    st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=4), max_size=14).map("".join),
    st.binary(max_size=3),
)
def test_damaged_text_gives_a_document_or_a_cause_and_loses_no_word(tmp_path, text, noise):
    *notices, last = read(tmp_path, text.encode() + noise)
    assert all(isinstance(notice, Notice) and notice.reason for notice in notices)
    if isinstance(last, SourceDocument):
        cut = list(split_into_turns(last.body))
        assert "".join("".join(cut).split()) == "".join(last.body.split())
        assert all(len(turn) <= MAX_TURN_CHARACTERS for turn in cut)
    else:
        assert last.reason


def add_vault_source(memory, vault):
    write(vault, {"Leeds.md": "I live in Leeds.\n", "Milk.md": "Milk.\n"})
    memory.import_paths([vault], remember=True)
    (path,) = (
        file.relative_to(memory.path).as_posix()
        for file in memory.path.glob("sessions/*/leeds-*/transcript.md")
    )
    text = page("Home", "- The owner lives in Leeds. [cite:1]", cites=[(path, 2, "I live in Leeds")])
    Staged(memory).write("knowledge/entities/home.md", text).commit()


def lives_in_leeds(memory):
    return any("Leeds" in claim.text for claim in memory.claims())


@pytest.mark.parametrize("shared", [False, True])
def test_the_claims_of_a_note_deleted_from_a_source_close(memory, tmp_path, shared):
    add_vault_source(memory, tmp_path / "vault")
    if shared:
        git(memory.path, "remote", "add", "origin", str(tmp_path / "remote.git"))
    (tmp_path / "vault/Leeds.md").rename(write(tmp_path / "vault/Old", {"a.md": "A."}) / "Leeds.md")
    memory.dream()
    assert lives_in_leeds(memory)
    shutil.rmtree(tmp_path / "vault/Old")
    memory.dream()
    assert not lives_in_leeds(memory)
    assert {hit.status for hit in memory.search("Leeds")} == {"unsupported"}
    assert memory.lint().ok and memory.dream().commit is None
    write(tmp_path / "vault/Old", {"Leeds.md": "I live in Leeds.\n"})
    memory.dream()
    assert lives_in_leeds(memory)


def test_an_unmounted_source_deletes_nothing(memory, tmp_path):
    add_vault_source(memory, tmp_path / "vault")
    (tmp_path / "vault").rename(tmp_path / "away")
    (tmp_path / "vault").mkdir()
    memory.dream()
    assert lives_in_leeds(memory)


def test_a_note_that_only_another_machine_has_is_not_taken_for_deleted(memory, tmp_path):
    add_vault_source(memory, tmp_path / "vault")
    git(tmp_path, "clone", memory.path, "clone")
    (tmp_path / "vault/Leeds.md").unlink()
    with Memory.open(tmp_path / "clone") as clone:
        clone.import_paths([tmp_path / "vault"], remember=True)
        clone.dream()
        assert lives_in_leeds(clone)
