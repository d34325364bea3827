import shutil

import pytest
from prebuilt import prebuilt_memory
from staging import NADIA, S1, Staged, page
from support import drop_lines, edit, git, imported, session

from brain.hooks.session_start import start_context

NOTE = "notes/people/nadia.md"
CITES = [(S1, 1, "I work at Acme"), (S1, 2, "I drink green tea")]
LINES = (
    "- Nadia works at Acme. [cite:1] <!-- c:aaaaaaaaaa works_at(nadia, acme) -->",
    "- Nadia drinks green tea. [cite:2] <!-- c:bbbbbbbbbb -->",
)


@prebuilt_memory
def wiki(memory):
    """Two claims, each on a page and in a note."""
    source = [
        {"role": "user", "name": "Nadia", "content": text}
        for text in ("I work at Acme.", "I drink green tea.")
    ]
    imported(memory, session("s1", *source))
    text = page("Nadia", *LINES, cites=CITES)
    Staged(memory).write(NADIA, text).write(NOTE, text).commit()


def write_something(memory):
    memory.remember("The kettle is in the cupboard.")


def statuses(memory):
    return {claim.id: claim.status for claim in memory.claims(all=True) if claim.id[0] * 10 == claim.id}


def test_a_rewording_updates_the_copies_and_is_protected_from_dream(wiki):
    edit(wiki.path / NADIA, "Nadia drinks green tea.", "Nadia adores sencha from Uji.")
    assert wiki.lint().ok
    write_something(wiki)
    assert [entry.operation for entry in wiki.log(limit=3)] == ["remember", "follow", "edit"]
    assert "adores sencha" in (wiki.path / NOTE).read_text()
    assert wiki.lint().ok
    staged = Staged(wiki)
    text = (staged.folder / NADIA).read_text()
    assert (
        "persons-text"
        in staged.write(NADIA, text.replace("adores sencha from Uji", "drinks green tea")).codes()
    )
    staged.write(NADIA, text.replace("c:bbbbbbbbbb", "c:bbbbbbbbbb closed=ended by=aaaaaaaaaa")).commit()
    assert statuses(wiki)["bbbbbbbbbb"] == "ended"


def test_lint_flags_a_fact_that_the_new_text_does_not_support(wiki):
    edit(wiki.path / NADIA, "Nadia works at Acme.", "Nadia works at Initech.")
    assert [(f.code, f.file) for f in wiki.lint().findings] == [("stale-fact", NADIA)]


def test_a_claim_deleted_from_a_page_closes_at_once_and_is_not_learnt_again(wiki):
    drop_lines(wiki.path / NADIA, "c:bbbbbbbbbb")
    assert statuses(wiki)["bbbbbbbbbb"] == "retracted"
    staged = Staged(wiki)
    assert statuses(wiki)["bbbbbbbbbb"] == "retracted"
    assert "~~Nadia drinks green tea.~~" in (wiki.path / NOTE).read_text()
    again = page("Nadia", LINES[0], "- Nadia drinks tea. [cite:2]", cites=CITES)
    assert staged.write(NADIA, again).codes() == {"deleted"}


def test_a_claim_deleted_from_a_note_stays_off_it_and_stands_on_its_page(wiki):
    drop_lines(wiki.path / NOTE, "c:bbbbbbbbbb")
    staged = Staged(wiki)
    assert statuses(wiki)["bbbbbbbbbb"] == "current"
    assert staged.write(NOTE, page("Nadia", *LINES, cites=CITES)).codes() == {"deleted"}


def test_the_start_text_drops_the_claims_of_a_deleted_session_at_once(memory, home):
    memory.remember("The kettle is in the cupboard.")
    assert "kettle" in start_context(memory.path, str(home))
    (memory.path / memory.claims()[0].citations[0].path).unlink()
    assert "kettle" not in start_context(memory.path, str(home))


@pytest.mark.parametrize("deleted", ["", "transcript.md"])
def test_the_claims_of_a_deleted_session_close_until_it_is_back(wiki, tmp_path, deleted):
    target = (wiki.path / S1).parent / deleted
    shutil.move(target, tmp_path / "away")
    assert set(statuses(wiki).values()) == {"unsupported"}
    write_something(wiki)
    assert "~~Nadia drinks green tea.~~" in (wiki.path / NADIA).read_text()
    assert wiki.lint().ok
    shutil.move(tmp_path / "away", target)
    write_something(wiki)
    assert set(statuses(wiki).values()) == {"current"}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (NADIA, "knowledge/nadia.md"),
        (NADIA, "knowledge/entities/family/near/nadia.md"),
        (NADIA, "notes/nadia.md"),
        ("sessions/2026/03/s1", "sessions/2026/03/tea"),
    ],
)
def test_citations_follow_a_move(wiki, old, new):
    (wiki.path / new).parent.mkdir(parents=True, exist_ok=True)
    (wiki.path / old).rename(wiki.path / new)
    assert set(statuses(wiki).values()) == {"current"}
    write_something(wiki)
    assert set(statuses(wiki).values()) == {"current"}
    assert wiki.lint().ok
    assert {len(claim.citations) for claim in wiki.claims()} == {1}


def test_deleting_the_last_copy_retracts_and_undo_lifts_that(wiki):
    for path in (NADIA, NOTE):
        drop_lines(wiki.path / path, "c:bbbbbbbbbb")
    again = "- Green tea is what Nadia drinks. [cite:2]"
    staged = Staged(wiki)
    edit(staged.folder / NADIA, "- Nadia works", f"{again}\n- Nadia works")
    assert staged.codes() == {"deleted"}
    wiki.undo(wiki.log()[0].commit)
    assert staged.codes() == set()


def test_striking_a_claim_through_retracts_every_copy(wiki):
    edit(wiki.path / NADIA, "Nadia drinks green tea.", "~~Nadia drinks green tea.~~")
    write_something(wiki)
    assert statuses(wiki)["bbbbbbbbbb"] == "retracted"
    assert "~~Nadia drinks green tea.~~" in (wiki.path / NOTE).read_text()
    assert "claim=bbbbbbbbbb" in (wiki.path / "deletions.md").read_text()


def test_moving_a_page_loses_nothing(wiki):
    (wiki.path / NADIA).rename(wiki.path / "knowledge/entities/nadia-k.md")
    write_something(wiki)
    assert set(statuses(wiki).values()) == {"current"}
    assert "retracted `" not in (wiki.path / "deletions.md").read_text()


def test_a_stale_buffer_reopens_nothing_and_loses_nothing(wiki):
    buffer = (wiki.path / NADIA).read_text()
    staged = Staged(wiki)
    edit(staged.folder / NADIA, "c:aaaaaaaaaa", "c:aaaaaaaaaa closed=ended by=bbbbbbbbbb")
    staged.commit()
    wiki.remember("Nadia plays the oboe.", subject="Nadia")
    (wiki.path / NADIA).write_text(buffer.replace("- Nadia works", "Typed meanwhile.\n\n- Nadia works"))
    write_something(wiki)
    text = (wiki.path / NADIA).read_text()
    assert all(words in text for words in ("Typed meanwhile.", "~~Nadia works at Acme.~~", "plays the oboe"))
    assert wiki.lint().ok


def test_a_stale_buffer_without_the_newest_claim_retracts_nothing(wiki):
    buffer = (wiki.path / NADIA).read_text()
    imported(wiki, session("s2", {"role": "user", "name": "Nadia", "content": "I play the oboe."}))
    staged = Staged(wiki)
    edit(staged.folder / NADIA, "- Nadia works", "- Nadia plays the oboe. [cite:3]\n- Nadia works")
    edit(
        staged.folder / NADIA,
        "[cite:1]: ",
        '[cite:3]: ../../sessions/2026/03/s2/transcript.md#t1 "I play the oboe"\n[cite:1]: ',
    )
    staged.commit()
    (wiki.path / NADIA).write_text(buffer.replace("- Nadia works", "Typed meanwhile.\n\n- Nadia works"))
    write_something(wiki)
    assert "Nadia plays the oboe." in [claim.text for claim in wiki.claims()]


@pytest.mark.parametrize(
    ("old", "new", "code", "line"),
    [
        ("c:bbbbbbbbbb -->", "c:bbbbbbbbbb", "bad-claim", 9),
        ("title: Nadia", 'title: "a "b" c"', "bad-front-matter", 2),
    ],
)
def test_a_file_that_no_longer_parses_is_untouched_and_keeps_its_claims(wiki, old, new, code, line):
    (wiki.path / NOTE).unlink()
    edit(wiki.path / NADIA, old, new)
    broken = (wiki.path / NADIA).read_bytes()
    assert (code, line) in [(f.code, f.line) for f in wiki.lint().findings]
    wiki.dream()
    assert (wiki.path / NADIA).read_bytes() == broken
    assert statuses(wiki) == {"aaaaaaaaaa": "current", "bbbbbbbbbb": "current"}
    edit(wiki.path / NADIA, new, old)
    write_something(wiki)
    assert wiki.lint().ok
    assert "retracted `" not in (wiki.path / "deletions.md").read_text()


def test_an_edit_that_the_person_committed_is_propagated_too(wiki):
    edit(wiki.path / NOTE, "green tea.", "green tea, mostly.")
    git(wiki.path, "commit", "-am", "Mine")
    write_something(wiki)
    assert "green tea, mostly." in (wiki.path / NADIA).read_text()


def test_saving_with_other_line_ends_changes_no_claim(wiki):
    file = wiki.path / NADIA
    file.write_bytes(b"\xef\xbb\xbf\r\n" + file.read_bytes().replace(b"\n", b"\r\n"))
    wiki.remember("Nadia plays the oboe.", subject="Nadia")
    data = file.read_bytes()
    assert (data.count(b"---"), data.count(b"\n"), b"worded" in data) == (2, data.count(b"\r\n"), False)
    assert wiki.lint().ok


def test_a_fault_in_a_persons_wording_does_not_keep_the_claim_from_closing(wiki):
    edit(wiki.path / NADIA, "Nadia works at Acme. [cite:1]", "Nadia works at <b>[[nowhere]]</b>.")
    assert wiki.retract("aaaaaaaaaa").closed == ("aaaaaaaaaa",)
    assert wiki.undo().reopened == ("aaaaaaaaaa",)
    assert wiki.remember("She moved on.", facts=["works_at(nadia, globex)"]).closed == ("aaaaaaaaaa",)


def test_a_claim_is_marked_by_hand_only_after_the_edit(memory):
    source = memory.remember("I keep two bees.", subject="Bees")
    edit(memory.path / source.files[0], "I keep two bees. [", "I keep three bees. [")
    assert memory.why(source.id).claims[0].by_hand
    git(memory.path, "commit", "--all", "--message", "Count again")
    assert memory.why(source.id).claims[0].by_hand
    memory.remember("I like tea.")
    assert memory.why(source.id).claims[0].by_hand
    assert not memory.why(source.id, known_at=source.commit).claims[0].by_hand
