"""The main job on other people's conversations."""

import pytest
from support import git, imported

from brain.formats.transcript import Transcript
from evals.datasets import locomo, memora

LOADERS = {
    "claude-code": lambda memory, data: memory.import_paths([data / "transcripts/claude-code"]),
    "locomo": lambda memory, data: imported(
        memory, *locomo.load(data / "locomo/locomo_dev.json")[0].sessions
    ),
    "memora": lambda memory, data: imported(memory, *memora.load(data / "memora")[0].sessions),
}


@pytest.mark.parametrize("source", LOADERS)
def test_import_and_dream_give_a_cited_wiki_once(memory, shared_data, source):
    assert not LOADERS[source](memory, shared_data).skipped
    result = memory.dream()
    assert (result.waiting, result.left_out) == (0, ())
    assert result.pages
    assert memory.lint().ok
    for citation in (each for claim in memory.claims() for each in claim.citations):
        session = Transcript.parse((memory.path / citation.path).read_bytes()).session
        assert citation.quote in " ".join(session.turn(citation.turn).text.split())
    assert LOADERS[source](memory, shared_data).commit is None
    assert memory.dream().commit is None
    assert git(memory.path, "rev-parse", "HEAD") == result.commit
