"""The `Operation` type: one definition from which a method, a tool, a route and a command are derived.

An operation is a typed function whose first parameter is a `Workspace`. Its other parameters may be
`Annotated` with a description for tools, with `Limits` and with `OneOf`. brain/operations.py lists them all.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Concatenate, Generic, Literal, NamedTuple, ParamSpec, TypeVar

from brain.errors import UsageError
from brain.ops.workspace import Workspace

if TYPE_CHECKING:
    import inspect

P = ParamSpec("P")
R = TypeVar("R")
R_co = TypeVar("R_co", covariant=True)

PathLike = str | os.PathLike[str]
Effect = Literal["reads", "adds", "destroys"]


class Limits(NamedTuple):
    """The lowest and highest value, or length of a list, that a tool and an HTTP route accept."""

    tool: tuple[int, int] | None = None
    http: tuple[int, int] | None = None


class OneOf(NamedTuple):
    """The values that a string parameter accepts."""

    choices: Sequence[str]


class ToolSpec(NamedTuple):
    """How an operation appears to a model, as an MCP tool or an agent's tool."""

    title: str | None = None
    description: str | None = None
    """Default: the operation's docstring."""
    shows: Sequence[str] | None = None
    """The parameters that the tool accepts. Default: all."""
    paging: Literal["lines", "results"] | None = None
    """Adds a `skip` parameter, which counts lines of the text, or items of a result that has a `limit`."""
    query: str | None = None
    """The parameter that holds search words. MCP then points out better matches in other projects."""
    serves_write: bool = False
    """The tool only reads, but as a step of a write. A read-only server leaves it out."""


class Operation(Generic[P, R_co]):
    """Call it as the function that it wraps."""

    def __init__(
        self,
        handler: Callable[Concatenate[Workspace, P], R_co],
        name: str,
        effect: Effect,
        tool: ToolSpec,
        route_shows: Sequence[str] | None,
        examples: Sequence[str],
    ) -> None:
        self.handler = handler
        self.name = name
        self.effect = effect
        self.tool = tool
        self.route_shows = route_shows
        self.examples = examples
        self._format: Callable[..., Iterable[str]] = lambda workspace, result: [str(result)]

    def __call__(self, workspace: Workspace, /, *args: P.args, **kwargs: P.kwargs) -> R_co:
        return self.handler(workspace, *args, **kwargs)

    def text(
        self, formatter: Callable[[Workspace, R_co], Iterable[str]]
    ) -> Callable[[Workspace, R_co], Iterable[str]]:
        """Decorator for the function that turns a result into lines of text. Default: `str(result)`."""
        self._format = formatter
        return formatter

    def lines(self, workspace: Workspace, result: object) -> list[str]:
        return list(self._format(workspace, result))

    def parameters(self, names: Sequence[str] | None = None) -> list[inspect.Parameter]:
        """The parameters after the workspace: all of them, or the named ones."""
        import inspect

        _, *parameters = inspect.signature(self.handler, eval_str=True).parameters.values()
        by_name = {parameter.name: parameter for parameter in parameters}
        return parameters if names is None else [by_name[name] for name in names]

    def run(self, workspace: Workspace, arguments: Mapping[str, object]) -> R_co:
        """Call the operation with arguments by name. A `*names` parameter takes a list."""
        import inspect

        bound = inspect.signature(self.handler).bind_partial(workspace)
        bound.arguments.update(arguments)
        return self.handler(*bound.args, **bound.kwargs)


def operation(
    effect: Effect,
    *,
    name: str | None = None,
    tool: ToolSpec | None = None,
    route_shows: Sequence[str] | None = None,
    examples: Sequence[str] = (),
) -> Callable[[Callable[Concatenate[Workspace, P], R]], Operation[P, R]]:
    """Decorator that makes a function an operation.

    `name` is that of its tool, route and command; by default the function's. `route_shows` lists the
    parameters that its HTTP route accepts; by default all. `examples` are for its command's help.
    """

    def define(handler: Callable[Concatenate[Workspace, P], R]) -> Operation[P, R]:
        return Operation(handler, name or handler.__name__, effect, tool or ToolSpec(), route_shows, examples)

    return define


def as_strings(value: Sequence[str]) -> Sequence[str]:
    """Treat a single string as a list of one, not as its characters."""
    return [value] if isinstance(value, str) else value


def as_paths(value: Iterable[PathLike]) -> list[Path]:
    """Treat a single path as a list of one."""
    return [Path(path) for path in ([value] if isinstance(value, str | os.PathLike) else value)]


def optional_path(value: PathLike | None) -> str | None:
    return None if value is None else os.fspath(value)


def checked_limit(limit: int) -> int:
    """Refuse a limit below 1, and cap one that would overflow Git's or the index's integers."""
    if limit < 1:
        raise UsageError(f"limit must be at least 1, not {limit}.")
    return min(limit, 1 << 30)


def require_range(name: str, value: int, lowest: int, highest: int) -> int:
    if not lowest <= value <= highest:
        raise UsageError(f"`{name}` must be from {lowest} to {highest}, not {value}.")
    return value
