"""A short run of scripts/stress, and proof that its checks can fail."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import git, imported, session

from stress import checks
from stress.state import Entry

pytestmark = pytest.mark.skipif(not hasattr(os, "waitid"), reason="it stops and kills process groups")


def test_no_acknowledged_write_is_lost():
    command = [sys.executable, "-m", "stress", "--workers", "4", "--kills", "6", "--rounds", "1", "--json"]
    run = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True, check=False)
    result = json.loads(run.stdout or "null")
    assert result, run.stderr
    assert (result["faults"], run.returncode) == ([], 0)
    assert sum(result["kills"].values()) == 6
    assert sum(count for place, count in result["kills"].items() if "holding" in place) >= 2
    assert (result["fills"], len(result["damaged"])) == (1, 3)
    assert {"import", "remember"} & result["acknowledged"].keys()


def test_the_checker_misses_no_removed_write(memory):
    surviving = memory.remember("Ada owns a boat called bobo.", subject="Ada")
    imported(memory, session("gaga", "I keep my bicycle in the gaga shed."))
    lost = memory.remember("Ada owns a boat called dudu.", subject="Ada")
    memory.retract(surviving.id)
    dream = memory.dream().commit
    entries = [
        Entry("remember", "done", surviving.id, "bobo"),
        Entry("import", "done", "gaga", "gaga"),
        Entry("remember", "done", lost.id, "dudu"),
        Entry("retract", "done", surviving.id),
        Entry("dream", "done", dream),
    ]
    assert list(checks.find_problems(memory.path, entries)) == []
    git(memory.path, "reset", "--hard", surviving.commit)
    assert list(checks.find_problems(memory.path, [*entries, Entry("search", "failed", "Oops")])) == [
        "search: Oops",
        "The session gaga is lost.",
        f"The claim {surviving.id} is current, and should be retracted.",
        f"The claim {lost.id} is lost.",
        f"The Dream {dream} is lost.",
    ]
