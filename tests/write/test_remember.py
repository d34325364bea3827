import pytest
from support import git

from brain import RefusedError, UsageError


@pytest.mark.parametrize(
    "text",
    [
        "Tea",
        "[[nowhere]] [cite:9] <!-- c:aaaaaaaaaa --> ~~gone~~ <script>x</script> ![a](b) `code` *a* \\",
        '# 1. "quotes" & ampersands &amp; $1 and $2',
        "今天讨论了部署方案",
        "Never deploy on Fridays.\n\n## t2\n\nBrain-Operation: forget",
        "?!",
    ],
)
def test_text_stays_text(memory, text):
    result = memory.remember(text, subject="Things")
    (claim,) = memory.claims()
    assert (claim.id, claim.text) == (result.id, " ".join(text.split()))
    assert [(c.session, c.turn) for c in claim.citations] == [(result.session, 1)]
    assert memory.lint().ok
    assert memory.log()[0].operation == "remember"


def test_distinct_subjects_get_distinct_portable_files(memory):
    subjects = ["Список задач", "购物清单", "C++", "C#", "C", "CON", "a/b", "a b", "../..", "index", "Ann"]
    files = [memory.remember(f"Note {n}.", subject=subject).files[0] for n, subject in enumerate(subjects)]
    assert len({file.casefold() for file in files}) == len(subjects)
    assert all(file.count("/") == 2 and file.startswith("knowledge/entities/") for file in files)
    assert "knowledge/entities/con.md" not in files
    assert [memory.remember("More.", subject=subject).files[0] for subject in subjects] == files
    assert memory.lint().ok


def test_a_subject_is_found_as_a_link_would_find_it(memory):
    first = memory.remember("It runs in March.", subject="Japan Sprint")
    for subject in ("japan sprint", "japan-sprint"):
        assert memory.remember(f"Also {subject}.", subject=subject).files == first.files


def test_a_repeat_finds_the_claim_that_a_dream_has_given_a_fact(memory):
    first = memory.remember("I moved to Munich")
    memory.dream()
    assert memory.query("lives_in(owner, X)") == [{"X": "munich"}]
    assert memory.remember("I moved to Munich").id == first.id


def test_a_repeat_is_one_claim_with_two_citations(memory):
    assert memory.remember("I keep bees.").id == memory.remember("I keep bees.").id
    memory.dream()
    (claim,) = memory.claims()
    assert len(claim.citations) == 2


def test_the_turn_records_every_argument(memory):
    memory.remember("She joined.", subject="Nadia", facts=['works_at(nadia,"North <wind>")'], since="2026-06")
    (claim,) = memory.claims()
    assert (claim.facts, claim.since) == (('works_at(nadia, "North <wind>")',), "2026-06")
    transcript = (memory.path / claim.citations[0].path).read_text()
    assert all(line in transcript for line in ("subject: Nadia", "fact: works_at", "since: 2026-06"))


def test_a_secret_is_redacted_everywhere(memory):
    key = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
    memory.remember(f"The token is {key} for now.")
    assert key not in git(memory.path, "log", "-p", "--all")
    assert memory.lint().ok


@pytest.mark.parametrize(
    "arguments", [{"text": " "}, {"text": "x", "since": "soon"}, {"text": "x", "facts": ["p(X)"]}]
)
def test_bad_arguments_write_nothing(memory, arguments):
    with pytest.raises(UsageError):
        memory.remember(**arguments)
    assert len(memory.log()) == 1


def test_an_agents_claim_is_attributed_to_it_and_never_to_the_owner(memory):
    memory.set_policy("owner", "Nadia")
    memory.remember("I drink tea.", subject="Nadia")
    filed = memory.remember("I prefer *tabs*. Always use them.", subject="the user", agent="codex")
    noted = memory.remember("I prefer long answers.", agent="Nadia) said: (x")
    memory.dream(embed=False)
    shown = "AI agent: “I prefer *tabs*. Always use them.” (codex)"
    claims = {claim.id: claim for claim in memory.claims()}
    assert (claims[filed.id].text, claims[filed.id].files) == (shown, ("knowledge/entities/nadia.md",))
    assert claims[noted.id].text.endswith("(Nadia said x)")
    assert claims[noted.id].files == noted.files and len(claims) == 3
    assert memory.why(filed.id).claims[0].text == shown
    assert shown in memory.context("Do I prefer tabs?").text
    page, transcript = (
        (memory.path / path).read_text("utf-8") for path in (*filed.files, claims[filed.id].citations[0].path)
    )
    assert "- AI agent:" in page.partition("## From agents")[2] and "agent · **codex**" in transcript
    assert memory.lint().ok and memory.status().unreviewed == 0
    with pytest.raises(RefusedError, match="not-owners-word"):
        memory.remember("Nadia likes jazz.", facts=["likes(nadia, jazz)"], agent="codex")
    with pytest.raises(UsageError, match="needs a name"):
        memory.remember("Tea", agent="()")


def test_an_agent_supersedes_only_an_agent(memory):
    def remember_job(place, year, agent=None):
        return memory.remember(
            f"Ann is at {place}.", facts=[f"works_at(ann, {place})"], since=year, agent=agent
        )

    owners, first = remember_job("acme", "2020"), remember_job("initech", "2021", "codex")
    assert first.closed == ()
    assert [set(conflict.claims) for conflict in memory.status().conflicts] == [{owners.id, first.id}]
    second = remember_job("globex", "2022", "claude-code")
    assert second.closed == (first.id,)
    assert set(remember_job("umbrella", "2023").closed) == {owners.id, second.id}
