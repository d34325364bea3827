"""Commands that change claims: `remember`, `retract`, `pin`, `promote`, `undo` and `forget`."""

import contextlib
import os
import shlex
import sys
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Annotated

import typer

from brain.cli import completion
from brain.cli.output import AsJson, effect_lines, show, warn
from brain.cli.workspace import agent_view, open_workspace, shell_agent_name
from brain.errors import BrainError, NotFoundError, UsageError
from brain.formatting import claim_line
from brain.operations import Operations
from brain.ops.workspace import Workspace
from brain.progress import silent
from brain.results import Forgotten, Passage, Remembered
from brain.text.words import clip, counted

app = typer.Typer()

_ITEMS_SHOWN = 30
_EXCERPT_WIDTH = 140


@app.command()
def remember(
    ctx: typer.Context,
    text: Annotated[str, typer.Argument(help="One statement, stored word for word.")],
    subject: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The page to put it on, created if needed.",
            autocompletion=completion.page_names,
        ),
    ] = None,
    fact: Annotated[
        list[str] | None, typer.Option(metavar="FACT", help="A fact that it states. Repeatable.")
    ] = None,
    when: Annotated[
        str | None, typer.Option(metavar="FACT", help="It is true only while this fact is.")
    ] = None,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="When it became true. Default: now.")
    ] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="When it stops being true.")] = None,
    conf: Annotated[
        float | None, typer.Option("--conf", "--confidence", metavar="0..1", help="How sure you are.")
    ] = None,
    agent: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Record it as said by this agent. Automatic in its shell."),
    ] = None,
    project: Annotated[
        str | None, typer.Option(metavar="NAME", help="The project it is for. Default: this folder's.")
    ] = None,
    all_projects: Annotated[
        bool, typer.Option("--all-projects", help="Show it to agents in all projects.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Add a claim in your own words.

    Only --fact supersedes an older claim at once: a new value of a `#single` relation, such as lives_in or
    works_at, closes the old one. Without --fact, the old claim stays current until a Dream notices the
    change, or you run `brain retract ID --ended`.

    Example: brain remember "I take my tea without sugar."
    Example: brain remember "I moved to Munich" --fact "lives_in(owner, munich)"
    Example: brain remember "I joined Northwind" --fact "works_at(owner, northwind)" --since 2026-06
    """
    agent = shell_agent_name() if agent is None else agent
    with open_workspace(ctx) as workspace:
        _require_writable_for_agent(workspace)
        view = agent_view(workspace, None, is_agent=agent is not None) if project is None else workspace
        result = Operations(view).remember(
            text,
            subject=subject,
            facts=fact or (),
            when=when,
            since=since,
            until=until,
            confidence=conf,
            agent=agent,
            project=project,
            all_projects=all_projects,
        )
        effects = effect_lines(workspace, result.closed, result.reopened)
        show(result, as_json, chain(_remembered_lines(result), effects))


def _require_writable_for_agent(workspace: Workspace) -> None:
    """A host's sandbox cannot write to the memory, and `connect` lets no write out of it."""
    if shell_agent_name() and not os.access(workspace.root, os.W_OK):
        raise BrainError(
            "Nothing was stored: this shell cannot write to the memory. Call Brain's MCP tool `remember`."
        )


def _remembered_lines(result: Remembered) -> Iterator[str]:
    closed = "" if result.status == "current" else f" It is closed for now, as {result.status}."
    yield f"Remembered {result.id} in {', '.join(result.files)}.{closed}"
    if not result.everywhere:
        where = f"in {result.project}" if result.project else "outside any project"
        yield f"Agents see it only {where}. For all projects: brain promote {result.id}"
    if result.redacted:
        yield f"A secret in it was redacted, and is not stored. `brain why {result.id}` shows the result."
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
        str | None, typer.Option(metavar="ID", help="Retract everything based on this session.")
    ] = None,
    ended: Annotated[bool, typer.Option("--ended", help="It was true, and no longer is.")] = False,
    at: Annotated[str | None, typer.Option(metavar="TIME", help="When it ended, if not now.")] = None,
    as_json: AsJson = False,
) -> None:
    """Mark a claim as wrong or ended, and close everything that was concluded from it.

    The text stays, struck through. To remove it, use `brain forget`.

    Example: brain retract p9d3w1za8r
    Example: brain retract "works_at(nadia, acme)" --ended
    """
    with open_workspace(ctx) as workspace:
        result = Operations(workspace).retract(target, session=session, ended=ended, at=at)
        lines = effect_lines(workspace, result.closed, result.reopened, result.survived)
        show(result, as_json, lines if result.closed or result.survived else ["No claim was affected."])


@app.command()
def outdated(
    ctx: typer.Context,
    holds: Annotated[
        list[str] | None,
        typer.Option(metavar="CLAIM", help="Say that this claim still holds, and unmark it for good."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Check claims against each project's main branch, and list those whose files or names are gone.

    Example: brain outdated
    Example: brain outdated --holds p9d3w1za8r
    """
    with open_workspace(ctx) as workspace:
        if holds:
            confirmed = Operations(workspace).confirm(*holds)
            show(confirmed, as_json, [f"Not outdated: {', '.join(confirmed.claims)}."])
            return
        result = Operations(workspace).check_code()
    lines = [
        *map(claim_line, result.outdated),
        *(f"{claim}  is no longer outdated: its code is back." for claim in result.cleared),
        *(f"Not checked: {project}." for project in result.unchecked),
        f"Checked {counted(len(result.checked), 'project')}; {len(result.outdated):,} outdated.",
    ]
    if result.outdated:
        lines.append("A Dream with a model updates them. If one is still true: brain outdated --holds ID")
    show(result, as_json, lines)


@app.command()
def pin(
    ctx: typer.Context,
    claims: Annotated[list[str], typer.Argument(metavar="CLAIM...", help="Ids from `brain claims`.")],
    undo: Annotated[bool, typer.Option("--undo", help="Unpin them.")] = False,
    as_json: AsJson = False,
) -> None:
    """Put claims first in the text that agents get at the start of a conversation.

    Example: brain pin p9d3w1za8r
    """
    with open_workspace(ctx) as workspace:
        result = Operations(workspace).pin(*claims, undo=undo)
    show(result, as_json, [f"{'Pinned' if result.pinned else 'Not pinned'}: {', '.join(result.claims)}."])


@app.command()
def promote(
    ctx: typer.Context,
    claims: Annotated[list[str], typer.Argument(metavar="CLAIM...", help="Ids from `brain claims`.")],
    undo: Annotated[bool, typer.Option("--undo", help="Limit them to their own project again.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show claims to agents in all projects. The sessions that they cite are not shared.

    Example: brain promote p9d3w1za8r
    """
    with open_workspace(ctx) as workspace:
        result = Operations(workspace).promote(*claims, undo=undo)
    state = "Shared with all projects" if result.promoted else "Not promoted"
    show(result, as_json, [f"{state}: {', '.join(result.claims)}."])


@app.command()
def undo(
    ctx: typer.Context,
    commit: Annotated[
        str | None, typer.Argument(help="Default: the newest write not yet undone, except a hook's.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Revert a write with a new commit. Later changes are kept.

    Example: brain undo
    """
    with open_workspace(ctx) as workspace:
        result = Operations(workspace).undo(commit)
        done = "Undid" if result.commit else "Nothing was left to undo of"
        head = f"{done} {result.undone[:10]}: {result.subject}"
        show(result, as_json, chain([head], effect_lines(workspace, result.closed, result.reopened)))


@app.command()
def forget(
    ctx: typer.Context,
    claim: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="A claim, and the text it quotes.")
    ] = None,
    session: Annotated[str | None, typer.Option(metavar="ID", help="A session.")] = None,
    project: Annotated[str | None, typer.Option(metavar="NAME", help="Every session of a project.")] = None,
    text: Annotated[
        str | None,
        typer.Option(
            metavar="PHRASE", help="A phrase. `-` reads it from stdin, to keep it out of shell history."
        ),
    ] = None,
    purge: Annotated[
        bool,
        typer.Option("--purge", help="Also erase it from Git history. Alone, it purges earlier forgets."),
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask for confirmation.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would be removed.")] = False,
    as_json: AsJson = False,
) -> None:
    """Permanently remove a claim, session, project or phrase, and keep it out. It cannot be undone.

    Example: brain forget --text - --purge
    """
    phrase = _read_phrase() if text == "-" else text

    def confirm(plan: Forgotten) -> bool:
        warn(*_forget_lines(plan, purge))
        if not (sys.stdin and sys.stdin.isatty()):
            raise BrainError("Nothing was forgotten: there is no terminal to ask on. To go ahead, add --yes.")
        if not typer.confirm("This cannot be undone. Forget it?", err=True):
            raise BrainError("Nothing was forgotten.")
        return True

    asks = not (yes or dry_run)
    with (
        open_workspace(ctx, silent if asks else None) as workspace,
        _suggest_similar_ids(workspace, claim, session),
    ):
        result = Operations(workspace).forget(
            claim,
            session=session,
            project=project,
            text=phrase,
            purge=purge,
            dry_run=dry_run,
            confirm=confirm if asks else None,
        )
    show(result, as_json, _forget_lines(result, purge))


@contextlib.contextmanager
def _suggest_similar_ids(workspace: Workspace, claim: str | None, session: str | None) -> Iterator[None]:
    from brain.ops.suggestions import claim_hint, session_hint

    try:
        yield
    except NotFoundError as error:
        if not (claim or session):
            raise
        with workspace.tree() as tree:
            hint = claim_hint(tree, claim) if claim else session_hint(tree, session or "")
        raise NotFoundError(f"{error}{hint}") from None


def _read_phrase() -> str:
    if sys.stdin is None:
        raise UsageError("Standard input is closed. Give the phrase itself to --text.")
    if sys.stdin.isatty():
        return str(typer.prompt("Phrase", err=True))
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(
            "The phrase on standard input is not UTF-8. Convert it, or give it to --text."
        ) from None


def _forget_lines(result: Forgotten, purge: bool) -> Iterator[str]:
    """A plan lists what would be removed. A result only counts it, so the text is not printed again."""
    if not result.done:
        yield from _list_lines("Your own lines that lose the phrase", result.own_lines, everything=True)
        yield from _list_lines("Sessions to remove", result.sessions)
        yield from _list_lines("Claims to remove", result.removed)
        yield from _list_lines("Files to remove or rename", result.deleted)
        yield from _list_lines("Files to change", result.changed)
    yield from _list_lines("Claims closed because they depended on it", result.closed)
    yield from _list_lines("Current again", result.reopened)
    yield from _list_lines("Kept, on independent evidence", result.kept, everything=True)
    counts = (
        (len(result.sessions), "session", None),
        (len(result.removed), "claim", None),
        (result.turns, "turn's text", "turns' text"),
        (len(result.own_lines), "line of your own", "lines of your own"),
    )
    if summary := ", ".join(counted(*count) for count in counts if count[0]):
        yield f"{'Forgot' if result.done else 'Would forget'}: {summary}."
    elif not purge:
        yield "No session, claim or line of the memory holds it. It will be kept out of later writes."
    if purge:
        yield f"Git's history {'was' if result.done else 'would be'} rewritten, so commits have new ids."
    yield from result.limits


def _list_lines(heading: str, items: Sequence[Passage | str], *, everything: bool = False) -> Iterator[str]:
    if items:
        yield f"{heading}:"
    for item in items if everything else items[:_ITEMS_SHOWN]:
        yield (
            f"  {item}"
            if isinstance(item, str)
            else f"  {item.id or item.file}  {clip(item.text, _EXCERPT_WIDTH)}"
        )
    if len(items) > _ITEMS_SHOWN and not everything:
        yield f"  and {len(items) - _ITEMS_SHOWN:,} more; --dry-run --json lists all"
