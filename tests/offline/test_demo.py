"""`brain demo`, run as a user runs it."""

import shlex
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from support import git

from brain import BrainError, Memory
from brain.demo import tour as demo


def test_the_tour_shows_what_is_in_the_memory(tmp_path, cli):
    run = cli("demo", tmp_path / "demo", "--json")
    assert run.status == 0
    tour = run.json
    memory = Memory.open(tour["path"])
    assert memory.lint().ok
    assert tour["status"]["waiting"] == 0
    assert "invented" in tour["notice"] and "recordings" in tour["notice"]
    _, _, _, by_model, offline, *_ = (entry["commit"] for entry in tour["log"])
    assert tour["page"] in tour["keyless"]
    for path, text in tour["keyless"].items():
        assert git(memory.path, "show", f"{offline}:{path}") == text.strip()
    assert git(memory.path, "show", f"{by_model}:{tour['page']}") == tour["page_text"].strip()
    assert tour["traced"]["citation"]["quote"] in tour["traced"]["turn_text"]
    assert "rename" in tour["traced"]["claim"]["text"]
    closed = tour["reversal"]["closed"]
    assert sorted(claim["status"] for claim in closed) == ["superseded", "unsupported", "unsupported"]
    assert all(f"c:{claim['id']}" in tour["page_text"] for claim in closed) and "~~" not in tour["page_text"]
    assert [claim.text for claim in memory.claims(page="captionly") if "MeCab" in claim.text] == [
        tour["reversal"]["successor"]["claim"]["text"]
    ]


@pytest.mark.parametrize(
    ("said", "forged"),
    [("rounding errors pile up", "the clock is slow"), ("lives in Ghent", "lives in Oslo")],
)
def test_the_gate_judges_the_recording(tmp_path, monkeypatch, said, forged):
    files = shutil.copytree(Path(demo.__file__).parent, tmp_path / "files")
    recording = files / "recorded_dreams.json"
    recording.write_text(recording.read_text("utf-8").replace(said, forged), "utf-8")
    monkeypatch.setattr(demo, "resources", SimpleNamespace(files=lambda package: files))
    with pytest.raises(BrainError):
        demo.run_demo(tmp_path / "demo")
    with Memory.open(tmp_path / "demo") as memory:
        assert not [claim for claim in memory.claims() if claim.text.startswith("Nadia lives in")]


def test_by_default_it_uses_a_temporary_folder_and_its_suggestions_run(tmp_path, home, cli, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    shown = cli("demo")
    assert (shown.status, shown.err) == (0, "")
    assert not list(home.iterdir())
    suggested = [shlex.split(line) for line in shown.out.splitlines() if "brain --memory" in line]
    assert shown.out.endswith(" view\n") and suggested.pop()[3:] == ["view"]
    assert Path(suggested[0][2]).parent == tmp_path
    assert [cli(*command[1:]).status for command in suggested] == [0] * len(suggested)


def test_a_folder_in_use_is_left_alone(tmp_path, cli):
    (tmp_path / "thesis.md").write_text("mine")
    run = cli("demo", tmp_path)
    assert run.status == 1 and "holds other files" in run.err
    assert [file.name for file in tmp_path.iterdir()] == ["thesis.md"]
