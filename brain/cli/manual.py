"""What a command's help says. The terminal and the reference in the docs both show this.

A line of a command's docstring that begins with `Example:` is one of its examples.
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
_WIDEST = 110
_LONGEST_NAME = 28

Rows = list[tuple[str, str]]


@dataclass(frozen=True, slots=True, kw_only=True)
class Entry:
    usage: str
    paragraphs: list[str]
    sections: Mapping[str, Rows]
    examples: list[str]


def subcommands(ctx: Any) -> dict[str, Any]:
    group = ctx.command
    names = group.list_commands(ctx) if isinstance(group, TyperGroup) else ()
    return {name: command for name in names if not (command := group.get_command(ctx, name)).hidden}


def walk(ctx: Any) -> Iterator[Any]:
    """The context of this command, and of each one below it."""
    yield ctx
    for name, command in subcommands(ctx).items():
        yield from walk(command.context_class(command, parent=ctx, info_name=name))


def entry(ctx: Any) -> Entry:
    paragraphs, examples = _read(ctx.command)
    below = subcommands(ctx)
    sections: dict[str, Rows] = {}
    for name, command in below.items():
        sections.setdefault(_heading(command, "Commands"), []).append((name, "".join(_read(command)[0][:1])))
    for param in ctx.command.params:
        if _is_argument(param) and _about(param):
            sections.setdefault("Arguments", []).append((_placeholder(param), _about(param)))
    for param in ctx.command.params:
        if not (_is_argument(param) or param.hidden):
            sections.setdefault(_heading(param, "Options"), []).append((_flags(param), _about(param)))
    borrowed = [example for command in below.values() for example in _read(command)[1][:1]]
    return Entry(usage=usage(ctx), paragraphs=paragraphs, sections=sections, examples=examples or borrowed)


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


def _read(command: Any) -> tuple[list[str], list[str]]:
    lines = inspect.cleandoc(command.help or "").splitlines()
    prose = "\n".join(line for line in lines if not line.startswith(_EXAMPLE))
    return (
        [" ".join(each.split()) for each in prose.split("\n\n") if each.strip()],
        [line.removeprefix(_EXAMPLE) for line in lines if line.startswith(_EXAMPLE)],
    )


def _heading(item: Any, otherwise: str) -> str:
    return item.rich_help_panel if isinstance(item.rich_help_panel, str) else otherwise


def _is_argument(param: Any) -> bool:
    return bool(param.param_type_name == "argument")


def _placeholder(param: Any) -> str:
    if not param.metavar and param.type_descriptor.is_choice:
        return "|".join(str(getattr(each, "value", each)) for each in param.type_descriptor.choices)
    return str(param.metavar or param.name.upper()).replace("...", "").strip("[]")


def _flags(option: Any) -> str:
    names = " / ".join(filter(None, map(", ".join, (option.opts, option.secondary_opts))))
    return names if option.is_flag else f"{names} {_placeholder(option)}"


def _about(param: Any) -> str:
    text, default = param.help or "", param.default
    if isinstance(default, bool):
        default = param.opts[0] if default else None
    if default in (None, "", (), []) or not param.show_default or "default" in text.lower():
        return text
    return f"{text} Default: {default}.".lstrip()


def for_terminal(shown: Entry) -> str:
    width = max(40, min(shutil.get_terminal_size().columns, _WIDEST))
    styled = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"

    def heading(text: str) -> str:
        return f"\x1b[1m{text}:\x1b[0m" if styled else f"{text}:"

    def wrapped(text: str, first: str = "", rest: str = "") -> str:
        return textwrap.fill(
            text, width, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False
        )

    lines = [f"{heading('Usage')} {shown.usage}"]
    for paragraph in shown.paragraphs:
        lines += ("", wrapped(paragraph))
    for title, rows in shown.sections.items():
        lines += ("", heading(title))
        column = max(
            (len(name) for name, _ in rows if len(name) <= min(_LONGEST_NAME, width // 3)), default=4
        )
        margin = " " * (column + 4)
        for name, about in rows:
            if len(name) > column or not about:
                lines += filter(None, (f"  {name}", wrapped(about, margin, margin)))
            else:
                lines.append(wrapped(about, f"  {name:{column}}  ", margin))
    if shown.examples:
        # Not wrapped, so that they can be pasted.
        lines += ("", heading("Examples"), *(f"  {example}" for example in shown.examples))
    return "\n".join(lines)
