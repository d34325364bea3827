"""`brain demo`."""

import re
import shlex
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from brain.cli.output import AsJson, progress_bar, show
from brain.text.words import clip, counted

if TYPE_CHECKING:
    from dream.demo.tour import Tour

app = typer.Typer(add_completion=False)

_UNRENDERED = re.compile(r"\A---\n.*?\n---\n| ?<!--.*?-->|^\[cite:\d+\]: [^\n]*", re.DOTALL | re.MULTILINE)
_NEXT = ("search Kyoto", 'ask "what am I allergic to?"', "diff", "undo")
_HIT_CHARACTERS = 100


@app.command()
def demo(
    folder: Annotated[
        Path | None, typer.Argument(metavar="DIR", help="Default: a new temporary folder.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Dream a small invented history, and tour the wiki that it gives.

    Example: brain demo
    """
    from dream.demo.tour import run_demo

    with progress_bar() as progress:
        tour = run_demo(folder or Path(tempfile.mkdtemp(prefix="brain-demo-")), progress)
    show(tour, as_json, _lines(tour))


def _lines(tour: "Tour") -> Iterator[str]:
    from dream.demo.tour import OWNER

    status, traced = tour.status, tour.traced
    made = f"{counted(status.pages, 'page')} and {counted(status.claims, 'claim')}"
    yield tour.notice
    findings = counted(tour.findings, "finding")
    yield f"Dream turned {counted(status.sessions, 'session')} into {made}; lint has {findings}."
    yield from _stop(
        "1. The index tells what is there: knowledge/index.md",
        _rendered(tour.index.partition("\n## Notes")[0]),
    )
    yield from _stop(f"2. A page is made of cited claims: {tour.page}", _rendered(tour.page_text))
    cited = f"{traced.citation.path}#t{traced.citation.turn}"
    yield from _stop(
        f"3. An answer cites the turn where it was said: {tour.question}",
        (f"Answer: {traced.claim.text}", f"Cites:  {cited}", f"Turn:   {traced.turn_text}"),
    )
    hits = (
        line
        for hit in tour.hits
        for line in (f"{hit.path}:{hit.line}", f"  {clip(hit.text, _HIT_CHARACTERS)}")
    )
    yield from _stop(f"4. Search finds turns and claims: {tour.query}", hits)
    gone = tour.retraction
    yield from _stop(
        f"5. Retract what was wrong, and what rested on it goes too: {gone.page}",
        (
            f'$ brain remember "{gone.dependent}" --subject {OWNER} --when "{gone.fact}"',
            *_rendered("\n".join(gone.before)),
            f'$ brain retract "{gone.fact}"',
            *_rendered("\n".join(gone.after)),
        ),
    )
    yield from _stop(
        "6. Every change is a Git commit", (f"{each.commit[:10]}  {each.subject}" for each in tour.log)
    )
    yield from _stop("For a memory of your own:", ("brain init", "brain import --discover", "brain dream"))
    brain = f"brain --memory {shlex.quote(tour.path)}"
    yield from _stop(
        f"This one is in {tour.path}. Open it in any editor, or try:", (f"{brain} {each}" for each in _NEXT)
    )
    yield from _stop("To see it in your browser:", (f"{brain} view",))


def _stop(heading: str, lines: Iterable[str]) -> Iterator[str]:
    yield from ("", heading, *(f"    {line}" for line in lines))


def _rendered(text: str) -> list[str]:
    """A file less what a Markdown viewer hides."""
    return [line for line in _UNRENDERED.sub("", text).splitlines() if line.strip()]
