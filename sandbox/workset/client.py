"""Creates and refreshes a working set: a folder with part of a memory. Other files there are left alone."""

import contextlib
import json
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from brain.disk import write_atomically
from brain.errors import FormatError, NotFoundError, UsageError
from brain.formats import layout
from brain.ops import copy_registry
from brain.ops.copy_registry import MANIFEST, CopyOrigin
from sandbox.workset.delivery import GUIDE, INDEX, Delivery, FileVersions, Source, is_deliverable

_UNKNOWN = ("", 0, 0)


@dataclass(frozen=True, slots=True, kw_only=True)
class Update:
    """The result of one exchange. Paths are relative to the tree."""

    folder: str
    commit: str
    added: list[str]
    updated: list[str]
    removed: list[str]
    files: list[str]
    """The requested files and their evidence, new or not."""
    left: list[str]
    missing: list[str]
    held: int
    bytes: int
    text: str
    engine: str


def require_usable_folder(folder: Path) -> None:
    if (folder / MANIFEST).is_file() or not folder.exists():
        return
    if not folder.is_dir() or any(entry.name != layout.LOCAL for entry in folder.iterdir()):
        raise UsageError(f"{folder} holds other files. Name a new or empty folder for the working set.")


class Folder:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._files: dict[str, tuple[str, int, int]] = {}
        """Each file's version, and its size and time when it was written."""
        self._disk_paths: dict[str, Path] = {}

    def exchange(self, ask: Callable[[FileVersions], Delivery]) -> Update:
        """Tell the source which files are here, and write what it delivers."""
        with self._locked():
            self._load()
            before = set(self._files)
            delivery = ask({path: self._version(path) for path in self._files})
            self._apply(delivery)
        return Update(
            folder=str(self._root),
            commit=delivery.commit,
            added=[path for path in delivery.files if path not in before],
            updated=[path for path in delivery.files if path in before],
            removed=[path for path in delivery.gone if path in before],
            files=delivery.found,
            left=delivery.left,
            missing=delivery.missing,
            held=len(self._files),
            bytes=sum(size for _, size, _ in self._files.values()),
            text=delivery.text,
            engine=delivery.engine,
        )

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        """Agents run commands in parallel. A set that is still being created needs no lock."""
        if not self._file(MANIFEST).exists():
            yield
            return
        from filelock import FileLock

        with FileLock(self._file(f"{layout.LOCAL}/lock")):
            yield

    def _file(self, path: str) -> Path:
        """The file for a path, whose name is UTF-8 in any locale. Symlinks are refused."""
        if path not in self._disk_paths:
            parent, _, name = path.rpartition("/")
            file = (self._file(parent) if parent else self._root) / os.fsdecode(name.encode())
            if file.is_symlink():
                raise UsageError(f"{file} is a symlink, and Brain writes through none. Remove it.")
            self._disk_paths[path] = file
        return self._disk_paths[path]

    def _load(self) -> None:
        manifest = self._file(MANIFEST)
        try:
            listed = json.loads(manifest.read_bytes())["files"] if manifest.exists() else {}
            self._files = {
                _checked_path(path): (str(v), int(size), int(at)) for path, (v, size, at) in listed.items()
            }
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise FormatError(
                f"{manifest} is damaged ({error}). Delete {self._root} and run `brain sandbox init` again."
            ) from None

    def _version(self, path: str) -> str:
        """Empty for a copy that was edited or deleted, so that the source sends it again."""
        version, *stamp = self._files[path]
        try:
            status = self._file(path).lstat()
        except OSError:
            return ""
        return version if stamp == [status.st_size, status.st_mtime_ns] else ""

    def _apply(self, delivery: Delivery) -> None:
        targets = {path: self._file(_checked_path(path)) for path in (*delivery.files, *delivery.gone)}
        new = delivery.files.keys() - self._files.keys()
        for path in new:
            if targets[path].exists():
                raise UsageError(f"{targets[path]} is not Brain's, and the memory has a file there. Move it.")
        if not targets:
            return
        self._prepare()
        # List the files before writing them, so that an interrupted run leaves none that a refresh misses.
        self._files |= dict.fromkeys(delivery.files, _UNKNOWN)
        self._save()
        for path in delivery.gone:
            if self._files.pop(path, None):
                self._remove(targets[path])
        for folder in {targets[path].parent for path in delivery.files}:
            folder.mkdir(parents=True, exist_ok=True)
        for path, file in delivery.files.items():
            status = (_create if path in new else self._replace)(targets[path], file.data)
            self._files[path] = file.version, status.st_size, status.st_mtime_ns
        self._save()

    def _prepare(self) -> None:
        """Make a new working set private, and keep it out of any Git repository around it."""
        if not (self._root / MANIFEST).exists():
            (self._root / layout.LOCAL).mkdir(parents=True, exist_ok=True)
            self._root.chmod(0o700)
            self._save()
            self._replace(self._root / ".gitignore", b"*\n")
            # ripgrep obeys .gitignore, and would find nothing here; .ignore ranks above it.
            self._replace(self._root / ".ignore", b"!*\n.*\n")

    def _replace(self, file: Path, data: bytes) -> os.stat_result:
        write_atomically(file, data, scratch=self._file(f"{layout.LOCAL}/incoming"), sync=False)
        return file.stat()

    def _remove(self, file: Path) -> None:
        """Also remove folders that become empty: a folder's name may be what was forgotten."""
        file.unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            for folder in file.relative_to(self._root).parents[:-1]:
                (self._root / folder).rmdir()

    def _save(self) -> None:
        self._replace(self._root / MANIFEST, json.dumps({"files": self._files}).encode())


def _create(file: Path, data: bytes) -> os.stat_result:
    with file.open("xb") as stream:
        stream.write(data)
    return file.stat()


def _checked_path(path: str) -> str:
    """Refuse a path from a server or a manifest that could lead outside the working set."""
    if path not in (GUIDE, INDEX) and (not is_deliverable(path) or re.search("[\0\ud800-\udfff]", path)):
        raise FormatError(f"{path!r} is not a path of a memory")
    return path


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
    require_usable_folder(folder)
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
