"""Exports the viewer as a static site in a folder."""

import contextlib
from pathlib import Path

from brain.disk import absolute
from brain.errors import BrainError, StoreError
from brain.formats.deletions import is_masked
from brain.formats.scope import ALL_BUT_PRIVATE
from brain.ops.copy_registry import EXPORT_MANIFEST, CopyOrigin, register
from brain.ops.definition import PathLike, operation
from brain.ops.workspace import Workspace
from brain.progress import Progress, track
from brain.results import Exported
from brain.viewer.site import Site
from brain.viewer.views import Renderer
from brain.wiki.scoped import scoped_to
from brain.wiki.tree import Tree

_FILE_MANAGER_FILES = (".DS_Store", "Thumbs.db", "desktop.ini")


@operation("adds")
def export_site(workspace: Workspace, folder: PathLike, *, transcripts: bool = False) -> Exported:
    """Write the viewer's pages into a new or empty folder, or in place of an earlier export.

    Without `transcripts`, only the cited turns are included. A private project is left out, unless the
    memory is `within` it.
    """
    with workspace.tree() as tree:
        return export(tree, workspace.progress, Path(folder), transcripts=transcripts)


def export(
    tree: Tree, progress: Progress, folder: Path, *, transcripts: bool = False, keep_other_files: bool = False
) -> Exported:
    """Export into a new or empty folder, or replace an earlier export entirely.

    A folder with other files is refused, unless `keep_other_files` is set, which leaves them untouched.
    """
    folder = absolute(folder)
    if folder.resolve().is_relative_to(tree.git.root.resolve()):
        raise BrainError(f"{folder} is inside the memory, which would commit it. Export to another folder.")
    origin = CopyOrigin(
        str(folder.resolve()),
        str(tree.git.root),
        project=tree.audience.project if tree.audience else None,
        all_projects=bool(tree.audience and tree.audience.all_projects),
        is_export=True,
        unscoped=tree.audience is None,
        transcripts=transcripts,
    )
    private = () if tree.audience else tree.policy.private
    left_out = tuple(sorted(name for name in private if not is_masked(name)))
    if private:
        tree = scoped_to(tree, ALL_BUT_PRIVATE)
    try:
        previous_files, other_files = _existing_files(folder)
        if other_files and not (keep_other_files and EXPORT_MANIFEST not in other_files):
            raise BrainError(
                f"{folder} holds {min(other_files)}, which is not part of an export. "
                "Export to a new or empty folder."
            )
        site = Site(tree, transcripts=transcripts)
        renderer = Renderer(site)
        urls = [
            name for name in renderer.all_urls() if other_files.isdisjoint((name, name.partition("/")[0]))
        ]
        register(origin)
        _delete_files(folder, previous_files)
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (folder / EXPORT_MANIFEST).write_text("".join(f"{url}\n" for url in urls), encoding="utf-8")
        for url in track(urls, "Exporting", progress):
            (folder / url).parent.mkdir(exist_ok=True)
            (folder / url).write_bytes(renderer.render(url))
        return Exported(
            path=str(folder),
            index=str(folder / "index.html"),
            files=len(urls),
            pages=len(site.documents),
            sessions=len(site.sessions),
            transcripts=transcripts,
            left_out=left_out,
        )
    except OSError as error:
        raise StoreError(f"{error.filename or folder}: {error.strerror or error}.") from error


def _existing_files(folder: Path) -> tuple[list[Path], set[str]]:
    """The files of an earlier export, and the names of the folder's other files."""
    if folder.exists() and not folder.is_dir():
        raise BrainError(f"{folder} is a file. Export to a new or empty folder.")
    manifest, listed = folder / EXPORT_MANIFEST, set()
    if manifest.is_file():
        listed = {EXPORT_MANIFEST, *manifest.read_text(encoding="utf-8", errors="replace").splitlines()}
    exported, others = [], set()
    for file in folder.rglob("*"):
        name = file.relative_to(folder).as_posix()
        if name in listed and not file.is_symlink():
            exported.append(file)
        elif file.is_symlink() or not (file.is_dir() or file.name in _FILE_MANAGER_FILES):
            others.add(name)
    return [file for file in exported if file != manifest], others


def _delete_files(folder: Path, files: list[Path]) -> None:
    for file in files:
        file.unlink()
    for parent in {file.parent for file in files} - {folder}:
        with contextlib.suppress(OSError):
            parent.rmdir()
