"""Records what programs may rely on in tests/fixtures/surface.json. Run it after adding to the interface.

It only ever adds to the record: what a release has offered, every later one must.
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
from brain.cli import manual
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
    found = []
    for position, each in enumerate(inspect.signature(function).parameters.values()):
        place = "" if each.kind is each.KEYWORD_ONLY else f"{position}:"
        found.append(f"{place}{each.name}{'' if each.default is each.empty else '?'}")
    return found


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
    for ctx in manual.walk(root_context()):
        arguments = [each for each in ctx.command.params if each.param_type_name == "argument"]
        options = [each for each in ctx.command.params if each not in arguments]
        places = [f"{position}:{'' if each.required else '?'}" for position, each in enumerate(arguments)]
        yield (
            ctx.command_path,
            places + [flag for each in options for flag in each.opts + each.secondary_opts],
        )


async def _tools() -> Surface:
    with tempfile.TemporaryDirectory() as folder, brain.Memory.create(Path(folder, "memory")) as memory:
        async with Client(build(Workspace(memory.path), read_only=False)) as client:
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


def missing(wanted: Surface, held: Surface) -> list[str]:
    """What `wanted` has and `held` lacks. A parameter that has become optional is still there."""
    lacking = [name for name in wanted if name not in held]
    for name in wanted.keys() & held.keys():
        lacking += [f"{name} {each}" for each in wanted[name] if not {each, f"{each}?"} & {*held[name]}]
    return sorted(lacking)


def breaks(released: Surface, later: Surface) -> list[str]:
    """What has gone, and each parameter that a released call would now have to pass."""
    calls = [name for name in released if name.endswith("()") or name.startswith("mcp ")]
    demanded = [
        f"{name} now needs {each}"
        for name in calls
        for each in later.get(name, ())
        if not each.endswith("?") and each not in released[name]
    ]
    return [*(f"{each} has gone" for each in missing(released, later)), *demanded]


if __name__ == "__main__":
    old, new = recorded(), offered()
    if broken := breaks(old, new):
        sys.exit("\n".join(("What was released must keep working, but:", *broken)))
    lines = (f"{json.dumps(name)}: {json.dumps(new[name])}" for name in sorted(new))
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8", newline="\n")
