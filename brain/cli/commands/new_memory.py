"""Commands that create a memory: `init` and `demo`."""

import re
import shlex
import tempfile
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from brain.cli.output import AsJson, progress_bar, show, warn
from brain.cli.workspace import explicit_memory
from brain.disk import absolute
from brain.errors import UsageError
from brain.memory import Memory
from brain.settings import Settings, store_setting
from brain.text.words import counted

if TYPE_CHECKING:
    from brain.demo.tour import Tour, TracedClaim

app = typer.Typer()

_HIDDEN_MARKUP = re.compile(
    r"\A---\n.*?\n---\n| ?<!--.*?-->|^\[cite:\d+\]: [^\n]*| \[cite:\d+\]", re.DOTALL | re.MULTILINE
)
_LINK = re.compile(r"\[\[(?:[^\]|]*\|)?([^\]]*)\]\]")
_COMMANDS_TO_TRY = (
    "sessions --file speed.py",
    'context "how do we measure Japanese reading speed?" --project captionly',
    "diff",
    "undo",
    "view",
)
_WIDTH = 100


@app.command()
def init(
    ctx: typer.Context,
    folder: Annotated[Path | None, typer.Argument(metavar="DIR", help="Default: ~/brain-memory.")] = None,
    owner: Annotated[str | None, typer.Option(metavar="NAME", help="Your name.")] = None,
    as_json: AsJson = False,
) -> None:
    """Create a memory in a new or empty folder.

    Example: brain init --owner "Your Name"
    Example: brain init ~/work-memory
    """
    default = Settings.load().text("memory")
    path = Memory.create(
        folder or explicit_memory(ctx) or default or Path.home() / "brain-memory", owner=owner
    ).path
    try:
        store_setting("trusted", [str(path)], append=True)
        if not default or not absolute(default).exists():
            store_setting("memory", str(path))
            default = str(path)
    except (OSError, UsageError) as error:
        warn(f"brain: could not save its path in your settings ({error}). To use it, add --memory.")
    option = "" if default and absolute(default) == path else f"--memory {shlex.quote(str(path))} "
    lines = [f"Made a memory in {path}.", f"Next: brain {option}import PATH, then brain {option}dream."]
    show({"path": str(path), "default": not option}, as_json, lines)


@app.command()
def demo(
    folder: Annotated[
        Path | None, typer.Argument(metavar="DIR", help="Default: a new temporary folder.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Build an example memory and walk through it. Needs no API key.

    Example: brain demo
    """
    from brain.demo.tour import run_demo

    with progress_bar() as progress:
        tour = run_demo(folder or Path(tempfile.mkdtemp(prefix="brain-demo-")), progress)
    show(tour, as_json, _tour_lines(tour))


def _tour_lines(tour: "Tour") -> Iterator[str]:
    yield textwrap.fill(tour.notice, _WIDTH)
    yield from _section(
        "1. With no key, Dream records the work and quotes plain statements. It guesses nothing.",
        (line for path, text in tour.keyless.items() for line in (path, *_rendered(text), "")),
    )
    yield from _section(
        "2. A model reads the same sessions, and adds what they mean. (A recording, checked just now.)",
        (tour.page, *_rendered(tour.page_text, without=tour.keyless.get(tour.page, ""))),
    )
    yield from _section(
        f"3. Each claim cites the turns that support it. {tour.question}", _trace_lines(tour.traced)
    )
    yield from _section(
        "4. Later, a decision is reversed. The model (a recording again) adds the new one:",
        _trace_lines(tour.reversal.successor),
    )
    yield from _section(
        "   Code then closes the old decision, and the claims that depended on it:",
        (f"- [{claim.status}] {claim.text}" for claim in tour.reversal.closed),
    )
    yield from _section(
        f"5. Every change is a Git commit, and lint has {counted(tour.findings, 'finding')}.",
        (f"{entry.commit[:10]}  {entry.subject}" for entry in tour.log),
    )
    yield from _section("For a memory of your own, with or without a model:", ("brain setup",))
    brain = f"brain --memory {shlex.quote(tour.path)}"
    # These are not wrapped, so that they can be pasted.
    yield from ("", f"The demo's memory is in {tour.path}. Open it in any editor, or try:")
    yield from (f"    {brain} {command}" for command in _COMMANDS_TO_TRY)


def _section(heading: str, lines: Iterable[str]) -> Iterator[str]:
    wrapped = (
        textwrap.fill(line, _WIDTH, initial_indent=" " * 4, subsequent_indent=" " * 6, break_on_hyphens=False)
        for line in lines
    )
    yield from ("", heading, "\n".join(wrapped).rstrip())


def _trace_lines(traced: "TracedClaim") -> Iterator[str]:
    yield f"Claim: {traced.claim.text}"
    yield f"Cites: {traced.citation.path}#t{traced.citation.turn}"
    yield f"Turn:  {traced.turn_text}"


def _rendered(text: str, without: str = "") -> list[str]:
    """A page's visible lines, without citations. Lines that are also in `without` are dropped."""
    shown = _LINK.sub(r"\1", _HIDDEN_MARKUP.sub("", text)).splitlines()
    earlier = _rendered(without) if without else []
    return [line for line in shown if line.strip() and line not in earlier]
