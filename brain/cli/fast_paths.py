"""Run hooks, plain `search` and `context`, and `sandbox init` without Typer, which is slow to import.

Apart from hooks, only simple, well-formed command lines are handled here. Help, mistakes and everything else
go to Typer, whose commands call the same `run_*` functions. Every command loads this module, so it imports
lazily.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from brain.hits import Hit
    from brain.ops.copy_registry import CopyOrigin

_EXCERPT_CHARACTERS = 240
_COMMON_FLAGS = {"--json": "as_json", "--all-projects": "all_projects"}
_FLAGS = {"search": _COMMON_FLAGS | {"--per-session": "per_session"}, "context": _COMMON_FLAGS}
_OPTIONS = {
    "search": {"--in": "area", "-n": "limit"}
    | {f"--{name}": name for name in ("limit", "mode", "since", "until", "project", "speaker", "now")},
    "context": {f"--{name}": name for name in ("budget", "mode", "now", "project")},
}
_NUMBER_OPTIONS = ("limit", "budget")


def run_if_fast(arguments: Sequence[str]) -> bool:
    """Run the command line if it has a fast path. False leaves it to Typer."""
    return _try_hook(arguments) or _try_search(arguments) or _try_sandbox_init(arguments)


# Hooks


def _try_hook(arguments: Sequence[str]) -> bool:
    """Takes every hook call, however malformed, since a hook must not fail. Leaves `status` and help."""
    if "hook" not in arguments or "-h" in arguments or "--help" in arguments:
        return False
    index = arguments.index("hook")
    before, after = list(arguments[:index]), list(arguments[index + 1 :])
    options_only = before[-1:] != ["--memory"] and all(
        word.startswith("-") or previous == "--memory" for previous, word in pairwise(["", *before])
    )
    if not options_only or after[:1] == ["status"]:
        return False
    from brain.cli.hook_runner import run_hook

    run_hook(after[0] if after else "", None, [*before, *after[1:]])
    return True


def record_garbled_hook(arguments: Sequence[str]) -> bool:
    """Record a usage error in what looks like a host's hook call, as from an unquoted path with a space.

    If True, the process must exit 0: a host takes exit status 2 to mean "block this action".
    """
    from brain.hooks import EVENTS
    from brain.store import failures

    words = list(arguments[:-2] if list(arguments[-2:-1]) == ["--host"] else arguments)
    if words[-2:-1] != ["hook"] or words[-1] not in EVENTS:
        return False
    failures.record(words[-1], None, f"Its command line is wrong: brain {' '.join(arguments)}")
    return True


# `search` and `context`


def _try_search(arguments: Sequence[str]) -> bool:
    if not (parsed := parse_search(arguments)):
        return False
    # numpy would start a thread pool that is never used.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    command, options = parsed
    (run_search if command == "search" else run_context)(**options)
    return True


def parse_search(arguments: Sequence[str]) -> tuple[str, dict[str, Any]] | None:
    """The command and its function's arguments, or None unless this is a simple `search` or `context`."""
    options: dict[str, Any] = {"memory": None}
    rest = iter(arguments)
    command = next(rest, "")
    if command.partition("=")[0] == "--memory":
        options["memory"], command = _option_value(command, rest), next(rest, "")
    if command not in _FLAGS:
        return None
    words = []
    for argument in rest:
        if argument in _FLAGS[command]:
            options[_FLAGS[command][argument]] = True
        elif name := _OPTIONS[command].get(argument.partition("=")[0] if argument[:2] == "--" else argument):
            options[name] = _option_value(argument, rest)
        elif argument.startswith("-"):
            return None
        else:
            words.append(argument)
    numbers = {name: options[name] for name in _NUMBER_OPTIONS if name in options}
    if not words or "" in options.values():
        return None
    if not all(re.fullmatch("[1-9][0-9]{0,8}", text) for text in numbers.values()):
        return None
    return command, options | {"query": " ".join(words)} | {name: int(text) for name, text in numbers.items()}


def _option_value(option: str, rest: Iterator[str]) -> str:
    return option.partition("=")[2] if "=" in option else next(rest, "")


def run_search(
    memory: Any, query: str, *, as_json: bool = False, all_projects: bool = False, **options: Any
) -> None:
    """Search and print the hits. `memory` is the value of `--memory`."""
    from brain.cli.output import show, warn
    from brain.cli.workspace import open_workspace_at, user_view, warn_of_matches_elsewhere
    from brain.ops.search import resolve_project, search
    from brain.search.request import Request

    with open_workspace_at(memory) as opened:
        view = user_view(opened, None, all_projects)
        request = Request(query, **options)
        notices: list[str] = []
        hits = search(view.with_caller(None, notices.append), query, **options)
        remarks = notices
        if not view.audience:
            remarks = notices or view.searcher.remarks_on(resolve_project(view, request), hits)
        elif request.project is None:
            warn_of_matches_elsewhere(view, query)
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
    from brain.cli.output import show
    from brain.cli.workspace import agent_view, open_workspace_at, warn_of_matches_elsewhere
    from brain.ops.context.operation import context

    with open_workspace_at(memory) as opened:
        view = agent_view(opened, project, all_projects)
        result = context(view, query, **options)
        warn_of_matches_elsewhere(view, query)
    show(result, as_json, [result.text])


def _hit_lines(hits: list[Hit], query: str) -> Iterator[str]:
    from brain.text.words import excerpt

    for hit in hits:
        mark = f"c:{hit.claim}" if hit.claim else hit.turn and f"t{hit.turn}"
        closed = f"closed: {hit.status}" if hit.status not in (None, "current") else None
        state = f"outdated: {hit.outdated}" if hit.outdated else closed
        about = " · ".join(part for part in (mark, hit.speaker, hit.date, hit.project, state) if part)
        yield f"{hit.path}:{hit.line}  {about}"
        yield f"    {excerpt(hit.text, query, _EXCERPT_CHARACTERS)}"


# `sandbox init`


def _try_sandbox_init(arguments: Sequence[str]) -> bool:
    memory, rest = (
        (arguments[1], arguments[2:]) if arguments[1:] and arguments[0] == "--memory" else (None, arguments)
    )
    match rest:
        case ["sandbox", "init", folder, *flags] if folder[:1] not in "-" and flags in ([], ["--json"]):
            from sandbox.workset.delivery import START_TOKENS

            run_sandbox_init(local_origin(folder, memory), START_TOKENS, bool(flags))
            return True
    return False


def local_origin(
    folder: Path | str, memory: Path | str | None, project: str | None = None, all_projects: bool = False
) -> CopyOrigin:
    """The origin of a working set from a local memory. A rebuilt set keeps its project by default."""
    from brain.cli.workspace import agent_view, open_workspace_at
    from brain.disk import absolute
    from brain.formats.scope import Audience
    from brain.ops.copy_registry import CopyOrigin, origin_of

    with open_workspace_at(memory) as opened:
        earlier = origin_of(absolute(folder))
        if project is None and earlier and earlier.project and not opened.audience:
            audience = earlier.audience._replace(all_projects=all_projects or earlier.all_projects)
        else:
            audience = agent_view(opened, project, all_projects).audience or Audience(None)
    return CopyOrigin(str(absolute(folder)), str(opened.root), None, None, *audience)


def run_sandbox_init(origin: CopyOrigin, budget: int, as_json: bool) -> None:
    from brain.cli.output import show
    from brain.text.words import counted
    from sandbox.workset import client

    update = client.create(origin, budget)
    size = f"{counted(update.held, 'file')}, {update.bytes / 1000:,.0f} kB"
    show(update, as_json, [f"{update.folder} holds {size}. Point your agent at its AGENTS.md."])
