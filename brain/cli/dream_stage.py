"""The commands with which any agent can be the Dream agent."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from brain.cli.dream_report import show_result, staging
from brain.cli.output import AsJson, show, show_report, warn
from brain.results import Report
from brain.store import history
from brain.text.words import counted

app = typer.Typer()

PANEL = "Bring your own agent"

Redo = Annotated[
    bool | None,
    typer.Option(
        "--redo/--no-redo", help="Whether a model also reads what was dreamt offline. Default: it does."
    ),
]
Since = Annotated[
    str | None, typer.Option(metavar="TIME", help="Only sessions since then; the rest go on waiting.")
]
Projects = Annotated[
    list[str] | None,
    typer.Option("--project", metavar="NAME", help="Only this project's sessions. Can be repeated."),
]


@app.command(rich_help_panel=PANEL)
def skill(as_json: AsJson = False) -> None:
    """Print the skill that tells an agent how to dream.

    Example: brain dream skill
    """
    from dream import prompts

    text = prompts.skill().rstrip()
    show({"text": text}, as_json, [text])


@app.command(rich_help_panel=PANEL)
def begin(
    ctx: typer.Context,
    limit: Annotated[
        int,
        typer.Option(
            "--limit", "-n", min=0, metavar="N", help="How many of the newest waiting sessions to take."
        ),
    ] = 100,
    since: Since = None,
    project: Projects = None,
    redo: Redo = None,
    as_json: AsJson = False,
) -> None:
    """Open a stage for your own agent to edit, or take up the open one.

    Example: brain dream begin --limit 20
    """
    from dream import own_agent
    from dream.backlog import BacklogFilter

    scope = BacklogFilter.of(own_agent.ENGINE, redo, since, project or ())
    with staging(ctx) as (git, progress, caller):
        begun = own_agent.begin_briefed(git, limit, progress, scope, caller)
    warn(*(f"warning: {each}" for each in begun.warnings))
    stage = begun.stage
    result = {
        "run": stage.run,
        "stage": str(stage.folder),
        "sessions": stage.sessions,
        "resumed": begun.resumed,
        "brief": begun.brief,
    }
    lines = ["This Dream was already under way. Any edits are still there."] if begun.resumed else []
    if not stage.sessions:
        lines.append("No session is waiting. If you have nothing to mend: `brain dream abort`.")
    show(result, as_json, [*lines, f"Stage: {stage.folder}", "", begun.brief])


@app.command(rich_help_panel=PANEL)
def read(
    ctx: typer.Context,
    names: Annotated[
        list[str], typer.Argument(metavar="SESSION...", help="Sessions' handles or ids, or pages.")
    ],
    as_json: AsJson = False,
) -> None:
    """Print sessions' digests, or the current claims of pages with their ids.

    Example: brain dream read 3a7821 9f04c2
    """
    from brain.text.own_output import mark
    from dream import own_agent

    with staging(ctx) as (git, _, caller):
        text = "\n\n".join(own_agent.read(git, names, caller))
    show({"text": text}, as_json, [mark(text)])


@app.command(rich_help_panel=PANEL)
def check(ctx: typer.Context, as_json: AsJson = False) -> None:
    """Put the stage through the gate. Changes nothing.

    Example: brain dream check
    """
    from dream import landing, own_agent

    with staging(ctx) as (git, progress, _):
        report = landing.check(git, own_agent.open_stage(git), progress)
    show_report(report, as_json, "No findings.")


@app.command(rich_help_panel=PANEL)
def review(
    ctx: typer.Context,
    verdicts: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The reviewer's answer; - for standard input.")
    ] = None,
    landed: Annotated[
        bool, typer.Option("--landed", help="The claims that landed unreviewed, even if a stage is open.")
    ] = False,
    limit: Annotated[
        int, typer.Option("--limit", "-n", min=1, metavar="N", help="How many claims to put in the packet.")
    ] = 100,
    as_json: AsJson = False,
) -> None:
    """Print the packet for a second agent to judge, or take its verdicts.

    With no stage open, it is about the claims that landed unreviewed.

    Example: brain dream review
    Example: brain dream review --verdicts verdicts.json
    """
    from brain.text.decoding import decode
    from dream import landing, own_agent
    from dream.review import audit
    from dream.review.cases import request_for
    from dream.review.verdicts import parse_verdicts

    with staging(ctx) as (git, progress, caller):
        stage = None if landed else own_agent.current_stage(git)
        if verdicts is None:
            cases = (
                landing.review_cases(git, stage, progress)[:limit]
                if stage
                else audit.cases(git, limit, progress, caller)
            )
            request = request_for(cases)
            show({"claims": cases, "prompt": request}, as_json, [request])
            if cases and not as_json:
                sys.stdout.flush()
                warn(*_next_steps(len(cases), landed))
            return
        given = parse_verdicts(
            decode(sys.stdin.buffer.read() if str(verdicts) == "-" else verdicts.read_bytes())
        )
        if stage:
            stage.verdicts().record(given)
        commit = None if stage else audit.apply(git, given, progress)
    failed = [each for each in given if not each.passed]
    lines = [
        f"Took {counted(len(given), 'verdict')}; {len(failed)} against.",
        *(f"{each.id}: {each.reason}" for each in failed),
    ]
    show({"passed": len(given) - len(failed), "failed": failed, "commit": commit}, as_json, lines)


def _next_steps(count: int, landed: bool) -> list[str]:
    command = "brain dream review" + " --landed" * landed
    return [
        "",
        f"That is a prompt for a second model, about {counted(count, 'claim')}. To have it judged:",
        f"  1. {command} > packet.txt",
        "  2. Give packet.txt to a model or agent that did not write the claims; save its answer.",
        f"  3. {command} --verdicts ANSWER-FILE",
    ]


@app.command(rich_help_panel=PANEL)
def commit(
    ctx: typer.Context,
    partial: Annotated[
        bool, typer.Option("--partial", help="Leave out what fails, and land the rest.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Land the stage as one commit. If the gate refuses it, the stage stays open.

    Example: brain dream commit --partial
    """
    from dream import own_agent

    with staging(ctx) as (git, progress, _):
        result = own_agent.commit(git, progress, partial=partial)
        landed = history.find_commit(git, result.commit).trailers if result.commit and result.added else None
    if landed and "review" not in landed[history.CHECKS]:
        warn("These claims had no review. `brain dream review` can still put them before a second agent.")
    show_result(result, as_json)


@app.command(rich_help_panel=PANEL)
def abort(ctx: typer.Context, as_json: AsJson = False) -> None:
    """Throw away the stage, and any that an interrupted engine left. Their sessions go on waiting.

    Example: brain dream abort
    """
    from dream import own_agent

    with staging(ctx) as (git, _, _):
        count = own_agent.abort(git)
    show(Report(), as_json, ["The stage is gone." if count else "No Dream is under way."])
