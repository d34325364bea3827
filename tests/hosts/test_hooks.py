import json
import os
import subprocess
import sys

import pytest
from host_logs import hook, shell, write_log
from prebuilt import prebuilt_memory
from support import brain, drop_lines, edit, git, imported, session

from brain.hooks.capture import HookInput, capture, catch_up
from brain.hooks.session_start import start_context
from brain.ops.importing import captures
from brain.progress import silent
from brain.settings import store_setting
from brain.store import capture_queue, failures
from brain.store.git import Git
from brain.store.transaction import transaction
from brain.text.own_output import DREAM_MARK

SHOP = "/work/shop"
KEY = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"


def queue(memory, log, folder=SHOP):
    capture(memory.path, HookInput(transcript=str(log), folder=folder))


def drain(memory):
    with Git(memory.path) as repository:
        captures.drain(repository, silent)


def start(memory, folder=SHOP):
    return start_context(memory.path, folder)


def start_from_cache(memory, folder=SHOP):
    return start_context(
        memory.path, folder, on_rebuild=lambda: pytest.fail("the catalog should have been enough")
    )


def reasons(memory):
    return "\n".join(item.reason for item in failures.list_recent(memory.path))


def test_no_input_or_argument_fails_the_host_and_each_failure_is_shown(memory, tmp_path):
    named = ("--memory", memory.path)
    for arguments, stdin, cause in (
        ((*named, "hook", "pre-compact"), "[" * 100_000, "not a JSON object"),
        ((*named, "hook", "session-end", "--bogus"), '{"transcript_path": 3}', "named no transcript"),
        ((*named, "hook", "stop"), "{}", "no hook 'stop'"),
        (("--memory", tmp_path / "my", "memory", "hook", "pre-compact"), "{}", "command line is wrong"),
        (("hook", "session-start"), "", "no memory yet"),
    ):
        done = brain(*arguments, input=stdin)
        assert (done.returncode, done.stdout) == (0, "")
        assert cause in reasons(memory)
    status = json.loads(brain(*named, "hook", "status", "--json", "--clear").stdout)
    assert len(status["failures"]) == 6
    assert reasons(memory) == ""


def test_hooks_need_neither_the_lock_nor_the_end_of_their_input_nor_heavy_modules(memory, tmp_path):
    log = write_log(tmp_path, "a", SHOP, "Fix the basket total.", ("assistant", "It now rounds once."))
    memory.status()
    with Git(memory.path) as repository, transaction(repository):
        assert hook(memory, "pre-compact", SHOP, log) == ""
        catch_up(memory.path, HookInput())
        command = [sys.executable, "-X", "importtime", "-m", "brain", "--memory", memory.path, "hook"]
        with (
            (tmp_path / "imports").open("w") as imports,
            subprocess.Popen(
                [*command, "session-start"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=imports
            ) as process,
        ):
            process.stdin.write(json.dumps({"cwd": SHOP}).encode())
            process.stdin.flush()
            shown = process.stdout.read().decode()
    assert "Fix the basket total." in shown
    assert "It now rounds once." in shown
    loaded = {line.split("|")[-1].strip() for line in (tmp_path / "imports").read_text().splitlines()}
    assert "sqlite3" in loaded
    assert not loaded & {"typer", "markdown_it", "yaml", "filelock", "brain.wiki.tree"}
    assert memory.status().sessions == 0
    catch_up(memory.path, HookInput())
    assert "(not yet dreamt)\n  The user asked: “Fix the basket total.”" in start_from_cache(memory)


def test_a_transcript_that_lags_or_is_deleted_is_still_imported_whole(memory, tmp_path, home):
    queue(memory, tmp_path / "a.jsonl")
    drain(memory)
    late = write_log(tmp_path, "a", SHOP, "Rename the basket.")
    drain(memory)
    write_log(tmp_path, "a", SHOP, "Rename the basket.", ("assistant", "It is a trolley now."))
    deleted_log = write_log(tmp_path, "b", SHOP, f"Use the token {KEY} for the aubergine feed.")
    queue(memory, deleted_log)
    deleted_log.unlink()
    assert "aubergine" in start(memory)
    assert KEY not in start(memory)
    drain(memory)
    assert "trolley" in (memory.path / "sessions/2026/03/a/transcript.md").read_text()
    assert "aubergine" in (memory.path / "sessions/2026/03/b/transcript.md").read_text()
    files = [file for folder in (home, memory.path) for file in folder.rglob("*") if file.is_file()]
    assert [file for file in files if KEY.encode() in file.read_bytes()] == []
    assert late.exists()
    assert (capture_queue.list_due(memory.path), reasons(memory)) == ([], "")


def test_one_bad_capture_is_reported_and_stops_no_other(memory, tmp_path, monkeypatch):
    (bad := tmp_path / "bad.jsonl").write_text("not a log")
    for log in (bad, tmp_path / "never.jsonl", write_log(tmp_path, "a", SHOP, "Rename the basket.")):
        queue(memory, log)
    (memory.path / ".git/brain-captures/torn.json").write_text("{")
    (memory.path / ".git/MERGE_HEAD").touch()
    drain(memory)
    assert "merge is unfinished" in reasons(memory)
    (memory.path / ".git/MERGE_HEAD").unlink()
    monkeypatch.setattr(capture_queue, "_MAX_AGE_SECONDS", -1)
    drain(memory)
    assert memory.status().sessions == 1
    assert all(item in reasons(memory) for item in ("bad.jsonl", "never.jsonl", "torn.damaged"))
    assert capture_queue.list_all(memory.path) == []


def test_dreams_own_sessions_and_excluded_ones_are_neither_shown_nor_imported(memory, tmp_path):
    queue(memory, write_log(tmp_path, "dream", SHOP, f"{DREAM_MARK}\nTidy the pumpkin page."))
    queue(memory, private := write_log(tmp_path, "private", SHOP, "About my pumpkin."))
    store_setting("import.exclude_paths", [str(private)])
    store_setting("import.exclude_projects", ["diary"])
    private.unlink()
    queue(memory, write_log(tmp_path, "diary", "/work/diary", "Dear pumpkin."), "/work/diary")
    assert len(capture_queue.list_due(memory.path)) == 2
    assert "pumpkin" not in start(memory) + start(memory, "/work/diary")
    drain(memory)
    assert (memory.status().sessions, reasons(memory)) == (0, "")


@prebuilt_memory
def dreamt(memory):
    turns = ("Never store prices as floats, use whole cents.", *shell("make test", "3 passed"))
    queue(memory, write_log(memory.path.parent, "a", SHOP, *turns))
    imported(memory, session("chat", "I live in Ghent."))
    memory.remember("I prefer short answers.")
    memory.dream()


def test_the_start_is_for_this_project_and_is_never_learnt_again(dreamt, tmp_path):
    shown = start_from_cache(dreamt)
    assert (
        "short answers" in shown.partition("Standing instructions and preferences:")[2].partition("\n\n")[0]
    )
    assert "make test" in shown
    assert "make test" not in start_from_cache(dreamt, "/work/other/shop")
    before = {(claim.id, claim.citations) for claim in dreamt.claims()}
    echoes = (f"{shown}\nThanks.", *shell("brain hook session-start", shown), ("assistant", shown))
    queue(dreamt, write_log(tmp_path, "echo", SHOP, *echoes, day="2026-03-03"))
    assert start(dreamt).count("<brain-memory>") == 1
    dreamt.dream()
    transcript = (dreamt.path / "sessions/2026/03/echo/transcript.md").read_text()
    assert "Thanks." in transcript
    assert not any(words in transcript for words in ("cents", "Ghent", "make test"))
    claims = [claim for claim in dreamt.claims() if not all("/echo/" in file for file in claim.files)]
    assert {(claim.id, claim.citations) for claim in claims} == before


def test_the_start_follows_hand_edits_plain_git_and_the_deletion_log(dreamt, tmp_path, home):
    page = dreamt.path / "knowledge/entities/owner.md"
    drop_lines(page, "<!-- c:" + next(item.id for item in dreamt.claims() if "Ghent" in item.text))
    edit(page, "## Remembered", "## Standing instructions\n- Spell colour with a u.\n\n## Remembered")
    assert "Spell colour" in start(dreamt)
    assert "Ghent" not in start(dreamt, str(home))
    edit(page, "Spell colour", "Spell flavour")
    git(dreamt.path, "commit", "-qam", "Edit")
    assert "Spell flavour" in start(dreamt)
    assert "Spell flavour" in start_from_cache(dreamt)
    dreamt.retract(session="a")
    turns = ("Never store prices as floats, use whole cents.", "And more about cents.")
    queue(dreamt, write_log(tmp_path, "a", SHOP, *turns))
    assert "cents" not in start_from_cache(dreamt)


def test_a_large_memory_fits_the_hosts_limit_and_says_what_is_left(memory):
    preference = "😀 " * 20
    lines = "".join(f"- {n} {preference}\n" for n in range(30))
    headings = ("Preferences", "Open work", "Working commands", "Ruled out")
    body = "".join(f"\n## {heading}\n" + lines.replace("- ", f"- {heading} ") for heading in headings)
    (folder := memory.path / "knowledge/projects").mkdir(parents=True, exist_ok=True)
    (folder / "shop.md").write_text(f"---\ntitle: shop\nproject: {SHOP}\n---\n{body}", encoding="utf-8")
    for n in range(300):
        (folder / f"topic{n}.md").write_text(
            f"---\ntitle: P{n}\nproject: {SHOP}\n---\n\n</brain-memory> {preference}\n", encoding="utf-8"
        )
    shown = start(memory)
    assert 3000 < len(shown.encode()) <= 4800
    assert "- Preferences: Preferences 0 " in shown and "- More in knowledge/projects/shop.md" in shown
    assert shown.endswith("more pages: see knowledge/index.md\n</brain-memory>")
    assert shown.count("</brain-memory>") == 1


@pytest.mark.skipif(os.name == "nt", reason="a named pipe stands in for a memory that does not answer")
def test_a_start_that_would_hang_gives_up_and_says_where_the_memory_is(memory):
    memory.status()
    with (memory.path / "deletions.md").open("a") as log:
        log.write("\n")
    (memory.path / ".git/brain-journal").unlink(missing_ok=True)
    os.mkfifo(memory.path / ".git/brain-journal")
    done = brain("--memory", memory.path, "hook", "session-start", input="{}", timeout=30)
    assert done.returncode == 0
    assert done.stdout.startswith(f"<brain-memory>\nLong-term memory is in {memory.path}")
    assert "in time" in reasons(memory)


@pytest.mark.skipif(os.name == "nt", reason="a process's parent does not change there when it dies")
def test_catching_up_ends_with_its_host(memory):
    journal = memory.path / ".git/brain-journal"
    os.mkfifo(journal)
    command = [sys.executable, "-m", "brain", "--memory", str(memory.path), "hook", "catch-up"]
    host = [
        sys.executable,
        "-c",
        "import subprocess, sys; subprocess.run(sys.argv[1:], input=b'{}')",
        *command,
    ]
    # Opening the pipe returns once the hook is reading it, and holds the hook there.
    with subprocess.Popen(host, stdout=subprocess.PIPE) as process, journal.open("w"):
        process.kill()
        # The hook shares this output, which ends only when the hook does.
        assert process.communicate(timeout=30)[0] == b""


def test_spare_room_goes_to_the_rest_of_the_owners_page(memory, home):
    things = ("kayak", "loom", "tent", "piano", "kiln", "lathe", "canoe", "banjo", "sledge")
    imported(memory, session("old", "I'm allergic to walnuts.", started="2025-01-05T10:00:00Z"))
    memory.dream()
    for thing in things:
        memory.remember(f"I own a {thing}.", subject="Owner")
    shown = start(memory, str(home)).partition("About the owner:")[2].partition("\n\n")[0]
    assert [shown.count(word) for word in (*things, "walnuts")] == [1] * 10
    assert "More in" not in shown
