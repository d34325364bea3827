"""Pages that an earlier release of the engine wrote, from an invented history, go on being maintained.

That release linked pages to themselves, left a retracted lead in place and kept some lead-ins.
"""

import subprocess
from pathlib import Path

import pytest
from offline.wikis import on
from support import git

from brain import Memory


@pytest.fixture
def memory(tmp_path):
    git(tmp_path, "init", "--quiet", "--initial-branch=main", "--object-format=sha1")
    stream = Path(__file__).with_name("released.fast-export").read_bytes()
    subprocess.run(["git", "-C", tmp_path, "fast-import", "--quiet"], input=stream, check=True)
    git(tmp_path, "reset", "--quiet", "--hard")
    with Memory.open(tmp_path) as opened:
        yield opened


def test_a_persons_page_is_mended_and_its_claims_are_still_repeated_and_closed(wiki):
    assert wiki.opening("owner").startswith("~~“I work at Fernhill.”")
    assert "sister [[ines|Ines]]" in wiki.page("ines")
    before = {claim.id for claim in wiki.memory.claims(all=True)}
    wiki.dream(on(5, "I'm allergic to sesame.", "I no longer like opera."))
    assert wiki.opening("owner").startswith("“I live in Ghent.”")
    assert all(words in wiki.section("owner", "History") for words in ("Fernhill", "I love opera"))
    assert "[[ines" not in wiki.page("ines")
    assert "[[ines|Ines]]" in wiki.section("owner", "Related")
    assert [len(claim.citations) for claim in wiki.noted() if "sesame" in claim.text] == [2]
    assert before < {claim.id for claim in wiki.memory.claims(all=True)}
    assert wiki.sound()


def test_a_projects_page_gains_a_lead_and_follows_the_work(wiki):
    told = ("Shop is a storefront for used bicycles.", ("assistant", "I implemented discount coupons."))
    assert "coupons" in wiki.section("shop", "Open work")
    wiki.dream(on(5, *told, project="/src/shop"))
    assert "used bicycles" in wiki.opening("shop")
    assert not wiki.section("shop", "Open work")
    assert all(words in wiki.section("shop", "Recent work") for words in ("coupons", "`Cart`"))
    assert wiki.sound()


def test_dreaming_its_sessions_again_doubles_no_claim(wiki):
    before = {claim.id for claim in wiki.noted()}
    for summary in wiki.root.glob("sessions/**/summary.md"):
        summary.unlink()
    wiki.dream()
    assert {claim.id for claim in wiki.noted()} == before
    assert wiki.sound()
