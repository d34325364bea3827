"""Search and context over work sessions, in which an agent calls tools. All sessions are invented."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import imported, session

from brain.search.splitting import split

CAUSE = "The invoices were doubled because the webhook retried after a timeout."
FILLER = [f"Step {n} tidied module {n} and left its behaviour as it was before. " * 4 for n in range(12)]
REPORT = "\n\n".join([*FILLER[:8], CAUSE, *FILLER[8:]])
TOOL = {"role": "tool", "name": "Bash", "content": "ok"}


def work(identifier, *messages, day="2026-03-02"):
    return session(identifier, *messages, started=f"{day}T09:00:00Z", project="acme/shop")


def turns_of(hits):
    return [(hit.session, hit.turn) for hit in hits]


@given(st.lists(st.sampled_from(["word", " ", ". ", "\n", "\n\n", "# ", ":", "x" * 90, "。"])).map("".join))
def test_passages_lose_only_white_space_and_know_their_lines(text):
    passages = list(split(text, 40))
    assert "".join("".join(passage.split()) for passage, _ in passages) == "".join(text.split())
    for passage, line in passages:
        assert len(passage) <= 60
        assert passage.split("\n")[0] in text.split("\n")[line]


def test_a_long_turn_is_one_hit_that_shows_the_passage_and_its_line(memory):
    imported(memory, work("s1", "Tidy up.", ("assistant", REPORT)))
    [hit] = memory.search("webhook")
    assert hit.turn == 2 and CAUSE in hit.text and len(hit.text) <= 750
    assert hit.text.splitlines()[0] in (memory.path / hit.path).read_text().splitlines()[hit.line - 1]
    assert turns_of(memory.search("module")) == [("s1", 2)]
    text = memory.context("Why were the invoices doubled?", budget=600).text
    assert CAUSE in text and "Step 0" not in text


def test_a_conclusion_comes_before_narration_and_logs(memory):
    log = "\n".join(f"2026-03-02T09:0{n} ERR invoices/doubled.go:{n} id=0x{n}f" for n in range(6))
    imported(
        memory,
        work(
            "s1",
            f"```\n{log}\n```",
            ("assistant", "Let me see why the invoices were doubled."),
            TOOL | {"content": "invoices doubled"},
            ("assistant", CAUSE),
        ),
    )
    assert memory.search("Why were the invoices doubled?")[0].text == CAUSE


def test_a_prompt_is_found_by_what_it_answers(memory):
    imported(
        memory,
        work("s1", "Tidy up.", ("assistant", "I could drop the legacy exporter."), "No, keep it."),
        work("s2", "No, keep it."),
    )
    found = turns_of(memory.search("What about the legacy exporter?"))
    assert ("s1", 3) in found and ("s2", 1) not in found


def test_the_later_decision_comes_first(memory):
    imported(
        memory,
        work("old", "Name the metadata branch logs.", day="2026-01-05"),
        work("new", "Name the metadata branch archive from today.", day="2026-02-05"),
    )
    assert memory.search("What is the name of the metadata branch?")[0].session == "new"


def test_an_old_name_leads_to_the_new_one(memory):
    old = memory.remember(
        "Ola works at acme_labs", subject="Ola", facts=["works_at(ola, acme)"], since="2024"
    )
    new = memory.remember("Ola works at Zeta", subject="Ola", facts=["works_at(ola, zeta)"], since="2025")
    assert [hit.claim for hit in memory.search("acme_labs", area="knowledge")] == [new.id, old.id]


def test_the_turn_of_a_superseded_claim_follows_that_of_its_successor(memory):
    imported(
        memory,
        session("old", "I live in Ghent.", started="2026-01-05T10:00:00Z"),
        session("new", "I live in Turin now.", started="2026-06-01T10:00:00Z"),
    )
    memory.dream()
    hits = memory.search("Do I live in Ghent?", area="sessions")
    assert [hit.session for hit in hits] == ["new", "old"]


@pytest.mark.parametrize("make", [session, work])
def test_an_exact_identifier_wins(memory, make):
    lookalikes = {
        "2026.4.10": "2026.10.4",
        "v1.2.3": "v3.2.1",
        "10.0.1.2": "10.2.1.0",
        "user_to_group": "group_to_user",
        "api/client/retry.go": "client/api/retry.go",
        "P2.2": "P2 2",
    }
    texts = {
        name: f"The crash in the nightly runner began with {name} or thereabouts." for name in lookalikes
    }
    rivals = [f"We pinned {lookalike} today." for lookalike in lookalikes.values()]
    imported(memory, *(make(f"s{n}", text) for n, text in enumerate((*rivals, *texts.values()))))
    for name, text in texts.items():
        for query in (name, f"What do we know about {name}?"):
            assert memory.search(query)[0].text == text, query


def test_an_identifier_that_nobody_wrote_finds_nothing(memory):
    imported(memory, work("s1", "Pin 3.11.7 for SHOP-41, and parse the args in net/client.ts."))
    for query in ("3.7.11", "SHOP-42", "parse_flags", "net/server.ts"):
        assert memory.search(query, without=["record"]) == []
    for query in ("3.11", "v3.11.7", "shop-41", "parseArgs", "src/net/client.ts"):
        assert turns_of(memory.search(query, without=["record"])) == [("s1", 1)]


def test_replies_leave_room_for_the_persons_words_and_then_take_what_is_left(memory):
    def reply(n):
        return ("assistant", f"Exporter run {n}. " + "The exporter wrote every invoice batch again. " * 9)

    imported(memory, *(work(f"s{n}", "Go on.", reply(n)) for n in range(12)))
    question = "How does the exporter write invoice batches?"
    assert memory.context(question, budget=2000).text.count("Exporter run") == 12
    wish = "Whatever you change in there, never let it touch an invoice that has been paid. " * 2
    imported(memory, work("wish", "Go on.", ("assistant", "Done."), wish))
    assert wish.strip() in memory.context(question, budget=1000).text
