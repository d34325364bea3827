"""Dream's operations: a whole run, a session's digest, and the tools with which an MCP client runs one.

Dream's own modules are imported on first use, so that listing the tools is quick.
"""

import contextlib
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, Literal

from brain.errors import UsageError
from brain.formatting import news_lines
from brain.ops.definition import Limits, ToolSpec, operation
from brain.ops.workspace import Workspace
from brain.progress import silent
from brain.results import DreamResult
from brain.text.words import counted
from dream.agent.write_args import Closing, Move, NewClaim, NewPage, Revision, Summary, Writes
from dream.review.verdicts import Verdict

if TYPE_CHECKING:
    from brain.store.git import Git

_CASES_PER_REQUEST = 20


@operation("destroys")
def run_dream(
    workspace: Workspace,
    *,
    engine: str = "offline",
    dry_run: bool = False,
    redo: bool | None = None,
    retry: bool = False,
    model: str | None = None,
    embed: bool = True,
    since: str | None = None,
    projects: Sequence[str] = (),
) -> DreamResult:
    """Import what is new in the sources, and turn the waiting sessions into summaries, notes and pages.

    An engine other than `offline` takes its model and budget from the user's settings, and also reads what
    was dreamt offline unless `redo` is False. If the run has to stop, the result's `stopped` says why. With
    `embed`, new passages then get vectors for search.
    """
    from dream.run import dream

    with workspace.git() as git:
        return dream(
            git,
            audience=workspace.audience,
            engine=engine,
            dry_run=dry_run,
            redo=redo,
            retry=retry,
            model=model,
            embed=embed,
            since=since,
            projects=projects,
            progress=workspace.progress,
        )


@operation("reads")
def digest(workspace: Workspace, session: str) -> str:
    """What a Dream reads of a session: its dialogue without pasted bulk, and the outcome of its work."""
    from dream import own_agent

    with workspace.git() as git:
        return own_agent.read(git, [session], workspace.audience)[0]


@contextlib.contextmanager
def _repository(workspace: Workspace) -> Iterator["Git"]:
    from dream import own_agent

    with workspace.git() as git:
        own_agent.require_access(git, workspace.audience)
        yield git


@operation("adds", tool=ToolSpec("Begin a Dream", paging="lines"))
def dream_begin(
    workspace: Workspace,
    limit: Annotated[int, "How many waiting conversations to take.", Limits(tool=(0, 50))] = 5,
    redo: Annotated[bool, "Also take those that were dreamt without a model. Default: true."] = True,
    since: Annotated[str | None, "Only conversations since this date."] = None,
    project: Annotated[str | None, "Only conversations of this project."] = None,
) -> str:
    """Start a Dream, or take up the open one: you turn waiting conversations into summaries, notes and pages.

    Returns one project's brief, and the guide. Nothing reaches the memory before `dream_commit`.
    """
    from dream import own_agent, prompts
    from dream.backlog import BacklogFilter

    selection = BacklogFilter.of(own_agent.ENGINE, redo, since, [project] if project else [])
    with _repository(workspace) as git:
        begun = own_agent.begin_briefed(git, limit, silent, selection, workspace.audience)
    for warning in begun.warnings:
        workspace.warn(str(warning))
    if begun.has_nothing_to_do:
        return f"{own_agent.NOTHING_TO_DO} To fix claims anyway, use `dream_write` and `dream_commit`."
    state = (
        ["This Dream was already under way. `dream_check` shows its edits so far.\n"] if begun.resumed else []
    )
    return "\n".join((*state, begun.brief, "", prompts.guide(), "", prompts.prompt("mcp")))


@operation("reads", tool=ToolSpec("Read digests and pages for the Dream", paging="lines", serves_write=True))
def dream_read(workspace: Workspace, names: Annotated[list[str], "Sessions' handles, or pages."]) -> str:
    """Read sessions as digests, or the current claims of pages with their ids, as the open Dream has them."""
    from dream import own_agent

    with workspace.git() as git:
        return "\n".join(own_agent.read(git, names, workspace.audience))


@operation("adds", tool=ToolSpec("Write to the Dream's stage"))
def dream_write(
    workspace: Workspace,
    pages: Annotated[list[NewPage] | None, "Pages to make, or to give more aliases and links."] = None,
    summaries: Annotated[list[Summary] | None, "One for each session of the brief."] = None,
    claims: Annotated[list[NewClaim] | None, "New claims."] = None,
    revise: Annotated[list[Revision] | None, "Claims to reword, or to give more evidence."] = None,
    close: Annotated[
        list[Closing] | None, "Claims to close, each with its successor; or staged ones to take out."
    ] = None,
    move: Annotated[list[Move] | None, "Claims to move to a page, or off pages into a note."] = None,
) -> str:
    """Write to the open Dream's stage, in the order of these arguments. Each item is checked against its
    evidence, and one that is refused costs the others nothing: fix it and send only it again."""
    from dream import own_agent

    if not (pages or summaries or claims or revise or close or move):
        raise UsageError("Give at least one of pages, summaries, claims, revise, close and move.")
    with _repository(workspace) as git:
        return own_agent.write(git, Writes(pages, summaries, claims, revise, close, move))[0]


@operation("reads", tool=ToolSpec("Check the Dream's stage", paging="lines", serves_write=True))
def dream_check(
    workspace: Workspace,
    show: Annotated[Literal["findings", "diff"], "diff adds all that the stage would change."] = "findings",
) -> str:
    """Put the open Dream's stage through the gate. Each finding comes with its remedy. Changes nothing."""
    from brain.wiki.scoped import scoped_to
    from brain.wiki.tree import Tree
    from dream import landing, own_agent
    from sandbox.exploring.patches import staged_patch

    with _repository(workspace) as git, own_agent.locked_stage(git) as stage, Tree.at_head(git) as tree:
        report = landing.apply(tree, stage, stage.edits(git), silent)
        patch = [staged_patch(scoped_to(tree, stage.audience), "") or "No change."] if show == "diff" else []
    warnings = (f"Warning: {warning}" for warning in report.warnings)
    findings = map(str, report.findings) if report.findings else ["No findings."]
    return "\n".join([*findings, *warnings, *patch])


@operation("adds", tool=ToolSpec("Have the Dream reviewed", paging="lines"))
def dream_review(
    workspace: Workspace,
    verdicts: Annotated[list[Verdict] | None, "The reviewer's answer. Leave out to get its task."] = None,
) -> str:
    """Get the task for a second agent that judges the staged claims, or hand in its verdicts.

    The reviewer must not have seen your work. Never write the verdicts yourself: if you cannot start another
    agent, leave this out.
    """
    from dream import landing, own_agent
    from dream.review.cases import request_for

    with _repository(workspace) as git, own_agent.locked_stage(git) as stage:
        if verdicts:
            stage.verdicts().record(verdicts)
            return f"Took {counted(len(verdicts), 'verdict')}. Call again without any for the rest."
        cases = landing.review_cases(git, stage, silent)[:_CASES_PER_REQUEST]
    return request_for(cases)


@operation("destroys", tool=ToolSpec("Land the Dream"))
def dream_commit(
    workspace: Workspace, partial: Annotated[bool, "Leave out what fails, and land the rest."] = False
) -> str:
    """Land the open Dream as one commit. If the gate refuses it, the stage stays open for repair."""
    from dream import own_agent

    with _repository(workspace) as git:
        result = own_agent.commit(git, silent, partial=partial, caller=workspace.audience)
    for warning in (*map(str, result.warnings), *(f"Left out: {finding}" for finding in result.left_out)):
        workspace.warn(warning)
    done = (
        f"Dreamt {counted(result.sessions, 'session')}: {counted(result.added, 'new claim')}, "
        f"{result.closed:,} closed, {counted(len(result.pages), 'page')}."
        if result.commit
        else "Nothing changed."
    )
    return "\n".join((f"{done} {counted(result.waiting, 'session')} still waiting.", *news_lines(result)))


@operation("destroys", tool=ToolSpec("Discard the Dream"))
def dream_abort(workspace: Workspace) -> str:
    """Throw away the open Dream's stage. Its conversations go on waiting."""
    from dream import own_agent

    with _repository(workspace) as git, own_agent.locked_stage(git) as stage:
        stage.discard()
    return "The stage is gone."
