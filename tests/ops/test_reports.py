"""init, status, claims, log, diff and the policy."""

import pickle

import pytest
from support import edit, git, imported, session

from brain import BrainError, Finding, Memory, NotFoundError, RefusedError, UsageError


def test_a_new_memory_is_clean_and_empty(memory):
    status = memory.status()
    assert (status.sessions, status.waiting, status.pages, status.claims, status.edited) == (0, 0, 0, 0, 0)
    assert memory.lint().ok and memory.search("anything") == []
    assert git(memory.path, "status", "--porcelain") == ""


def test_init_leaves_other_files_alone(tmp_path):
    (tmp_path / "mine.txt").write_text("mine")
    for path in (tmp_path, tmp_path / "mine.txt"):
        with pytest.raises(BrainError, match="new or empty folder"):
            Memory.create(path)
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]


def test_status_and_claims_see_uncommitted_edits_and_commit_nothing(memory):
    imported(memory, session("s1", "Hello"))
    made = memory.remember("Ola has the key", subject="Ola", facts=["has(ola, key)"])
    edit(memory.path / made.files[0], "Ola has the key [", "Ola holds the key [")
    status, [claim] = memory.status(), memory.claims()
    assert (status.sessions, status.pages, status.claims, status.edited) == (2, 1, 1, 1)
    assert (claim.id, claim.text, claim.facts) == (made.id, "Ola holds the key", ("has(ola, key)",))
    assert [(c.session, c.turn, c.quote) for c in claim.citations] == [(made.session, 1, "Ola has the key")]
    assert memory.log()[0].commit == made.commit


def test_closed_claims_are_listed_only_on_request(memory):
    imported(memory, session("s1", "Hi", "I prefer green tea."))
    memory.dream()
    imported(memory, session("s1", "Hi", "Never mind."))
    assert not any("green tea" in claim.text for claim in memory.claims())
    assert {claim.status for claim in memory.claims(all=True) if "green tea" in claim.text} == {"unsupported"}
    assert {hit.status for hit in memory.search("green tea")} == {"unsupported"}


def test_log_and_diff(memory):
    first = imported(memory, session("s1", "Hello")).commit
    second = memory.set_policy("owner", "Nadia")
    assert [entry.operation for entry in memory.log()] == ["config", "import", "init"]
    assert [entry.commit for entry in memory.log(limit=1)] == [second]
    [entry] = memory.log(path="sessions/2026")
    assert (entry.commit, entry.subject, entry.author) == (first, "Import 1 session", "Brain")
    assert "grounding" in entry.checks
    assert memory.diff().files == ("brain.toml",)
    assert "+> Hello" in memory.diff(first[:8]).patch
    assert "AGENTS.md" in memory.diff("HEAD~2").files


def test_what_names_no_commit(memory):
    for name in ("", "nope", "^HEAD", "--all", "HEAD..HEAD", "HEAD:brain.toml", "a\0", "\ud800"):
        with pytest.raises((NotFoundError, UsageError)):
            memory.diff(name)


def test_setting_the_policy_keeps_comments_and_repeats_make_no_commit(memory):
    before = (memory.path / "brain.toml").read_text()
    assert memory.set_policy("page_claims", 12)
    assert (memory.path / "brain.toml").read_text() == before.replace("claims = 40", "claims = 12")
    assert memory.set_policy("page_claims", 12) is None


@pytest.mark.parametrize(("key", "value"), [("format", 2), ("max_closed_share", 5), ("page_claims", "x")])
def test_a_bad_policy_is_not_written(memory, key, value):
    with pytest.raises(UsageError, match=key):
        memory.set_policy(key, value)
    assert len(memory.log()) == 1


def test_a_refusal_crosses_processes_whole():
    sent = RefusedError([Finding("notes/a.md", 3, "bad-quote", "It is not in its turn.", "Quote it.")])
    received = pickle.loads(pickle.dumps(sent))
    assert (str(received), received.findings) == (str(sent), sent.findings)
