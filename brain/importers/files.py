"""Which files an import looks at."""

import os
import stat
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path

from brain.errors import FormatError
from brain.formats import layout
from brain.importers.side_files import SIDE_FOLDERS, is_named_as_side_file, passed_over
from brain.importers.source import Notice
from brain.importers.streams.archives import ARCHIVE_SUFFIXES

DOCUMENT_SUFFIXES = (".md", ".markdown", ".txt")
AGENT_FILES = ("claude.md", "claude.local.md", "memory.md", "agents.md", "gemini.md")
_SUFFIXES = (".json", ".jsonl", ".ndjson", ".full.bak", *ARCHIVE_SUFFIXES, *DOCUMENT_SUFFIXES)
_JUNK_FOLDERS = ("node_modules", "__MACOSX", "__pycache__")
_HOST_FOLDERS = (".claude",)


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
    elif is_memory(path):
        yield Notice(str(path), "this is a Brain memory, not a folder of transcripts")
    else:
        found = list(walk(path))
        yield from found
        if not any(isinstance(item, Path) or item.lost for item in found):
            yield Notice(str(path), "nothing to import: no transcript, export or note in this folder")


def require_regular(path: Path) -> None:
    """A file is read more than once, which a pipe or a device does not allow."""
    if not stat.S_ISREG(path.stat().st_mode):
        raise FormatError("not a regular file; save it to one first")


def cause_of(error: OSError | ValueError) -> str:
    """The system's reason without the path, which a notice already has."""
    return (getattr(error, "strerror", None) or str(error)).lower()


def modified(file: Path) -> datetime:
    """When a file was last written; now, if that cannot be told."""
    try:
        return datetime.fromtimestamp(int(file.stat().st_mtime), UTC)
    except (OSError, ValueError, OverflowError):
        return datetime.now(UTC).replace(microsecond=0)


def is_document(path: Path) -> bool:
    return path.name.lower().endswith(DOCUMENT_SUFFIXES)


def is_memory(folder: Path) -> bool:
    return os.path.isfile(folder / layout.POLICY)  # noqa: PTH113


def walk(root: Path) -> Iterator[Path | Notice]:
    """A folder's candidates, with a notice for each folder that cannot be listed and each side file."""
    visited: set[str] = set()
    pending = [root]
    while pending:
        folder = pending.pop()
        real = os.path.realpath(folder)
        if real in visited or is_memory(folder):
            continue
        visited.add(real)
        try:
            entries = sorted(folder.iterdir(), key=lambda entry: entry.name)
        except OSError as error:
            yield Notice(str(folder), cause_of(error))
            continue
        # Beside its chats, Gemini CLI keeps a project's checkpoints, tools and a second log of prompts.
        if Path(real).parts[-3:-1] == (".gemini", "tmp"):
            entries = [entry for entry in entries if entry.name == "chats"]
        for entry in entries:
            if _is_candidate(entry) and not _is_hosts_text(entry, root):
                yield passed_over(entry) if is_named_as_side_file(entry) else entry
        pending += [entry for entry in reversed(entries) if _is_worth_entering(entry, real)]


# These use os.path, whose tests answer False where pathlib's raise for want of permission.
def _is_candidate(path: Path) -> bool:
    name = path.name.lower()
    # OpenClaw archives a log as x.jsonl.reset.<time> or x.jsonl.deleted.<time>.
    wanted = name.endswith(_SUFFIXES) or (".jsonl." in name and not name.endswith(".lock"))
    wanted = wanted and not name.startswith((".", "~$"))
    return wanted and (os.path.isfile(path) or not os.path.exists(path))  # noqa: PTH110, PTH113


def _is_hosts_text(path: Path, root: Path) -> bool:
    """Whether a text file is a host's skill, plan or spilled tool output, rather than a note."""
    if not is_document(path) or path.name.lower() in AGENT_FILES or path.parent.name == "memory":
        return False
    folders = (root.name, *path.relative_to(root).parts[:-1])
    return not {*_HOST_FOLDERS, *SIDE_FOLDERS, "session-memory"}.isdisjoint(folders)


def _is_worth_entering(path: Path, real_parent: str) -> bool:
    hidden = path.name.startswith(".") and path.name not in _HOST_FOLDERS
    if hidden or path.name in _JUNK_FOLDERS or not os.path.isdir(path):  # noqa: PTH112
        return False
    # A link to a folder above would lead out of what the user named.
    return not Path(real_parent).is_relative_to(os.path.realpath(path))
