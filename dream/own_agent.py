"""A Dream run by the user's own agent, which edits the stage between `begin` and `commit`."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from filelock import FileLock, Timeout

from brain.errors import Finding, NotFoundError, UsageError
from brain.formats.scope import Audience, Visibility
from brain.ops.importing import incremental
from brain.ops.inbox.news import with_news
from brain.progress import Progress
from brain.results import DreamResult
from brain.settings import Settings
from brain.store import last_dream
from brain.store.git import Git
from brain.store.paths import local_folder
from brain.wiki import sessions
from brain.wiki.scoped import scoped_to
from brain.wiki.tree import Tree
from brain.write.writer import open_writer, read_policy
from dream import connectors, landing
from dream.agent.reading import skim
from dream.agent.stage_editor import StageEditor
from dream.agent.write_args import Writes
from dream.agent.write_tools import WriteTools
from dream.backlog import BacklogFilter
from dream.brief import brief_for, has_other_work, mark_examined
from dream.offline.legacy_guesses import close_guesses
from dream.privacy import findings_as_count, hide_private_errors
from dream.stage import Stage, engine_lock

ENGINE = "agent"
NOTHING_TO_DO = "No session is waiting, so you are done. There is nothing to commit or abort."


@dataclass(frozen=True, slots=True)
class BriefedStage:
    stage: Stage
    resumed: bool
    brief: str
    warnings: list[Finding]
    """Warnings from importing the sources."""
    has_nothing_to_do: bool


def begin_briefed(
    git: Git, limit: int, progress: Progress, selection: BacklogFilter, caller: Audience | None = None
) -> BriefedStage:
    """Import new sessions, open a stage, and build its brief."""
    # Skip the import if a stage is open: its sessions must not change while the agent works on them.
    with hide_private_errors(git, caller, ()) as is_hiding:
        warnings = [] if stage_in_use(git) else incremental.import_pending(git, progress)[1]
    warnings = findings_as_count(warnings) if is_hiding else warnings
    stage, resumed = begin(git, limit, progress, selection, caller)
    with Tree.at_head(git, progress) as tree:
        visible = scoped_to(tree, stage.audience)
        is_idle = limit > 0 and not (resumed or stage.sessions or has_other_work(visible))
        return BriefedStage(stage, resumed, brief_for(visible, stage.sessions), warnings, is_idle)


def begin(
    git: Git,
    limit: int,
    progress: Progress,
    selection: BacklogFilter | None = None,
    caller: Audience | None = None,
) -> tuple[Stage, bool]:
    """Open a stage on one project's newest waiting sessions. Also returns whether it resumed an open one.

    An agent, given as `caller`, gets no private project but its own. With no session waiting the stage is
    still opened, for fixes and probes, but until it is used it is in nobody's way and needs no abort.
    """
    if stage := stage_in_use(git):
        return stage, True
    connectors.refresh(git, Settings.load(), progress)
    with open_writer(git, progress) as writer:
        close_guesses(writer, progress)
    with open_writer(git, progress) as writer:
        if stage := stage_in_use(git):
            return stage, True
        if unused := current_stage(git):
            unused.discard()
        tree, selection = (
            scoped_to(writer.tree, caller and caller._replace(all_projects=True)),
            selection or BacklogFilter(),
        )
        selection.require_projects(tree)
        backlog = selection.sessions(tree)[::-1]
        own = [info for info in backlog if info.project == backlog[0].project]
        batch = [selection.pending(tree, info) for info in own[:limit][::-1]]
        return Stage.begin(scoped_to(tree, caller), ENGINE, batch, with_files=True), False


def read(git: Git, names: Sequence[str], caller: Audience | None = None) -> list[str]:
    """Each session's digest or page's claims, including the open stage's edits if there is one."""
    if stage_in_use(git) is None:
        with Tree.at_head(git) as tree:
            return [skim(scoped_to(tree, caller), name) for name in names]
    require_access(git, caller)
    with stage_editor(git) as editor:
        return [skim(editor.visible, name, editor.stage.sessions) for name in names]


def write(git: Git, writes: Writes) -> tuple[str, int]:
    """Apply the writes to the open stage. Returns the report, and the number of items refused."""
    with stage_editor(git) as editor:
        tools = WriteTools(editor)
        return tools.write(writes), len(tools.refused)


def current_stage(git: Git) -> Stage | None:
    return next((stage for stage in Stage.unfinished(git) if stage.engine == ENGINE), None)


def stage_in_use(git: Git) -> Stage | None:
    """The open stage, unless it has no sessions, edits or connector replies."""
    stage = current_stage(git)
    if stage is None or stage.sessions or stage.fetched():
        return stage
    edits = stage.edits(git)
    return stage if edits.files or edits.findings else None


def require_access(git: Git, caller: Audience | None) -> None:
    """Raise if the open stage holds a private project that the calling agent may not see."""
    if caller is None or (stage := current_stage(git)) is None:
        return
    policy = read_policy(git)
    reaches = Visibility(caller._replace(all_projects=True), policy).sees_project(stage.project)
    if reaches if stage.scoped else not policy.private:
        return
    if stage_in_use(git):
        raise UsageError("A Dream of a private project is under way. Finish it there, or the user aborts it.")
    stage.discard()


def open_stage(git: Git) -> Stage:
    stage = current_stage(git)
    if stage is None:
        raise NotFoundError("No Dream is under way. Start one with `brain dream begin`.")
    return stage


@contextlib.contextmanager
def locked_stage(git: Git) -> Iterator[Stage]:
    """Lock and yield the open stage. A host may send several calls at once."""
    with FileLock(local_folder(git.root) / "stage.lock"):
        yield open_stage(git)


@contextlib.contextmanager
def stage_editor(git: Git) -> Iterator[StageEditor]:
    with locked_stage(git) as stage, Tree.at_head(git) as tree:
        yield StageEditor(tree, stage)


def commit(git: Git, progress: Progress, *, partial: bool, caller: Audience | None = None) -> DreamResult:
    with locked_stage(git) as stage:
        result = landing.land(git, stage, progress, partial=partial)
        stage.discard()
    mark_examined(git, stage.base, stage.audience)
    last_dream.record_end(git.root, engine=ENGINE, error=None)
    with Tree.at_head(git, progress) as tree:
        result = replace(result, waiting=len(sessions.waiting(tree)))
    return with_news(git, result, caller)


def abort(git: Git) -> int:
    """Discard every stage that no running engine is using, and return how many."""
    stages = list(filter(None, [current_stage(git)]))
    with contextlib.suppress(Timeout), engine_lock(git).acquire(timeout=0):
        stages = Stage.unfinished(git)
    for stage in stages:
        stage.discard()
    return len(stages)
