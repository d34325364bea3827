"""Bring your own agent: the stage's files, the review packet, and the command engine."""

import json
import sys
from pathlib import Path

import pytest
from in_process import brain, copy_of
from staging import NADIA, Staged
from support import drop_lines, edit, imported, session

from brain import Memory, RefusedError, UsageError
from brain.formats.frontmatter import FrontMatter
from brain.settings import store_setting
from dream import prompts
from dream.offline import engine

PAGE = """---
title: Nadia
type: entity
---

Nadia researches accessibility at Acme. [cite:s1#t1 "I research "accessibility" at Acme"]

## Habits
- She drinks green tea. [cite:s1#t2 "I drink green tea"] <!-- kind=preference -->
"""
SUMMARY = "sessions/2026/03/s1/summary.md"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    with Memory.create(tmp_path_factory.mktemp("original") / "memory") as memory:
        said = ('I research "accessibility" at Acme.', "I drink green tea.")
        imported(
            memory, session("s1", *({"role": "user", "name": "Nadia", "content": text} for text in said))
        )
        return memory.path


@pytest.fixture
def nadia(original, tmp_path):
    with copy_of(original, tmp_path) as copy:
        yield copy


def dream(memory, *arguments, status=0, **options):
    done = brain("--memory", memory.path, "dream", *arguments, "--json", **options)
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout)


def verdicts(memory, *flags):
    """Verdicts that fail only the claim about tea."""
    cases = dream(memory, "review", *flags)["claims"]
    given = [
        {"id": c["id"], "supported": "tea" not in c["claim"], "consistent": True, "reason": "No."}
        for c in cases
    ]
    return dream(
        memory,
        "review",
        *flags,
        "--verdicts",
        "-",
        input=f"Here [they] are:\n```json\n{json.dumps(given)}\n```",
    )


def test_the_flow_on_the_command_line(nadia):
    begun = dream(nadia, "begin")
    stage = Path(begun["stage"])
    assert [(listed["id"], (stage / listed["path"]).is_file()) for listed in begun["sessions"]] == [
        ("s1", True)
    ]
    Staged(nadia).write(NADIA, PAGE.replace("green tea.", "green tea in Kyoto.")).write(
        SUMMARY, "---\ntitle: Hello\n---\n"
    )
    assert dream(nadia, "begin")["run"] == begun["run"]
    for command in ("check", "commit"):
        (finding,) = dream(nadia, command, status=1)["findings"]
        assert (finding["file"], finding["line"], finding["code"]) == (NADIA, 9, "unsupported-name")
    edit(stage / NADIA, " in Kyoto", "")
    assert dream(nadia, "commit")["ok"]
    assert "review" not in nadia.log()[0].checks
    status = nadia.status()
    assert (status.waiting, status.claims, status.unreviewed) == (0, 2, 2)
    assert not stage.exists()
    assert "begin" in dream(nadia, "check", status=1)["error"]


def test_abort_leaves_the_sessions_waiting(nadia):
    staged = Staged(nadia).write(NADIA, PAGE)
    assert dream(nadia, "abort")["ok"]
    assert (staged.folder.exists(), nadia.status().waiting, nadia.claims()) == (False, 1, [])


def test_a_moved_line_brings_its_citations(nadia):
    Staged(nadia).write(NADIA, PAGE.replace("She drinks", "Nadia drinks")).commit()
    staged = Staged(nadia)
    line = next(line for line in (staged.folder / NADIA).read_text().splitlines() if "drinks green" in line)
    drop_lines(staged.folder / NADIA, "drinks green")
    staged.write("notes/food/tea.md", f"---\ntitle: Tea\n---\n\n{line}\n").commit()
    moved = next(claim for claim in nadia.claims() if "tea" in claim.text)
    assert (moved.files, [citation.turn for citation in moved.citations]) == (("notes/food/tea.md",), [2])
    assert "green tea" not in (nadia.path / NADIA).read_text()


def test_an_unknown_session_is_a_finding(nadia):
    assert Staged(nadia).write(NADIA, PAGE.replace("s1#t2", "s7#t2")).codes() == {"unresolved-citation"}


def test_verdicts_bind_to_the_words_that_were_judged(nadia):
    staged = Staged(nadia).write(NADIA, PAGE)
    assert verdicts(nadia)["passed"] == 1
    assert staged.codes() == {"review-unsupported"}
    drop_lines(staged.folder / NADIA, "green tea")
    staged.commit()
    assert ("review" in nadia.log()[0].checks, nadia.status().unreviewed) == (True, 0)
    staged = Staged(nadia)
    edit(staged.folder / NADIA, "researches accessibility", "does accessibility research")
    staged.commit()
    assert nadia.status().unreviewed == 1


def test_policy_can_require_review(nadia):
    nadia.set_policy("require_review", True)
    staged = Staged(nadia).write(NADIA, PAGE)
    with pytest.raises(RefusedError, match="unreviewed"):
        staged.commit()
    verdicts(nadia)
    assert staged.commit(partial=True).added == 1


def test_claims_that_landed_unreviewed_are_reviewed_later(nadia):
    Staged(nadia).write(NADIA, PAGE).commit()
    assert verdicts(nadia)["commit"]
    assert sorted(claim.status for claim in nadia.claims(all=True)) == ["current", "unsupported"]
    assert (nadia.status().unreviewed, dream(nadia, "review")["claims"]) == (0, [])


def test_quotes_need_no_review(nadia):
    nadia.remember("Nadia likes `make` and *stars*.")
    imported(nadia, session("s2", "I am allergic to walnuts.", "We decided to use `uv` for the builds."))
    assert nadia.dream().added
    assert nadia.status().unreviewed == 0


AGENT = """
import json, pathlib, sys
prompt = sys.stdin.read()
assert prompt.startswith("<brain-dream>")
if sys.argv[1] == "review":
    assert not list(pathlib.Path().iterdir())
    cases = [json.loads(line) for line in prompt.splitlines() if line.startswith('{"id"')]
    print(json.dumps([{"id": case["id"], "supported": True, "consistent": True} for case in cases]))
else:
    assert "# Dream" in prompt and "`s1`" in prompt
    page = pathlib.Path("knowledge/entities/nadia.md")
    page.parent.mkdir(parents=True, exist_ok=True)
    careless = sys.argv[2].replace("tea.", "tea in Kyoto.")
    page.write_text(sys.argv[2] if "unsupported-name" in prompt else careless)
    pathlib.Path("sessions/2026/03/s1/summary.md").write_text("---\\ntitle: Hello\\n---\\n")
    pathlib.Path("tmp.py").write_text("")
"""


def test_the_command_engine_writes_is_reviewed_and_repairs(nadia):
    store_setting("command.run", [sys.executable, "-c", AGENT, "write", PAGE])
    store_setting("command.review", [sys.executable, "-c", AGENT, "review"])
    result = nadia.dream(engine="command")
    assert (result.stopped, result.added, result.left_out, result.waiting, result.steps) == (
        None,
        2,
        (),
        0,
        4,
    )
    assert [warning.code for warning in result.warnings] == ["stray-file"]
    assert "review" in nadia.log()[0].checks


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (["no-such-agent-program"], "Cannot run"),
        ([sys.executable, "-c", "raise SystemExit('not logged in')"], "not logged in"),
        ([sys.executable, "-c", "import time; time.sleep(600)"], "seconds"),
    ],
)
def test_a_command_that_fails_or_hangs_lands_nothing(nadia, command, words):
    store_setting("command.run", command)
    store_setting("budget.run_seconds", 2 if words == "seconds" else 600)
    result = nadia.dream(engine="command")
    assert (words in result.stopped, result.commit, result.waiting) == (True, None, 1)


def test_required_review_needs_a_reviewer_before_anything_is_spent(nadia):
    nadia.set_policy("require_review", True)
    store_setting("command.run", ["no-such-agent-program"])
    with pytest.raises(UsageError, match="requires review"):
        nadia.dream(engine="command")


PICKY = """
import pathlib, sys
digests = "".join(file.read_text() for file in pathlib.Path("digests").iterdir())
if "poison" in digests:
    sys.exit("cannot read that")
for transcript in pathlib.Path("sessions").rglob("transcript.md"):
    transcript.with_name("summary.md").write_text("---\\ntitle: Hello\\n---\\n")
"""


def test_a_session_on_which_the_command_fails_is_set_aside_and_the_rest_lands(nadia):
    imported(nadia, session("s2", "Hello."), session("s3", "poison"))
    store_setting("command.run", [sys.executable, "-c", PICKY])
    result = nadia.dream(engine="command")
    assert ([entry.session for entry in result.set_aside], result.sessions, result.stopped) == (
        ["s3"],
        2,
        None,
    )
    assert "cannot read that" in nadia.status().set_aside[0].reason


def test_a_command_that_always_fails_blames_no_session(nadia):
    imported(nadia, *(session(f"n{number}", "poison") for number in range(12)))
    store_setting("command.run", [sys.executable, "-c", "raise SystemExit('not logged in')"])
    result = nadia.dream(engine="command")
    assert ("not logged in" in result.stopped, nadia.status().set_aside) == (True, ())
    assert result.steps < 13


def test_a_session_that_crashes_the_offline_engine_is_set_aside_and_left_to_a_model(nadia, monkeypatch):
    imported(nadia, session("s2", "Hello."), session("s3", "Hello again."))
    file = engine.file_statements
    monkeypatch.setattr(
        engine,
        "file_statements",
        lambda tree, read, path: {}[path] if read.id == "s2" else file(tree, read, path),
    )
    result = nadia.dream()
    assert ([entry.session for entry in result.set_aside], result.sessions, result.waiting) == (["s2"], 2, 1)
    assert "KeyError" in nadia.status().set_aside[0].reason
    assert nadia.dream().set_aside == ()
    store_setting("command.run", [sys.executable, "-c", PICKY])
    assert (nadia.dream(engine="command").sessions, nadia.status().set_aside) == (3, ())


def test_a_summary_outside_the_brief_is_counted(nadia):
    imported(nadia, session("s2", "Hello.", started="2026-03-03"))
    staged = Staged(nadia, limit=1).write(SUMMARY, "---\ntitle: Hello\nthrough: 2\n---\n")
    result = staged.write(SUMMARY.replace("s1", "s2"), "---\ntitle: Hello\n---\n").commit()
    assert (result.sessions, result.waiting) == (2, 0)
    assert "2 sessions" in nadia.log()[0].subject


def test_the_skill_is_in_the_agent_skills_format():
    front = FrontMatter.parse(prompts.skill())
    assert front.text("name") == "brain-dream"
    assert 0 < len(front.text("description")) <= 1024
    assert len(prompts.skill()) < 20_000
