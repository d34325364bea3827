"""JSON Schemas for tool parameters, and validation of a model's arguments, both by pydantic.

pydantic is imported on first use, because a Dream without a model imports this module but calls no tool.
"""

import contextlib
import dataclasses
import functools
import inspect
import json
import re
import types
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal, Union, get_args, get_origin

from brain.errors import UsageError
from brain.ops.definition import OneOf
from sandbox.agent.model import strict_json

if TYPE_CHECKING:
    from pydantic import BaseModel
    from pydantic_core import ErrorDetails

_JSON_TYPES = {
    "string_type": "string",
    "int_type": "integer",
    "float_type": "number",
    "bool_type": "boolean",
    "list_type": "array",
    "dict_type": "object",
    "model_type": "object",
}


class Arguments:
    """The arguments that some parameters accept. A string in an `Annotated` type is its description."""

    def __init__(self, parameters: Sequence[inspect.Parameter]) -> None:
        self._model = _model(parameters)

    def schema(self) -> dict[str, Any]:
        schema = self._model.model_json_schema()
        return _simplified(schema, schema.get("$defs", {}))

    def validate(self, values: Mapping[str, object]) -> dict[str, Any]:
        """Return keyword arguments, or raise a UsageError that tells a model what to fix."""
        from pydantic import ValidationError

        try:
            return dict(self._model.model_validate(values))
        except ValidationError as error:
            raise UsageError(_message(error.errors()[0])) from None


def schema_of(function: Callable[..., object]) -> dict[str, Any]:
    """The schema of a function's parameters, or of a dataclass's fields."""
    return arguments_of(function).schema()


def bind(function: Callable[..., object], values: Mapping[str, object]) -> dict[str, Any]:
    """Validated keyword arguments for a function or a dataclass."""
    return arguments_of(function).validate(values)


def arguments_of(function: Callable[..., object]) -> Arguments:
    # Only classes are cached: a cached function or method would keep its open tree alive.
    return _class_arguments(function) if isinstance(function, type) else Arguments(_parameters(function))


@functools.cache
def _class_arguments(shape: type) -> Arguments:
    return Arguments(_parameters(shape))


def _parameters(function: Callable[..., object]) -> list[inspect.Parameter]:
    parameters = dict(inspect.signature(function, eval_str=True).parameters)
    for field in dataclasses.fields(function) if dataclasses.is_dataclass(function) else ():
        if field.default_factory is not dataclasses.MISSING:
            # pydantic copies a mutable default for each use.
            parameters[field.name] = parameters[field.name].replace(default=field.default_factory())
    return list(parameters.values())


def _model(parameters: Sequence[inspect.Parameter]) -> "type[BaseModel]":
    from pydantic import ConfigDict, Field, create_model, model_validator

    fields: dict[str, Any] = {}
    for parameter in parameters:
        kind, notes, is_optional = _unwrap(parameter.annotation)
        kind = next((Literal[tuple(note.choices)] for note in notes if isinstance(note, OneOf)), kind)
        default = parameter.default
        if default is parameter.empty:
            default = None if is_optional else ...
        description = " ".join(note for note in notes if isinstance(note, str)) or None
        kind = list[kind] if parameter.kind is parameter.VAR_POSITIONAL else kind  # type: ignore[valid-type]
        fields[parameter.name] = _validated(kind), Field(default, description=description)

    def drop_nulls(values: object) -> object:
        """In strict mode, a model sends null for an argument that it wants to leave out."""
        if not isinstance(values, dict):
            return values
        if unknown := [name for name in values if name not in fields]:
            raise _UnknownArgumentError(unknown[0], ", ".join(fields) or "none")
        return {name: value for name, value in values.items() if value is not None}

    validators: dict[str, Any] = {"drop_nulls": model_validator(mode="before")(staticmethod(drop_nulls))}
    return create_model(
        "Arguments", __config__=ConfigDict(extra="forbid"), __validators__=validators, **fields
    )


class _UnknownArgumentError(ValueError):
    """Its arguments are the unknown name and the list of known ones."""


def _unwrap(hint: Any) -> tuple[Any, list[object], bool]:
    """Split an annotation into its type, its `Annotated` notes, and whether it allows None."""
    notes: list[object] = []
    is_optional = False
    while get_origin(hint) in (Annotated, Union, types.UnionType):
        if get_origin(hint) is Annotated:
            hint, *more = get_args(hint)
            notes += more
            continue
        kinds = [kind for kind in get_args(hint) if kind is not type(None)]
        if len(kinds) > 1 and str not in kinds:
            raise TypeError(f"A tool's parameter cannot be of several types: {hint}")
        is_optional |= len(kinds) < len(get_args(hint))
        # Python callers may pass a date or a path. JSON has only the string.
        hint = str if str in kinds else kinds[0]
    return hint, notes, is_optional


def _validated(kind: Any) -> Any:
    """The type with strict validation, apart from the slips that `_decoded` repairs."""
    from pydantic import AfterValidator, BeforeValidator, Strict, StrictStr

    origin, lenient = get_origin(kind), BeforeValidator(_decoded)
    if kind is str:
        return StrictStr
    if origin is Literal or origin is Mapping:
        return kind
    if kind in (int, float, bool):
        return Annotated[kind, Strict(), lenient]
    if origin in (list, tuple, Sequence):
        items = types.GenericAlias(list, _validated(_unwrap(get_args(kind)[0])[0]))
        return Annotated[items, lenient, AfterValidator(tuple if origin is tuple else list)]
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        return Annotated[
            _model(_parameters(kind)), lenient, AfterValidator(lambda model: kind(**dict(model)))
        ]
    raise TypeError(f"A tool's parameter cannot be a {kind}")


def _decoded(value: object) -> object:
    """Models often send a number or a list as a string of JSON, 3.0 for 3, or a turn as it is shown: "t3"."""
    if isinstance(value, str):
        with contextlib.suppress(ValueError, RecursionError):
            value = strict_json(re.sub(r"\At(?=\d+\Z)", "", value))
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**63 else value


def _message(error: "ErrorDetails") -> str:
    name = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in error["loc"]).lstrip(".")
    details = error.get("ctx", {})
    if isinstance(cause := details.get("error"), _UnknownArgumentError):
        unknown, known = cause.args
        return f"There is no argument `{name and f'{name}.'}{unknown}`. The arguments are: {known}."
    if isinstance(cause, Exception):
        return str(cause)
    if error["type"] == "missing":
        return f"The argument `{name}` is missing."
    if error["type"] == "literal_error":
        choices = details["expected"].replace("'", "").replace(" or ", ", ")
        return f"`{name}` must be one of: {choices}."
    if expected := _JSON_TYPES.get(error["type"]):
        return (
            f"`{name}` must be a JSON {expected}, not {json.dumps(error['input'], ensure_ascii=False)[:80]}."
        )
    return f"`{name}`: {error['msg']}."


def _simplified(schema: Mapping[str, Any], definitions: Mapping[str, Any]) -> dict[str, Any]:
    """Inline references, and drop titles and defaults: they cost tokens, and strict mode refuses some."""
    referenced = definitions[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else {}
    dropped = ("$ref", "$defs", "title", "default")
    result = {key: value for key, value in {**referenced, **schema}.items() if key not in dropped}
    if "const" in result:
        result["enum"] = [result.pop("const")]
    if "items" in result:
        result["items"] = _simplified(result["items"], definitions)
    if "properties" in result:
        result["properties"] = {
            name: _simplified(field, definitions) for name, field in result["properties"].items()
        }
        result.setdefault("required", [])
    return result


def strict(schema: Mapping[str, Any]) -> dict[str, Any]:
    """Convert a schema for APIs that need every field to be required. An optional field may be null."""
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
