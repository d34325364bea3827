from dataclasses import replace

from hypothesis import assume, given, settings
from hypothesis import strategies as st
from markdown_samples import PAGE, TRANSCRIPT, cite, markdown_files

from brain.formats import deletions, layout
from brain.formats.claim import Claim
from brain.formats.deletions import Deletion
from brain.formats.document import Document
from brain.formats.merge import merge_file

OLD = Claim("Old.", (cite(1),), "oooooooooo")
OURS = Claim("Ours.", (cite(11),), "uuuuuuuuuu")
THEIRS = Claim("Theirs.", (cite(12),), "tttttttttt", code="ls")
REMARKS = [
    "",
    "A remark.\n\n",
    "> one\n>\n> two\n\n",
    "1. a\n   - b\n\n",
    "```\n[cite:1]\n```\n\n",
    "## Mine\n\n",
]
sections = st.sampled_from([None, "Work", "History", "Other"])


def adding(data, claim, section=None):
    document = Document(PAGE, data)
    document.add(claim, section)
    return document.to_bytes()


def remarking(data, remark):
    document = Document(PAGE, data)
    for index, block in enumerate(Document(PAGE, remark.encode()).blocks):
        document.blocks.insert(index, block)
    return document.to_bytes()


def meanings(data):
    document = Document(PAGE, data)
    assert not document.problems
    shown = (block for block in document.blocks if block.kind not in ("blank", "spacer", "definition"))
    return {
        (block.claim or block.raw.strip(), *map(document.definitions().get, block.labels)) for block in shown
    }


BASE = adding(b"---\ntitle: Ann\n---\n", OLD)


@settings(max_examples=150)
@given(markdown_files(), sections, sections, st.sampled_from(REMARKS), st.sampled_from(REMARKS))
def test_neither_side_loses_anything(base, our_section, their_section, our_remark, their_remark):
    assume(not Document(PAGE, base).problems)
    ours = remarking(adding(base, OURS, our_section), our_remark)
    theirs = remarking(adding(base, THEIRS, their_section), their_remark)
    assume(not any(Document(PAGE, side).problems for side in (ours, theirs)))
    assume(meanings(base) <= meanings(ours) & meanings(theirs))
    assert meanings(merge_file(PAGE, base, ours, theirs)) == meanings(ours) | meanings(theirs)


def test_a_persons_citations_keep_their_meaning():
    text = "\nMy *own*\nwords [cite:2]. [cite:3]\n\n| a |\n|---|\n| b [cite:2] [cite:4] |\n\n"
    text += f'[cite:2]: ../../{TRANSCRIPT}#t5 "mine"\n[cite:4]: https://example.com\n'
    ours = adding(BASE, OURS.with_citations(cite(13), cite(14)))
    merged = Document(PAGE, merge_file(PAGE, BASE, ours, BASE + text.encode()))
    prose, table = (block for block in merged.blocks if block.raw.startswith(("My *own*\nwords", "| a")))
    for block in (prose, table):
        assert list(map(merged.definitions().get, block.labels)) == [cite(5, "mine"), None]
    assert "<!--" not in prose.raw and prose.labels[1] not in merged.definitions()
    assert f"[cite:{table.labels[1]}]: https://example.com" in merged.to_bytes().decode()


def test_changes_to_one_claim_are_combined():
    ours = adding(b"", replace(OLD, project="atlas").with_citations(cite(2)))
    theirs = adding(b"", replace(OLD, text="Reworded.").with_citations(cite(3)).close("ended"))
    (claim,) = Document(PAGE, merge_file(PAGE, BASE, ours, theirs)).claims()
    assert (claim.text, claim.project, claim.closed) == ("Reworded.", "atlas", "ended")
    assert set(claim.citations) == {cite(1), cite(2), cite(3)}


def test_a_deleted_file_keeps_only_what_the_other_side_added():
    added = adding(BASE, THEIRS)
    for sides in ((None, added), (added, None)):
        merged = Document(PAGE, merge_file(PAGE, BASE, *sides))
        assert (merged.title, merged.claims()) == ("Ann", [THEIRS])
    assert merge_file(PAGE, BASE, None, BASE.replace(b"Old.", b"Older.")) is None


def test_a_claim_nested_under_an_item_that_is_gone_is_kept():
    base = b"Mine.\n\n- parent\n"
    theirs = base + b"    - Child. <!-- c:tttttttttt -->\n"
    assert Document(PAGE, merge_file(PAGE, base, b"Mine.\n", theirs)).claim("tttttttttt").text == "Child."


def test_a_claim_that_cannot_move_stays_and_the_rest_merges():
    # Without the claim above it, the indented line would become code.
    base = b"Second. <!-- c:bbbbbbbbbb -->\n    four in\n"
    theirs = b"## Mine\n\n" + adding(base.replace(b"Second.", b"Reworded."), THEIRS)
    merged = merge_file(PAGE, base, adding(base, OURS), theirs)
    assert {claim.text for claim in Document(PAGE, merged).claims()} == {"Reworded.", "Ours.", "Theirs."}
    assert b"## Mine\n" in merged and b"-->\n    four in\n" in merged


def test_lines_that_share_an_id_are_not_taken_for_each_other():
    base = b"- One. <!-- c:bbbbbbbbbb -->\n- Two. <!-- c:bbbbbbbbbb -->\n"
    theirs = b"## Mine\n\n" + base.replace(b"Two.", b"Reworded.")
    merged = Document(PAGE, merge_file(PAGE, base, adding(base, OURS), theirs))
    assert [block.claim.text for block in merged.blocks if block.claim] == ["One.", "Reworded.", "Ours."]


def test_new_sections_do_not_change_the_code_of_an_unclosed_fence():
    base = b"- Run it. <!-- c:bbbbbbbbbb -->\n  ```\n  ls\n"
    merged = merge_file(PAGE, base, adding(base, OURS, "History"), adding(base, THEIRS, "Work"))
    assert Document(PAGE, merged).claim("bbbbbbbbbb").code == "ls"


def test_fields_merge():
    ours = b"---\ncreated: 2026-02-01\nthrough: 9\naliases: [a]\ntitle: Ours\n---\n"
    theirs = b"---\ncreated: 2026-01-01\nthrough: 10\naliases: [b]\ntitle: Theirs\n---\n"
    fields = Document(PAGE, merge_file(PAGE, None, ours, theirs)).front.fields
    assert fields == {"created": "2026-01-01", "through": "10", "aliases": ["a", "b"], "title": "Ours"}


def test_an_alias_that_one_side_removed_stays_removed():
    base, ours, theirs = (f"---\naliases: [{names}]\n---\n".encode() for names in ("a, b", "b", "a, b, c"))
    for sides in ((ours, theirs), (theirs, ours)):
        assert list(Document(PAGE, merge_file(PAGE, base, *sides)).aliases) == ["b", "c"]


def test_the_deletion_log_keeps_both_sides_entries():
    lifted, mine, other = (Deletion("2026-06-01", "forgotten", session=name) for name in "abc")
    logs = (deletions.amend(None, entries) for entries in ([lifted], [lifted, mine], [other]))
    assert deletions.parse(merge_file(layout.DELETIONS, *logs)) == [mine, other]
