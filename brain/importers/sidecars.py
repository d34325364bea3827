"""Reading the files and addresses in which hosts note a session's folder."""

import contextlib
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from brain.errors import FormatError
from brain.importers.files import require_regular
from brain.importers.streams.archives import contents
from brain.importers.streams.fields import Fields
from brain.importers.streams.records import Record, read_records, stream_encoding, text_chunks

_FILE_URI = re.compile(r"(?:file|vscode-remote)://[^/]*(?:/(?=[A-Za-z]:)|(?=/))(.+)")


def records_of(path: Path) -> Iterator[Record]:
    """Yield a JSON file's records. Raises FormatError or OSError."""
    require_regular(path)
    for content in contents(path):
        yield from read_records(text_chunks(content.blocks, stream_encoding(content.blocks)))


def metadata(path: Path) -> Fields:
    """The object in a file that describes a log. It has no fields if the file is missing or damaged."""
    with contextlib.suppress(OSError, ValueError, FormatError, RecursionError):
        return Fields(next((record.value for record in records_of(path)), None))
    return Fields(None)


def workspace_folder(storage: Path) -> str | None:
    """The folder of an editor's workspace, or the first of several. `storage` is in `workspaceStorage`."""
    workspace = metadata(storage / "workspace.json")
    return path_of(workspace.get("folder")) or first_folder(workspace.get("workspace"))


def first_folder(uri: object) -> str | None:
    """The first folder that a workspace's own file lists, or else the one that holds a saved workspace."""
    if not (file := path_of(uri)):
        return None
    beside, first = file.rpartition("/")[0], Fields(next(iter(metadata(Path(file)).items("folders")), None))
    if folder := first.text("path") or path_of(first.get("uri")):
        return posixpath.normpath(folder if re.match(r"/|\w:", folder) else f"{beside}/{folder}")
    # A workspace that was never saved lies in the editor's own folder.
    return beside if file.endswith(".code-workspace") else None


def path_of(uri: object) -> str | None:
    """The path in a file's URI, which VS Code writes as text or as an object."""
    if not isinstance(uri, str):
        return Fields(uri).text("fspath") or re.sub(r"^/(?=\w:)", "", Fields(uri).text("path") or "") or None
    match = _FILE_URI.match(unquote(uri.partition("#")[0]))
    return match[1] if match else None
