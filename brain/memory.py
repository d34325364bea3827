"""`Memory`, the public Python interface. Most of its methods come from the list in brain/operations.py."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Self

from brain.disk import absolute
from brain.operations import Operations, refresh_copies
from brain.ops.definition import PathLike, as_paths, as_strings
from brain.ops.workspace import Warn, Workspace
from brain.progress import Progress, silent

if TYPE_CHECKING:
    from brain.formats.scope import Audience
    from brain.results import SetupResult


class Memory(Operations):
    """One memory. Reads see the files as they are now; each write is one checked commit."""

    def __init__(self, path: PathLike, *, progress: Progress | None = None, warn: Warn | None = None) -> None:
        """The same as `open`."""
        super().__init__(Workspace(path, progress, warn, refresh_copies=refresh_copies))

    @classmethod
    def open(cls, path: PathLike, *, progress: Progress | None = None, warn: Warn | None = None) -> Self:
        """Open a memory. Long work calls `progress(task, done, total)`; `total` may be None.

        Warnings go to `warn(text)`, by default as Python warnings.
        """
        return cls(path, progress=progress, warn=warn)

    @classmethod
    def create(cls, path: PathLike, *, owner: str | None = None, progress: Progress | None = None) -> Self:
        """Create a memory in a new or empty folder."""
        from brain.ops.create import create

        create(absolute(path), owner)
        return cls(path, progress=progress)

    @staticmethod
    def setup(
        path: PathLike,
        *,
        owner: str | None = None,
        engine: str | None = None,
        model: str | None = None,
        base_url: str | None = None,
        projects: Sequence[str] = (),
        since: str | None = None,
        paths: Iterable[PathLike] = (),
        connect: bool = True,
        schedule: bool = True,
        progress: Progress | None = None,
    ) -> SetupResult:
        """The same as `brain setup --yes`. It reads the agents' logs, or `paths`, and changes user settings.

        Nothing is sent or spent without `engine`. Steps that fail are listed in the result's `failures`.
        """
        from brain.setup.steps import unattended

        return unattended(
            path=absolute(path),
            owner=owner,
            engine=engine,
            model=model,
            base_url=base_url,
            projects=as_strings(projects),
            since=since,
            paths=as_paths(paths),
            connect=connect,
            schedule=schedule,
            progress=progress or silent,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the search index. No child process outlives a call, even without this."""
        self._workspace.close()

    @property
    def path(self) -> Path:
        return self._workspace.root

    @property
    def scope(self) -> Audience | None:
        """The `project` and `all_projects` that `within` chose, or None for the whole memory."""
        return self._workspace.audience

    def within(self, project: PathLike | None, *, all_projects: bool = False) -> Self:
        """The memory as an agent sees it in a project, given by name or folder; with None, outside any.

        With `all_projects` it also sees the other projects, unless they are private. What it remembers
        belongs to the project. It refuses what only the owner may do, as an agent's shell does.
        """
        from brain.ops.audience import in_project

        other = copy.copy(self)
        other._workspace = in_project(self._workspace, project, all_projects)
        return other
