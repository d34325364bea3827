"""The `import_paths`, `list_sources` and `remove_source` operations."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from brain.ops.definition import PathLike, as_paths, as_strings, operation
from brain.ops.importing import incremental
from brain.ops.importing.filtering import Filters
from brain.ops.source_registry import remove
from brain.ops.workspace import Workspace
from brain.results import ImportResult, SourceInfo


@operation("adds")
def import_paths(
    workspace: Workspace,
    paths: Iterable[PathLike],
    *,
    tool_chars: int = 2000,
    since: str | None = None,
    until: str | None = None,
    projects: Sequence[str] = (),
    remember: bool | Iterable[PathLike] = False,
    dry_run: bool = False,
) -> ImportResult:
    """Import files and folders. Each tool call and result keeps `tool_chars` characters; 0 keeps all.

    `since`, `until` and `projects` filter the sessions. With `remember` (True, or some of the paths), each
    Dream first imports what is new there, with the same filters. A `dry_run` only reports.
    """
    workspace.require_whole("import")
    inputs, filters = as_paths(paths), Filters.checked(since, until, as_strings(projects))
    sources = inputs if remember is True else as_paths(remember or ())
    with workspace.git() as git:
        return incremental.import_and_remember(
            git, inputs, sources, tool_chars, filters, workspace.progress, dry_run=dry_run
        )


@operation("reads")
def list_sources(workspace: Workspace) -> list[SourceInfo]:
    """Where each Dream imports from. Sources are stored in the user's settings, not in the tree."""
    workspace.require_whole("sources")
    with workspace.git() as git:
        return incremental.list_sources(git)


@operation("destroys")
def remove_source(workspace: Workspace, path: PathLike) -> None:
    """Stop importing from a source. What was already imported stays."""
    workspace.require_whole("sources remove")
    remove(workspace.root, Path(path))
