"""Running `brain search` and `brain context` without Typer, which takes longer to load than they take.

Only a plainly well-formed command line is taken here. Help, mistakes and all else are left to Typer.
"""

import gc
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any

from brain.cli.locating import hint_at_others, narrowed, open_named, scoped
from brain.cli.output import show, warn
from brain.hits import Hit
from brain.text.words import excerpt

_EXCERPT_CHARACTERS = 240
_OBJECTS_BETWEEN_COLLECTIONS = 200_000
_COMMON_FLAGS = {"--json": "as_json", "--all-projects": "all_projects"}
_FLAGS = {"search": _COMMON_FLAGS | {"--per-session": "per_session"}, "context": _COMMON_FLAGS}
_VALUES = {
    "search": {"--in": "area", "-n": "limit"}
    | {f"--{name}": name for name in ("limit", "mode", "since", "until", "project", "speaker", "now")},
    "context": {f"--{name}": name for name in ("budget", "mode", "now", "project")},
}
_NUMBERS = ("limit", "budget")


def run_quickly(arguments: Sequence[str]) -> bool:
    if not (parsed := parse(arguments)):
        return False
    # Loading modules makes many objects and little garbage; numpy's threads would start and never be used.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    command, given = parsed
    (run if command == "search" else run_context)(**given)
    return True


def parse(arguments: Sequence[str]) -> tuple[str, dict[str, Any]] | None:
    """The command and the arguments of its function, or None if the line is not plain."""
    given: dict[str, Any] = {"memory": None}
    rest = iter(arguments)
    command = next(rest, "")
    if command.partition("=")[0] == "--memory":
        given["memory"], command = _value(command, rest), next(rest, "")
    if command not in _FLAGS:
        return None
    words = []
    for argument in rest:
        if argument in _FLAGS[command]:
            given[_FLAGS[command][argument]] = True
        elif name := _VALUES[command].get(argument.partition("=")[0] if argument[:2] == "--" else argument):
            given[name] = _value(argument, rest)
        elif argument.startswith("-"):
            return None
        else:
            words.append(argument)
    numbers = {name: given[name] for name in _NUMBERS if name in given}
    if not words or "" in given.values():
        return None
    if not all(re.fullmatch("[1-9][0-9]{0,8}", text) for text in numbers.values()):
        return None
    return command, given | {"query": " ".join(words)} | {name: int(text) for name, text in numbers.items()}


def _value(option: str, rest: Iterator[str]) -> str:
    return option.partition("=")[2] if "=" in option else next(rest, "")


def run(
    memory: Any, query: str, *, as_json: bool = False, all_projects: bool = False, **options: Any
) -> None:
    """Search the memory that was named, if any was, and print the hits."""
    # Every command loads this module, and only a search needs tantivy.
    from brain.memory import handles_of
    from brain.ops.searching import resolved, search
    from brain.search.request import Request

    with open_named(memory) as opened:
        given = narrowed(opened, None, all_projects)
        handles, request = handles_of(given), Request(query, **options)
        hits, notices = search(handles, request)
        remarks = notices
        if not handles.audience:
            remarks = notices or handles.searcher.remarks_on(resolved(handles, request), hits)
        elif request.project is None:
            hint_at_others(given, query)
    if not (hits or notices or as_json):
        warn("Nothing matches.")
    warn(*remarks)
    show(hits, as_json, _hit_lines(hits, query))


def run_context(
    memory: Any,
    query: str | None,
    *,
    as_json: bool = False,
    project: str | None = None,
    all_projects: bool = False,
    **options: Any,
) -> None:
    with open_named(memory) as opened:
        given = scoped(opened, project, all_projects)
        result = given.context(query, **options)
        hint_at_others(given, query)
    show(result, as_json, [result.text])


def _hit_lines(hits: list[Hit], query: str) -> Iterator[str]:
    for hit in hits:
        mark = f"c:{hit.claim}" if hit.claim else hit.turn and f"t{hit.turn}"
        closed = f"closed: {hit.status}" if hit.status not in (None, "current") else None
        about = " · ".join(part for part in (mark, hit.speaker, hit.date, hit.project, closed) if part)
        yield f"{hit.path}:{hit.line}  {about}"
        yield f"    {excerpt(hit.text, query, _EXCERPT_CHARACTERS)}"
