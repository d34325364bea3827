"""Build each command's help, for the terminal and for the generated reference in docs/cli.md.

Docstring lines that start with `Example:` become the command's examples.
"""

import inspect
import os
import shutil
import sys
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from typer.core import TyperGroup

_EXAMPLE = "Example: "
_MAX_WIDTH = 110
_MAX_NAME_WIDTH = 28

Rows = list[tuple[str, str]]


@dataclass(frozen=True, slots=True, kw_only=True)
class Entry:
    """One command's help."""

    usage: str
    paragraphs: list[str]
    sections: Mapping[str, Rows]
    examples: list[str]


def subcommands(ctx: Any) -> dict[str, Any]:
    group = ctx.command
    names = group.list_commands(ctx) if isinstance(group, TyperGroup) else ()
    return {name: command for name in names if not (command := group.get_command(ctx, name)).hidden}


def walk(ctx: Any) -> Iterator[Any]:
    """Yield the context of this command, and of all its subcommands."""
    yield ctx
    for name, command in subcommands(ctx).items():
        yield from walk(command.context_class(command, parent=ctx, info_name=name))


def entry(ctx: Any) -> Entry:
    paragraphs, examples = _parse_help(ctx.command)
    children = subcommands(ctx)
    sections: dict[str, Rows] = {}
    for name, command in children.items():
        sections.setdefault(_heading(command, "Commands"), []).append(
            (name, "".join(_parse_help(command)[0][:1]))
        )
    for param in ctx.command.params:
        if _is_argument(param) and _description(param):
            sections.setdefault("Arguments", []).append((_placeholder(param), _description(param)))
    for param in ctx.command.params:
        if not (_is_argument(param) or param.hidden):
            sections.setdefault(_heading(param, "Options"), []).append((_flags(param), _description(param)))
    inherited = [example for command in children.values() for example in _parse_help(command)[1][:1]]
    return Entry(usage=usage(ctx), paragraphs=paragraphs, sections=sections, examples=examples or inherited)


def usage(ctx: Any) -> str:
    command, pieces = ctx.command, [ctx.command_path, "[OPTIONS]"]
    for param in command.params:
        if _is_argument(param):
            name = _placeholder(param) + ("..." if param.nargs != 1 else "")
            pieces.append(name if param.required else f"[{name}]")
        elif param.required:
            pieces.append(f"{param.opts[0]} {_placeholder(param)}")
    if isinstance(command, TyperGroup):
        pieces.append("[COMMAND]" if command.invoke_without_command else "COMMAND")
    return " ".join(pieces)


def _parse_help(command: Any) -> tuple[list[str], list[str]]:
    lines = inspect.cleandoc(command.help or "").splitlines()
    prose = "\n".join(line for line in lines if not line.startswith(_EXAMPLE))
    return (
        [" ".join(paragraph.split()) for paragraph in prose.split("\n\n") if paragraph.strip()],
        [line.removeprefix(_EXAMPLE) for line in lines if line.startswith(_EXAMPLE)],
    )


def _heading(item: Any, default: str) -> str:
    return item.rich_help_panel if isinstance(item.rich_help_panel, str) else default


def _is_argument(param: Any) -> bool:
    return bool(param.param_type_name == "argument")


def _placeholder(param: Any) -> str:
    if not param.metavar and param.type_descriptor.is_choice:
        return "|".join(str(getattr(choice, "value", choice)) for choice in param.type_descriptor.choices)
    return str(param.metavar or param.name.upper()).replace("...", "").strip("[]")


def _flags(option: Any) -> str:
    names = " / ".join(filter(None, map(", ".join, (option.opts, option.secondary_opts))))
    return names if option.is_flag else f"{names} {_placeholder(option)}"


def _description(param: Any) -> str:
    text, default = param.help or "", param.default
    if isinstance(default, bool):
        default = param.opts[0] if default else None
    if default in (None, "", (), []) or not param.show_default or "default" in text.lower():
        return text
    return f"{text} Default: {default}.".lstrip()


def for_terminal(page: Entry) -> str:
    width = max(40, min(shutil.get_terminal_size().columns, _MAX_WIDTH))
    styled = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"

    def heading(text: str) -> str:
        return f"\x1b[1m{text}:\x1b[0m" if styled else f"{text}:"

    def wrapped(text: str, first: str = "", rest: str = "") -> str:
        return textwrap.fill(
            text, width, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False
        )

    lines = [f"{heading('Usage')} {page.usage}"]
    for paragraph in page.paragraphs:
        lines += ("", wrapped(paragraph))
    for title, rows in page.sections.items():
        lines += ("", heading(title))
        column = max(
            (len(name) for name, _ in rows if len(name) <= min(_MAX_NAME_WIDTH, width // 3)), default=4
        )
        margin = " " * (column + 4)
        for name, description in rows:
            if len(name) > column or not description:
                lines += filter(None, (f"  {name}", wrapped(description, margin, margin)))
            else:
                lines.append(wrapped(description, f"  {name:{column}}  ", margin))
    if page.examples:
        # Not wrapped, so that they can be pasted.
        lines += ("", heading("Examples"), *(f"  {example}" for example in page.examples))
    return "\n".join(lines)
