"""Which memory a command means."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from brain.cli.output import progress_bar, warn
from brain.disk import absolute
from brain.errors import NotFoundError
from brain.progress import Progress
from brain.settings import Settings

if TYPE_CHECKING:
    import typer

    from brain.formats.policy import Policy
    from brain.formats.scope import Audience
    from brain.ops.workspace import Workspace


def named_memory(ctx: typer.Context) -> Path | None:
    return _named(ctx.find_root().obj)


def _named(option: Path | str | None) -> Path | None:
    named = option or os.environ.get("BRAIN_MEMORY")
    return absolute(named) if named else None


def find_memory(ctx: typer.Context) -> Path | None:
    return find_named(ctx.find_root().obj)


def find_named(option: Path | str | None) -> Path | None:
    """A memory that merely lies above the current folder could be anyone's, so it must be trusted first."""
    if named := _named(option):
        return named
    settings, here = Settings.load(), Path.cwd().resolve()
    default = absolute(settings.text("memory")) if settings.text("memory") else None
    trusted = {default, *map(absolute, settings.texts("trusted"))}
    used, ignored = default, []
    for folder in (here, *here.parents):
        if folder in trusted and (folder / ".git").exists():
            used = folder
            break
        if (folder / ".brain").is_dir() and (source := _source_of(folder)):
            used = source
            break
        if (folder / "brain.toml").is_file():
            ignored.append(folder)
    for folder in ignored:
        warn(f"brain: ignoring {folder}, which is not trusted. To use it, run `brain config trust` there.")
    if ignored and used and used not in ignored:
        warn(f"brain: USING ANOTHER MEMORY: this command works on {used}, not on the one that you are in.")
    return used


def require_named(option: Path | str | None) -> Path:
    if path := find_named(option):
        return path
    raise NotFoundError("You have no memory yet. Make one with `brain init`, or name one with --memory.")


def _source_of(folder: Path) -> Path | None:
    """The memory behind a working set. In a remote one, the default memory would be the wrong one."""
    from brain.ops.copy_registry import origin_of

    origin = origin_of(folder)
    if origin and origin.server:
        raise NotFoundError(
            f"This working set's memory is at {origin.server}. Use `brain recall` and `brain sandbox fetch`."
        )
    return Path(origin.memory) if origin and origin.memory else None


def open_workspace(
    ctx: typer.Context, progress: Progress | None = None
) -> contextlib.AbstractContextManager[Workspace]:
    return open_named(ctx.find_root().obj, progress)


@contextlib.contextmanager
def open_named(option: Path | str | None, progress: Progress | None = None) -> Iterator[Workspace]:
    """`option` is what `--memory` gave. `progress` takes the place of the bar, which draws over questions."""
    from brain.operations import refresh_copies
    from brain.ops.workspace import Workspace

    path = require_named(option)
    with (
        progress_bar() as bar,
        Workspace(
            path, progress or bar, lambda text: warn(f"warning: {text}"), refresh_copies=refresh_copies
        ) as workspace,
    ):
        yield _as_in_this_shell(workspace)


def is_agents_shell() -> bool:
    """A terminal does not prove that a person is there: Codex gives the model one on request."""
    return "BRAIN_PROJECT" in os.environ or _shell_host() is not None


def _shell_host() -> str | None:
    """The name of the host that has given this shell to a model."""
    from brain.hosts import all_hosts

    for host in all_hosts():
        if any(map(os.environ.get, host.shell_variables)):
            return host.name
        if any(map(os.environ.get, host.editor_variables)) and not sys.stdout.isatty():
            return host.name
    return None


def shells_agent() -> str | None:
    """The name of the agent whose shell this is."""
    return (_shell_host() or "agent") if is_agents_shell() else None


def shell_access(root: Path | None) -> tuple[Audience | None, Policy]:
    """The arguments of the checks in `ops.access`, for a command that works even if no memory opens."""
    from brain.formats import layout
    from brain.formats.policy import Policy
    from brain.ops.workspace import Workspace
    from brain.store import worktree

    if not (root and is_agents_shell()):
        return None, Policy()
    if not (policy := Policy.parse(worktree.read(root, layout.POLICY) or b"")).private:
        return None, policy
    with Workspace(root) as workspace:
        return _as_in_this_shell(workspace).audience, policy


def require_whole(ctx: typer.Context, memory: Path | None = None) -> None:
    """Guard a command that reads a memory, or settings that name its projects, without an operation.

    `memory` is for a command that takes the memory as an argument, instead of from `--memory`.
    """
    from brain.ops import access

    if is_agents_shell():
        root = absolute(memory) if memory else find_memory(ctx)
        access.require_whole(*shell_access(root), ctx.command_path.partition(" ")[2])


def _as_in_this_shell(workspace: Workspace) -> Workspace:
    if not is_agents_shell():
        return workspace
    from brain.formats.scope import Audience
    from brain.ops.audience import audience_here, project_named

    named = os.environ.get("BRAIN_PROJECT")
    if named is None:
        return workspace.with_audience(audience_here(workspace, is_agent=True))
    return workspace.with_audience(Audience(project_named(workspace, named) if named else None))


def scoped(
    workspace: Workspace, project: str | None, all_projects: bool = False, *, is_agent: bool = False
) -> Workspace:
    """As an agent is given it in the project named, or else in this folder."""
    from brain.ops.audience import audience_here, in_project

    if project is not None:
        return in_project(workspace, project, all_projects)
    here = workspace.audience or audience_here(workspace, is_agent=is_agent)
    return workspace.with_audience(here._replace(all_projects=all_projects or here.all_projects))


def narrowed(workspace: Workspace, project: str | None, all_projects: bool = False) -> Workspace:
    """For a command that shows a person everything, unless they name a project."""
    is_whole = project is None and workspace.audience is None
    return workspace if is_whole else scoped(workspace, project, all_projects)


def hint_at_others(workspace: Workspace, query: str | None) -> None:
    from brain.ops.search import matches_elsewhere

    if query and matches_elsewhere(workspace, query):
        warn("There is a better match outside this project. Add --all-projects to include it.")
