"""`brain demo`, run as a user runs it."""

import json
import os
import shlex
import sys
from pathlib import Path

import pytest
from support import brain

from brain import Memory
from brain.cli.main import main


@pytest.fixture
def status_of(monkeypatch):
    """Runs a command in this process, which has paid for its start already."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["brain", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code or 0

    return run


def test_the_tour_shows_what_is_in_the_memory(tmp_path, status_of, capfd):
    assert status_of("demo", tmp_path / "demo", "--json") == 0
    tour = json.loads(capfd.readouterr().out)
    memory = Memory.open(tour["path"])
    assert memory.lint().ok
    assert tour["status"]["waiting"] == 0
    assert "invented" in tour["notice"]
    assert tour["page_text"] == (memory.path / tour["page"]).read_text(encoding="utf-8")
    assert tour["traced"]["citation"]["quote"] in tour["traced"]["turn_text"]
    assert [hit["text"] for hit in tour["hits"]] == [
        hit.text for hit in memory.search(tour["query"], limit=3)
    ]
    pages = {page.stem for page in memory.path.glob("knowledge/*/*.md")}
    assert pages == {"nadia", "captionly", "ines", "kyoto", "miso"}
    assert "Ghent" in tour["traced"]["claim"]["text"]
    retraction = tour["retraction"]
    page = (memory.path / retraction["page"]).read_text(encoding="utf-8")
    assert len(retraction["before"]) == len(retraction["after"]) == 2
    assert all("~~" in line and line in page for line in retraction["after"])
    assert not any("~~" in line for line in retraction["before"])


def test_by_default_it_uses_a_temporary_folder_and_its_suggestions_run(tmp_path, home, status_of):
    shown = brain("demo", env={**os.environ, "TMPDIR": str(tmp_path)})
    assert (shown.returncode, shown.stderr) == (0, "")
    assert not list(home.iterdir())
    suggested = [shlex.split(line) for line in shown.stdout.splitlines() if "brain --memory" in line]
    assert shown.stdout.endswith(" view\n") and suggested.pop()[3:] == ["view"]
    assert Path(suggested[0][2]).parent == tmp_path
    assert [status_of(*command[1:]) for command in suggested] == [0] * len(suggested)


def test_a_folder_in_use_is_left_alone(tmp_path, status_of, capfd):
    (tmp_path / "thesis.md").write_text("mine")
    assert status_of("demo", tmp_path) == 1
    assert "holds other files" in capfd.readouterr().err
    assert [each.name for each in tmp_path.iterdir()] == ["thesis.md"]
