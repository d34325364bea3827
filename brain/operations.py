"""The list of operations, and which adapters offer each one.

To add an operation, define it with `@operation` in its own module and add one entry here. An entry in the
class `Operations` is also a method of `Memory`. An operation's module is imported only when it is used.

Listing counts as use: `brain --help` imports the modules of "cli" entries, and `brain mcp` those of "mcp"
entries. Such a module imports slow code, such as the write path, inside its functions.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from importlib import import_module
from typing import (
    TYPE_CHECKING,
    Annotated,
    Concatenate,
    Generic,
    Literal,
    ParamSpec,
    TypeVar,
    get_args,
    get_origin,
    overload,
)

from brain.ops.definition import Limits, OneOf, Operation, ToolSpec, operation
from brain.ops.workspace import Workspace

# What a package needs to define MCP tools of its own.
__all__ = ["Limits", "OneOf", "ToolSpec", "Workspace", "operation"]

P = ParamSpec("P")
R_co = TypeVar("R_co", covariant=True)

Adapter = Literal["mcp", "http", "cli"]


class _LazyPackage:
    """Stands in for a package, and imports a module when a name in it is read."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> object:
        name = f"{self._name}.{attribute}"
        module = import_module(name)
        return _LazyPackage(name) if hasattr(module, "__path__") else module


# mypy ignores imports under `if TYPE_CHECKING` when it orders modules, but not those under this `else`.
# It must check the operations before this module, to know their types.
if not TYPE_CHECKING:
    brain, dream, sandbox = map(_LazyPackage, ("brain", "dream", "sandbox"))
else:
    from pathlib import Path

    import brain.ops.changes
    import brain.ops.code_check.operation
    import brain.ops.confirm
    import brain.ops.context.operation
    import brain.ops.edit_pages
    import brain.ops.forget
    import brain.ops.importing.operations
    import brain.ops.inbox.deciding
    import brain.ops.inbox.listing
    import brain.ops.lint
    import brain.ops.list_claims
    import brain.ops.list_sessions
    import brain.ops.log_and_diff
    import brain.ops.manage_projects
    import brain.ops.pin
    import brain.ops.policy
    import brain.ops.promote
    import brain.ops.publishing.operation
    import brain.ops.query
    import brain.ops.reindex
    import brain.ops.remember
    import brain.ops.retract
    import brain.ops.rule_files
    import brain.ops.search
    import brain.ops.settle
    import brain.ops.status
    import brain.ops.sync.operation
    import brain.ops.timeline
    import brain.ops.undo
    import brain.ops.why
    import brain.viewer.static_site
    import dream.operations
    import sandbox.asking
    import sandbox.exploring.read_tools
    import sandbox.recalling
    import sandbox.workset.local
    from brain.progress import Progress


class Entry(Generic[P, R_co]):
    """An operation that is not loaded yet. As a class attribute, it becomes a method when first read."""

    def __init__(self, load: Callable[[], Operation[P, R_co]], adapters: tuple[Adapter, ...]) -> None:
        self.load = load
        self.adapters = adapters

    def __set_name__(self, owner: type, name: str) -> None:
        self._owner, self._name = owner, name

    @overload
    def __get__(self, instance: None, owner: type) -> Callable[Concatenate[Operations, P], R_co]: ...
    @overload
    def __get__(self, instance: Operations, owner: type) -> Callable[P, R_co]: ...
    def __get__(self, instance: Operations | None, owner: type) -> Callable[..., R_co]:
        function = self._function()
        # `unittest.mock` takes only a function in the class's namespace for a method.
        setattr(self._owner, self._name, function)
        method: Callable[..., R_co] = function.__get__(instance, owner)
        return method

    def _function(self) -> Callable[..., R_co]:
        """A function with the handler's docstring and signature, but `self` in place of the workspace."""
        import inspect

        handler: Callable[..., R_co] = self.load().handler

        @functools.wraps(handler)
        def method(self: Operations, *args: object, **kwargs: object) -> R_co:
            return handler(self._workspace, *args, **kwargs)

        signature = inspect.signature(handler)
        first, *rest = signature.parameters.values()
        parameters = [
            first.replace(name="self", annotation=first.empty),
            *(parameter.replace(annotation=_bare_type(parameter.annotation)) for parameter in rest),
        ]
        vars(method)["__signature__"] = signature.replace(parameters=parameters)
        method.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters[1:]}
        method.__annotations__["return"] = signature.return_annotation
        method.__name__, method.__qualname__ = self._name, f"{self._owner.__qualname__}.{self._name}"
        method.__module__ = self._owner.__module__
        return method


def _bare_type(annotation: object) -> object:
    return get_args(annotation)[0] if get_origin(annotation) is Annotated else annotation


ENTRIES: list[Entry[..., object]] = []


def register(load: Callable[[], Operation[P, R_co]], *adapters: Adapter) -> Entry[P, R_co]:
    """List an operation. Name "cli" only to derive a plain command; the others are written in brain/cli."""
    entry = Entry(load, adapters)
    ENTRIES.append(entry)
    return entry


def offered_by(adapter: Adapter) -> list[Operation[..., object]]:
    return [entry.load() for entry in ENTRIES if adapter in entry.adapters]


def refresh_copies(root: Path, progress: Progress) -> None:
    """The argument of that name for a `Workspace` on which operations may write."""
    import brain.refresh

    brain.refresh.refresh_copies(root, progress)


class Operations:
    """The operations as methods that run on one workspace. `Memory` inherits them."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    # Finding and reading
    context = register(lambda: brain.ops.context.operation.context, "mcp", "http")
    search = register(lambda: brain.ops.search.search, "mcp", "http")
    sessions = register(lambda: brain.ops.list_sessions.list_sessions, "mcp")
    recall = register(lambda: sandbox.recalling.recall, "mcp")
    ask = register(lambda: sandbox.asking.ask)
    status = register(lambda: brain.ops.status.status, "mcp", "cli")
    inbox = register(lambda: brain.ops.inbox.listing.inbox)
    claims = register(lambda: brain.ops.list_claims.list_claims)
    projects = register(lambda: brain.ops.manage_projects.list_projects)
    lint = register(lambda: brain.ops.lint.lint)
    log = register(lambda: brain.ops.log_and_diff.log)
    diff = register(lambda: brain.ops.log_and_diff.diff)
    digest = register(lambda: dream.operations.digest)
    export = register(lambda: brain.viewer.static_site.export_site)
    reindex = register(lambda: brain.ops.reindex.reindex)

    # Reasoning
    query = register(lambda: brain.ops.query.query, "mcp")
    why = register(lambda: brain.ops.why.why)
    why_not = register(lambda: brain.ops.why.why_not)
    vocabulary = register(lambda: brain.ops.query.vocabulary)
    what_if = register(lambda: brain.ops.changes.what_if, "mcp")
    changes = register(lambda: brain.ops.changes.changes)
    timeline = register(lambda: brain.ops.timeline.timeline)
    rules = register(lambda: brain.ops.rule_files.list_rules)

    # Writing
    remember = register(lambda: brain.ops.remember.remember, "mcp")
    retract = register(lambda: brain.ops.retract.retract, "mcp")
    pin = register(lambda: brain.ops.pin.pin)
    check_code = register(lambda: brain.ops.code_check.operation.check_code)
    confirm = register(lambda: brain.ops.confirm.confirm)
    promote = register(lambda: brain.ops.promote.promote)
    decide = register(lambda: brain.ops.inbox.deciding.decide)
    reword = register(lambda: brain.ops.inbox.deciding.reword)
    set_private = register(lambda: brain.ops.policy.set_private)
    set_policy = register(lambda: brain.ops.policy.set_policy)
    add_rules = register(lambda: brain.ops.rule_files.add_rules)
    remove_rules = register(lambda: brain.ops.rule_files.remove_rules)
    alias = register(lambda: brain.ops.edit_pages.alias, "mcp")
    rename = register(lambda: brain.ops.edit_pages.rename)
    merge = register(lambda: brain.ops.edit_pages.merge)
    merge_projects = register(lambda: brain.ops.manage_projects.merge_projects)
    undo = register(lambda: brain.ops.undo.undo)
    forget = register(lambda: brain.ops.forget.forget)
    import_paths = register(lambda: brain.ops.importing.operations.import_paths)
    sources = register(lambda: brain.ops.importing.operations.list_sources)
    remove_source = register(lambda: brain.ops.importing.operations.remove_source)
    sync = register(lambda: brain.ops.sync.operation.sync)
    publish = register(lambda: brain.ops.publishing.operation.publish)
    settle = register(lambda: brain.ops.settle.settle)
    dream = register(lambda: dream.operations.run_dream)


# Operations that return text for a model, and have no method.
register(lambda: brain.ops.context.operation.index, "mcp")
register(lambda: sandbox.exploring.read_tools.grep, "mcp")
register(lambda: sandbox.exploring.read_tools.read, "mcp")
register(lambda: brain.ops.why.explain_target, "mcp")
register(lambda: brain.ops.changes.recent_changes, "mcp")
register(lambda: brain.ops.rule_files.describe_rules, "mcp")
register(lambda: brain.ops.rule_files.set_rules, "mcp")
register(lambda: dream.operations.dream_begin, "mcp")
register(lambda: dream.operations.dream_read, "mcp")
register(lambda: dream.operations.dream_write, "mcp")
register(lambda: dream.operations.dream_check, "mcp")
register(lambda: dream.operations.dream_review, "mcp")
register(lambda: dream.operations.dream_commit, "mcp")
register(lambda: dream.operations.dream_abort, "mcp")

# Operations that deliver files to a working set on another machine.
register(lambda: sandbox.workset.local.start, "http")
register(lambda: sandbox.workset.local.fetch, "http")
register(lambda: sandbox.workset.local.recall_files, "http")
