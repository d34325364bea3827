"""Summaries and project pages. Every conversation here is invented."""

import pytest
from support import imported, session


def work(day, *messages, project="/src/shop"):
    return session(f"w{day}", *messages, started=f"2025-03-{day:02}T10:00:00Z", project=project)


def test_a_withdrawn_turn_is_no_evidence(wiki):
    wiki.dream(work(1, "Never commit to main.", "We use Redis for sessions."))
    wiki.dream(work(1, "Never commit to main.", "We use Postgres for sessions."))
    assert not any("Redis" in claim.text for claim in wiki.memory.claims())
    assert "Postgres" in wiki.section("shop", "Tools")
    assert wiki.passes_lint()


def test_projects_of_one_name_stay_apart(wiki):
    wiki.dream(
        work(1, "We use Redis for sessions."), work(2, "We use Kafka for orders.", project="/old/shop")
    )
    assert sorted(("Redis" in wiki.page(name), "Kafka" in wiki.page(name)) for name in wiki.pages()) == [
        (False, True),
        (True, False),
    ]


def test_the_real_transcripts(wiki, shared_data):
    wiki.memory.import_paths([shared_data / "transcripts/claude-code"])
    wiki.dream()
    assert not any(claim.kind == "lesson" for claim in wiki.memory.claims())
    assert wiki.passes_lint()


@pytest.mark.parametrize("said", ["npm run e2e", "Ich mag Tee", "Мне нравится чай", "我喜欢喝茶"])
def test_a_project_can_be_dreamt_in_any_language(memory, said):
    imported(memory, work(1, said))
    result = memory.dream()
    assert (result.sessions, result.waiting, result.set_aside) == (1, 0, ())
