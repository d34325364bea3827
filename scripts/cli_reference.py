"""Generate docs/cli.md from the code: commands, settings, Python methods, MCP tools and HTTP routes.

Run it with the project's Python after changing any of them.
"""

import dataclasses
import inspect
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import brain
from brain.cli import help_text
from brain.cli.program import root_context
from brain.mcp.server import DEFAULT_TOOLS
from brain.operations import offered_by
from brain.settings import SETTINGS
from sandbox.agent.operation_tools import OperationTool

PAGE = Path(__file__).resolve().parents[1] / "docs" / "cli.md"

_OPENING = """\
# Reference

<!-- Generated: change the code, then run `.venv/bin/python scripts/cli_reference.py`. -->

This page has each [command's](#brain) `--help`, then the [settings](#settings),
[Python methods](#python-methods), [result fields](#result-fields), [MCP tools](#mcp-tools) and
[HTTP routes](#http-routes). [Getting started](getting-started.md#concepts) defines the terms.

| In every command | |
|---|---|
| `--memory DIR` | The [memory](getting-started.md#choose-a-memory), before or after the command. |
| `--json` | Prints JSON. A failure is `{"ok": false, "error": …, "findings": […]}`. |
| Output | Results go to standard output. Progress, warnings and errors go to standard error. |
| Exit status | 0 done; 1 refused or failed, or the pipe was closed; 2 a wrong command line; 130 Ctrl-C. |
| `NO_COLOR=1` | Turns colour off. A file or a pipe never gets any. |
| `BRAIN_TRACEBACK=1` | Shows the trace of an unexpected error, for a bug report. |
"""


def _escaped(text: str) -> str:
    """Escape Markdown in help text, except inside code spans."""
    return re.sub(r"(`[^`]*`)|([*<\[_~$])", lambda match: match[1] or f"\\{match[2]}", text)


def _section(ctx: object, path: str) -> Iterator[str]:
    entry = help_text.entry(ctx)
    yield from (f"{'###' if path.count(' ') > 1 else '##'} {path}", "", f"`{entry.usage}`", "")
    for paragraph in entry.paragraphs:
        yield from (_escaped(paragraph), "")
    below = help_text.subcommands(ctx)
    for title, rows in entry.sections.items():
        yield from (f"| {title} | |", "|---|---|")
        for name, about in rows:
            cell = f"[`{name}`](#{path.replace(' ', '-')}-{name})" if name in below else f"`{name}`"
            yield "| " + " | ".join(text.replace("|", "\\|") for text in (cell, _escaped(about))) + " |"
        yield ""
    if entry.examples:
        yield from ("```sh", *entry.examples, "```", "")


def _table(title: str, intro: str, heads: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    yield from (f"## {title}", "", intro, "", f"| {' | '.join(heads)} |", "|---" * len(heads) + "|")
    for row in rows:
        yield "| " + " | ".join(_escaped(" ".join(cell.split())).replace("|", "\\|") for cell in row) + " |"
    yield ""


def _code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _first_paragraph(text: str | None) -> str:
    """The first paragraph, without a last sentence that only introduces an example."""
    return re.sub(r"(?<=\.)\s[^.]*:$", "", (text or "").partition("\n\n")[0])


def _settings() -> Iterator[str]:
    rows = (
        (
            f"`{key}`",
            "" if setting.default == "" else f"`{json.dumps(setting.default)}`",
            setting.meaning + (f" One of {_code(setting.choices)}." if setting.choices else ""),
        )
        for key, setting in SETTINGS.items()
    )
    intro = "Change these with `brain config set`, which also takes the [policy keys](format.md#braintoml)."
    return _table("Settings", intro, ("Key", "Default", "Meaning"), rows)


def _untyped_signature(method: Callable[..., object]) -> str:
    parameters = [
        parameter.replace(annotation=parameter.empty, default=_shown_default(parameter.default))
        for parameter in inspect.signature(method).parameters.values()
        if parameter.name != "self"
    ]
    return str(inspect.Signature(parameters)).replace("Ellipsis", "...")


def _shown_default(default: object) -> object:
    """Hide a function, whose repr has an address that differs between runs."""
    return ... if inspect.isroutine(default) else default


def _methods() -> Iterator[str]:
    rows = (
        (f"`{name}{_untyped_signature(method)}`", _first_paragraph(inspect.getdoc(method)))
        for name, method in inspect.getmembers(brain.Memory, inspect.isroutine)
        if not name.startswith("_")
    )
    intro = "These are the methods of [`brain.Memory`](api.md#python). `help()` gives their types."
    return _table("Python methods", intro, ("Method", "Does"), rows)


def _results() -> Iterator[str]:
    rows = (
        (f"`{name}`", _code(field.name for field in dataclasses.fields(result)))
        for name in sorted(brain.__all__)
        if dataclasses.is_dataclass(result := getattr(brain, name))
    )
    intro = "Methods return these types, and their commands print the same fields with `--json`."
    return _table("Result fields", intro, ("Type", "Fields"), rows)


def _tools() -> Iterator[str]:
    rows = (
        (
            f"`{tool.operation.name}`",
            tool.operation.effect,
            _code(tool.schema["properties"]),
            _first_paragraph(tool.description),
        )
        for tool in map(OperationTool, offered_by("mcp"))
    )
    intro = (
        f"[`brain mcp`](api.md#mcp) offers these tools. Without `--all-tools` it lists only "
        f"{_code(DEFAULT_TOOLS)}. Those that read, other than `dream_*`, also take "
        "`all_projects` and are the only ones offered with `--read-only`."
    )
    return _table("MCP tools", intro, ("Tool", "Effect", "Parameters", "Does"), rows)


def _routes() -> Iterator[str]:
    rows = (
        (
            f"`/v1/{operation.name}`",
            _code(
                parameter.name
                for parameter in operation.parameters(operation.route_shows)
                if parameter.name not in ("engine", "model")  # The server chooses these.
            ),
        )
        for operation in offered_by("http")
    )
    intro = (
        "Each route of [`brain serve`](api.md#http) takes a JSON object by `POST`. It answers for the "
        'server\'s project, unless the object has another `project` or `"all_projects": true`.'
    )
    return _table("HTTP routes", intro, ("Route", "Keys"), rows)


def reference() -> str:
    commands = (line for ctx in help_text.walk(root_context()) for line in _section(ctx, ctx.command_path))
    return "\n".join((_OPENING, *commands, *_settings(), *_methods(), *_results(), *_tools(), *_routes()))


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8", newline="\n")
