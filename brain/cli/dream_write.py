"""The commands with which an agent writes to the open stage. Each takes many items, as JSON."""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from brain.cli.dream_report import staging
from brain.cli.dream_stage import PANEL
from brain.cli.output import AsJson, show
from brain.errors import UsageError

app = typer.Typer()

_BETWEEN = re.compile(r"[\s,]*")
_COMMANDS = {
    "summarise": (
        "summaries",
        "Give sessions their summaries",
        '{"session": "3a7821", "title": "Fixed the cart"}',
    ),
    "page": ("pages", "Make pages, or give them aliases", '{"title": "Shop", "type": "project"}'),
    "add": (
        "claims",
        "Add claims",
        '{"page": "Shop", "text": "…", "evidence": [{"session": "3a7821", "quote": "…"}]}',
    ),
    "cite": (
        "revise",
        "Give claims further evidence",
        '{"id": "p9d3w1za8r", "evidence": [{"session": "3a7821", "quote": "…"}]}',
    ),
    "reword": ("revise", "Give claims new words", '{"id": "p9d3w1za8r", "text": "…"}'),
    "close": (
        "close",
        "Close claims, each with its successor",
        '{"id": "p9d3w1za8r", "reason": "ended", "by": "7sf37sdyc7"}',
    ),
    "move": ("move", "Move claims to another page or section", '{"id": "p9d3w1za8r", "page": "Testing"}'),
}


def _input(file: Path | None) -> bytes:
    if file and str(file) != "-":
        return file.read_bytes()
    return b"" if sys.stdin.isatty() else sys.stdin.buffer.read()


def _items(text: str) -> Iterator[Any]:
    """From a JSON list, or from objects one after another."""
    decoder, position = json.JSONDecoder(), 0
    while (gap := _BETWEEN.match(text, position)) and gap.end() < len(text):
        try:
            value, position = decoder.raw_decode(text, gap.end())
            json.dumps(value, ensure_ascii=False).encode()
        except (ValueError, RecursionError) as error:
            raise UsageError(f"The input is not JSON, so nothing was written: {error}.") from None
        yield from value if isinstance(value, list) else [value]


def _register(name: str, field: str, purpose: str, example: str) -> None:
    def command(
        ctx: typer.Context,
        file: Annotated[
            Path | None,
            typer.Argument(metavar="[FILE]", help="JSON objects, one a line. Default: standard input."),
        ] = None,
        as_json: AsJson = False,
    ) -> None:
        from brain.text.decoding import decode
        from dream import own_agent
        from dream.agent.write_args import Writes
        from sandbox.agent.schemas import bind

        with staging(ctx) as (git, _, _):
            if not (items := list(_items(decode(_input(file))))):
                raise UsageError(f"Give one JSON object a line, in a file or on standard input: {example}")
            report, refused = own_agent.write(git, Writes(**bind(Writes, {field: items})))
        lines = report.split("\n")[1:]
        show({"ok": not refused, "refused": refused, "results": lines}, as_json, lines)
        raise typer.Exit(1 if refused else 0)

    text = f"{purpose}, in the open stage.\n\nAn item: {example}\n\nExample: brain dream {name} items.json"
    app.command(name, help=text, rich_help_panel=PANEL)(command)


for _name, _parts in _COMMANDS.items():
    _register(_name, *_parts)
