"""Import and Dream on public data sets of real conversations."""

import csv

import pytest
from support import git, imported
from transcripts import read, stored

from brain.formats.transcript import Transcript
from evals.datasets import locomo, memora

LOADERS = {
    "claude-code": lambda memory, data: memory.import_paths([data / "transcripts/claude-code"]),
    "locomo": lambda memory, data: imported(
        memory, *locomo.load(data / "locomo/locomo_dev.json")[0].sessions[:10]
    ),
    "memora": lambda memory, data: imported(memory, *memora.load(data / "memora")[0].sessions[:50]),
}


@pytest.mark.parametrize("source", LOADERS)
def test_import_and_dream_give_a_cited_wiki_once(memory, shared_data, source):
    assert not LOADERS[source](memory, shared_data).skipped
    result = memory.dream()
    assert (result.waiting, result.left_out) == (0, ())
    assert result.pages
    assert memory.lint().ok
    citations = [citation for claim in memory.claims() for citation in claim.citations]
    paths = {citation.path for citation in citations}
    sessions = {path: Transcript.parse((memory.path / path).read_bytes()).session for path in paths}
    for citation in citations:
        assert citation.quote in " ".join(sessions[citation.path].turn(citation.turn).text.split())
    assert LOADERS[source](memory, shared_data).commit is None
    assert memory.dream().commit is None
    assert git(memory.path, "rev-parse", "HEAD") == result.commit


def test_every_public_transcript_keeps_its_words_and_drops_its_noise(memory, shared_data):
    folder = shared_data / "transcripts"
    with (folder / "SOURCES.tsv").open(encoding="utf-8") as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    files = [folder / row["file"] for row in rows]
    result = memory.import_paths(files)
    # Some samples have a line broken on purpose.
    assert all(": not valid JSON" in skipped.reason for skipped in result.skipped)
    assert result.added and memory.lint().ok and memory.import_paths(files).commit is None
    turns_by_session = stored(memory)
    for row, file in zip(rows, files, strict=True):
        sessions = read(file)[0]
        named = [turns_by_session[session.id] for session in sessions if session.id in turns_by_session]
        turns = [turn for group in named or turns_by_session.values() for turn in group] if sessions else []
        human, noise = row["human_phrase"], row["noise_phrase"]
        assert not human or any(human in turn.text for turn in turns if turn.role == "user"), file
        spoken = (turn.text for turn in turns if turn.role in ("user", "assistant"))
        assert not noise or not any(noise in text for text in spoken), file
