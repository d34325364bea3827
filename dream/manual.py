"""A Dream whose engine is outside: some agent edits the stage's files between `begin` and `commit`."""

from dataclasses import replace

from brain.errors import NotFoundError
from brain.formats import layout
from brain.progress import Progress
from brain.results import DreamResult
from brain.store.git import Git
from brain.wiki import sessions
from brain.wiki.tree import Tree
from brain.write.writer import writing
from dream import landing
from dream.orient import orient
from dream.stage import Stage

ENGINE = "agent"


def begin(git: Git, limit: int, progress: Progress) -> tuple[Stage, bool]:
    """A stage over the oldest waiting sessions, and whether it is an unfinished one taken up again."""
    with writing(git, progress) as writer:
        if stage := current(git):
            return stage, True
        tree = writer.tree
        batch = orient(tree, sessions.waiting(tree)[:limit])
        return Stage.begin(tree, ENGINE, batch, staged_paths(tree, [each.path for each in batch])), False


def staged_paths(tree: Tree, transcripts: list[str]) -> list[str]:
    """The wiki, and of the sessions only those at hand: the rest can be read in the memory itself."""
    wiki = (path for folder in ("knowledge/", "notes/") for path in tree.paths(folder))
    summaries = (path for path in map(layout.summary_of, transcripts) if tree.alike(path))
    return [
        layout.INSTRUCTIONS,
        layout.DELETIONS,
        *(p for p in wiki if p.endswith((".md", ".dl"))),
        *transcripts,
        *summaries,
    ]


def current(git: Git) -> Stage | None:
    return next((stage for stage in Stage.unfinished(git) if stage.engine == ENGINE), None)


def open_stage(git: Git) -> Stage:
    stage = current(git)
    if stage is None:
        raise NotFoundError("No Dream is under way. Start one with `brain dream begin`.")
    return stage


def commit(git: Git, progress: Progress, *, partial: bool) -> DreamResult:
    stage = open_stage(git)
    result = landing.land(git, stage, progress, partial=partial)
    stage.discard()
    with Tree.at_head(git, progress) as tree:
        return replace(result, waiting=len(sessions.waiting(tree)))
