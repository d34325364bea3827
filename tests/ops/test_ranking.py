"""Ranking signals, filters and index updates. Each signal finds or boosts a hit that keywords alone miss."""

from datetime import date

import pytest
from support import edit, git, imported, session

from brain import Memory, UsageError


def turns_of(hits):
    return [(hit.session, hit.turn) for hit in hits]


def turn_by(name, text):
    return {"role": "user", "name": name, "content": text}


def test_an_answer_is_found_by_the_question_before_it(memory):
    imported(memory, session("s1", "Hello", ("assistant", "Which instrument do you play?"), "The oboe."))
    question = "Which instrument is played?"
    assert ("s1", 3) in turns_of(memory.search(question, limit=2))
    assert turns_of(memory.search(question, without=["neighbours"])) == [("s1", 2)]
    assert turns_of(memory.search("instrument")) == [("s1", 2)]


def test_a_session_on_the_subject_lifts_its_turns(memory):
    imported(
        memory,
        session("other", "The deposit is paid.", started="2026-04-01"),
        session("flat", "The deposit is paid.", *["Fine."] * 4, "A flat", "The flat"),
    )
    for without, first in (([], "flat"), (["session"], "other")):
        hits = memory.search("flat deposit", without=without)
        assert next(hit.session for hit in hits if "deposit" in hit.text) == first


def test_a_named_speaker_comes_first(memory):
    imported(
        memory,
        session("a", turn_by("Ola Berg", "I keep bees.")),
        session("b", turn_by("Piet", "I keep goats.")),
    )
    assert [memory.search(f"What does {name} keep?")[0].session for name in ("Ola", "Piet")] == ["a", "b"]
    assert turns_of(memory.search("Piet")) == [("b", 1)]


@pytest.mark.parametrize(
    ("words", "expected"),
    [("last March", "march"), ("two weeks ago", "june"), ("on 9 January 2026", "january")],
)
def test_dates_in_the_question(memory, words, expected):
    days = {"january": "2026-01-09", "march": "2026-03-20", "june": "2026-06-01"}
    imported(memory, *(session(name, "I cooked a stew.", started=day) for name, day in days.items()))
    assert memory.search(f"What did I cook {words}?", now=date(2026, 6, 15))[0].session == expected
    assert memory.search(f"What happened {words}?", now="2026-06-15")[0].session == expected


def test_sessions_like_the_best_one_are_found_without_the_words(memory):
    others = [session(f"x{n}", f"Filler{n} text{n}") for n in range(6)]
    imported(
        memory,
        session("a", "My garden has basil, compost and seedlings."),
        session("b", "I moved the basil seedlings onto compost."),
        *others,
    )
    question = "What is in my garden?"
    assert [hit.session for hit in memory.search(question, per_session=True)] == ["a", "b"]
    assert [hit.session for hit in memory.search(question, per_session=True, without=["feedback"])] == ["a"]


def test_an_alias_finds_the_other_names(memory):
    memory.remember("Robert is a neighbour", subject="Robert")
    memory.alias("Robert", "Bobcat")
    imported(memory, session("s1", "Robert lent me a ladder."))
    assert ("s1", 1) in turns_of(memory.search("Bobcat", area="sessions", without=["citations"]))
    assert memory.search("Bobcat", area="sessions", without=["aliases", "citations"]) == []


def test_a_link_lifts_the_page_that_it_leads_to(memory):
    pages = {
        "ola": "Ola is at [[zeta]].",
        "zeta": "Its office is far up in Oslo.",
        "acme": "Its office is Bern.",
    }
    for name, text in pages.items():
        (memory.path / "knowledge" / f"{name}.md").write_text(f"{text}\n")
    for without, first in (([], "knowledge/zeta.md"), (["links"], "knowledge/acme.md")):
        hits = memory.search("Where is the office of Ola?", without=without)
        assert next(hit.path for hit in hits if "office" in hit.text) == first


def test_a_claim_leads_to_its_turn(memory):
    remembered = memory.remember("Ola keeps bees", subject="Ola")
    edit(memory.path / remembered.files[0], "Ola keeps bees [", "Ola is an apiarist [")
    assert turns_of(memory.search("apiarist", area="sessions")) == [(remembered.session, 1)]
    assert memory.search("apiarist", area="sessions", without=["citations"]) == []


def test_a_closed_claim_is_labelled_and_follows_its_successor(memory):
    old = memory.remember("Ola works at Acme", subject="Ola", facts=["works_at(ola, acme)"], since="2024")
    new = memory.remember("Ola works at Zeta", subject="Ola", facts=["works_at(ola, zeta)"], since="2025")
    hits = memory.search("Acme", area="knowledge")
    assert [(hit.claim, hit.status) for hit in hits] == [(new.id, "current"), (old.id, "superseded")]


def test_retracted_turns_are_labelled_and_come_last_until_that_is_undone(memory):
    imported(
        memory, session("wrong", "kumquat kumquat"), session("right", "A kumquat and a long story besides")
    )
    before = memory.search("kumquat")
    assert [hit.session for hit in before] == ["wrong", "right"]
    memory.retract(session="wrong")
    assert [(h.session, h.status) for h in memory.search("kumquat")] == [
        ("right", None),
        ("wrong", "retracted"),
    ]
    memory.undo()
    assert [(h.session, h.status) for h in memory.search("kumquat")] == [("wrong", None), ("right", None)]


def test_filters(memory):
    memory.set_policy("owner", "Nadia K.")
    imported(
        memory,
        session("a", "tea", ("assistant", "tea"), started="2026-01-31T23:00:00Z", project="host/acme/shop"),
        session("b", turn_by("Ola Berg", "tea"), started="2026-02-01T00:00:00Z"),
    )

    def matching(**filters):
        return sorted(turns_of(memory.search("Is there any tea?", **filters)))

    assert matching(since="2026-02") == matching(speaker="ola") == matching(speaker="Ola Berg") == [("b", 1)]
    assert matching(until=date(2026, 2, 1)) == matching(project="Shop") == [("a", 1), ("a", 2)]
    assert matching(speaker="Nadia") == [("a", 1)]
    assert matching(speaker="assistant") == [("a", 2)]
    assert matching(project="hop") == matching(since="2027", until="2025") == matching(speaker="\ud800") == []


@pytest.mark.parametrize("option", [{"since": "soon"}, {"now": "2026-13"}, {"without": ["luck"]}])
def test_bad_filters(memory, option):
    with pytest.raises(UsageError):
        memory.search("tea", **option)


def test_the_index_follows_checkout_and_pull(memory, tmp_path):
    imported(memory, session("s1", "kumquat"))
    git(tmp_path, "clone", "-q", str(memory.path), "clone")
    with Memory.open(tmp_path / "clone") as clone:
        assert turns_of(clone.search("kumquat quince")) == [("s1", 1)]
        imported(memory, session("s2", "quince"))
        git(clone.path, "pull", "-q")
        assert turns_of(clone.search("quince")) == [("s2", 1)]
        git(clone.path, "checkout", "-q", "HEAD~1")
        assert clone.search("quince") == []


def test_an_edit_of_a_transcript_is_seen_even_where_it_is_not_watched(memory, monkeypatch):
    imported(memory, session("s1", "kumquat"))
    file = memory.path / memory.search("kumquat")[0].path
    edit(file, "kumquat", "quinces")
    assert [hit.text for hit in memory.search("quince")] == ["quinces"]
    monkeypatch.setattr("brain.search.indexer._SESSION_FILES_WATCHED", 0)
    memory.reindex()
    file.unlink()
    assert memory.search("quince") == []


def test_forgotten_text_leaves_the_index_files(memory):
    imported(memory, session("s1", "zyxwvut"), session("s2", "tea"))
    (memory.path / memory.search("zyxwvut")[0].path).unlink()
    with (memory.path / "deletions.md").open("a") as log:
        log.write("- 2026-06-01 forgotten `session=s1`\n")
    assert memory.search("zyxwvut") == []
    assert not [file for file in memory.path.glob(".brain/search-*/*/*") if b"zyxwvut" in file.read_bytes()]


def test_a_keyword_finds_its_own_word_before_the_value_that_replaced_it(memory):
    imported(
        memory,
        session("old", "I live in Ghent.", started="2026-01-05T10:00:00Z"),
        session("new", "I live in Turin now.", started="2026-06-01T10:00:00Z"),
    )
    memory.dream()
    hits = memory.search("Ghent")
    assert [(hit.session, hit.status) for hit in hits] == [
        ("old", None),
        ("new", "current"),
        ("old", "superseded"),
        ("new", None),
    ]
    assert hits[0].score > hits[1].score > hits[2].score
    assert memory.search("Ghent", limit=1) == hits[:1]
