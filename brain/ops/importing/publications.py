"""Importing what teammates have published in the checkouts that the user works in."""

import contextlib
import json
from collections.abc import Iterable
from pathlib import Path

from brain.disk import absolute, write_atomically
from brain.errors import BrainError, FormatError
from brain.formats import layout
from brain.formats.encoding import Encoding
from brain.formats.published import PAGES, find_block
from brain.importers.checkouts import common_git_folder, place_of
from brain.importers.files import AGENT_FILES
from brain.progress import Progress
from brain.store import failures
from brain.store.git import Git
from brain.store.mainline import open_mainline
from brain.store.paths import PUBLICATIONS, local_folder


def import_publications(git: Git, folders: Iterable[str], progress: Progress) -> None:
    """Call without the writer's lock. A failure is logged, and the next call tries again."""
    checkouts = (place_of(folder).checkout for folder in set(folders) if folder)
    for root in sorted({absolute(checkout.root) for checkout in checkouts if checkout}):
        try:
            _import(git, root, progress)
        except (BrainError, OSError) as error:
            failures.record("capture", git.root, f"{root / PAGES} could not be imported: {error}")


def _import(git: Git, root: Path, progress: Progress) -> None:
    """Only the main branch is the project's word, so another branch neither adds nor withdraws anything."""
    record = local_folder(git.root) / PUBLICATIONS / f"{_key(root)}.json"
    imported: dict[str, str | None] = {}
    with contextlib.suppress(OSError, ValueError, TypeError):
        imported = dict(json.loads(record.read_bytes()))
    git_folder = common_git_folder(root)
    if not git_folder or not ((root / PAGES).is_dir() or imported):
        return
    with open_mainline(git_folder) as mainline:
        if mainline is None:
            return
        on_main = {root / file.path: file for file in mainline.files(mainline.tip, [f"{PAGES}/"])}
        pages = {
            path: file.blob
            for path, file in on_main.items()
            if path.parent == root / PAGES and _is_published_page(path, mainline.read(file) or b"")
        }
    # Only changed pages are imported, so an `undo` holds until the next publication.
    changed = [path for path, blob in pages.items() if imported.get(_key(path)) != blob]
    dropped = imported.keys() - map(_key, (*on_main, *(root / PAGES).glob("*")))
    if changed or dropped:
        from brain.ops.importing.batch import import_files

        import_files(
            git,
            changed,
            0,
            progress,
            restore=False,
            in_source=lambda path: _key(path) in dropped,
            by_hook=True,
        )
        blobs = {key: blob for key, blob in imported.items() if key not in dropped}
        blobs |= {_key(path): blob for path, blob in pages.items()}
        record.parent.mkdir(exist_ok=True)
        write_atomically(record, json.dumps(blobs).encode(), sync=False)


def _key(path: Path) -> str:
    """The record outlives a `forget`, so it holds no name."""
    return layout.short_hash(str(path), 16)


def _is_published_page(path: Path, committed: bytes) -> bool:
    """Whether the file is as committed, and wholly published text. Other text would count as the owner's."""
    if path.suffix != ".md" or path.name.lower() in AGENT_FILES or absolute(path) != path:
        return False
    with contextlib.suppress(FormatError):
        if path.is_file() and path.read_bytes().splitlines() == committed.splitlines():
            block = find_block(Encoding.read(committed)[1])
            return bool(block and not (block.before + block.after).strip())
    return False
