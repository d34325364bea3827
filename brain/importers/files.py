"""Which files an import looks at."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from brain.importers.source import Notice

_SUFFIXES = (".json", ".jsonl", ".ndjson")
_JUNK_FOLDERS = ("node_modules", "__MACOSX", "__pycache__")
_HOST_FOLDERS = (".claude",)
_SIDE_FILES = (".meta.json", "sessions-index.json")
_SIDE_FOLDERS = ("tool-results",)


def find_files(paths: Iterable[Path]) -> Iterator[Path | Notice]:
    """Each file as given, and each folder's candidates in order of name. No file comes twice."""
    seen: set[str] = set()
    for path in paths:
        for found in _find(path):
            if isinstance(found, Notice):
                yield found
            elif (real := os.path.realpath(found)) not in seen:
                seen.add(real)
                yield found


def _find(path: Path) -> Iterator[Path | Notice]:
    try:
        path.stat()
    except (OSError, ValueError) as error:
        yield Notice(str(path), cause_of(error))
        return
    if not path.is_dir():
        yield path
    elif _is_memory(path):
        yield Notice(str(path), "this is a Brain memory, not a folder of transcripts")
    else:
        found = list(_walk(path))
        yield from found
        if not any(isinstance(item, Path) or item.lost for item in found):
            yield Notice(
                str(path), f"nothing to import: no transcript ({', '.join(_SUFFIXES)}) in this folder"
            )


def cause_of(error: OSError | ValueError) -> str:
    """The system's reason without the path, which a notice already has."""
    return (getattr(error, "strerror", None) or str(error)).lower()


def _walk(root: Path) -> Iterator[Path | Notice]:
    visited: set[str] = set()
    pending = [root]
    while pending:
        folder = pending.pop()
        real = os.path.realpath(folder)
        if real in visited or _is_memory(folder):
            continue
        visited.add(real)
        try:
            entries = sorted(folder.iterdir(), key=lambda entry: entry.name)
        except OSError as error:
            yield Notice(str(folder), cause_of(error))
            continue
        for entry in entries:
            if _is_candidate(entry):
                side = entry.name.endswith(_SIDE_FILES) or folder.name in _SIDE_FOLDERS
                yield (
                    Notice(str(entry), "a host's side file, not a transcript", lost=False) if side else entry
                )
        pending += [entry for entry in reversed(entries) if _is_worth_entering(entry, real)]


# These use os.path, whose tests answer False where pathlib's raise for want of permission.
def _is_candidate(path: Path) -> bool:
    name = path.name.lower()
    # Compressed and archived logs (x.jsonl.zst) count, so that they are reported and not passed over.
    wanted = (name.endswith(_SUFFIXES) or ".jsonl." in name) and not name.startswith((".", "~$"))
    return wanted and (os.path.isfile(path) or not os.path.exists(path))  # noqa: PTH110, PTH113


def _is_worth_entering(path: Path, real_parent: str) -> bool:
    hidden = path.name.startswith(".") and path.name not in _HOST_FOLDERS
    if hidden or path.name in _JUNK_FOLDERS or not os.path.isdir(path):  # noqa: PTH112
        return False
    # A link to a folder above would lead out of what the user named.
    return not Path(real_parent).is_relative_to(os.path.realpath(path))


def _is_memory(folder: Path) -> bool:
    return os.path.isfile(folder / "brain.toml")  # noqa: PTH113
