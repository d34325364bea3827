"""Record the public interface in tests/fixtures/surface.json. Run it after adding to the interface.

The record only grows: every later release must offer all that an earlier one did.
"""

import asyncio
import dataclasses
import inspect
import json
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from mcp import Client

import brain
from brain.cli import help_text
from brain.cli.program import root_context
from brain.logic import demand, parser
from brain.logic.engine import Engine
from brain.mcp.server import build
from brain.operations import Operations
from brain.ops.workspace import Workspace
from brain.settings import SETTINGS
from sandbox.memory_tool import BrainMemoryTool

RECORD = Path(__file__).resolve().parents[1] / "tests" / "fixtures" / "surface.json"

Surface = dict[str, list[str]]
"""Each public name, with one string for each thing that a caller can depend on."""
_Entries = Iterator[tuple[str, list[str]]]


def _parameters(function: Callable[..., Any]) -> list[str]:
    entries = []
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        place = "" if parameter.kind is parameter.KEYWORD_ONLY else f"{position}:"
        entries.append(f"{place}{parameter.name}{'' if parameter.default is parameter.empty else '?'}")
    return entries


def _class(name: str, public: type) -> _Entries:
    own = [*vars(public), *(vars(Operations) if public is brain.Memory else ())]
    members = {key: getattr(public, key) for key in own if not key.startswith("_")}
    fields = [field.name for field in dataclasses.fields(public)] if dataclasses.is_dataclass(public) else []
    bases = [
        f"({base.__name__})"
        for base in public.__mro__[1:-1]
        if base is not Operations and base.__name__[0] != "_"
    ]
    yield name, [*bases, *dict.fromkeys((*fields, *members))]
    if not fields and inspect.isfunction(vars(public).get("__init__")):
        yield f"{name}()", _parameters(public)
    for key, member in members.items():
        if inspect.isroutine(member):
            yield f"{name}.{key}()", _parameters(member)


def _python() -> _Entries:
    for name in brain.__all__:
        yield from _class(f"brain.{name}", getattr(brain, name))
    yield from _class("brain.logic.engine.Engine", Engine)
    for function in (parser.parse_fact, parser.parse_goal, parser.parse_program, demand.answer):
        yield f"{function.__module__}.{function.__name__}()", _parameters(function)
    yield "sandbox.memory_tool.BrainMemoryTool()", _parameters(BrainMemoryTool)


def _commands() -> _Entries:
    for ctx in help_text.walk(root_context()):
        arguments = [parameter for parameter in ctx.command.params if parameter.param_type_name == "argument"]
        options = [parameter for parameter in ctx.command.params if parameter not in arguments]
        places = [
            f"{position}:{'' if parameter.required else '?'}" for position, parameter in enumerate(arguments)
        ]
        yield (
            ctx.command_path,
            places + [flag for parameter in options for flag in parameter.opts + parameter.secondary_opts],
        )


async def _tools() -> Surface:
    with tempfile.TemporaryDirectory() as folder, brain.Memory.create(Path(folder, "memory")) as memory:
        async with Client(build(Workspace(memory.path), read_only=False, all_tools=True)) as client:
            tools = (await client.list_tools()).tools
    return {
        f"mcp {tool.name}": [
            name + ("" if name in tool.input_schema.get("required", ()) else "?")
            for name in tool.input_schema.get("properties", ())
        ]
        for tool in tools
    }


def offered() -> Surface:
    return {**dict(_python()), **dict(_commands()), **asyncio.run(_tools()), "settings": list(SETTINGS)}


def recorded() -> Surface:
    surface: Surface = json.loads(RECORD.read_bytes())
    return surface


def missing(wanted: Surface, actual: Surface) -> list[str]:
    """The entries of `wanted` that `actual` lacks. A parameter that has become optional still counts."""
    lacking = [name for name in wanted if name not in actual]
    for name in wanted.keys() & actual.keys():
        lacking += [f"{name} {entry}" for entry in wanted[name] if not {entry, f"{entry}?"} & {*actual[name]}]
    return sorted(lacking)


def breaks(released: Surface, later: Surface) -> list[str]:
    """The breaking changes: removed names, and newly required parameters."""
    calls = [name for name in released if name.endswith("()") or name.startswith("mcp ")]
    required = [
        f"{name} now needs {entry}"
        for name in calls
        for entry in later.get(name, ())
        if not entry.endswith("?") and entry not in released[name]
    ]
    return [*(f"{entry} has gone" for entry in missing(released, later)), *required]


if __name__ == "__main__":
    old, new = recorded(), offered()
    if broken := breaks(old, new):
        sys.exit("\n".join(("What was released must keep working, but:", *broken)))
    lines = (f"{json.dumps(name)}: {json.dumps(new[name])}" for name in sorted(new))
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8", newline="\n")
