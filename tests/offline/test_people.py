"""Pages for people. Every conversation here is invented."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from offline.wikis import Wiki, by, on

from brain import Memory
from brain.formats import markup
from brain.formats.session import Session, Turn
from brain.text.own_output import mark
from dream.offline.quotes import quotation


def test_a_repeat_is_one_claim_with_several_citations(wiki):
    wiki.dream(on(1, "I'm allergic to sesame."), on(2, "I'm allergic to sesame!"))
    wiki.dream(on(3, "By the way, I'm allergic to sesame."))
    (claim,) = wiki.noted()
    assert [citation.session for citation in claim.citations] == ["s1", "s2", "s3"]
    assert wiki.passes_lint()


def test_a_word_for_word_repeat_stays_open_under_the_date_that_is_left(wiki):
    wiki.dream(on(1, "I love jazz."), on(2, "I love jazz."))
    wiki.memory.retract(session="s1")
    (claim,) = wiki.noted()
    assert claim.text.endswith("(2025-02-03)") and [citation.session for citation in claim.citations] == [
        "s2"
    ]
    assert wiki.passes_lint()


def test_opposites_and_events_on_different_days_are_no_repeats(wiki):
    wiki.dream(
        on(1, "I like jazz. I paid $4 for a bagel."), on(2, "I don't like jazz. I paid $4 for a bagel.")
    )
    assert len(wiki.noted()) == 3
    assert "~~“I like jazz.”" in wiki.section("owner", "History")


def test_a_page_keeps_to_its_limit_and_notes_keep_the_rest(wiki):
    wiki.memory.set_policy("page_claims", 10)
    for month in (1, 2):
        wiki.dream(on(month, *(f"I love recipe{month}x{number} soup." for number in range(35))))
    assert wiki.page("owner").count("<!-- c:") == 10
    assert len(wiki.noted()) == 70
    assert {note.name for note in wiki.root.glob("notes/statements/*")} == {"2025.md", "2025-part-2.md"}


def test_speakers_have_their_own_words(wiki):
    wiki.dream(
        on(1, by("Ana", "I love kayaking."), by("Omar", "I love kayaking."), by("Omar", "I hate eels."))
    )
    assert "eels" not in wiki.page("ana")
    assert all(word in wiki.page("omar") for word in ("eels", "kayaking"))


def test_an_owner_named_later_keeps_their_page(wiki):
    wiki.dream(on(1, "I live in Ghent."))
    wiki.memory.set_policy("owner", "Nadia")
    wiki.dream(on(2, by("Nadia", "I love kayaking.")), on(3, "I hate eels."))
    assert wiki.pages() == {"owner"}
    assert all(word in wiki.page("owner") for word in ("title: Nadia", "Ghent", "kayaking", "eels"))
    assert wiki.passes_lint()


def test_a_guest_gets_a_page_only_by_returning(wiki):
    wiki.memory.set_policy("owner", "Nadia")
    wiki.dream(on(1, by("Nadia", "I live in Ghent."), by("Omar (work)", "I hate eels.")))
    assert wiki.pages() == {"nadia"}
    wiki.dream(on(2, by("Omar (work)", "I love kayaking.")))
    assert "eels" in wiki.page("omar-work")


def test_what_was_remembered_reaches_the_owners_page_once(wiki):
    plain = wiki.memory.remember("The spare key is with the baker.")
    placed = wiki.memory.remember("Miso is a tabby.", subject="Miso")
    wiki.dream()
    assert {claim.id for claim in wiki.memory.claims()} == {plain.id, placed.id}
    assert "spare key" in wiki.page("owner")
    assert "tabby" not in wiki.page("owner")


def test_recalled_text_is_not_learnt_again(wiki):
    wiki.dream(on(1, "I live in Ghent."))
    before = wiki.noted()
    wiki.dream(on(2, wiki.memory.context().text), on(3, ("assistant", mark("I hate eels."))))
    assert wiki.noted() == before


HISTORY = [
    on(1, "I live in Leeds. I love jazz."),
    on(2, "I work at Acme.", "I hate eels."),
    on(3, "I moved to Lisbon."),
    on(4, "I no longer like jazz."),
]


def pages(wiki):
    """Each page as a set of lines, because their order follows the order of dreaming."""
    return {name: set(re.sub(r" \[cite:\d+\]", "", wiki.page(name)).split("\n")) for name in wiki.pages()}


@pytest.fixture(scope="module")
def dreamt_at_once(tmp_path_factory):
    with Memory.create(tmp_path_factory.mktemp("at-once")) as memory:
        wiki = Wiki(memory)
        wiki.dream(*HISTORY)
        return pages(wiki)


@pytest.mark.parametrize("order", [(3, 2, 1, 0), (2, 0, 3, 1)])
def test_any_order_of_dreams_gives_the_same_pages(wiki, dreamt_at_once, order):
    for index in order:
        wiki.dream(HISTORY[index])
    assert pages(wiki) == dreamt_at_once
    assert wiki.memory.dream().commit is None
    assert wiki.passes_lint()


@given(
    st.lists(st.sampled_from([*"`*_\\$<>[]~=!&# a\ufffc", "``", "**", "[[", "-->", "[cite:1]"])).map("".join)
)
def test_a_quotation_renders_as_its_words(text):
    def bare(words):
        return "".join(words.replace("`", "").replace("*", "").split())

    turn = Turn(1, "user", text)
    quoted = quotation(Session("s", (turn,)), turn, text)
    assert bare(markup.plain(quoted)) == bare(f"“{text}”")
    assert not any(match["link"] or match["cite"] or match["comment"] for match in markup.scan(quoted))
    assert markup.foreign_markup(quoted) is None
