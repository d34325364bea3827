import contextlib
import json
import re
import threading

import pytest
from in_process import copy_of
from support import git, imported, session

from brain import Memory
from brain.store.git import Git
from brain.wiki.tree import Tree
from sandbox.agent.model import ToolCall
from sandbox.agent.tools import run_call
from sandbox.exploring import git_grep
from sandbox.exploring.read_tools import read_tools

TRANSCRIPT = "sessions/2026/03/s1/transcript.md"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    with Memory.create(tmp_path_factory.mktemp("original") / "memory") as memory:
        imported(
            memory, session("s1", "I keep bees in Москва.", ("assistant", "How many?"), "Two.\nBoth swarmed.")
        )
        return memory.path


@pytest.fixture
def memory(original, tmp_path):
    with copy_of(original, tmp_path) as copy:
        yield copy


@pytest.fixture
def opened(memory):
    """Opens the tools on the memory as it then is. An error comes back as text, after `!`."""
    with contextlib.ExitStack() as stack:

        def opened():
            tree = stack.enter_context(Tree.at_head(stack.enter_context(Git(memory.path))))
            tools = {tool.name: tool for tool in read_tools(tree, threading.Lock())}

            def use(name, **arguments):
                result = run_call(ToolCall("1", name, json.dumps(arguments)), tools)
                return "!" * result.is_error + result.text

            use.tree = tree
            return use

        yield opened


def test_list_read_and_search(opened):
    use = opened()
    assert "AGENTS.md" in use("list").splitlines()
    assert ".git" not in use("list")
    assert TRANSCRIPT in use("list", path="./sessions/2026/03/s1/")
    assert use("read", path="s1") == use("read", path=TRANSCRIPT)
    assert "t3 user 2026-03-02 09:14: Two.\n  Both swarmed." in use("read", path="s1", start="t3")
    assert "\n1: " in use("read", path="brain.toml")
    assert use("read", path="s2").startswith("!There is no file")
    assert use("search", query="swarming").startswith(f"{TRANSCRIPT}#t3 user")


def test_grep_names_the_turn_in_any_script(opened):
    use = opened()
    assert use("grep", pattern=r"\bsw\w+ed") == f"{TRANSCRIPT}#t3 user 2026-03-02 09:14: Both swarmed."
    assert "#t1 user" in use("grep", pattern="москв.", path="s1")
    assert "#t1 user" in use("grep", pattern="москва", fixed=True)
    assert use("grep", pattern="BEES", ignore_case=False) == "No match."
    assert use("grep", pattern="(").startswith("!The pattern could not be used")
    assert use("grep", pattern="bees", path="sesions").startswith("!There is no")


def test_a_staged_change_is_seen(opened):
    use = opened()
    use.tree.write("notes/bees/a.md", b"They swarmed in May.\n")
    use.tree.write(TRANSCRIPT, None)
    assert use("grep", pattern="swarmed") == "notes/bees/a.md:1: They swarmed in May."
    assert "notes/bees/ (1 files)" in use("list", path="notes")
    assert "+They swarmed in May." in use("diff")
    assert "-> Both swarmed." in use("diff", path="sessions")
    assert use("read", path="s1").startswith("!")


def test_long_results_are_paged(opened, memory):
    huge = "word " * 12_000 + "needle"
    imported(memory, session("long", *(f"Hive {number}" for number in range(70)), huge))
    use = opened()
    assert "skip=50" in use("grep", pattern=r"Hive \d")
    assert len(use("grep", pattern=r"Hive \d", skip=50).splitlines()) == 20
    assert re.search(r"#t71 .*….*needle$", use("grep", pattern="needle", path="long"))
    page, pages = use("read", path="long"), 1
    while place := re.search(r"Go on with start=(\d+)(?: offset=(\d+))?", page):
        page, pages = use("read", path="long", start=int(place[1]), offset=int(place[2] or 0)), pages + 1
    assert pages == 4
    assert page.endswith("needle")


def test_following_a_citation(opened, memory):
    kept = memory.remember("The hives stand by the orchard.", subject="Hives")
    use = opened()
    assert re.search(r"^t1 user.*orchard", use("follow", source=kept.id), re.MULTILINE)
    assert "quoted as" in use("follow", source="[[Hives]]", cite=1)
    assert use("follow", source="Hives", cite=9).startswith("!")
    around = use("follow", source="s1", turn=2)
    assert re.findall(r"^t\d", around, re.MULTILINE) == ["t1", "t2", "t3"]
    assert use("follow", source=f"{TRANSCRIPT}#t2") == around
    assert use("follow", source="s1", turn=4).startswith("!There is no turn 4")


def test_log_and_diff(opened):
    use = opened()
    newest, more = use("log", limit=1).splitlines()
    assert "skip=1" in more
    assert "+> Both swarmed." in use("diff", commit=newest.split()[0])
    assert "+format" in use("diff", commit="HEAD~1", path="brain.toml")
    assert ".gitignore" not in use("diff", commit="HEAD~1")


def test_no_tool_leaves_the_tree(opened, memory, tmp_path):
    outside = tmp_path / "outside.md"
    outside.write_text("private words")
    (memory.path / "link.md").symlink_to(outside)
    (memory.path / "linked").symlink_to(tmp_path)
    (memory.path / ".hidden.md").write_text("private words")
    git(memory.path, "add", "-f", "link.md", "linked", ".hidden.md")
    git(memory.path, "commit", "-m", "Links")
    use = opened()
    paths = [
        "../outside.md",
        "notes/../../outside.md",
        "..\\outside.md",
        str(outside),
        ".git/config",
        ".brain",
        ".hidden.md",
        "a\0b",
    ]
    for path in paths:
        for name, more in [("list", {}), ("read", {}), ("grep", {"pattern": "."}), ("log", {}), ("diff", {})]:
            assert "outside the memory" in use(name, path=path, **more)
    for path in ("link.md", "linked/outside.md"):
        assert use("read", path=path).startswith("!There is no")
    assert use("grep", pattern="private words|outside.md") == "No match."
    assert use("diff", commit="HEAD") == "No change."


def test_arguments_never_become_gits_options(opened, memory, tmp_path):
    use, option = opened(), f"--output={tmp_path / 'written'}"
    assert use("diff", commit=option).startswith("!There is no commit")
    assert use("diff", commit="HEAD", path=option) == "No change."
    assert use("log", path=option) == use("log", path=":(top)*") == "No commit."
    assert use("grep", pattern="--no-index") == "No match."
    assert not (tmp_path / "written").exists()
    stray = git(memory.path, "commit-tree", "HEAD^{tree}", "-m", "Discarded")
    assert use("diff", commit=stray).startswith("!There is no commit")


def test_a_catastrophic_pattern_is_stopped(opened, monkeypatch):
    monkeypatch.setattr(git_grep, "SECONDS", 1.0)
    use = opened()
    use.tree.write("notes/a.md", b"a" * 5000 + b"!\n")
    assert use("grep", pattern=r"^(a+)+\1$").startswith("!The pattern could not be used")
