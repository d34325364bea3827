import os

import pytest

from brain.importers.files import find_files
from brain.importers.transcripts import read_path


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("{}")


def test_a_folder_gives_its_candidates_once_and_in_order(tmp_path):
    wanted = ["a.JSON", "b.jsonl", "sub/c.json"]
    junk = [
        "._a.json",
        "photo.png",
        ".git/x.json",
        "node_modules/x.json",
        "memory/brain.toml",
        "memory/x.json",
    ]
    touch(tmp_path, *wanted, *junk)
    assert list(find_files([tmp_path, tmp_path / "b.jsonl"])) == [tmp_path / name for name in wanted]


@pytest.mark.skipif(os.name == "nt", reason="needs symbolic links and named pipes")
def test_loops_and_pipes_do_not_hang(tmp_path):
    touch(tmp_path, "in/a.json", "outside.json")
    (tmp_path / "in/up").symlink_to(tmp_path)
    (tmp_path / "in/self").symlink_to("self")
    os.mkfifo(tmp_path / "in/pipe.json")
    assert list(find_files([tmp_path / "in"])) == [tmp_path / "in/a.json"]
    assert "not a regular file" in next(read_path(tmp_path / "in/pipe.json")).reason


def test_what_cannot_be_imported_is_reported(tmp_path):
    touch(tmp_path, "empty/x.png", "logs/agent-1.jsonl", "logs/agent-1.meta.json")
    missing, empty, _, side = find_files(tmp_path / name for name in ("missing", "empty", "logs"))
    assert (missing.lost, empty.lost, side.lost) == (True, True, False)
    assert "nothing to import" in empty.reason
