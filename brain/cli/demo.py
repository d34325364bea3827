"""`brain demo`."""

import re
import shlex
import tempfile
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from brain.cli.output import AsJson, progress_bar, show
from brain.text.words import counted

if TYPE_CHECKING:
    from brain.demo.tour import Tour, Traced

app = typer.Typer(add_completion=False)

_UNRENDERED = re.compile(
    r"\A---\n.*?\n---\n| ?<!--.*?-->|^\[cite:\d+\]: [^\n]*| \[cite:\d+\]", re.DOTALL | re.MULTILINE
)
_LINK = re.compile(r"\[\[(?:[^\]|]*\|)?([^\]]*)\]\]")
_NEXT = (
    "sessions --file speed.py",
    'context "how do we measure Japanese reading speed?" --project captionly',
    "diff",
    "undo",
    "view",
)
_WIDTH = 100


@app.command()
def demo(
    folder: Annotated[
        Path | None, typer.Argument(metavar="DIR", help="Default: a new temporary folder.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Tour an invented history, as dreamt with no key and by a recorded model.

    Example: brain demo
    """
    from brain.demo.tour import run_demo

    with progress_bar() as progress:
        tour = run_demo(folder or Path(tempfile.mkdtemp(prefix="brain-demo-")), progress)
    show(tour, as_json, _lines(tour))


def _lines(tour: "Tour") -> Iterator[str]:
    yield textwrap.fill(tour.notice, _WIDTH)
    yield from _stop(
        "1. With no key, Dream records the work and quotes plain statements. It guesses nothing.",
        (line for path, text in tour.keyless.items() for line in (path, *_rendered(text), "")),
    )
    yield from _stop(
        "2. A model reads the same sessions, and adds what they mean. (A recording, checked just now.)",
        (tour.page, *_rendered(tour.page_text, without=tour.keyless.get(tour.page, ""))),
    )
    yield from _stop(f"3. Each claim cites the turns that it rests on. {tour.question}", _traced(tour.traced))
    yield from _stop(
        "4. Later, a decision is reversed. The model (a recording again) adds the new one:",
        _traced(tour.reversal.successor),
    )
    yield from _stop(
        "   Code then closes the old decision, and what rested on it:",
        (f"- [{claim.status}] {claim.text}" for claim in tour.reversal.closed),
    )
    yield from _stop(
        f"5. Every change is a Git commit, and lint has {counted(tour.findings, 'finding')}.",
        (f"{entry.commit[:10]}  {entry.subject}" for entry in tour.log),
    )
    yield from _stop("For a memory of your own, with or without a model:", ("brain setup",))
    brain = f"brain --memory {shlex.quote(tour.path)}"
    # These are not wrapped, so that they can be pasted.
    yield from ("", f"This one is in {tour.path}. Open it in any editor, or try:")
    yield from (f"    {brain} {command}" for command in _NEXT)


def _stop(heading: str, lines: Iterable[str]) -> Iterator[str]:
    wrapped = (
        textwrap.fill(line, _WIDTH, initial_indent=" " * 4, subsequent_indent=" " * 6, break_on_hyphens=False)
        for line in lines
    )
    yield from ("", heading, "\n".join(wrapped).rstrip())


def _traced(traced: "Traced") -> Iterator[str]:
    yield f"Claim: {traced.claim.text}"
    yield f"Cites: {traced.citation.path}#t{traced.citation.turn}"
    yield f"Turn:  {traced.turn_text}"


def _rendered(text: str, without: str = "") -> list[str]:
    """A page as a Markdown viewer shows it, less its citations and the lines of an earlier version."""
    shown = _LINK.sub(r"\1", _UNRENDERED.sub("", text)).splitlines()
    earlier = _rendered(without) if without else []
    return [line for line in shown if line.strip() and line not in earlier]
