"""The engine among a person's edits. Every conversation here is invented."""

import shutil

import pytest
from offline.wikis import Wiki, on
from support import drop_lines, edit

from brain import Memory

LATER = on(3, "I work at Fernhill. My sister Ines is a pilot. I hate eels.")


@pytest.fixture(scope="module")
def dreamt(tmp_path_factory):
    with Memory.create(tmp_path_factory.mktemp("dreamt")) as memory:
        wiki = Wiki(memory)
        wiki.dream(
            on(1, "I love jazz."),
            on(2, "I hate eels."),
        )
        assert wiki.pages() == {"owner"}
    return memory.path


@pytest.fixture
def memory(dreamt, tmp_path):
    with Memory.open(shutil.copytree(dreamt, tmp_path / "memory")) as copy:
        yield copy


def test_their_text_and_headings_stay_and_the_page_still_grows(wiki):
    edit(wiki.file("owner"), "03\n---\n", "03\n---\n\nMy own opening.\n")
    edit(wiki.file("owner"), "## Likes", "## Someday\n\n## Gifts\n\nA  scarf?\n\n## Likes")
    wiki.dream(LATER)
    assert all(
        text in wiki.page("owner")
        for text in ("---\n\nMy own opening.\n", "## Someday\n", "A  scarf?", "pilot")
    )
    assert "My own opening." in wiki.index_line("owner")
    assert wiki.passes_lint()


def test_a_claim_that_they_reworded_stays_as_they_put_it(wiki):
    edit(wiki.file("owner"), "“I love jazz.” (2025-01-03)", "Jazz, above all bebop.")
    wiki.memory.set_policy("page_claims", 3)
    wiki.dream(LATER)
    assert "Jazz, above all bebop." in wiki.page("owner")
    assert "I love jazz" not in wiki.page("owner")


def test_a_claim_that_they_deleted_stays_off_though_it_is_said_again(wiki):
    drop_lines(wiki.file("owner"), "eels")
    wiki.dream(LATER)
    assert "eels" not in wiki.page("owner")
    assert sum("eels" in claim.text for claim in wiki.noted()) == 1


def test_a_page_that_they_deleted_stays_deleted(wiki):
    wiki.file("owner").unlink()
    wiki.dream(LATER)
    assert not wiki.pages()
    assert any("pilot" in claim.text for claim in wiki.noted())


def test_a_page_that_does_not_parse_is_untouched_and_catches_up(wiki):
    edit(wiki.file("owner"), "title: Owner", 'title: "a "b" c"')
    broken = wiki.file("owner").read_bytes()
    wiki.dream(LATER)
    assert wiki.file("owner").read_bytes() == broken
    assert wiki.pages() == {"owner"}
    edit(wiki.file("owner"), 'title: "a "b" c"', "title: Owner")
    wiki.dream(on(4, "I love kayaking."))
    assert "Fernhill" in wiki.page("owner")
    assert wiki.passes_lint()


def test_a_deleted_summary_is_written_again_and_nothing_doubles(wiki):
    before = wiki.memory.claims()
    (wiki.root / "sessions/2025/01/s1/summary.md").unlink()
    wiki.dream()
    assert "through: 1" in wiki.summary("s1")
    assert {claim.id for claim in wiki.memory.claims()} == {claim.id for claim in before}
    assert wiki.memory.dream().commit is None
