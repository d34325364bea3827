"""Finds the files to import under the paths that the user names, and tells what kind each is."""

import contextlib
import os
import re
import stat
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from brain.errors import FormatError
from brain.formats import layout
from brain.formats.source import Notice
from brain.hosts import FileReader, all_hosts
from brain.importers.streams.archives import ARCHIVE_SUFFIXES, EXPORT_NAME
from brain.importers.streams.fields import Fields
from brain.importers.vaults import vault_of

DOCUMENT_SUFFIXES = (".md", ".markdown", ".txt")
AGENT_FILES = ("claude.md", "claude.local.md", "memory.md", "agents.md", "gemini.md")
_SUFFIXES = (".json", ".jsonl", ".ndjson", ".full.bak", *ARCHIVE_SUFFIXES, *DOCUMENT_SUFFIXES)
NO_FILES = "nothing to import: no transcript, export or note in this folder"
_JUNK_FOLDERS = ("node_modules", "__MACOSX", "__pycache__")
_HOST_FOLDERS = (".claude",)
_MAX_NAMES_LISTED = 5
_SQLITE = b"SQLite format 3\0"


def find_files(paths: Iterable[Path]) -> Iterator[Path | Notice]:
    """Yield each named file, and each folder's importable files in name order, without duplicates."""
    seen: set[str] = set()
    for path in paths:
        for entry in _find(path):
            if isinstance(entry, Notice):
                yield entry
            elif (real := os.path.realpath(entry)) not in seen:
                seen.add(real)
                yield entry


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
        entries = list(walk(path))
        yield from entries
        if not any(isinstance(item, Path) or item.lost for item in entries):
            yield Notice(str(path), NO_FILES)


def require_regular(path: Path) -> None:
    """Reject pipes and devices: the importer reads a file more than once."""
    if not stat.S_ISREG(path.stat().st_mode):
        raise FormatError("not a regular file; save it to one first")


def cause_of(error: OSError | ValueError) -> str:
    """Return the OS error message without the path, which the notice already shows."""
    return (getattr(error, "strerror", None) or str(error)).lower()


def modified_time(file: Path) -> datetime:
    """Return the file's modification time, or the current time if that is unavailable."""
    try:
        return datetime.fromtimestamp(int(file.stat().st_mtime), UTC)
    except (OSError, ValueError, OverflowError):
        return datetime.now(UTC).replace(microsecond=0)


def is_document(path: Path) -> bool:
    return path.name.lower().endswith(DOCUMENT_SUFFIXES) and not file_reader(path)


def host_folders() -> list[Path]:
    """Every host's own folder, both the default and any custom one, with links resolved."""
    home = Path(os.path.realpath(Path.home()))
    # All of `.pi` is pi's, but `.config` and `.local` hold other programs' folders, which may be projects.
    paths = (Path(host.default_folder) for host in all_hosts())
    defaults = [home / (path if path.parts[0] in (".config", ".local") else path.parts[0]) for path in paths]
    custom = [Path(os.path.realpath(folder)) for host in all_hosts() if (folder := host.custom_folder())]
    return defaults + custom


def is_memory(folder: Path) -> bool:
    return os.path.isfile(folder / layout.POLICY)  # noqa: PTH113


def walk(root: Path) -> Iterator[Path | Notice]:
    """Yield a folder's importable files, with a notice for each unreadable folder and each side file."""
    visited: set[str] = set()
    pending = [root]
    side_files = _path_pattern(tuple(glob for host in all_hosts() for glob in host.side_files))
    readers = (reader for _, reader in _file_readers())
    known = _path_pattern((*(glob for reader in readers for glob in reader.paths), *_database_globs()))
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
        parent = Path(real).as_posix()
        kept = [entry for entry in entries if not side_files.search(f"{parent}/{entry.name}")]
        # A log that is usually read with another one is read alone if that is gone.
        entries = kept or [entry for entry in entries if file_reader(entry)]
        if vault := vault_of(Path(real)):
            excluded = [entry for entry in entries if vault.excludes(Path(real, entry.name))]
            entries = sorted(set(entries).difference(excluded), key=lambda entry: entry.name)
            if excluded:
                names = ", ".join(entry.name for entry in excluded[:_MAX_NAMES_LISTED])
                more = ", …" * (len(excluded) > _MAX_NAMES_LISTED)
                yield Notice(str(folder), f"left out Obsidian's excluded files: {names}{more}", lost=False)
        for entry in entries:
            if known.search(f"{parent}/{entry.name}") and not _is_folder(entry):
                yield entry
            elif _is_candidate(entry) and not _is_host_document(entry, root):
                yield side_file_notice(entry) if is_named_as_side_file(entry) else entry
        pending += [entry for entry in reversed(entries) if _should_enter(entry, real)]


def file_reader(path: Path) -> FileReader | None:
    """The reader that a host has for files at such a path, if any."""
    text = path.absolute().as_posix()
    return next((reader for paths, reader in _file_readers() if paths.search(text)), None)


def content_reader(path: Path) -> FileReader | None:
    """The reader that a host has for files that start as this one does, if any. Raises OSError."""
    start = first_characters(path).lstrip().replace("\r\n", "\n")
    readers = (reader for _, reader in _file_readers())
    return next((reader for reader in readers if reader.opening and start.startswith(reader.opening)), None)


def first_characters(path: Path) -> str:
    with path.open("rb") as file:
        # Dropping zero bytes makes ASCII text in UTF-16 or UTF-32 readable as ASCII.
        return file.read(4096).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe").decode("latin-1")


def is_database(path: Path) -> bool:
    """Whether the file is a SQLite database, or has the path of one and may be damaged."""
    if path.name.endswith((".json", ".jsonl", *DOCUMENT_SUFFIXES)):
        return False
    with contextlib.suppress(OSError, ValueError, FormatError):
        require_regular(path)
        with path.open("rb") as file:
            start = file.read(len(_SQLITE))
        is_named = _path_pattern(_database_globs()).search(path.absolute().as_posix())
        return start == _SQLITE or bool(start and is_named)
    return False


@cache
def _database_globs() -> tuple[str, ...]:
    return tuple(glob for host in all_hosts() for glob in host.databases)


def with_siblings(path: Path) -> list[Path]:
    """The file, and the existing files whose content is imported with it."""
    if is_database(path):
        # Recent rows are only in the write-ahead log.
        return [path, *filter(os.path.exists, [Path(f"{os.path.realpath(path)}-wal")])]
    reader = file_reader(path)
    with contextlib.suppress(OSError):
        return [path, *sorted(filter(os.path.exists, reader.siblings(path) if reader else ()))]
    return [path]


@cache
def _file_readers() -> list[tuple[re.Pattern[str], FileReader]]:
    return [(_path_pattern(reader.paths), reader) for host in all_hosts() for reader in host.file_readers]


def _path_pattern(globs: tuple[str, ...]) -> re.Pattern[str]:
    """One expression for the ends of paths: `Path.match` for each glob is too slow on a large folder."""
    ends = []
    for glob in globs:
        start, negated, names = re.escape(glob).replace(r"\*", "[^/]*").partition("/!")
        ends.append(start + (f"/(?!(?:{'|'.join(names.split(re.escape('|')))})$)[^/]+" if negated else ""))
    return re.compile(f"/(?:{'|'.join(ends)})$")


# These helpers use os.path, which returns False on a permission error where pathlib raises.
def _is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112


def _is_candidate(path: Path) -> bool:
    name = path.name.lower()
    # OpenClaw archives a log as x.jsonl.reset.<time> or x.jsonl.deleted.<time>.
    wanted = name.endswith(_SUFFIXES) or (".jsonl." in name and not name.endswith(".lock"))
    wanted = wanted and not name.startswith((".", "~$"))
    return wanted and (os.path.isfile(path) or not os.path.exists(path))  # noqa: PTH110, PTH113


def _is_host_document(path: Path, root: Path) -> bool:
    """Whether a text file is a host's skill, plan or spilled tool output, rather than a note."""
    if not is_document(path) or path.name.lower() in AGENT_FILES or path.parent.name == "memory":
        return False
    folders = (root.name, *path.relative_to(root).parts[:-1])
    return not {*_HOST_FOLDERS, *SIDE_FOLDERS, "session-memory"}.isdisjoint(folders)


def _should_enter(path: Path, real_parent: str) -> bool:
    hidden = path.name.startswith(".") and path.name not in _HOST_FOLDERS
    if hidden or path.name in _JUNK_FOLDERS or not _is_folder(path):
        return False
    # Do not follow a symlink to an ancestor: it would lead outside the folder that the user named.
    return not Path(real_parent).is_relative_to(os.path.realpath(path))


# Recognising side files: the indexes and metadata that hosts keep beside transcripts. They are skipped.

SIDE_FOLDERS = ("tool-results",)

_SIDE_SUFFIXES = (".meta.json", "sessions-index.json")
_EXPORT_SIDE_FILES = (
    *("user.json", "users.json", "user_settings.json", "message_feedback.json", "model_comparisons.json"),
    *("shared_conversations.json", "group_chats.json", "shopping.json", "sora.json", "export_manifest.json"),
    *("projects.json", "memories.json"),
)
_INDEX_KEYS = (
    ("sessionid", "ts", "text"),  # Codex's history.jsonl
    ("id", "threadname", "updatedat"),  # Codex's session_index.jsonl
    ("sessionid", "messageid", "message"),  # Gemini CLI's logs.json
    ("display", "pastedcontents"),  # Claude Code's history.jsonl
)


def side_file_notice(path: Path) -> Notice:
    return Notice(str(path), "a host's side file, not a transcript", lost=False)


def is_named_as_side_file(path: Path) -> bool:
    """Whether the path alone identifies a side file, so that it need not be opened."""
    index = path.parts[-2:] == ("sessions", "sessions.json") and path.parts[-4:-3] == ("agents",)
    return index or path.name.endswith(_SIDE_SUFFIXES) or path.parent.name in SIDE_FOLDERS


def is_side_file(path: Path, first: object) -> bool:
    """Whether a file in no known format is a side file, judging by its name and first JSON value."""
    if path.name.lower() in _EXPORT_SIDE_FILES and path.is_file():
        return any(EXPORT_NAME.fullmatch(other.name) for other in path.parent.iterdir())
    if path.name == "sessions.json" and isinstance(first, dict):  # OpenClaw's index
        return all(Fields(entry).has("sessionid") for entry in first.values())
    if path.name == "logs.json" and first == []:
        return True
    entry = Fields(first[0] if isinstance(first, list) and first else first)
    return any(all(map(entry.has, keys)) for keys in _INDEX_KEYS)
