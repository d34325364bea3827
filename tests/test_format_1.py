"""A memory that the first release made, which every later version must open.

The fixture is never regenerated, and never edited: if a test here fails, the code has broken a promise.
`history.fast-export` is its whole history, `expected.json` what that release read in it, and `sources.json`
some of the sessions that it imported. The content is invented.
"""

import json
import subprocess
from dataclasses import asdict
from pathlib import Path

import pytest
from support import git, imported, session

from brain import Memory
from brain.doctor.run import doctor
from brain.formats.transcript import Transcript
from brain.store.git import Git

FIXTURE = Path(__file__).parent / "fixtures" / "format_1"
EXPECTED = json.loads((FIXTURE / "expected.json").read_bytes())


@pytest.fixture
def old(tmp_path):
    root = tmp_path / "old"
    root.mkdir(mode=0o700)
    git(root, "init", "--quiet", "--initial-branch=main", "--object-format=sha1")
    stream = (FIXTURE / "history.fast-export").read_bytes()
    subprocess.run(["git", "-C", root, "fast-import", "--quiet"], input=stream, check=True)
    git(root, "reset", "--quiet", "--hard")
    assert git(root, "rev-parse", "HEAD") == EXPECTED["head"]
    with Memory.open(root, warn=lambda text: None) as memory:
        yield memory


def plain(value):
    return json.loads(json.dumps(value, default=str))


def as_released(found, expected):
    """Later versions may add fields."""
    if isinstance(expected, dict):
        return {key: as_released(found[key], value) for key, value in expected.items()}
    if isinstance(expected, list) and len(found) == len(expected):
        return list(map(as_released, found, expected))
    return found


def statuses(memory):
    return {claim.id: claim.status for claim in memory.claims(all=True)}


def test_it_reads_as_it_did(old):
    claims = {claim.id: plain(asdict(claim)) for claim in old.claims(all=True)}
    expected = {claim["id"]: claim for claim in EXPECTED["claims"]}
    assert claims.keys() == expected.keys() and as_released(claims, expected) == expected
    assert as_released(asdict(old.status()), EXPECTED["status"]) == EXPECTED["status"]
    assert [entry.subject for entry in old.log(limit=100)] == EXPECTED["log"]
    for path, turns in EXPECTED["turns"].items():
        held = Transcript.parse((old.path / path).read_bytes()).session.turns
        assert [[turn.role, turn.speaker, turn.text, turn.live] for turn in held] == turns
    for answer in EXPECTED["answers"]:
        assert plain(old.query(answer["goal"], as_of=answer["as_of"])) == answer["rows"], answer
    assert "I planted thyme" in str(old.why("thirsty(thyme)"))
    assert old.search("greyhound", area="sessions")[0].session == "late"
    assert "Margot" in old.context("Who keeps bees?").text
    with Git(old.path) as repository:
        assert doctor(repository).ok
    assert (git(old.path, "rev-parse", "HEAD"), git(old.path, "status", "--porcelain")) == (
        EXPECTED["head"],
        "",
    )


def test_it_takes_every_kind_of_write(old):
    before = statuses(old)
    by_hand = {
        path: (old.path / path).read_bytes()
        for path in ("knowledge/reading list.md", "notes/hobbies/wide.md")
    }
    again = old.import_paths([FIXTURE / "sources.json"])
    # An edited message, which the release put last, gets its place in the order.
    assert (again.added, again.updated, again.unchanged, again.closed) == (0, 1, 3, ())
    assert git(old.path, "diff", "--name-only", "HEAD~").split() == ["sessions/2025/07/s4/transcript.md"]
    assert imported(old, session("gone", "This was forgotten.")).added == 0
    assert imported(old, session("new", "I live in Leiden.", started="2025-10-01T08:00:00Z")).added == 1

    assert old.dream().commit and old.status().waiting == 0
    assert any("Leiden" in claim.text for claim in old.claims())
    assert not any("kayak" in claim.text for claim in old.claims())
    dreamt = statuses(old)
    assert before.keys() <= dreamt.keys()

    old.retract("works_at(ilse, lindenhof)")
    assert old.query("works_at(ilse, O)") == [{"O": "tidewater"}]
    old.undo()
    assert statuses(old) == dreamt

    # A write that the release made can be undone too.
    old.undo(git(old.path, "log", "-1", "--format=%H", "-S", "watered(basil)", "--", "knowledge"))
    assert old.query("needs_water(basil)") == [{}]
    assert old.lint().ok
    assert {path: (old.path / path).read_bytes() for path in by_hand} == by_hand
