"""`brain forget`."""

import contextlib
import sys
from collections.abc import Iterator, Sequence
from typing import Annotated

import typer

from brain.cli.locating import open_workspace
from brain.cli.output import AsJson, show, warn
from brain.errors import BrainError, NotFoundError, UsageError
from brain.operations import Operations
from brain.ops.workspace import Workspace
from brain.progress import silent
from brain.results import Forgotten, Passage
from brain.text.words import clip, counted

app = typer.Typer()

_SHOWN = 30
_WIDTH = 140


@app.command()
def forget(
    ctx: typer.Context,
    claim: Annotated[str | None, typer.Argument(metavar="[ID]", help="A claim, with what it quotes.")] = None,
    session: Annotated[str | None, typer.Option(metavar="ID", help="A session.")] = None,
    project: Annotated[str | None, typer.Option(metavar="NAME", help="Every session of a project.")] = None,
    text: Annotated[
        str | None,
        typer.Option(metavar="PHRASE", help="A phrase. `-` reads it from stdin, past your shell's history."),
    ] = None,
    purge: Annotated[
        bool,
        typer.Option("--purge", help="Also rewrite Git's history. Alone: for what is already forgotten."),
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would go.")] = False,
    as_json: AsJson = False,
) -> None:
    """Remove something from the memory for good, and keep it out. It cannot be undone.

    Example: brain forget --text - --purge
    """
    phrase = _read_phrase() if text == "-" else text

    def confirm(plan: Forgotten) -> bool:
        warn(*_lines(plan, purge))
        if not (sys.stdin and sys.stdin.isatty()):
            raise BrainError("Nothing was forgotten: there is no terminal to ask on. To go ahead, add --yes.")
        if not typer.confirm("This cannot be undone. Forget it?", err=True):
            raise BrainError("Nothing was forgotten.")
        return True

    asks = not (yes or dry_run)
    with open_workspace(ctx, silent if asks else None) as workspace, _suggesting(workspace, claim, session):
        result = Operations(workspace).forget(
            claim,
            session=session,
            project=project,
            text=phrase,
            purge=purge,
            dry_run=dry_run,
            confirm=confirm if asks else None,
        )
    show(result, as_json, _lines(result, purge))


@contextlib.contextmanager
def _suggesting(workspace: Workspace, claim: str | None, session: str | None) -> Iterator[None]:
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


def _lines(result: Forgotten, purge: bool) -> Iterator[str]:
    """Once it is done, what went is only counted: the text should not be left on the screen again."""
    if not result.done:
        yield from _listed("Your own lines that lose the phrase", result.own_lines, everything=True)
        yield from _listed("Sessions that go", result.sessions)
        yield from _listed("Claims that go", result.removed)
        yield from _listed("Files that go or are renamed", result.deleted)
        yield from _listed("Files that change", result.changed)
    yield from _listed("Closed, as it depended on it", result.closed)
    yield from _listed("Current again", result.reopened)
    yield from _listed("Kept, on independent evidence", result.kept, everything=True)
    counts = (
        (len(result.sessions), "session", None),
        (len(result.removed), "claim", None),
        (result.turns, "turn's text", "turns' text"),
        (len(result.own_lines), "line of your own", "lines of your own"),
    )
    if what := ", ".join(counted(*each) for each in counts if each[0]):
        yield f"{'Forgot' if result.done else 'Would forget'}: {what}."
    elif not purge:
        yield "No session, claim or line of the memory holds it. What is forgotten stays out of later writes."
    if purge:
        yield f"Git's history {'was' if result.done else 'would be'} rewritten, so commits have new ids."
    yield from result.limits


def _listed(heading: str, items: Sequence[Passage | str], *, everything: bool = False) -> Iterator[str]:
    if items:
        yield f"{heading}:"
    for item in items if everything else items[:_SHOWN]:
        yield f"  {item}" if isinstance(item, str) else f"  {item.id or item.file}  {clip(item.text, _WIDTH)}"
    if len(items) > _SHOWN and not everything:
        yield f"  and {len(items) - _SHOWN:,} more; --dry-run --json lists all"
