"""A server's input schema in a form that every model's API takes. One that it rejects fails every request."""

import json
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote

from brain.errors import FormatError

_Schema = dict[str, Any]

_MAX_SCHEMA_PARTS = 2000
_ARGUMENT_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_BRANCHES = ("allOf", "anyOf", "oneOf")
# Keywords whose value is a schema or a list of schemas, then those whose value maps names to schemas.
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
    """Rewrite a tool's input schema as one object, with no references or alternatives at its top.

    A model API fails every request that has a schema which it rejects. The result may allow more than the
    original, because the server still checks the arguments.
    """
    from jsonschema import Draft202012Validator, SchemaError

    try:
        result = _merge_branches(_Inliner(schema).inline(schema))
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
    """Inlines references, which often point into the alternatives that merging removes."""

    def __init__(self, root: Mapping[str, Any]) -> None:
        self._root = root
        self._parts = 0

    def inline(self, schema: Any, ancestors: tuple[str, ...] = ("#",)) -> Any:
        if isinstance(schema, list):
            return [self.inline(part, ancestors) for part in schema]
        if not isinstance(schema, Mapping):
            return schema
        self._parts += 1
        if self._parts > _MAX_SCHEMA_PARTS:
            raise FormatError(f"Its input schema has more than {_MAX_SCHEMA_PARTS:,} parts.")
        result = {key: value for key, value in schema.items() if key not in _DROPPED}
        for key in schema.keys() & _NESTED:
            result[key] = self.inline(schema[key], ancestors)
        for key in schema.keys() & _NAMED:
            result[key] = {name: self.inline(part, ancestors) for name, part in schema[key].items()}
        # A recursive reference, or one to another document, is dropped and so allows any value.
        if (reference := schema.get("$ref", "")).startswith("#/") and reference not in ancestors:
            result = self.inline(self._target(reference), (*ancestors, reference)) | result
        if isinstance(result.get("items"), list):
            # A tuple, in the form of drafts before 2020.
            result["prefixItems"] = result.pop("items")
        if "array" in _as_list(result.get("type")):
            # OpenAI requires `items` on every array.
            result.setdefault("items", {})
        return result

    def _target(self, reference: str) -> Any:
        node: Any = self._root
        for step in unquote(reference).split("/")[1:]:
            node = node[int(step) if isinstance(node, list) else step.replace("~1", "/").replace("~0", "~")]
        return node


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _merge_branches(schema: _Schema) -> _Schema:
    properties, required = dict(schema.get("properties", {})), list(schema.get("required", []))
    notes = [schema["description"]] if "description" in schema else []
    for keyword in _BRANCHES:
        branches = [_merge_branches(branch) for branch in schema.get(keyword, ()) if isinstance(branch, dict)]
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
            notes.append(
                f"Give one of these sets of arguments: {'; '.join(map(_describe_arguments, branches))}."
            )
    result = {"type": "object", "properties": properties, "required": list(dict.fromkeys(required))}
    if "additionalProperties" in schema:
        result["additionalProperties"] = schema["additionalProperties"]
    return result | ({"description": " ".join(notes)} if notes else {})


def _describe_arguments(branch: _Schema) -> str:
    """Describe a branch's arguments, such as `kind="user", id, [page]`."""
    words = []
    for name in dict.fromkeys((*branch["required"], *branch["properties"])):
        form = branch["properties"].get(name)
        word = f"{name}={json.dumps(form['const'])}" if isinstance(form, dict) and "const" in form else name
        words.append(word if name in branch["required"] else f"[{word}]")
    return ", ".join(words) or "none"
