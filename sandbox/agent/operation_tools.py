"""Derives a tool from an operation: its schema, its limits, and its result as a page of text."""

import inspect
from collections.abc import Mapping, Sequence, Sized
from typing import Annotated, Literal, get_args, get_origin

from brain.errors import UsageError
from brain.ops.definition import Limits, Operation, require_range
from brain.ops.workspace import Workspace
from brain.text.own_output import mark
from brain.text.words import clip
from sandbox.agent.model import Tool
from sandbox.agent.schemas import Arguments

PAGE_CHARS = 20_000
_LINE_CHARS = 4000
_MAX_SKIPPED_RESULTS = 1000
_OPENING_MARK, _CLOSING_MARK = mark("\0").split("\0")

_SKIP = inspect.Parameter(
    "skip",
    inspect.Parameter.KEYWORD_ONLY,
    default=0,
    annotation=Annotated[int, "To see more: the number that the last line of the previous reply gave."],
)


class LimitedArguments(Arguments):
    """Arguments that must also be within the parameters' `Limits` for a tool or for a route."""

    def __init__(self, parameters: Sequence[inspect.Parameter], adapter: Literal["tool", "http"]) -> None:
        self._limits: dict[str, tuple[int, int]] = {
            parameter.name: bounds
            for parameter in parameters
            if get_origin(parameter.annotation) is Annotated
            for note in get_args(parameter.annotation)
            if isinstance(note, Limits) and (bounds := note.tool if adapter == "tool" else note.http)
        }
        super().__init__([self._with_limit_described(parameter) for parameter in parameters])

    def _with_limit_described(self, parameter: inspect.Parameter) -> inspect.Parameter:
        """In words, because some providers' strict mode refuses `minimum` and `maximum`."""
        if parameter.name not in self._limits:
            return parameter
        default = f" Default: {parameter.default}." if isinstance(parameter.default, int) else ""
        limit = f"Up to {self._limits[parameter.name][1]}.{default}"
        return parameter.replace(annotation=Annotated[parameter.annotation, limit])

    def validate(self, values: Mapping[str, object]) -> dict[str, object]:
        arguments = super().validate(values)
        for name, (lowest, highest) in self._limits.items():
            if isinstance(value := arguments[name], int):
                require_range(name, value, lowest, highest)
            elif isinstance(value, Sized) and len(value) > highest:
                raise UsageError(f"`{name}` may have at most {highest:,} items.")
        return arguments


class OperationTool:
    """An operation as a model sees it. `shows` replaces the operation's own choice of parameters."""

    def __init__(self, operation: Operation[..., object], shows: Sequence[str] | None = None) -> None:
        self.operation, spec = operation, operation.tool
        self.description = spec.description or inspect.getdoc(operation.handler) or ""
        parameters = operation.parameters(spec.shows if shows is None else shows)
        self._arguments = LimitedArguments([*parameters, _SKIP] if spec.paging else parameters, "tool")
        self.schema = self._arguments.schema()

    def run(self, workspace: Workspace, values: Mapping[str, object]) -> str:
        operation, arguments = self.operation, self._arguments.validate(values)
        if operation.tool.paging is None:
            return "\n".join(operation.lines(workspace, operation.run(workspace, arguments)))
        skip = arguments.pop("skip")
        assert isinstance(skip, int)
        if operation.tool.paging == "lines":
            return _page_of_lines(operation.lines(workspace, operation.run(workspace, arguments)), skip)
        limit = arguments["limit"]
        assert isinstance(limit, int)
        end = require_range("skip", skip, 0, _MAX_SKIPPED_RESULTS) + limit
        results = operation.run(workspace, arguments | {"limit": end + 1})
        assert isinstance(results, list)
        more = [f"[More: call again with skip={end}.]"] if len(results) > end else []
        return "\n".join(operation.lines(workspace, results[skip:end]) + more)

    def for_agent(self, workspace: Workspace, agent: str, description: str | None = None) -> Tool:
        """The tool for one of Brain's own agents. Warnings, as of a misspelt relation, follow the result."""

        def run(values: Mapping[str, object]) -> str:
            warnings: list[str] = []
            text = self.run(workspace.with_caller(agent, warnings.append), values)
            return "\n".join((text, *warnings))

        return Tool(self.operation.name, description or self.description, self.schema, run)


def _page_of_lines(texts: Sequence[str], skip: int) -> str:
    """As many lines after the first `skip` as fit in a reply, and how to get the rest."""
    lines = [line for text in texts for line in text.split("\n")]
    if not 0 <= skip < max(len(lines), 1):
        raise UsageError(f"`skip` must be from 0 to {max(len(lines) - 1, 0)}.")
    page: list[str] = []
    room = PAGE_CHARS
    for line in lines[skip:]:
        line = line if len(line) <= _LINE_CHARS else clip(line, _LINE_CHARS)
        room -= len(line) + 1
        if room < 0:
            end = skip + len(page)
            page.append(f"[{len(lines) - end:,} more lines. Call again with skip={end}.]")
            break
        page.append(line)
    return "\n".join(page)


def without_output_marks(text: str) -> str:
    """Remove the markers of Brain's own output from around a text, if it has them."""
    is_marked = text.startswith(_OPENING_MARK) and text.endswith(_CLOSING_MARK)
    return text[len(_OPENING_MARK) : -len(_CLOSING_MARK)] if is_marked else text
