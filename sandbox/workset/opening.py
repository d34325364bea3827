"""Creates and refreshes working sets, and opens their local or remote source."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from brain.errors import NotFoundError, UsageError
from brain.ops import copy_registry
from brain.ops.copy_registry import CopyOrigin
from sandbox.workset.delivery import Delivery, FileVersions, Source
from sandbox.workset.folder import Folder, Update, require_free


@contextlib.contextmanager
def source_of(origin: CopyOrigin, engine: str | None = None, model: str | None = None) -> Iterator[Source]:
    if origin.server:
        from sandbox.workset.remote import RemoteSource

        if engine or model:
            raise UsageError("This working set's server chooses the engine: see `brain serve --help`.")
        yield RemoteSource(origin.server, origin.token or "", origin.audience)
    else:
        from brain.ops.workspace import Workspace
        from sandbox.workset.local import LocalSource

        with Workspace(origin.memory or "", audience=origin.audience) as workspace:
            yield LocalSource(workspace, engine, model)


def create(origin: CopyOrigin, budget: int) -> Update:
    """Create a working set. An existing one keeps its files, and gains those that are now most useful."""
    folder = Path(origin.folder)
    if origin.memory and folder.is_relative_to(origin.memory):
        raise UsageError(f"{folder} is inside the memory. Name a folder outside it.")
    require_free(folder)
    update = Folder(folder).exchange(lambda held: _start(origin, budget, held))
    copy_registry.register(origin)
    return update


def _start(origin: CopyOrigin, budget: int, held: FileVersions) -> Delivery:
    """A new set is filled from the catalog without Git, unless one of its files has been edited."""
    from brain.store.catalog_reader import StaleCatalogError, open_catalog
    from sandbox.workset.packing import starting_files

    if origin.memory and not held:
        with (
            contextlib.suppress(StaleCatalogError),
            open_catalog(Path(origin.memory), origin.audience) as files,
        ):
            return starting_files(files, budget, held)
    with source_of(origin) as source:
        return source.start(budget, held)


def origin_at(start: Path) -> CopyOrigin:
    folder = copy_registry.enclosing_working_set(start)
    if folder is None:
        raise NotFoundError(f"{start} is not in a working set. Make one with `brain sandbox init DIR`.")
    if origin := copy_registry.origin_of(folder):
        return origin
    raise NotFoundError(
        f"The working set {folder} was moved, or made by someone else, so its source is unknown. "
        "Run `brain sandbox init` on it, with --server if it has one."
    )


def refresh(origin: CopyOrigin) -> Update:
    """Bring the files that a working set holds up to date."""
    with source_of(origin) as source:
        return Folder(Path(origin.folder)).exchange(lambda held: source.fetch((), 0, held))
