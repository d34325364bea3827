"""`forget` removes a phrase, claim, session or project everywhere, and keeps it out."""

import json
import re
import shutil
import subprocess
from datetime import UTC, datetime

import pytest
from host_logs import write_log
from support import edit, git, imported, session

from brain import Memory
from brain.errors import BrainError, NotFoundError, RefusedError, StoreError, UsageError
from brain.formats import deletions
from brain.ops.copy_registry import CopyOrigin
from brain.ops.erasure import purging, sweeping
from brain.store import capture_queue, failures
from brain.store.git import Git
from brain.store.history import Message
from brain.store.paths import PENDING_FILE, state_folder
from brain.write.writer import open_writer
from dream import landing
from dream.connectors.probes import Replies
from dream.stage import Stage
from sandbox import agent_notes
from sandbox.workset import client

MARKER = "quillon|vesperine"
SESSIONS = (
    session(
        "quillon-vesperine-chat",
        "I work at Quillon Vesperine. I live in Ghent. I prefer trains to planes.",
        ("assistant", "So QUILLON\nvesperine it is."),
        title="About quillon_vesperine",
    ),
    session("food", "I'm allergic to sesame. My sister Ines loves pottery.", title="Lunch"),
    session("again", "I'm allergic to sesame.", started="2026-04-02T09:00:00Z"),
    {"messages": [{"role": "user", "content": "We rent from Quillon Vesperine."}]},
)


def traces(folder, pattern, *, history=False):
    """The names and files that hold the pattern and, with `history`, Git's own files and objects."""
    wanted = re.compile(pattern.encode(), re.IGNORECASE)
    files = [file for file in folder.rglob("*") if history or ".git" not in file.parts]
    matches = [
        str(file)
        for file in files
        if wanted.search(bytes(file.relative_to(folder)))
        or (file.is_file() and wanted.search(file.read_bytes()))
    ]
    if history:
        dump = ["git", "-C", folder, "cat-file", "--batch-all-objects", "--batch"]
        matches += filter(
            wanted.search, subprocess.run(dump, capture_output=True, check=True).stdout.split(b"\n")
        )
    return matches


def claim_with(memory, words):
    return next(claim.id for claim in memory.claims() if words in claim.text)


@pytest.fixture(scope="module")
def dreamt(tmp_path_factory, module_home):
    with Memory.create(tmp_path_factory.mktemp("dreamt") / "full") as made:
        imported(made, *SESSIONS)
        made.dream()
    return made.path


@pytest.fixture
def full(dreamt, copy_of):
    return copy_of(dreamt)


def test_after_a_purge_the_phrase_is_nowhere_and_stays_out(full, tmp_path):
    root = full.path
    note = tmp_path / "Quillon Vesperine.md"
    note.write_text("We met Quillon Vesperine on Monday.\n\n" + "The soup was cold and the bread stale. " * 3)
    full.import_paths([note])
    full.remember("x" * 45 + " is at Quillon Vesperine now", subject="Quillon Vesperine")
    (root / "knowledge/rules/own.dl").write_text("a(X) :-\n  b(X, quillon_vesperine).\nc(X) :- d(X).\n")
    (root / "knowledge/mine.md").write_text("Ask [[quillon-vesperine]] first.\nKeep this.\n")
    git(root, "add", "-A")
    git(root, "commit", "-m", "On Quillon Vesperine")
    git(root, "tag", "-a", "v1", "-m", "Before Quillon Vesperine")
    git(root, "branch", "quillon-vesperine", "HEAD~1")
    git(root, "remote", "add", "origin", str(tmp_path / "elsewhere"))
    git(root, "update-ref", "refs/remotes/origin/main", "HEAD")
    for text in ("one Quillon Vesperine", "two"):
        (root / "instructions.md").write_text(text)
        git(root, "stash")
    full.search("Quillon")
    (root / ".brain/catalog-1.db-wal").write_text("Quillon Vesperine")
    client.create(CopyOrigin(str(tmp_path / "set"), memory=str(root)), 20_000)
    assert traces(tmp_path / "set", MARKER)

    result = full.forget(text="quillon vesperine", purge=True)

    assert [line.text for line in result.own_lines] == [
        "Ask [[quillon-vesperine]] first.",
        "b(X, quillon_vesperine).",
    ]
    assert traces(root, MARKER, history=True) == traces(tmp_path / "set", MARKER) == []
    assert (root / "knowledge/mine.md").read_text() == "Ask [forgotten] first.\nKeep this.\n"
    assert (root / "knowledge/rules/own.dl").read_text() == "c(X) :- d(X).\n"
    assert (git(root, "remote"), git(root, "tag"), git(root, "status", "--short")) == ("origin", "v1", "")
    assert [git(root, "show", f"stash@{{{n}}}:instructions.md") for n in (0, 1)] == ["two", "one [forgotten]"]
    assert any("origin" in limit for limit in result.limits)
    git(root, "fsck", "--strict")
    assert claim_with(full, "Ghent")

    again = imported(full, *SESSIONS)
    assert (again.unchanged, again.commit, full.import_paths([note]).commit) == (len(SESSIONS), None, None)
    assert imported(full, session("quillon vesperine 2", "I left Quillon  Vesperine today.")).added == 1
    with pytest.raises(BrainError, match="was forgotten"):
        full.remember("quillon-vesperine pays well")
    full.reindex()
    full.dream()
    assert traces(root, MARKER, history=True) == []
    assert full.lint().ok


def test_a_session_goes_and_independent_claims_are_listed(full):
    result = full.forget(session="food")
    assert "sesame" in result.kept[0].text
    assert traces(full.path, r"\bines\b|pottery|lunch") == []
    assert any("--purge" in limit for limit in result.limits)
    assert imported(full, SESSIONS[1], {**SESSIONS[1], "id": "copy"}).commit is None
    assert full.forget(session="food").commit is None
    full.forget(purge=True)
    assert traces(full.path, r"\bines\b|pottery|lunch", history=True) == []
    assert full.lint().ok


def test_a_claim_goes_with_its_quote_and_its_neighbours_stay(full):
    full.forget(claim_with(full, "Ghent"))
    assert traces(full.path, "ghent") == []
    assert claim_with(full, "trains")
    full.forget(claim_with(full, "sesame"))
    assert traces(full.path, "sesame") == []
    assert "## t1\n\nuser · forgotten" in (full.path / "sessions/2026/04/again/transcript.md").read_text()
    assert imported(full, *SESSIONS).commit is None
    assert full.lint().ok


def test_conclusions_close_and_no_undo_brings_the_text_back(memory):
    older = memory.remember("Ada is at Acme", facts=["works_at(ada, acme)"], since="2020")
    newer = memory.remember("Ada is at Quillon", facts=["works_at(ada, quillon)"], since="2021")
    premise = memory.remember("Ada has a badge", facts=["badge(ada)"])
    conditional = memory.remember("Ada gets in", when="badge(ada)")
    undone = memory.undo(memory.remember("Bo keeps Vesperine bees").commit)
    assert [claim.id for claim in memory.forget(newer.id).reopened] == [older.id]
    assert [claim.id for claim in memory.forget(premise.id).closed] == [conditional.id]
    memory.forget(text="vesperine")
    with pytest.raises(BrainError, match="cannot be undone"):
        memory.undo()
    memory.undo(undone.commit)
    assert traces(memory.path, MARKER) == []


def test_a_project_stays_out_even_as_a_fork_and_leaves_the_hooks_queue(memory, tmp_path):
    log = write_log(tmp_path, "a", "/src/quillon", "We use Vesperine for billing.")
    first = json.loads(log.read_text()) | {"uuid": "11111111-1111-1111-1111-111111111111"}
    log.write_text(json.dumps(first) + "\n")
    capture_queue.add(memory.path, log, "/src/quillon")
    failures.record("capture", memory.path, "cannot read Vesperine")
    assert memory.forget(project="quillon").sessions == ("a",)
    assert capture_queue.list_all(memory.path) == traces(state_folder(), MARKER) == []
    fork = write_log(tmp_path, "b", "/src/other", "dropped", "Now for something else.")
    own = json.loads(fork.read_text().splitlines()[1]) | {"parentUuid": first["uuid"]}
    fork.write_text(f"{json.dumps(first | {'sessionId': 'b', 'cwd': '/src/other'})}\n{json.dumps(own)}\n")
    result = memory.import_paths([log, fork, write_log(tmp_path, "c", "/src/quillon", "More.")])
    assert (result.added, result.skipped) == (1, ())
    assert traces(memory.path, MARKER) == []


def test_another_clone_forgets_from_the_entries_alone(full, dreamt, tmp_path):
    full.forget(text="Quillon Vesperine")
    full.forget(session="food")
    entries = deletions.parse((full.path / "deletions.md").read_bytes())
    other = shutil.copytree(dreamt, tmp_path / "other")
    with Git(other) as repository, open_writer(repository) as writer:
        stage = Stage.begin(writer.tree, "command", [])
        writer.tree.write("deletions.md", deletions.amend(writer.tree.read("deletions.md"), add=entries))
        sweeping.sweep(writer.tree, writer.tree.paths())
        writer.land(sweeping.FORGET_POLICY, Message("Enforce"))
    assert git(other, "rev-parse", "HEAD^{tree}") == git(full.path, "rev-parse", "HEAD^{tree}")
    with Git(other) as repository, pytest.raises(BrainError, match="forgotten during this Dream"):
        landing.check(repository, stage, lambda *step: None)


def test_a_purge_that_is_cut_short_fails_and_the_next_write_finishes_it(full, monkeypatch):
    def fail(repository):
        raise OSError("No space left on device")

    with monkeypatch.context() as patch, pytest.raises(StoreError, match="not finished"):
        patch.setattr(purging, "drop_unreachable", fail)
        full.forget(text="Quillon Vesperine", purge=True)
    assert traces(full.path, MARKER, history=True)
    full.remember("The kettle is blue")
    assert traces(full.path, MARKER, history=True) == []
    assert not (full.path / ".git" / PENDING_FILE).exists()


def test_nothing_goes_that_was_not_shown_and_agreed(full):
    def meanwhile(plan):
        return imported(full, session("late", "I like sesame buns a lot.")) and full.dream()

    head = git(full.path, "rev-parse", "HEAD")
    assert full.forget(text="Ghent", dry_run=True).removed
    for named in ({}, {"text": "?"}, {"text": "Sessions"}, {"text": "Ghent", "session": "food"}):
        with pytest.raises(UsageError):
            full.forget(**named)
    for named in ({"claim": "zzzzzzzzzz"}, {"session": "none"}, {"project": "none"}):
        with pytest.raises(NotFoundError):
            full.forget(**named)
    assert git(full.path, "rev-parse", "HEAD") == head
    with pytest.raises(BrainError, match="more would be removed"):
        full.forget(text="sesame", confirm=meanwhile)


def test_a_broken_file_whose_last_good_version_holds_the_text_is_named(full):
    edit(full.path / "sessions/2026/03/food/transcript.md", "## t1", "## t7")
    with pytest.raises(BrainError, match=r"food/transcript\.md does not parse"):
        full.forget(text="pottery")


def test_connectors_and_agents_notes_honour_the_log(memory, tmp_path):
    memory.forget(text="Quillon Vesperine")
    replies, now = Replies(memory.path, tmp_path / "run"), datetime.now(UTC)
    assert "See [forgotten] soon" in replies.of_file("docs", "a.md", "See Quillon Vesperine soon", now, 1, "")
    assert "[forgotten] called" in replies.of_call("mail", "search", "quillon_vesperine called", now)
    assert traces(tmp_path / "run", MARKER) == []
    with pytest.raises(UsageError, match="forgotten"):
        replies.of_file("docs", "quillon-vesperine.md", "Text", now, 1, "")
    with Git(memory.path) as repository, open_writer(repository) as writer:
        agent_notes.Notebook(writer.tree, "bot").write("/memories/a.md", "They like Quillon Vesperine.")
        with pytest.raises(RefusedError, match="was forgotten"):
            writer.land(agent_notes.WRITE_POLICY, Message("Note"))


@pytest.mark.parametrize("phrase", ["Łukasz Søndergård", "lukasz sondergard"])
def test_a_letter_with_a_stroke_is_matched_as_one_with_an_accent_is(memory, phrase):
    imported(
        memory, session("s1", "Ask ŁUKASZ SØNDERGÅRD.", "Lukasz Sondergard knows.", "Łukasz Sondergard left.")
    )
    assert memory.forget(text=phrase).turns == 3
    assert traces(memory.path, "ukasz") == []


def test_what_was_concluded_from_a_claim_goes_with_it(memory):
    premise = memory.remember("Ada is at Quillon", facts=["works_at(ada, quillon)"])
    memory.remember("Bo is at Acme", facts=["works_at(bo, acme)"])
    (memory.path / "knowledge/rules").mkdir(exist_ok=True)
    (memory.path / "knowledge/rules/own.dl").write_text("paid(X) :- works_at(X, _).\n")
    (memory.path / "knowledge/drawn.md").write_text(
        f"- Ada may like Quillon. <!-- c:aaaaaaaaaa kind=hypothesis from={premise.id} -->\n"
        "- Ada may stay at Quillon. <!-- c:bbbbbbbbbb kind=hypothesis from=aaaaaaaaaa -->\n"
        "- Quillon pays Ada. <!-- c:cccccccccc when=paid(ada) -->\n"
        "- Acme pays Bo. <!-- c:dddddddddd when=paid(bo) -->\n"
    )
    git(memory.path, "add", "-A")
    git(memory.path, "commit", "-m", "Conclude")
    result = memory.forget(premise.id, purge=True)
    assert {claim.id for claim in result.removed} == {premise.id, "a" * 10, "b" * 10, "c" * 10}
    assert traces(memory.path, MARKER, history=True) == []
    assert claim_with(memory, "Acme pays")


@pytest.mark.parametrize(("stored_first", "kept"), [(True, 5), (True, 12), (False, 8)])
def test_clipping_leaves_no_fragment_of_a_phrase(memory, stored_first, kept):
    phrase = "Quillon Vesperine"
    output = f"{'.' * (1500 - kept)}{phrase} {'x ' * 900}{phrase}{'.' * (500 - kept)}"
    source = session("s1", "Read it with a quill.", ("tool", output))
    if stored_first:
        imported(memory, source)
        assert traces(memory.path, "erine")
    memory.forget(text=phrase, purge=True)
    imported(memory, source)
    text = next(memory.path.rglob("transcript.md")).read_text()
    assert re.search(r"\[forgotten\]\W+\d+ characters clipped\W+\[forgotten\]", text)
    assert "with a quill." in text and text.count("\n## t") == 2
    assert traces(memory.path, r"\.quill|erine", history=True) == []
    assert imported(memory, source).commit is None


def test_a_fragment_that_only_an_undone_import_had_is_purged(memory):
    imported(memory, session("s1", "Read it.", ("tool", f"{'.' * 1488}Quillon Vesperine {'x ' * 900}")))
    memory.undo()
    assert traces(memory.path, "quillon", history=True)
    memory.forget(text="Quillon Vesperine", purge=True)
    assert traces(memory.path, "quillon", history=True) == []


def test_a_conclusion_that_was_already_closed_goes_with_its_premise(memory):
    premise = memory.remember("Ada is at Quillon", facts=["works_at(ada, quillon)"])
    memory.remember("Both firms pay", facts=["pays(quillon)", "pays(acme)"])
    other = memory.remember("Bo is at Acme", facts=["works_at(bo, acme)"])
    (memory.path / "knowledge/rules/own.dl").write_text(
        "earns(X) :- works_at(X, Y), pays(Y), not idle(X).\npaid(X) :- earns(X).\n"
    )
    (memory.path / "knowledge/drawn.md").write_text(
        "- Vesperine pays Ada. <!-- c:cccccccccc when=paid(ada) -->\n"
        "- Acme pays Bo. <!-- c:dddddddddd when=paid(bo) -->\n"
    )
    git(memory.path, "add", "-A")
    git(memory.path, "commit", "-m", "Conclude")
    memory.retract(premise.id)
    memory.retract(other.id)
    assert [claim.text for claim in memory.claims()] == ["Both firms pay"]
    result = memory.forget(premise.id, purge=True)
    assert {claim.id for claim in result.removed} == {premise.id, "c" * 10}
    assert traces(memory.path, "vesperine", history=True) == []


def test_earlier_exports_are_rewritten(full, memory, tmp_path):
    for name in ("site", "deleted", "reused"):
        full.export(tmp_path / name, transcripts=True)
    shutil.rmtree(tmp_path / "deleted")
    memory.export(tmp_path / "reused")
    (tmp_path / "site/CNAME").write_text("wiki.example")
    assert traces(tmp_path / "site", MARKER)
    limits = full.forget(text="Quillon Vesperine").limits
    (named,) = (limit for limit in limits if limit.startswith("The export"))
    assert str(tmp_path / "site") in named
    assert traces(tmp_path / "site", MARKER) == traces(tmp_path / "reused", "Ghent") == []
    assert traces(tmp_path / "site", "it is[.]")
    assert (tmp_path / "site/CNAME").read_text() == "wiki.example"
    assert not (tmp_path / "deleted").exists()


def test_an_export_keeps_its_scope_and_loses_a_project_that_becomes_private(memory, tmp_path):
    imported(memory, session("a", "Hi", title="Quillon", project="shop"))
    imported(memory, session("b", "Ho", title="Vesperine", project="blog"))
    memory.export(tmp_path / "all", transcripts=True)
    memory.within("shop").export(tmp_path / "shop", transcripts=True)
    assert traces(tmp_path / "all", "quillon")
    memory.set_private("shop")
    assert traces(tmp_path / "all", "quillon") == traces(tmp_path / "shop", "vesperine") == []
    assert traces(tmp_path / "all", "vesperine") and traces(tmp_path / "shop", "quillon")


def test_a_copy_that_cannot_be_rewritten_fails_the_forget_and_is_retried(full, tmp_path, monkeypatch):
    def fail(*arguments, **options):
        raise OSError("No space left on device")

    full.export(tmp_path / "site")
    with monkeypatch.context() as patch:
        patch.setattr("brain.refresh.export", fail)
        with pytest.raises(StoreError, match="site"):
            full.forget(text="Ghent")
        with pytest.warns(UserWarning, match="site"):
            assert full.remember("The kettle is blue").commit
    full.remember("The pot is red")
    assert traces(tmp_path / "site", "ghent") == []
