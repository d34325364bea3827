"""What makes an import fast must not change what it stores."""

import json
import sqlite3
from contextlib import closing

from support import git, imported, session

from brain import Memory, workers
from brain.gate import files
from brain.gate.edits import WritePolicy
from brain.ops.importing import reading
from brain.store import catalog
from brain.store.git import Git
from brain.store.paths import CATALOG
from brain.wiki.tree import Tree
from evals.speed import real_logs

SECRET = "sk-ant-api03-" + "Zq7Lm2Xv9Rb4Tn8K" * 4


def write_logs(folder):
    folder.mkdir()
    for number in range(3):
        one = session(
            f"00000000-000{number}-0000-0000-000000000000", f"parseArgs fails in run {number}", SECRET
        )
        (folder / f"{number}.jsonl").write_text(json.dumps(one) + "\n" + "{broken\n" * number)
    (folder / "note.md").write_text("# Runs\n\nThe second run is slow.\n")
    return folder


def catalog_rows(memory):
    with closing(sqlite3.connect(memory.path / ".brain" / CATALOG)) as connection:
        tables = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        return {name: sorted(map(repr, connection.execute(f"SELECT * FROM {name}"))) for (name,) in tables}


def test_workers_store_and_index_what_one_process_does(memory, tmp_path, monkeypatch):
    logs = write_logs(tmp_path / "logs")

    def outcome(target):
        result, hits = target.import_paths([logs]), target.search("parse_args run", mode="lexical")
        return result.added, result.skipped, git(target.path, "rev-parse", "HEAD:sessions"), hits

    alone = outcome(memory)
    monkeypatch.setattr(workers, "MIN_BYTES", 0)
    monkeypatch.setattr(workers, "_cores", lambda: 2)
    # Only a worker can still read.
    monkeypatch.setattr(reading, "read_file", None)
    with Memory.create(tmp_path / "other") as other:
        assert outcome(other) == alone
    assert alone[0] == len(alone[3]) == 4


def test_the_rows_that_a_write_hands_over_are_those_of_a_rebuilt_catalog(memory):
    imported(memory, session("s1", "Plan it"), session("s2", "Ship it"))
    imported(memory, session("s1", "Plan it", "A plan", "Go on"))
    handed_over = catalog_rows(memory)
    with Git(memory.path) as repository:
        catalog.discard(repository)
        with Tree.at_head(repository):
            assert catalog_rows(memory) == handed_over


def test_a_transcript_that_passed_early_is_checked_again_once_changed(memory):
    imported(memory, session("s1", "Plan it"))
    policy = WritePolicy("import", lambda path: True)
    with Git(memory.path) as repository, Tree.at_head(repository) as tree:
        (path,) = (path for path in tree.paths("sessions/") if path.endswith("transcript.md"))
        for text, codes in (("Fine", []), (SECRET, ["secret"])):
            tree.write(path, tree.base.read(path) + f"\n## t2\n\nuser\n\n> {text}\n".encode())
            files.check_early(tree, path, policy, {"Fine"})
            assert [finding.code for finding in files.check_transcript(tree, path, policy)] == codes


def test_git_keeps_few_whole_copies_of_a_growing_transcript(memory):
    turns = [
        " ".join(str(hash((turn, word))) for word in range(2000 if turn == 0 else 5)) for turn in range(9)
    ]
    for count in range(1, len(turns) + 1):
        imported(memory, session("s1", *turns[:count]))
    listing = git(memory.path, "cat-file", "--batch-all-objects", "--batch-check=%(objectsize:disk)")
    assert 1 <= sum(int(size) > 10_000 for size in listing.split()) <= 3


def test_the_benchmark_imports_each_copy_of_the_logs(tmp_path, monkeypatch):
    monkeypatch.setattr(real_logs, "_PARSES", 1)
    rows = real_logs.measure(write_logs(tmp_path / "logs"), 2, lambda *progress: None)
    assert [row.sessions for row in rows] == [3, 6]
