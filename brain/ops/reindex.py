"""The `reindex` operation, and the embedding of new passages after a Dream."""

import contextlib

from brain.errors import Finding
from brain.formats import layout
from brain.ops.definition import operation
from brain.ops.snapshot import snapshot
from brain.ops.workspace import Workspace
from brain.progress import Progress
from brain.results import Reindexed
from brain.search.searcher import Searcher
from brain.store import catalog
from brain.store.git import Git


@operation("adds")
def reindex(workspace: Workspace, *, embed: bool = True) -> Reindexed:
    """Rebuild the catalog and the search index, and embed what has no vector. Commits nothing."""
    with workspace.git() as git:
        catalog.discard(git)
    passages = workspace.searcher.rebuild()
    return Reindexed(passages=passages, embedded=workspace.searcher.embed() if embed else 0)


def embed_after_dream(git: Git, progress: Progress) -> list[Finding]:
    """Embed new passages. The Dream has already landed, so errors are returned as warnings."""
    problems: list[str] = []
    searcher = Searcher(git.root, lambda: snapshot(git, progress), progress, problems.append)
    try:
        with contextlib.closing(searcher):
            searcher.embed(nightly=True)
    except Exception as error:  # The index and the model raise errors with no common base class.
        problems.append(f"Nothing more was embedded: {str(error).rstrip('.')}.")
    remedy = "Run `brain reindex` to try again, or set search.model to off."
    return [Finding(layout.LOCAL, 1, "not-embedded", problem, remedy) for problem in problems]
