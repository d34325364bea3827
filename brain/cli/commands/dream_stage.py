"""The `dream` subcommands with which the user's own agent opens, edits and commits a stage."""

import contextlib
import json
import re
import sys
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from brain.cli.output import AsJson, progress_bar, show, show_report, warn
from brain.cli.workspace import open_workspace
from brain.errors import UsageError
from brain.formats.scope import Audience
from brain.formatting import news_lines
from brain.progress import Progress
from brain.results import DreamResult, Report
from brain.store.git import Git
from brain.text.words import counted

app = typer.Typer()

PANEL = "Bring your own agent"

Redo = Annotated[
    bool | None,
    typer.Option(
        "--redo/--no-redo", help="Have a model redo sessions that were dreamt offline. Default: --redo."
    ),
]
Since = Annotated[
    str | None, typer.Option(metavar="TIME", help="Only sessions since this time; the rest keep waiting.")
]
Projects = Annotated[
    list[str] | None,
    typer.Option("--project", metavar="NAME", help="Only this project's sessions. Repeatable."),
]

_LAST_STEPS = (
    "When you have written: `brain dream check`; `brain dream review`, if you can start a second agent; "
    "then `brain dream commit`."
)
_SEPARATOR = re.compile(r"[\s,]*")
# Each writing command: the field of `Writes` that it fills, its purpose, and an example item.
_WRITE_COMMANDS = {
    "summarise": (
        "summaries",
        "Write session summaries",
        '{"session": "3a7821", "title": "Fixed the cart"}',
    ),
    "page": ("pages", "Create pages or add aliases", '{"title": "Shop", "type": "project"}'),
    "add": (
        "claims",
        "Add claims",
        '{"page": "Shop", "text": "…", "evidence": [{"session": "3a7821", "quote": "…"}]}',
    ),
    "cite": (
        "revise",
        "Add evidence to claims",
        '{"id": "p9d3w1za8r", "evidence": [{"session": "3a7821", "quote": "…"}]}',
    ),
    "reword": ("revise", "Reword claims", '{"id": "p9d3w1za8r", "text": "…"}'),
    "close": (
        "close",
        "Close claims and name their replacements",
        '{"id": "p9d3w1za8r", "reason": "ended", "by": "7sf37sdyc7"}',
    ),
    "move": ("move", "Move claims to another page or section", '{"id": "p9d3w1za8r", "page": "Testing"}'),
}


@app.command(rich_help_panel=PANEL)
def skill(as_json: AsJson = False) -> None:
    """Print the instructions (a skill) that tell an agent how to run a Dream.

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
    """Open a stage (a draft copy of the wiki) for your own agent to edit, or resume the open one.

    Example: brain dream begin --limit 20
    """
    from dream import own_agent
    from dream.backlog import BacklogFilter

    scope = BacklogFilter.of(own_agent.ENGINE, redo, since, project or ())
    with open_for_stage(ctx) as (git, progress, caller):
        opened = own_agent.begin_briefed(git, limit, progress, scope, caller)
    warn(*(f"warning: {warning}" for warning in opened.warnings))
    stage = opened.stage
    result = {
        "run": stage.run,
        "stage": str(stage.folder),
        "sessions": stage.sessions,
        "resumed": opened.resumed,
        "brief": opened.brief,
    }
    lines = ["This Dream was already under way. Any edits are still there."] if opened.resumed else []
    if opened.has_nothing_to_do:
        lines = [own_agent.NOTHING_TO_DO, f"To fix claims anyway, write to the stage: {stage.folder}"]
    else:
        lines += [f"Stage: {stage.folder}", "", opened.brief, "", _LAST_STEPS]
    show(result, as_json, lines)


@app.command(rich_help_panel=PANEL)
def read(
    ctx: typer.Context,
    names: Annotated[
        list[str], typer.Argument(metavar="SESSION...", help="Session handles or ids, or page names.")
    ],
    as_json: AsJson = False,
) -> None:
    """Print a session's digest, or a page's current claims with their ids.

    Example: brain dream read 3a7821 9f04c2
    """
    from brain.text.own_output import mark
    from dream import own_agent

    with open_for_stage(ctx) as (git, _, caller):
        text = "\n\n".join(own_agent.read(git, names, caller))
    show({"text": text}, as_json, [mark(text)])


@app.command(rich_help_panel=PANEL)
def check(ctx: typer.Context, as_json: AsJson = False) -> None:
    """Check the stage for errors that would block its commit. Changes nothing.

    Example: brain dream check
    """
    from dream import landing, own_agent

    with open_for_stage(ctx) as (git, progress, _):
        stage = own_agent.open_stage(git)
        report = landing.check(git, stage, progress)
        unreviewed = landing.review_cases(git, stage, progress) if report.ok and not as_json else []
    show_report(report, as_json, "No findings.")
    if unreviewed:
        sys.stdout.flush()
        warn(
            f"{counted(len(unreviewed), 'claim')} not reviewed. If you can start a second agent, "
            "run `brain dream review` before `brain dream commit`."
        )


@app.command(rich_help_panel=PANEL)
def review(
    ctx: typer.Context,
    verdicts: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The reviewer's answer; - for standard input.")
    ] = None,
    landed: Annotated[
        bool, typer.Option("--landed", help="Use committed, unreviewed claims, even if a stage is open.")
    ] = False,
    limit: Annotated[
        int, typer.Option("--limit", "-n", min=1, metavar="N", help="How many claims to put in the prompt.")
    ] = 100,
    as_json: AsJson = False,
) -> None:
    """Print a prompt that asks a second agent to review claims, or record its verdicts.

    If no stage is open, it covers the claims that were committed without review.

    Example: brain dream review
    Example: brain dream review --verdicts verdicts.json
    """
    from brain.text.decoding import decode
    from dream import landing, own_agent
    from dream.review import audit
    from dream.review.cases import request_for
    from dream.review.verdicts import parse_verdicts

    with open_for_stage(ctx) as (git, progress, caller):
        stage = None if landed else own_agent.stage_in_use(git)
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
        answers = parse_verdicts(
            decode(sys.stdin.buffer.read() if str(verdicts) == "-" else verdicts.read_bytes())
        )
        if stage:
            stage.verdicts().record(answers)
        commit = None if stage else audit.apply(git, answers, progress)
    failed = [verdict for verdict in answers if not verdict.passed]
    lines = [
        f"Took {counted(len(answers), 'verdict')}; {len(failed)} against.",
        *(f"{verdict.id}: {verdict.reason}" for verdict in failed),
    ]
    show({"passed": len(answers) - len(failed), "failed": failed, "commit": commit}, as_json, lines)


def _next_steps(count: int, landed: bool) -> list[str]:
    command = "brain dream review" + " --landed" * landed
    return [
        "",
        f"That is a prompt for a second model, about {counted(count, 'claim')}. To have it judged:",
        f"  1. {command} > prompt.txt",
        "  2. Give prompt.txt to a model or agent that did not write the claims; save its answer.",
        f"  3. {command} --verdicts ANSWER-FILE",
    ]


@app.command(rich_help_panel=PANEL)
def commit(
    ctx: typer.Context,
    partial: Annotated[
        bool, typer.Option("--partial", help="Leave out what fails the checks, and commit the rest.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Commit the stage to the memory. If it fails the checks, the stage stays open.

    Example: brain dream commit --partial
    """
    from dream import own_agent

    with open_for_stage(ctx) as (git, progress, caller):
        result = own_agent.commit(git, progress, partial=partial, caller=caller)
    show_result(result, as_json)


@app.command(rich_help_panel=PANEL)
def abort(ctx: typer.Context, as_json: AsJson = False) -> None:
    """Discard the open stage, and any left by an interrupted run. Their sessions keep waiting.

    Example: brain dream abort
    """
    from dream import own_agent

    with open_for_stage(ctx) as (git, _, _):
        count = own_agent.abort(git)
    show(Report(), as_json, ["Discarded the stage." if count else "No Dream is under way."])


def _read_input(file: Path | None) -> bytes:
    if file and str(file) != "-":
        return file.read_bytes()
    return b"" if sys.stdin.isatty() else sys.stdin.buffer.read()


def _parse_items(text: str) -> Iterator[Any]:
    """Parse a JSON list, or a series of JSON objects."""
    decoder, position = json.JSONDecoder(), 0
    while (gap := _SEPARATOR.match(text, position)) and gap.end() < len(text):
        try:
            value, position = decoder.raw_decode(text, gap.end())
            json.dumps(value, ensure_ascii=False).encode()
        except (ValueError, RecursionError) as error:
            raise UsageError(f"The input is not JSON, so nothing was written: {error}.") from None
        yield from value if isinstance(value, list) else [value]


def _add_write_command(name: str, field: str, purpose: str, example: str) -> None:
    def command(
        ctx: typer.Context,
        file: Annotated[
            Path | None,
            typer.Argument(metavar="[FILE]", help="One JSON object per line. Default: standard input."),
        ] = None,
        as_json: AsJson = False,
    ) -> None:
        from brain.text.decoding import decode
        from dream import own_agent
        from dream.agent.write_args import Writes
        from sandbox.agent.schemas import parse_as

        with open_for_stage(ctx) as (git, _, _):
            if not (items := list(_parse_items(decode(_read_input(file))))):
                raise UsageError(f"Give one JSON object per line, in a file or on standard input: {example}")
            report, refused = own_agent.write(git, parse_as(Writes, {field: items}))
        lines = report.split("\n")[1:]
        show({"ok": not refused, "refused": refused, "results": lines}, as_json, lines)
        raise typer.Exit(1 if refused else 0)

    text = f"{purpose}, in the open stage.\n\nAn item: {example}\n\nExample: brain dream {name} items.json"
    app.command(name, help=text, rich_help_panel=PANEL)(command)


for _name, _parts in _WRITE_COMMANDS.items():
    _add_write_command(_name, *_parts)


@contextlib.contextmanager
def open_for_stage(ctx: typer.Context) -> Iterator[tuple[Git, Progress, Audience | None]]:
    """Yield the repository, a progress bar and the calling agent's audience, which is None for a person.

    Raises if the caller may not see the open stage.
    """
    from dream import own_agent

    with open_workspace(ctx) as workspace, Git(workspace.root) as git, progress_bar() as progress:
        caller, stage = workspace.audience, own_agent.current_stage(git)
        if not (stage and Path.cwd().resolve().is_relative_to(stage.folder.resolve())):
            own_agent.require_access(git, caller)
        elif caller:
            # An agent that has moved into the stage works for the stage's project.
            caller = stage.audience
        yield git, progress, caller


def show_result(result: DreamResult, as_json: bool) -> None:
    warn(*(f"warning: {warning}" for warning in result.warnings))
    warn(*(f"left out: {finding}" for finding in result.left_out))
    warn(
        *(f"set aside: {item.session}: {item.reason} `--retry` tries it again." for item in result.set_aside)
    )
    if result.stopped:
        warn(f"brain: stopped: {result.stopped} The next run continues from here.")
    ok = not (result.stopped or result.set_aside)
    show({"ok": ok, "findings": (), **asdict(result)}, as_json, _dream_lines(result))


def _dream_lines(result: DreamResult) -> Iterator[str]:
    if result.imported:
        yield f"Imported {counted(result.imported, 'new or grown session')} from your sources."
    if result.diff:
        yield result.diff
    if result.commit or result.diff:
        claims = f"{counted(result.added, 'new claim')}, {result.closed:,} closed"
        verb = "Dreamt" if result.commit else "Would dream"
        yield f"{verb} {counted(result.sessions, 'session')}: {claims}, {counted(len(result.pages), 'page')}."
    else:
        yield "Nothing changed."
    yield from news_lines(result)
    if result.steps:
        yield f"Spent {result.tokens:,} tokens in {counted(result.steps, 'step')}. Trace: {result.trace}"
    if result.commit:
        yield "The wiki starts at knowledge/index.md. `brain undo` reverts the last commit."
    if result.waiting and not result.diff:
        yield f"{counted(result.waiting, 'session')} still waiting."
