"""Find the memory that a command works on, open its workspace, and limit it to what the caller may see."""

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


def explicit_memory(ctx: typer.Context) -> Path | None:
    """The memory given by --memory or $BRAIN_MEMORY, if any."""
    return _explicit_path(ctx.find_root().obj)


def _explicit_path(option: Path | str | None) -> Path | None:
    path = option or os.environ.get("BRAIN_MEMORY")
    return absolute(path) if path else None


def find_memory(ctx: typer.Context) -> Path | None:
    return resolve_memory(ctx.find_root().obj)


def resolve_memory(option: Path | str | None) -> Path | None:
    """The memory from --memory (`option`) or $BRAIN_MEMORY, else the enclosing one, else the default.

    An enclosing memory could be anyone's, so it is used only if it is trusted.
    """
    if path := _explicit_path(option):
        return path
    settings, here = Settings.load(), Path.cwd().resolve()
    default = absolute(settings.text("memory")) if settings.text("memory") else None
    trusted = {default, *map(absolute, settings.texts("trusted"))}
    used, ignored = default, []
    for folder in (here, *here.parents):
        if folder in trusted and (folder / ".git").exists():
            used = folder
            break
        if (folder / ".brain").is_dir() and (source := _working_set_memory(folder)):
            used = source
            break
        if (folder / "brain.toml").is_file():
            ignored.append(folder)
    for folder in ignored:
        warn(f"brain: ignoring {folder}, which is not trusted. To use it, run `brain config trust` there.")
    if ignored and used and used not in ignored:
        warn(f"brain: USING ANOTHER MEMORY: this command works on {used}, not on the one that you are in.")
    return used


def require_memory(option: Path | str | None) -> Path:
    if path := resolve_memory(option):
        return path
    raise no_memory_error()


def no_memory_error() -> NotFoundError:
    """A memory in the usual place that the settings do not name was most likely cloned."""
    import shlex

    folder = Path.home() / "brain-memory"
    if (folder / "brain.toml").is_file():
        return NotFoundError(
            f"No memory is chosen, but there is one in {folder}. If it is yours, "
            f"run `brain config set memory {shlex.quote(str(folder))}`."
        )
    return NotFoundError("You have no memory yet. Make one with `brain init`, or name one with --memory.")


def _working_set_memory(folder: Path) -> Path | None:
    """The memory that a working set came from. Raises if it is remote: the default memory would be wrong."""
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
    return open_workspace_at(ctx.find_root().obj, progress)


@contextlib.contextmanager
def open_workspace_at(option: Path | str | None, progress: Progress | None = None) -> Iterator[Workspace]:
    """`option` is the value of --memory. `progress` replaces the bar, which would draw over prompts."""
    from brain.operations import refresh_copies
    from brain.ops.workspace import Workspace

    path = require_memory(option)
    with (
        progress_bar() as bar,
        Workspace(
            path, progress or bar, lambda text: warn(f"warning: {text}"), refresh_copies=refresh_copies
        ) as workspace,
    ):
        yield _scoped_to_shell(workspace)


def is_agents_shell() -> bool:
    """Whether an agent runs this command. A terminal is no sign of a person: Codex can give its model one."""
    return "BRAIN_PROJECT" in os.environ or _shell_host() is not None


def _shell_host() -> str | None:
    """The name of the host whose agent runs this command, judged by its environment variables."""
    from brain.hosts import all_hosts

    for host in all_hosts():
        if any(map(os.environ.get, host.shell_variables)):
            return host.name
        if any(map(os.environ.get, host.editor_variables)) and not sys.stdout.isatty():
            return host.name
    return None


def shell_agent_name() -> str | None:
    """The name of the agent that runs this command, or None for a person."""
    return (_shell_host() or "agent") if is_agents_shell() else None


def shell_access(root: Path | None) -> tuple[Audience | None, Policy]:
    """The caller's audience and the memory's policy, for `ops.access`. The memory need not exist."""
    from brain.formats import layout
    from brain.formats.policy import Policy
    from brain.ops.workspace import Workspace
    from brain.store import worktree

    if not (root and is_agents_shell()):
        return None, Policy()
    if not (policy := Policy.parse(worktree.read(root, layout.POLICY) or b"")).private:
        return None, policy
    with Workspace(root) as workspace:
        return _scoped_to_shell(workspace).audience, policy


def require_whole(ctx: typer.Context, memory: Path | None = None) -> None:
    """Refuse an agent that may not see the whole memory. For commands that bypass the operations' checks.

    Pass `memory` if the command takes the memory as an argument rather than from --memory.
    """
    from brain.ops import access

    if is_agents_shell():
        root = absolute(memory) if memory else find_memory(ctx)
        access.require_whole(*shell_access(root), ctx.command_path.partition(" ")[2])


def _scoped_to_shell(workspace: Workspace) -> Workspace:
    if not is_agents_shell():
        return workspace
    from brain.formats.scope import Audience
    from brain.ops.audience import audience_here, project_named

    project = os.environ.get("BRAIN_PROJECT")
    if project is None:
        return workspace.with_audience(audience_here(workspace, is_agent=True))
    return workspace.with_audience(Audience(project_named(workspace, project) if project else None))


def agent_view(
    workspace: Workspace, project: str | None, all_projects: bool = False, *, is_agent: bool = False
) -> Workspace:
    """The workspace as an agent sees it in `project`, or by default in the current folder's project."""
    from brain.ops.audience import audience_here, in_project

    if project is not None:
        return in_project(workspace, project, all_projects)
    here = workspace.audience or audience_here(workspace, is_agent=is_agent)
    return workspace.with_audience(here._replace(all_projects=all_projects or here.all_projects))


def user_view(workspace: Workspace, project: str | None, all_projects: bool = False) -> Workspace:
    """The whole memory for a person who names no project. Otherwise the same as `agent_view`."""
    is_whole = project is None and workspace.audience is None
    return workspace if is_whole else agent_view(workspace, project, all_projects)


def warn_of_matches_elsewhere(workspace: Workspace, query: str | None) -> None:
    from brain.ops.search import matches_elsewhere

    if query and matches_elsewhere(workspace, query):
        warn("There is a better match outside this project. Add --all-projects to include it.")
