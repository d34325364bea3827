"""Reader for the `store.db` of Cursor's command-line agent. Older versions wrote no transcript beside it."""

import contextlib
import hashlib
import re
from collections.abc import Iterator
from pathlib import Path

from brain.errors import FormatError
from brain.formats.source import Notice, SourceSession
from brain.importers.messages import decode_json_object, output_text
from brain.importers.readers.cursor_transcripts import QUERY, fuller_copy, read_chat
from brain.importers.report import Report
from brain.importers.sidecars import metadata
from brain.importers.streams.fields import Fields
from brain.importers.streams.sqlite import Database

# The root is a Protocol Buffers message. It opens with its first field: the SHA-256 of each message.
_CHILD, _CHILD_BYTES = b"\x0a\x20", 34
_EMPTY = hashlib.sha256().hexdigest()
_FOLDER = re.compile(r"\s*<user_info>[^<]*?^Workspace Path: (.+)", re.MULTILINE)


def read_file(path: Path) -> Iterator[SourceSession | Notice]:
    chat = path.absolute().parent
    projects = chat.parent.parent.parent / "projects"
    transcripts = (file for item in projects.glob("*/agent-transcripts") for file in _names(item, chat.name))
    if notice := fuller_copy(path, chat.name, transcripts):
        yield notice
        return
    report = Report(path, "Cursor")
    with contextlib.closing(Database(path)) as database:
        database.readable = ("meta", "blobs")
        messages = list(_messages(database, report))
    named = (_FOLDER.match(output_text(message.get("content"))) for message in messages[:2])
    folder = metadata(chat / "meta.json").text("cwd") or next(
        (name[1].strip() for name in named if name), None
    )
    said = (message for message in messages if message.word("role") not in ("system", "tool"))
    # Failing that, the hash of the folder still keeps the chat apart from other projects.
    yield from read_chat(chat.name, said, report, folder or f"/{chat.parent.name}")


def _names(folder: Path, chat: str) -> tuple[Path, ...]:
    return folder / chat / f"{chat}.jsonl", folder / f"{chat}.jsonl", folder / f"{chat}.txt"


def _messages(database: Database, report: Report) -> Iterator[Fields]:
    header = database.row("SELECT value FROM meta WHERE key = '0'").text("value") or ""
    try:
        name = Fields(decode_json_object(bytes.fromhex(header).decode())).text("latestrootblobid")
    except ValueError:
        raise FormatError("the chat's header has an unknown layout") from None
    root = _blob(database, name) if name and name != _EMPTY else b""
    messages: list[Fields] = []
    for start in range(0, len(root), _CHILD_BYTES):
        if not root.startswith(_CHILD, start):
            break
        child = root[start + len(_CHILD) : start + _CHILD_BYTES].hex()
        report.place = f"message {len(messages) + 1}"
        messages.append(Fields(report.decode(_blob(database, child))))
    if (root and not messages) or any(map(_is_summary, messages)):
        # The root no longer lists what was summarised, but the table keeps it in the order of writing.
        query = "SELECT data AS value FROM blobs WHERE hex(substr(data, 1, 1)) = '7B' ORDER BY rowid"
        blobs = [
            blob.decode(errors="replace") if isinstance(blob, bytes) else blob
            for blob in database.values(query)
        ]
        messages = [Fields(decode_json_object(blob)) for blob in blobs]
        if not messages:
            raise FormatError("the chat's messages are missing, or have an unknown layout")
    yield from (message for message in messages if message.has("role") and not _is_summary(message))


def _blob(database: Database, name: str) -> bytes:
    data = database.row("SELECT data FROM blobs WHERE id = ?", name).get("data")
    return data if isinstance(data, bytes) else str(data).encode()


def _is_summary(message: Fields) -> bool:
    """Cursor marks it, and it is the only message in the user's name that has none of Cursor's markup."""
    text = output_text(message.get("content")).lstrip()
    is_plain = message.word("role") == "user" and QUERY not in text and not text.startswith("<")
    return is_plain or Fields(Fields(message.get("provideroptions")).get("cursor")).flag("issummary")
