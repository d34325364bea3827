"""Commands that change the memory."""

import shlex
from collections.abc import Iterator
from itertools import chain
from typing import Annotated

import typer

from brain.cli import offering
from brain.cli.claim_lines import effect_lines
from brain.cli.locating import open_workspace, scoped, shells_agent
from brain.cli.output import AsJson, show
from brain.operations import Operations
from brain.results import Remembered

app = typer.Typer()


@app.command()
def remember(
    ctx: typer.Context,
    text: Annotated[str, typer.Argument(help="One statement, kept word for word.")],
    subject: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="The page to put it on, made if need be.", autocompletion=offering.page_names
        ),
    ] = None,
    fact: Annotated[
        list[str] | None, typer.Option(metavar="FACT", help="A fact that it states. Repeatable.")
    ] = None,
    when: Annotated[str | None, typer.Option(metavar="FACT", help="It stands only while this holds.")] = None,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="When it became true. Default: now.")
    ] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="When it stops being true.")] = None,
    conf: Annotated[
        float | None, typer.Option("--conf", "--confidence", metavar="0..1", help="How sure you are.")
    ] = None,
    agent: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Record it as this agent's word, as it is in an agent's shell."),
    ] = None,
    project: Annotated[
        str | None, typer.Option(metavar="NAME", help="The project it is for. Default: this folder's.")
    ] = None,
    all_projects: Annotated[
        bool, typer.Option("--all-projects", help="Give it to agents everywhere.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Add a claim in your own words.

    Only --fact supersedes an older claim at once: a new value of a `#single` relation, such as lives_in or
    works_at, closes the old one. With words alone, the old claim stands until a Dream sees the change, or
    you run `brain retract ID --ended`.

    Example: brain remember "I take my tea without sugar."
    Example: brain remember "I moved to Munich" --fact "lives_in(owner, munich)"
    Example: brain remember "I joined Northwind" --fact "works_at(owner, northwind)" --since 2026-06
    """
    agent = shells_agent() if agent is None else agent
    with open_workspace(ctx) as workspace:
        result = Operations(scoped(workspace, project, is_agent=agent is not None)).remember(
            text,
            subject=subject,
            facts=fact or (),
            when=when,
            since=since,
            until=until,
            confidence=conf,
            agent=agent,
            all_projects=all_projects,
        )
        effects = effect_lines(workspace, result.closed, result.reopened)
        show(result, as_json, chain(_remembered_lines(result), effects))


def _remembered_lines(result: Remembered) -> Iterator[str]:
    closed = "" if result.status == "current" else f" It is closed for now, as {result.status}."
    yield f"Remembered {result.id} in {', '.join(result.files)}.{closed}"
    if not result.everywhere:
        where = f"in {result.project}" if result.project else "outside any project"
        yield f"Agents are given it only {where}. For all projects: brain promote {result.id}"
    if result.redacted:
        yield f"A secret in it was redacted, and is not stored. `brain why {result.id}` shows what is."
    if result.new_page:
        yield "That page is new."
        for page in result.similar_pages:
            yield f"If you meant {page}: {shlex.join(('brain', 'page', 'merge', result.new_page, page))}"


@app.command()
def retract(
    ctx: typer.Context,
    target: Annotated[
        str | None, typer.Argument(metavar="ID-or-FACT", help="A claim, or a fact that claims state.")
    ] = None,
    session: Annotated[
        str | None, typer.Option(metavar="ID", help="Everything that rests on this session.")
    ] = None,
    ended: Annotated[bool, typer.Option("--ended", help="It was true, and no longer is.")] = False,
    at: Annotated[str | None, typer.Option(metavar="TIME", help="When it ended, if not now.")] = None,
    as_json: AsJson = False,
) -> None:
    """Close what was wrong, and with it everything that was concluded from it.

    The words stay, struck through. `brain forget` removes them.

    Example: brain retract p9d3w1za8r
    Example: brain retract "works_at(nadia, acme)" --ended
    """
    with open_workspace(ctx) as workspace:
        result = Operations(workspace).retract(target, session=session, ended=ended, at=at)
        lines = effect_lines(workspace, result.closed, result.reopened, result.survived)
        show(result, as_json, lines if result.closed or result.survived else ["No claim was affected."])


@app.command()
def promote(
    ctx: typer.Context,
    claims: Annotated[list[str], typer.Argument(metavar="CLAIM...", help="Ids from `brain claims`.")],
    undo: Annotated[bool, typer.Option("--undo", help="Take their promotion back.")] = False,
    as_json: AsJson = False,
) -> None:
    """Give claims to agents in all projects. The conversations that they cite stay in their own.

    Example: brain promote p9d3w1za8r
    """
    with open_workspace(ctx) as workspace:
        result = Operations(workspace).promote(*claims, undo=undo)
    state = "Given to all projects" if result.promoted else "Not promoted"
    show(result, as_json, [f"{state}: {', '.join(result.claims)}."])


@app.command()
def undo(
    ctx: typer.Context,
    commit: Annotated[str | None, typer.Argument(help="Default: the newest write not yet undone.")] = None,
    as_json: AsJson = False,
) -> None:
    """Take back a write, in a new commit. Later changes are kept.

    Example: brain undo
    """
    with open_workspace(ctx) as workspace:
        result = Operations(workspace).undo(commit)
        done = "Undid" if result.commit else "Nothing was left to undo of"
        head = f"{done} {result.undone[:10]}: {result.subject}"
        show(result, as_json, chain([head], effect_lines(workspace, result.closed, result.reopened)))
