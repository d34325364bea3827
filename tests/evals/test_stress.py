"""The short form of scripts/stress, and proof that its checks can fail."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import git, imported, session

from evals.stress import checking
from evals.stress.record import Entry

pytestmark = pytest.mark.skipif(not hasattr(os, "waitid"), reason="it stops and kills process groups")


def test_no_acknowledged_write_is_lost():
    command = [
        sys.executable,
        Path(__file__).parents[2] / "scripts/stress.py",
        "--kills",
        "6",
        "--rounds",
        "1",
        "--json",
    ]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    result = json.loads(run.stdout or "null")
    assert result, run.stderr
    assert (result["faults"], run.returncode) == ([], 0)
    assert sum(result["kills"].values()) == 6
    assert sum(count for place, count in result["kills"].items() if "holding" in place) >= 2
    assert (result["fills"], len(result["damaged"])) == (1, 3)
    assert {"import", "remember"} & result["acknowledged"].keys()


def test_the_checker_misses_no_removed_write(memory):
    kept = memory.remember("Ada owns a boat called bobo.", subject="Ada")
    imported(memory, session("gaga", "I keep my bicycle in the gaga shed."))
    lost = memory.remember("Ada owns a boat called dudu.", subject="Ada")
    memory.retract(kept.id)
    dream = memory.dream().commit
    entries = [
        Entry("remember", "done", kept.id, "bobo"),
        Entry("import", "done", "gaga", "gaga"),
        Entry("remember", "done", lost.id, "dudu"),
        Entry("retract", "done", kept.id),
        Entry("dream", "done", dream),
    ]
    assert list(checking.find_problems(memory.path, entries)) == []
    git(memory.path, "reset", "--hard", kept.commit)
    assert list(checking.find_problems(memory.path, [*entries, Entry("search", "failed", "Oops")])) == [
        "search: Oops",
        "The session gaga is lost.",
        f"The claim {kept.id} is current, and should be retracted.",
        f"The claim {lost.id} is lost.",
        f"The Dream {dream} is lost.",
    ]
