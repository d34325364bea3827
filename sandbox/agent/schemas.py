"""A function's parameters as JSON Schema, and a model's arguments checked against them."""

import contextlib
import dataclasses
import inspect
import json
import re
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, Literal, get_args, get_origin

from brain.errors import UsageError
from sandbox.agent.model import strict_json

_SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean"}
_SEQUENCES = (list, tuple, Sequence)


@dataclasses.dataclass(frozen=True, slots=True)
class _Parameter:
    kind: Any
    description: str | None
    nullable: bool
    has_default: bool

    @property
    def required(self) -> bool:
        return not (self.nullable or self.has_default)


def _parameter(hint: Any, has_default: bool = False) -> _Parameter:
    description, nullable = None, False
    while get_origin(hint) in (Annotated, typing.Union, types.UnionType):
        if get_origin(hint) is Annotated:
            hint, description, *_ = get_args(hint)
            continue
        kinds = [kind for kind in get_args(hint) if kind is not type(None)]
        if len(kinds) != 1:
            raise TypeError(f"A tool's parameter cannot be of several types: {hint}")
        hint, nullable = kinds[0], True
    return _Parameter(hint, description, nullable, has_default)


def _parameters(function: Callable[..., object]) -> dict[str, _Parameter]:
    hints = typing.get_type_hints(function, include_extras=True)
    return {
        name: _parameter(hints[name], parameter.default is not parameter.empty)
        for name, parameter in inspect.signature(function).parameters.items()
    }


def schema_of(function: Callable[..., object]) -> dict[str, Any]:
    """For a function or a dataclass."""
    parameters = _parameters(function)
    return {
        "type": "object",
        "properties": {name: _schema(parameter) for name, parameter in parameters.items()},
        "required": [name for name, parameter in parameters.items() if parameter.required],
        "additionalProperties": False,
    }


def _schema(parameter: _Parameter) -> dict[str, Any]:
    kind = parameter.kind
    schema: dict[str, Any]
    if kind in _SCALARS:
        schema = {"type": _SCALARS[kind]}
    elif get_origin(kind) is Literal:
        schema = {"type": _SCALARS[type(get_args(kind)[0])], "enum": list(get_args(kind))}
    elif get_origin(kind) in _SEQUENCES:
        schema = {"type": "array", "items": _schema(_parameter(get_args(kind)[0]))}
    elif isinstance(kind, type) and dataclasses.is_dataclass(kind):
        schema = schema_of(kind)
    else:
        raise TypeError(f"A tool's parameter cannot be a {kind}")
    return schema | ({"description": parameter.description} if parameter.description else {})


def strict(schema: Mapping[str, Any]) -> dict[str, Any]:
    """A schema from `schema_of`, for APIs that need every field required. An optional one may be null."""
    result = dict(schema)
    if "items" in schema:
        result["items"] = strict(schema["items"])
    if "properties" in schema:
        result["properties"] = {
            name: strict(field) if name in schema.get("required", ()) else _nullable(strict(field))
            for name, field in schema["properties"].items()
        }
        result |= {"required": list(schema["properties"]), "additionalProperties": False}
    return result


def _nullable(schema: dict[str, Any]) -> dict[str, Any]:
    described = {"description": schema.pop("description")} if "description" in schema else {}
    return {"anyOf": [schema, {"type": "null"}], **described}


def bind(function: Callable[..., object], given: Mapping[str, Any], within: str = "") -> dict[str, Any]:
    """Keyword arguments for the function, or a UsageError that tells the model what to mend."""
    parameters = _parameters(function)
    if unknown := [name for name in given if name not in parameters]:
        known = ", ".join(parameters) or "none"
        raise UsageError(f"There is no argument `{within}{unknown[0]}`. The arguments are: {known}.")
    bound = {}
    for name, parameter in parameters.items():
        if given.get(name) is not None:
            bound[name] = _convert(parameter.kind, given[name], within + name)
        elif parameter.required:
            raise UsageError(f"The argument `{within}{name}` is missing.")
        elif not parameter.has_default:
            bound[name] = None
    return bound


def _convert(kind: Any, value: Any, name: str) -> Any:
    if get_origin(kind) is Literal:
        if value in get_args(kind):
            return value
        raise UsageError(f"`{name}` must be one of: {', '.join(map(str, get_args(kind)))}.")
    if isinstance(value, str) and kind is not str:
        # Models often send a number or a list as a string of JSON, or a turn as it is shown: "t3".
        with contextlib.suppress(ValueError, RecursionError):
            value = strict_json(re.sub(r"\At(?=\d+\Z)", "", value))
    if type(value) is kind:
        return value
    if (kind is float and type(value) is int) or (
        kind is int and type(value) is float and value.is_integer()
    ):
        return kind(value)
    if get_origin(kind) in _SEQUENCES and isinstance(value, list):
        item = _parameter(get_args(kind)[0]).kind
        items = [_convert(item, each, f"{name}[{index}]") for index, each in enumerate(value)]
        return tuple(items) if get_origin(kind) is tuple else items
    if isinstance(kind, type) and dataclasses.is_dataclass(kind) and isinstance(value, dict):
        return kind(**bind(kind, value, f"{name}."))
    expected = _schema(_parameter(kind))["type"]
    raise UsageError(f"`{name}` must be a JSON {expected}, not {json.dumps(value, ensure_ascii=False)[:80]}.")
