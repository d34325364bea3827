"""Running `brain search` without Typer, which takes several times as long to load as a search takes.

Only a plainly well-formed command line is taken here. Help, mistakes and all else are left to Typer.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from brain.cli.locating import open_named
from brain.cli.output import show, warn
from brain.hits import Hit
from brain.text.words import excerpt

_EXCERPT_CHARACTERS = 240
_FLAGS = {"--json": "as_json", "--per-session": "per_session"}
_VALUES = {"--in": "area"} | {
    f"--{name}": name for name in ("limit", "mode", "since", "until", "project", "speaker", "now")
}


def run_quickly(arguments: Sequence[str]) -> bool:
    if given := parse(arguments):
        run(**given)
    return bool(given)


def parse(arguments: Sequence[str]) -> dict[str, Any] | None:
    """The arguments for `run`, or None if this is no plain search."""
    given: dict[str, Any] = {"memory": None}
    rest = iter(arguments)
    command = next(rest, "")
    if command.partition("=")[0] == "--memory":
        given["memory"], command = _value(command, rest), next(rest, "")
    if command != "search" or given["memory"] == "":
        return None
    words = []
    for argument in rest:
        if argument in _FLAGS:
            given[_FLAGS[argument]] = True
        elif name := _VALUES.get(argument.partition("=")[0]):
            given[name] = _value(argument, rest)
        elif argument.startswith("-"):
            return None
        else:
            words.append(argument)
    limit = given.get("limit", "10")
    if not words or "" in given.values() or not re.fullmatch("[1-9][0-9]{0,8}", limit):
        return None
    return given | {"query": " ".join(words), "limit": int(limit)}


def _value(option: str, rest: Iterator[str]) -> str:
    return option.partition("=")[2] if "=" in option else next(rest, "")


def run(memory: Any, query: str, *, as_json: bool = False, **options: Any) -> None:
    """Search the memory that was named, if any was, and print the hits."""
    # Every command loads this module, and only a search needs tantivy.
    from brain.memory import handles_of
    from brain.ops.searching import search
    from brain.search.request import Request

    with open_named(memory) as opened:
        hits, remarks = search(handles_of(opened).searcher, Request(query, **options))
    if not hits and not as_json:
        warn("Nothing matches.")
    warn(*remarks)
    show(hits, as_json, _hit_lines(hits, query))


def _hit_lines(hits: list[Hit], query: str) -> Iterator[str]:
    for hit in hits:
        mark = f"c:{hit.claim}" if hit.claim else hit.turn and f"t{hit.turn}"
        closed = f"closed: {hit.status}" if hit.status not in (None, "current") else None
        about = " · ".join(part for part in (mark, hit.speaker, hit.date, closed) if part)
        yield f"{hit.path}:{hit.line}  {about}"
        yield f"    {excerpt(hit.text, query, _EXCERPT_CHARACTERS)}"
