"""Builds a plain command from an operation that brain/operations.py lists for "cli"."""

import inspect
from collections.abc import Sequence
from typing import Annotated, get_args, get_origin

import typer

from brain.cli.output import AsJson, show
from brain.cli.workspace import open_workspace
from brain.ops.definition import Operation

_KEYWORD = inspect.Parameter.KEYWORD_ONLY


def app_for(operation: Operation[..., object]) -> typer.Typer:
    """Positional parameters become arguments, and keyword-only ones options. It also takes --json."""

    def command(ctx: typer.Context, as_json: bool, **arguments: object) -> None:
        with open_workspace(ctx) as workspace:
            result = operation.run(workspace, arguments)
            show(result, as_json, () if as_json else operation.lines(workspace, result))

    vars(command)["__signature__"] = inspect.Signature(
        [
            inspect.Parameter("ctx", _KEYWORD, annotation=typer.Context),
            *map(_typer_parameter, operation.parameters()),
            inspect.Parameter("as_json", _KEYWORD, default=False, annotation=AsJson),
        ]
    )
    command.__annotations__ = {}
    examples = "\n".join(f"Example: {example}" for example in operation.examples)
    app = typer.Typer(add_completion=False)
    app.command(help=f"{inspect.getdoc(operation.handler)}\n\n{examples}".strip())(command)
    return app


def _typer_parameter(parameter: inspect.Parameter) -> inspect.Parameter:
    hint = parameter.annotation
    kind, *notes = get_args(hint) if get_origin(hint) is Annotated else (hint,)
    if str in get_args(kind) and get_origin(kind) not in (list, Sequence):
        # Python callers may pass a date or a path. A command line has only the string.
        kind = str | None if type(None) in get_args(kind) else str
    elif parameter.kind is parameter.VAR_POSITIONAL or get_origin(kind) is Sequence:
        kind = list[str]
    description = next((note for note in notes if isinstance(note, str)), None)
    make = typer.Option if parameter.kind is _KEYWORD else typer.Argument
    return parameter.replace(kind=_KEYWORD, annotation=Annotated[kind, make(help=description)])
