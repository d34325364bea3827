"""A transcript keeps what was retracted. No way into the memory may show it as if it stood."""

import re

import pytest
from support import imported, open_workspace, session

from brain import Memory
from brain.cli.commands.working_set import _exchange
from brain.ops.copy_registry import CopyOrigin
from sandbox.memory_agent import check_citations
from sandbox.memory_tool import BrainMemoryTool
from sandbox.workset import client


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    with Memory.create(tmp_path_factory.mktemp("retracted") / "memory") as memory:
        imported(
            memory,
            session("whole", "The locker opens with pineapple."),
            session("part", "I work at Acme. The sky was grey.", "I live in Ghent.", "Rain (again)."),
        )
        memory.dream(embed=False)
        memory.retract(session="whole")
        for claim in memory.claims():
            if re.search("Acme|Ghent", claim.text):
                memory.retract(claim.id)
        yield memory


def place(memory, pattern, words):
    """The first line with the words, as PATH:LINE."""
    for file in sorted(memory.path.glob(pattern)):
        for number, line in enumerate(file.read_text(encoding="utf-8").split("\n"), 1):
            if words in line:
                return f"{file.relative_to(memory.path).as_posix()}:{number}"
    raise AssertionError(words)


def test_no_form_of_citation_reaches_what_was_retracted(known):
    marks = (
        "part#t2",
        place(known, "**/transcript.md", "pineapple"),
        place(known, "knowledge/*/*.md", "Acme"),
    )
    with open_workspace(known).tree() as tree:
        for mark in marks:
            assert "retracted" in check_citations(tree, f"So [{mark}].").faults[0]
        assert check_citations(tree, "Grey [part#t1].").citations[0].quote == "[retracted] The sky was grey."
        assert (
            check_citations(tree, f"Wet [{place(known, '**/transcript.md', 'Rain')}].").verdict == "answered"
        )


def test_the_memory_tool_says_what_was_retracted(known):
    def view(words):
        path = place(known, "**/transcript.md", words).partition(":")[0]
        return BrainMemoryTool(known).call({"command": "view", "path": f"/memories/{path}"})

    assert "All of this session was retracted" in view("pineapple")
    assert re.findall(r"Not evidence: (t\d)", view("Rain")) == ["t1", "t2"]


def test_a_retracted_session_leaves_the_working_set(memory, tmp_path, monkeypatch):
    imported(memory, session("gone", "The locker opens with pineapple."), session("kept", "Hello."))
    work = tmp_path / "work"
    client.create(CopyOrigin(str(work), memory=str(memory.path)), 100_000)
    (gone,), (kept,) = work.glob("**/gone/transcript.md"), work.glob("**/kept/transcript.md")
    memory.retract(session="gone")
    monkeypatch.chdir(work / "knowledge")
    update = _exchange(work, ["gone", str(kept), "../sessions"], 100_000)
    assert update.missing == ["gone"] and not gone.exists() and kept.exists()
