"""Dream for an agent that has only MCP: the tools that open, fill, check and land a stage."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Literal

from brain.errors import UsageError
from brain.mcp.offers import Call, Offer, Skip, paged
from brain.progress import silent
from brain.text.words import counted
from dream.agent.shapes import Closing, Move, NewClaim, NewPage, Revision, Summary, Writes
from dream.review.verdicts import Verdict
from sandbox.agent.tools import within

if TYPE_CHECKING:
    from brain.store.git import Git

_CASES = 20


@contextlib.contextmanager
def _repository(call: Call) -> Iterator["Git"]:
    from dream import manual

    with call.handles.git() as git:
        manual.require_access(git, call.handles.audience)
        yield git


def dream_begin(
    call: Call,
    limit: Annotated[int, "How many waiting conversations to take, up to 50. Default: 5."] = 5,
    redo: Annotated[bool, "Also take those that were dreamt without a model. Default: true."] = True,
    skip: Skip = 0,
    since: Annotated[str | None, "Only conversations since this date."] = None,
    project: Annotated[str | None, "Only conversations of this project."] = None,
) -> str:
    """Start a Dream, or take up the open one: you turn waiting conversations into summaries, notes and pages.

    Returns one project's brief, and the guide. Nothing reaches the memory before `dream_commit`.
    """
    from dream import manual, prompts
    from dream.orient import Scope

    scope = Scope.of(manual.ENGINE, redo, since, [project] if project else [])
    with _repository(call) as git:
        begun = manual.begin_briefed(git, within("limit", limit, 0, 50), silent, scope, call.handles.audience)
    call.remarks.extend(map(str, begun.warnings))
    state = (
        ["This Dream was already under way. `dream_check` shows its edits so far.\n"] if begun.resumed else []
    )
    return paged([*state, begun.brief, "", prompts.guide(), "", prompts.prompt("mcp")], skip)


def dream_read(
    call: Call, names: Annotated[list[str], "Sessions' handles, or pages."], skip: Skip = 0
) -> str:
    """Read sessions as digests, or the current claims of pages with their ids, as the open Dream has them."""
    from dream import manual

    with _repository(call) as git:
        return paged(manual.read(git, names, call.handles.audience), skip)


def dream_write(
    call: Call,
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
    evidence, and one that is refused costs the others nothing: mend it and send only it again."""
    from dream import manual

    if not (pages or summaries or claims or revise or close or move):
        raise UsageError("Give at least one of pages, summaries, claims, revise, close and move.")
    with _repository(call) as git:
        return manual.write(git, Writes(pages, summaries, claims, revise, close, move))[0]


def dream_check(
    call: Call,
    show: Annotated[Literal["findings", "diff"], "diff adds all that the stage would change."] = "findings",
    skip: Skip = 0,
) -> str:
    """Put the open Dream's stage through the gate. Each finding comes with its remedy. Changes nothing."""
    from brain.wiki.scoped import scoped_to
    from brain.wiki.tree import Tree
    from dream import manual
    from dream.staging import landing
    from sandbox.exploring.patches import staged_patch

    with _repository(call) as git, manual.holding(git) as stage, Tree.at_head(git) as tree:
        report = landing.lay_over(tree, stage, stage.edits(git), silent)
        patch = [staged_patch(scoped_to(tree, stage.audience), "") or "No change."] if show == "diff" else []
    warnings = (f"Warning: {each}" for each in report.warnings)
    return paged(
        [*(map(str, report.findings) if report.findings else ["No findings."]), *warnings, *patch], skip
    )


def dream_review(
    call: Call,
    verdicts: Annotated[list[Verdict] | None, "The reviewer's answer. Leave out to get its task."] = None,
    skip: Skip = 0,
) -> str:
    """Get the task for a second agent that judges the staged claims, or hand in its verdicts.

    The reviewer must not have seen your work. Never write the verdicts yourself: if you cannot start another
    agent, leave this out.
    """
    from dream import manual
    from dream.review.cases import request_for
    from dream.staging import landing

    with _repository(call) as git, manual.holding(git) as stage:
        if verdicts:
            stage.docket().record(verdicts)
            return f"Took {counted(len(verdicts), 'verdict')}. Call again without any for the rest."
        cases = landing.cases(git, stage, silent)[:_CASES]
    return paged([request_for(cases)], skip)


def dream_commit(
    call: Call, partial: Annotated[bool, "Leave out what fails, and land the rest."] = False
) -> str:
    """Land the open Dream as one commit. If the gate refuses it, the stage stays open for repair."""
    from dream import manual

    with _repository(call) as git:
        result = manual.commit(git, silent, partial=partial)
    call.remarks.extend([*map(str, result.warnings), *(f"Left out: {each}" for each in result.left_out)])
    done = (
        f"Dreamt {counted(result.sessions, 'session')}: {counted(result.added, 'new claim')}, "
        f"{result.closed:,} closed, {counted(len(result.pages), 'page')}."
        if result.commit
        else "Nothing changed."
    )
    return f"{done} {counted(result.waiting, 'session')} still waiting."


def dream_abort(call: Call) -> str:
    """Throw away the open Dream's stage. Its conversations go on waiting."""
    from dream import manual

    with _repository(call) as git, manual.holding(git) as stage:
        stage.discard()
    return "The stage is gone."


OFFERS = (
    Offer(dream_begin, "Begin a Dream", "adds"),
    Offer(dream_read, "Read digests and pages for the Dream"),
    Offer(dream_write, "Write to the Dream's stage", "adds"),
    Offer(dream_check, "Check the Dream's stage"),
    Offer(dream_review, "Have the Dream reviewed", "adds"),
    Offer(dream_commit, "Land the Dream", "destroys"),
    Offer(dream_abort, "Discard the Dream", "destroys"),
)
