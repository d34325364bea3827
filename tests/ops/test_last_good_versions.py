"""A file that does not parse is read from its last good version, without anything forgotten since."""

import pytest
from clones import files_of, published
from support import drop_lines, edit, imported, session

TRANSCRIPT = "sessions/2026/03/food/transcript.md"
BROKEN_CLAIM = "- Torn. <!-- c:zzzzzzzzzz closed=never -->\n"


def shown(memory):
    return repr((memory.claims(all=True), memory.search("pottery sesame"), memory.sessions())).lower()


def files_with(memory, text):
    return [memory.path / path for path, content in files_of(memory).items() if text in content]


@pytest.mark.parametrize("what", [{"text": "pottery"}, {"session": "food"}], ids=str)
def test_a_forgetting_from_another_clone_reaches_a_broken_transcript(memory, what):
    imported(memory, session("food", "I like pottery.", "I'm allergic to sesame."))
    _, other = published(memory)
    edit(memory.path / TRANSCRIPT, "## t1", "## t7")
    drop_lines(memory.path / TRANSCRIPT, "pottery")
    other.forget(**what)
    other.sync()
    memory.sync()
    assert "pottery" not in shown(memory)


def test_a_broken_transcript_put_back_after_its_session_was_forgotten_is_not_read(memory):
    imported(memory, session("food", "I like pottery."))
    memory.forget(session="food")
    (memory.path / TRANSCRIPT).parent.mkdir(parents=True)
    (memory.path / TRANSCRIPT).write_text("Gone.\n")
    assert "pottery" not in shown(memory)


@pytest.mark.parametrize("what", ["text", "session", "claim"])
def test_a_broken_page_shows_no_forgotten_claim_before_or_after_it_is_fixed(memory, what):
    memory.remember("Bo keeps bees.", subject="Bo")
    remembered = memory.remember("Bo likes pottery.", subject="Bo")
    (claim,) = (claim for claim in memory.claims() if claim.id == remembered.id)
    page = memory.path / remembered.files[0]
    drop_lines(page, "pottery")
    drop_lines(page, "bees. [")
    page.write_text(page.read_text() + f"\n{BROKEN_CLAIM}")
    memory.forget(
        **{what: {"text": "pottery", "session": claim.citations[0].session, "claim": claim.id}[what]}
    )
    assert "pottery" not in shown(memory)
    edit(page, BROKEN_CLAIM, "")
    memory.remember("The kettle is blue.")
    assert "pottery" not in shown(memory) and files_with(memory, "pottery") == []


def test_broken_rules_derive_nothing_from_a_forgotten_phrase(memory, tmp_path):
    (tmp_path / "mine.dl").write_text("hobby(X, pottery) :- keeps(X, bees).\n")
    memory.remember("Bo keeps bees.", facts=["keeps(bo, bees)"])
    memory.add_rules(tmp_path / "mine.dl")
    assert memory.query("hobby(X, Y)")
    (memory.path / "knowledge/rules/mine.dl").write_text("hobby(X, :- (\n")
    memory.forget(text="pottery")
    with pytest.warns(UserWarning, match="nothing defines hobby"):
        assert memory.query("hobby(X, Y)") == []
