import csv
import os

import pytest

from brain.importers import Notice, find_files, read_path


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("{}")


def test_a_folder_gives_its_candidates_once_and_in_order(tmp_path):
    wanted = ["a.JSON", "b.jsonl", "sub/c.json"]
    junk = [
        "._a.json",
        "notes.txt",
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
    touch(tmp_path, "empty/x.txt", "logs/agent-1.jsonl", "logs/agent-1.meta.json")
    missing, empty, _, side = find_files(tmp_path / name for name in ("missing", "empty", "logs"))
    assert (missing.lost, empty.lost, side.lost) == (True, True, False)
    assert "nothing to import" in empty.reason


def test_public_samples_are_read_or_not_recognised(shared_data):
    folder = shared_data / "transcripts"
    with (folder / "SOURCES.tsv").open(encoding="utf-8") as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    assert rows
    for row in rows:
        items = list(read_path(folder / row["file"]))
        if not row["file"].startswith("claude-code/"):
            assert [item.lost and "not recognised" in item.reason for item in items] == [True], row["file"]
            continue
        assert not any(item.lost for item in items if isinstance(item, Notice))
        messages = [message for item in items if not isinstance(item, Notice) for message in item.messages]
        assert any(row["human_phrase"] in each.text for each in messages if each.role == "user")
        assert not any(
            row["noise_phrase"] in each.text for each in messages if each.role in ("user", "assistant")
        )
