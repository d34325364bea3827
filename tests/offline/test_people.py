"""Pages for people and for subjects that recur. Every conversation here is invented."""

import json
import re
from importlib import resources

import pytest
from hypothesis import given
from hypothesis import strategies as st
from offline.wikis import Wiki, by, on

from brain import Memory
from brain.formats import markup
from brain.formats.session import Session, Turn
from brain.text.own_output import mark
from dream.offline.wording import quotation


def test_a_repeat_is_one_claim_with_several_citations(wiki):
    wiki.dream(on(1, "I'm allergic to sesame."), on(2, "I'm really allergic to sesame!"))
    wiki.dream(on(3, "By the way, I'm allergic to sesame."))
    (claim,) = wiki.noted()
    assert [each.session for each in claim.citations] == ["s1", "s2", "s3"]
    assert wiki.sound()


def test_a_repeat_outlives_the_retraction_of_its_first_telling(wiki):
    tellings = ("I really love jazz.", "I love jazz!", "I love jazz.")
    wiki.dream(*(on(month, text) for month, text in enumerate(tellings, 1)))
    wiki.memory.retract(session="s1")
    wiki.dream(on(4, "Why are there two tides a day?"))
    (claim,) = wiki.noted()
    assert [each.session for each in claim.citations] == ["s2", "s3"]
    assert "“I love jazz!” (2025-02-03)" in wiki.page("owner").partition("## History")[0]
    assert wiki.sound()
    wiki.memory.retract(claim.id)
    wiki.dream(on(5, "How do tides form in lakes?"))
    assert not wiki.noted()


def test_a_word_for_word_repeat_stays_open_under_the_date_that_is_left(wiki):
    wiki.dream(on(1, "I love jazz."), on(2, "I love jazz."))
    wiki.memory.retract(session="s1")
    (claim,) = wiki.noted()
    assert claim.text.endswith("(2025-02-03)") and [each.session for each in claim.citations] == ["s2"]
    assert wiki.sound()


def test_opposites_and_events_on_different_days_are_no_repeats(wiki):
    wiki.dream(
        on(1, "I like jazz. I paid $4 for a bagel."), on(2, "I don't like jazz. I paid $4 for a bagel.")
    )
    assert len(wiki.noted()) == 3
    assert "~~“I like jazz.”" in wiki.summary("s1")


def test_what_a_speaker_returns_to_reaches_their_page(wiki):
    wiki.dream(on(1, "I visited a beekeeping club. I washed the curtains. I love all the yellow leaves."))
    assert not wiki.pages()
    wiki.dream(
        on(2, "I ordered a beekeeping suit."),
        on(3, "I attended a beekeeping fair."),
        on(4, "I watched a beekeeping demonstration."),
    )
    assert "beekeeping" in wiki.page("owner")
    assert not re.search("curtains|leaves", wiki.page("owner"))


def test_a_lead_says_who_the_person_is(wiki):
    wiki.dream(on(1, "My brother Tomas is a vet. I'm a fan of jazz."))
    assert not wiki.opening("owner")
    wiki.dream(on(2, "I work at Fernhill."))
    wiki.dream(on(3, "I work at Northwind."))
    assert wiki.opening("owner").startswith("“I work at Northwind.”")
    assert "Fernhill" in wiki.section("owner", "History")
    assert re.search("Northwind.*music.*3 claims, 2025-01 to 2025-03", wiki.index_line("owner"))


def test_a_closed_lead_gives_way_to_a_current_one(wiki):
    wiki.dream(on(1, "I work at Fernhill."), on(2, "I live in Ghent. I hate eels."))
    wiki.dream(on(3, "I just joined Northwind as a designer."))
    assert wiki.opening("owner").startswith("“I just joined Northwind")
    for employer in ("northwind", "fernhill"):
        wiki.memory.retract(f"works_at(owner, {employer})")
    wiki.dream(on(4, "Why are there two tides a day?"))
    assert wiki.opening("owner").startswith("“I live in Ghent.”")
    assert wiki.page("owner").count("Retracted.") == wiki.section("owner", "History").count("Retracted.") == 2
    assert wiki.sound()


def test_a_page_keeps_to_its_limit_and_notes_keep_the_rest(wiki):
    wiki.memory.set_policy("page_claims", 10)
    for month in (1, 2):
        wiki.dream(on(month, *(f"I love recipe{month}x{number} soup." for number in range(35))))
    assert wiki.page("owner").count("<!-- c:") == 10
    assert len(wiki.noted()) == 70
    assert {note.name for note in wiki.root.glob("notes/food/*")} == {"2025.md", "2025-part-2.md"}


def test_a_name_gets_a_page_once_it_recurs_and_the_index_gives_the_last_word(wiki):
    wiki.dream(on(5, "I no longer read novels by Ada Quill."))
    assert wiki.pages() == {"owner"}
    wiki.dream(on(2, "I love novels by Ada Quill."))
    assert re.search(
        r"created: 2025-02-03\nupdated: 2025-05-03.*I love.*no longer", wiki.page("ada-quill"), re.S
    )
    assert "no longer" in wiki.index_line("ada-quill")
    assert wiki.section("owner", "Related").strip() == "- [[ada-quill|Ada Quill]]"
    assert "[[ada-quill" not in wiki.page("ada-quill")
    assert wiki.sound()


def test_what_is_dictated_for_a_document_stays_in_the_drafts(wiki):
    def proposal(month):
        return on(
            month,
            "I need help writing a proposal.",
            ("assistant", "Who leads it?"),
            f"Priya Rao, our architect, will lead phase {month}. The budget is ${month},000.",
        )

    wiki.dream(proposal(1), proposal(2))
    assert not wiki.pages()
    assert {claim.files[0] for claim in wiki.noted()} == {"notes/drafts/2025.md"}
    assert not any("need help" in claim.text for claim in wiki.noted())


def test_speakers_have_their_own_words_and_link_to_each_other(wiki):
    wiki.dream(
        on(1, by("Ana", "I love kayaking."), by("Omar", "I love kayaking."), by("Omar", "I hate eels."))
    )
    assert "eels" not in wiki.page("ana")
    assert wiki.section("ana", "Related").strip() == "- [[omar|Omar]]"
    assert wiki.section("omar", "Related").strip() == "- [[ana|Ana]]"


def test_an_owner_named_later_keeps_their_page(wiki):
    wiki.dream(on(1, "I live in Ghent."))
    wiki.memory.set_policy("owner", "Nadia")
    wiki.dream(on(2, by("Nadia", "I love kayaking.")), on(3, "I hate eels."))
    assert wiki.pages() == {"owner"}
    assert all(word in wiki.page("owner") for word in ("title: Nadia", "Ghent", "kayaking", "eels"))
    assert wiki.sound()


def test_a_guest_gets_a_page_only_by_returning(wiki):
    wiki.memory.set_policy("owner", "Nadia")
    wiki.dream(on(1, by("Nadia", "I live in Ghent."), by("Omar (work)", "I hate eels.")))
    assert wiki.pages() == {"nadia"}
    wiki.dream(on(2, by("Omar (work)", "I love kayaking.")))
    assert "eels" in wiki.page("omar-work")


@pytest.mark.parametrize(("name", "text"), [("李明", "我住在杭州。"), ("Ольга", "Я живу в Казани.")])
def test_names_in_other_scripts(wiki, name, text):
    wiki.dream(on(1, by(name, text)))
    assert text in wiki.index_line(name.lower())
    assert wiki.sound()


def test_a_subject_in_cyrillic(wiki):
    wiki.dream(on(1, "Моя сестра Ольга работает врачом."), on(2, "Моя сестра Ольга любит джаз."))
    assert wiki.page("ольга").count("сестра Ольга") == 2
    assert "[[ольга|Ольга]]" in wiki.page("owner")


def test_a_name_links_to_a_page_that_does_not_hold_the_claim(wiki):
    wiki.dream(
        on(1, by("Ana", "I love kayaking."), by("Omar", "I hate eels.")),
        on(2, by("Omar", "My friend Ana is a pilot.")),
    )
    wiki.dream(on(3, by("Omar", "My friend Ana has a boat.")))
    assert wiki.page("omar").count("friend [[ana|Ana]]") == 2


def test_subjects_that_share_a_claim_are_related(wiki):
    wiki.dream(on(1, "My sister Ines lives in Kyoto."), on(2, "My sister Ines is a pilot. I love Kyoto."))
    assert "[[kyoto|Kyoto]]" in wiki.section("ines", "Related")
    assert "[[ines|Ines]]" in wiki.section("kyoto", "Related")


def test_what_was_remembered_reaches_the_owners_page_once(wiki):
    plain = wiki.memory.remember("The spare key is with the baker.")
    placed = wiki.memory.remember("Miso is a tabby.", subject="Miso")
    wiki.dream()
    assert {claim.id for claim in wiki.memory.claims()} == {plain.id, placed.id}
    assert "spare key" in wiki.page("owner")
    assert "tabby" not in wiki.page("owner")


def test_recalled_text_is_not_learnt_again(wiki):
    wiki.dream(on(1, "I live in Ghent."))
    before = wiki.memory.claims()
    wiki.dream(on(2, wiki.memory.context().text), on(3, ("assistant", mark("I hate eels."))))
    assert wiki.memory.claims() == before


def test_text_stays_text(wiki):
    wiki.dream(
        on(1, "I love [[jazz]] and `<!-- x -->` and <b> ~~tea~~."), on(2, "I love `a_b*` and **bold** tea.")
    )
    assert r"\[\[jazz\]\] and \`\<!-- x -->\`" in wiki.page("owner")
    assert "“I love `a_b*` and bold tea.”" in wiki.page("owner")
    assert wiki.sound()


HISTORY = json.loads((resources.files("dream.demo") / "invented_history.json").read_bytes())


def pages(wiki):
    """A repeated claim keeps the words and date first dreamt, and links are listed as they came."""
    noise = r"\.(?=”)| \[cite:\d+\]| <!--.*-->| \(2026[\d-]+\)|\n## Related\n(?s:.*)"
    return {name: re.sub(noise, "", wiki.page(name)).strip() for name in wiki.pages()}


@pytest.fixture(scope="module")
def dreamt_at_once(tmp_path_factory):
    with Memory.create(tmp_path_factory.mktemp("at-once")) as memory:
        wiki = Wiki(memory)
        wiki.dream(*HISTORY)
        return pages(wiki)


@pytest.mark.parametrize("order", [range(6), range(5, -1, -1), (4, 0, 2, 1, 5, 3)])
def test_any_order_of_dreams_gives_the_same_pages(wiki, dreamt_at_once, order):
    for index in order:
        wiki.dream(HISTORY[index])
    assert pages(wiki) == dreamt_at_once
    assert wiki.memory.dream().commit is None
    assert wiki.sound()


@given(
    st.lists(st.sampled_from([*"`*_\\$<>[]~=!&# a\ufffc", "``", "**", "[[", "-->", "[cite:1]"])).map("".join)
)
def test_a_quotation_renders_as_its_words(text):
    def bare(words):
        return "".join(words.replace("`", "").replace("*", "").split())

    turn = Turn(1, "user", text)
    spelt = quotation(Session("s", (turn,)), turn, text)
    assert bare(markup.plain(spelt)) == bare(f"“{text}”")
    assert not any(match["link"] or match["cite"] or match["comment"] for match in markup.scan(spelt))
    assert markup.foreign_markup(spelt) is None
