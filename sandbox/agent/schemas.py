"""Tool schemas and argument validation. pydantic does both; this module adapts it to language models.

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
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

from brain.errors import UsageError
from brain.ops.definition import OneOf
from sandbox.agent.model import strict_json

_Shape = TypeVar("_Shape")


class Arguments:
    """The arguments that some parameters accept. A string in an `Annotated` type is its description."""

    def __init__(self, parameters: Sequence[inspect.Parameter]) -> None:
        self._model = _model(parameters)

    @functools.cached_property
    def _full_schema(self) -> str:
        """As JSON, so that each caller gets its own copy."""
        return json.dumps(self._model.model_json_schema())

    def schema(self) -> dict[str, Any]:
        schema = json.loads(self._full_schema)
        return _simplified(schema, schema.get("$defs", {}))

    def validate(self, values: Mapping[str, object]) -> dict[str, Any]:
        """Return keyword arguments, or raise a UsageError that tells a model what to fix."""
        from pydantic import ValidationError

        try:
            return dict(self._model.model_validate(values))
        except ValidationError as errors:
            error = errors.errors()[0]
        name = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in error["loc"])[1:]
        if error["type"] == "missing":
            raise UsageError(f"The argument `{name}` is missing.")
        problem = str(error.get("ctx", {}).get("error") or f"{error['msg']}.")
        raise UsageError(f"`{name}`: {problem}" if name else problem)


def parameters_of(function: Callable[..., object]) -> list[inspect.Parameter]:
    """The parameters of a function, or the fields of a dataclass."""
    parameters = dict(inspect.signature(function, eval_str=True).parameters)
    for field in dataclasses.fields(function) if dataclasses.is_dataclass(function) else ():
        if field.default_factory is not dataclasses.MISSING:
            # pydantic copies a mutable default for each use.
            parameters[field.name] = parameters[field.name].replace(default=field.default_factory())
    return list(parameters.values())


@functools.cache
def _fields_of(shape: type) -> Arguments:
    return Arguments(parameters_of(shape))


def schema_of(shape: type) -> dict[str, Any]:
    return _fields_of(shape).schema()


def parse_as(shape: type[_Shape], values: Mapping[str, object]) -> _Shape:
    """Validate a JSON object, and build the dataclass `shape` from it."""
    return shape(**_fields_of(shape).validate(values))  # type: ignore[arg-type]


def _model(parameters: Sequence[inspect.Parameter]) -> Any:
    from pydantic import ConfigDict, Field, create_model, model_validator

    fields: dict[str, Any] = {}
    for parameter in parameters:
        notes: list[object] = []
        kind, default = _field_type(parameter.annotation, notes), parameter.default
        if parameter.kind is parameter.VAR_POSITIONAL:
            kind = _field_type(types.GenericAlias(list, parameter.annotation), [])
        if default is parameter.empty:
            default = None if types.NoneType in notes else ...
        description = " ".join(note for note in notes if isinstance(note, str)) or None
        fields[parameter.name] = kind, Field(default, description=description)

    def drop_nulls(values: object) -> object:
        """With a strict schema, a model sends null for an argument that it wants to leave out."""
        if not isinstance(values, dict):
            raise ValueError("It must be a JSON object.")
        if unknown := [name for name in values if name not in fields]:
            known = ", ".join(fields) or "none"
            raise ValueError(f"There is no argument `{unknown[0]}`. The arguments are: {known}.")
        return {name: value for name, value in values.items() if value is not None}

    validators: dict[str, Any] = {"drop_nulls": model_validator(mode="before")(staticmethod(drop_nulls))}
    config = ConfigDict(extra="forbid", strict=True)
    return create_model("Arguments", __config__=config, __validators__=validators, **fields)


def _field_type(hint: Any, notes: list[object]) -> Any:
    """The type for pydantic. Adds the `Annotated` notes to `notes`, and NoneType if the hint is optional."""
    from pydantic import AfterValidator, BeforeValidator

    origin, parts, lenient = get_origin(hint), get_args(hint), BeforeValidator(_decoded)
    if origin is Annotated:
        notes += parts[1:]
        choices = (Literal[tuple(note.choices)] for note in parts if isinstance(note, OneOf))
        return next(choices, _field_type(parts[0], notes))
    if origin in (Union, types.UnionType):
        notes += [types.NoneType] * (types.NoneType in parts)
        # Python callers may pass a date or a path. JSON has only the string.
        (kind,) = [str] if str in parts else [part for part in parts if part is not types.NoneType]
        return _field_type(kind, notes)
    if origin in (list, tuple, Sequence):
        items = types.GenericAlias(list, _field_type(parts[0], []))
        return Annotated[items, lenient, AfterValidator(tuple if origin is tuple else list)]
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        build = AfterValidator(lambda model: hint(**dict(model)))
        return Annotated[_fields_of(hint)._model, lenient, build]
    return Annotated[hint, lenient] if hint in (int, float, bool) else hint


def _decoded(value: object) -> object:
    """Models often send a number or a list as a string of JSON, 3.0 for 3, or a turn as it is shown: "t3"."""
    if isinstance(value, str):
        with contextlib.suppress(ValueError, RecursionError):
            value = strict_json(re.sub(r"\At(?=\d+\Z)", "", value))
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**63 else value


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


def to_strict_schema(schema: Mapping[str, Any]) -> dict[str, Any]:
    """Convert a schema for APIs that need every field to be required. An optional field may be null."""
    result = dict(schema)
    if "items" in schema:
        result["items"] = to_strict_schema(schema["items"])
    if "properties" in schema:
        result["properties"] = {
            name: to_strict_schema(field)
            if name in schema.get("required", ())
            else _nullable(to_strict_schema(field))
            for name, field in schema["properties"].items()
        }
        result |= {"required": list(schema["properties"]), "additionalProperties": False}
    return result


def _nullable(schema: dict[str, Any]) -> dict[str, Any]:
    described = {"description": schema.pop("description")} if "description" in schema else {}
    return {"anyOf": [schema, {"type": "null"}], **described}
