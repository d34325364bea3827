"""A synchronous client for the approved tools of an MCP server on stdio, and their input schemas."""

import contextlib
import json
import os
import re
import sys
import tempfile
import threading
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, TypeVar
from urllib.parse import unquote

from brain.errors import BrainError, FormatError, UsageError
from brain.ops.sanitize import safe_text
from brain.text.words import clip
from dream.connectors.config import Connector

if TYPE_CHECKING:
    from anyio.from_thread import BlockingPortal
    from mcp import Client, types

T = TypeVar("T")

_ERROR_CHARACTERS = 600
_LOG_BYTES = 64 << 10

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


class ServerError(BrainError):
    """The server did not start, did not answer, or answered with an error."""


class Server:
    """Starts on first use, and again after a failure. The caller must close it."""

    def __init__(self, connector: Connector) -> None:
        self._connector = connector
        self._lock = threading.RLock()
        self._resources = contextlib.ExitStack()
        self._connection: tuple[BlockingPortal, Client] | None = None
        self._log: IO[str] | None = None

    def close(self) -> None:
        with self._lock:
            self._connection = self._log = None
            # By the time the SDK reports a broken connection, it has already stopped the process.
            with contextlib.suppress(Exception):
                self._resources.close()

    def list_tools(self) -> dict[str, "types.Tool"]:
        """The approved tools that the server has."""

        async def pages(client: "Client") -> dict[str, "types.Tool"]:
            tools: dict[str, types.Tool] = {}
            cursor = None
            while True:
                page = await client.list_tools(cursor=cursor)
                tools |= {tool.name: tool for tool in page.tools if tool.name in self._connector.tools}
                if not (cursor := page.next_cursor):
                    return tools

        return self._request(pages)

    def call(self, tool: str, arguments: Mapping[str, Any]) -> str:
        if tool not in self._connector.tools:
            raise UsageError(f"{tool!r} is not an approved tool of {self._connector.name}.")
        result = self._request(lambda client: client.call_tool(tool, dict(arguments)))
        if result.is_error:
            raise ServerError(f"{tool} failed: {clip(safe_text(_text_of(result)), _ERROR_CHARACTERS)}")
        return _text_of(result)

    def _request(self, request: Callable[["Client"], Awaitable[T]]) -> T:
        import anyio

        async def with_timeout(client: "Client") -> T:
            with anyio.fail_after(self._connector.timeout):
                return await request(client)

        with self._lock:
            try:
                portal, client = self._connection = self._connection or self._connect()
                return portal.call(with_timeout, client)
            except Exception as error:
                # A third-party server can fail in any way, and no failure may end the Dream.
                cause = clip(safe_text(self._cause(error)), _ERROR_CHARACTERS) + self._last_log_line()
                self.close()
                raise ServerError(f"The server of {self._connector.name} failed: {cause}") from None

    def _connect(self) -> tuple["BlockingPortal", "Client"]:
        import logging

        from anyio.from_thread import start_blocking_portal
        from mcp import Client, StdioServerParameters, stdio_client

        # Without a handler, each stray line that a server prints becomes a traceback on the terminal.
        if not (logger := logging.getLogger("mcp")).handlers:
            logger.addHandler(logging.NullHandler())
        connector = self._connector
        wrapper = [sys.executable, "-I", str(Path(__file__).with_name("server_wrapper.py")), str(os.getpid())]
        program, *arguments = (wrapper if os.name == "posix" else []) + list(connector.command)
        env = {name: os.environ[name] for name in connector.env if name in os.environ}
        parameters = StdioServerParameters(command=program, args=arguments, env=env, cwd=connector.path)
        self._log = log = self._resources.enter_context(
            tempfile.TemporaryFile("a+", encoding="utf-8", errors="replace")  # noqa: SIM115
        )
        portal = self._resources.enter_context(start_blocking_portal())
        client = Client(stdio_client(parameters, log), read_timeout_seconds=connector.timeout, cache=None)
        return portal, self._resources.enter_context(portal.wrap_async_context_manager(client))

    def _cause(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, TimeoutError):
            return f"it timed out after {self._connector.timeout:g} seconds."
        return f"{str(error).rstrip('.') or type(error).__name__}."

    def _last_log_line(self) -> str:
        if self._log is None:
            return ""
        self._log.seek(max(os.fstat(self._log.fileno()).st_size - _LOG_BYTES, 0))
        last = safe_text(self._log.read()).rpartition("\n")[2]
        return f" It last printed: {clip(last, _ERROR_CHARACTERS)}" if last else ""


def _text_of(result: "types.CallToolResult") -> str:
    parts = [_block_text(block) for block in result.content]
    data = result.structured_content
    if data is not None and not _repeats(data, parts):
        parts.append(json.dumps(data, ensure_ascii=False, indent=1))
    return "\n\n".join(parts)


def _block_text(block: "types.ContentBlock") -> str:
    if block.type == "text":
        return block.text
    if block.type == "resource_link":
        link = f"Link: {block.title or block.name} ({block.uri})"
        return f"{link}: {block.description}" if block.description else link
    if block.type == "resource":
        return f"Resource: {block.resource.uri}\n{getattr(block.resource, 'text', '[binary, not shown]')}"
    return f"[{block.type}, not shown]"


def _repeats(data: object, parts: list[str]) -> bool:
    """Whether the text parts already contain the structured content.

    Many servers send both, and the Python SDK wraps the structured content in `result`.
    """
    values = [_json_or_text(part) for part in parts]
    forms = [*parts, *values, parts, values] if parts else []
    return any(data in (form, {"result": form}) for form in forms)


def _json_or_text(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def flatten_schema(schema: Mapping[str, Any]) -> _Schema:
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
