"""A server's input schema in a form that every model's API takes. One that it rejects fails every request."""

import json
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote

from brain.errors import FormatError

_Schema = dict[str, Any]

_MOST_PARTS = 2000
_ARGUMENT_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_BRANCHES = ("allOf", "anyOf", "oneOf")
# The keywords whose value is a schema or a list of them, and those whose value names schemas.
_NESTED = (
    *_BRANCHES,
    "items",
    "prefixItems",
    "contains",
    "additionalProperties",
    "propertyNames",
    "not",
    "if",
    "then",
    "else",
)
_NAMED = ("properties", "patternProperties", "dependentSchemas")
_DROPPED = ("$ref", "$defs", "definitions", "$schema", "$id")


def plain_object(schema: Mapping[str, Any]) -> _Schema:
    """One object with no references or alternatives at its top. It may allow more: the server checks."""
    from jsonschema import Draft202012Validator, SchemaError

    try:
        result = _merged(_Inliner(schema).inlined(schema))
        Draft202012Validator.check_schema(result)
    except SchemaError as error:
        raise FormatError(f"Its input schema is invalid: {error.message}.") from None
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise FormatError(f"Its input schema cannot be read: {error!r}.") from None
    for name in result["properties"]:
        if not _ARGUMENT_NAME.fullmatch(name):
            raise FormatError(f"Models' APIs do not accept an argument named {name!r}.")
    return result


class _Inliner:
    """References often point into the alternatives that merging removes."""

    def __init__(self, root: Mapping[str, Any]) -> None:
        self._root = root
        self._parts = 0

    def inlined(self, schema: Any, within: tuple[str, ...] = ("#",)) -> Any:
        if isinstance(schema, list):
            return [self.inlined(part, within) for part in schema]
        if not isinstance(schema, Mapping):
            return schema
        self._parts += 1
        if self._parts > _MOST_PARTS:
            raise FormatError(f"Its input schema has more than {_MOST_PARTS:,} parts.")
        result = {key: value for key, value in schema.items() if key not in _DROPPED}
        for key in schema.keys() & _NESTED:
            result[key] = self.inlined(schema[key], within)
        for key in schema.keys() & _NAMED:
            result[key] = {name: self.inlined(part, within) for name, part in schema[key].items()}
        # A reference to itself, or to another document, allows any value.
        if (reference := schema.get("$ref", "")).startswith("#/") and reference not in within:
            result = self.inlined(self._target(reference), (*within, reference)) | result
        if isinstance(result.get("items"), list):
            # A tuple, as drafts before 2020 wrote it.
            result["prefixItems"] = result.pop("items")
        if "array" in _as_list(result.get("type")):
            # OpenAI demands it.
            result.setdefault("items", {})
        return result

    def _target(self, reference: str) -> Any:
        found: Any = self._root
        for step in unquote(reference).split("/")[1:]:
            found = found[
                int(step) if isinstance(found, list) else step.replace("~1", "/").replace("~0", "~")
            ]
        return found


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _merged(schema: _Schema) -> _Schema:
    properties, required = dict(schema.get("properties", {})), list(schema.get("required", []))
    notes = [schema["description"]] if "description" in schema else []
    for keyword in _BRANCHES:
        branches = [_merged(branch) for branch in schema.get(keyword, ()) if isinstance(branch, dict)]
        for name in dict.fromkeys(name for branch in branches for name in branch["properties"]):
            forms = [branch["properties"][name] for branch in branches if name in branch["properties"]]
            forms = list({json.dumps(form, sort_keys=True): form for form in forms}.values())
            joined = {"allOf" if keyword == "allOf" else "anyOf": forms}
            properties.setdefault(name, joined if len(forms) > 1 else forms[0])
        needs = [branch["required"] for branch in branches]
        if keyword == "allOf":
            required += [name for names in needs for name in names]
            notes += [branch["description"] for branch in branches if "description" in branch]
        elif needs:
            required += [name for name in needs[0] if all(name in names for names in needs)]
            notes.append(f"Give one of these sets of arguments: {'; '.join(map(_listed, branches))}.")
    result = {"type": "object", "properties": properties, "required": list(dict.fromkeys(required))}
    if "additionalProperties" in schema:
        result["additionalProperties"] = schema["additionalProperties"]
    return result | ({"description": " ".join(notes)} if notes else {})


def _listed(branch: _Schema) -> str:
    """Such as `kind="user", id, [page]`."""
    words = []
    for name in dict.fromkeys((*branch["required"], *branch["properties"])):
        form = branch["properties"].get(name)
        word = f"{name}={json.dumps(form['const'])}" if isinstance(form, dict) and "const" in form else name
        words.append(word if name in branch["required"] else f"[{word}]")
    return ", ".join(words) or "none"
