"""Cursor: where its editor and its command-line agent keep their chats."""

from collections.abc import Iterator
from pathlib import Path

from brain.hosts import FileReader, Host, app_data

_TRANSCRIPTS = "brain.importers.readers.cursor_transcripts"


def editor_database() -> Path:
    return app_data() / "Cursor" / "User" / "globalStorage" / "state.vscdb"


def _unread_stores() -> Iterator[tuple[Path, str]]:
    """The agent's own stores are in a private binary format. Most chats have a transcript as well."""
    chats, projects = HOST.folder() / "chats", HOST.folder() / "projects"
    stored = {file.parent.name for file in chats.glob("*/*/store.db")}
    if missing := stored - {entry.stem for entry in projects.glob("*/agent-transcripts/*")}:
        yield chats, f"store.db is not supported, and {len(missing):,} of these chats have no transcript"


HOST: Host = Host(
    name="cursor",
    title="Cursor",
    default_folder=".cursor",
    logs=("globalStorage/state.vscdb", "projects"),
    log_folders=lambda: (editor_database().parents[1], HOST.folder()),
    reader=_TRANSCRIPTS,
    file_readers=(FileReader(_TRANSCRIPTS, ("agent-transcripts/*.txt", "agent-transcripts/*/*.txt")),),
    database_reader="brain.importers.readers.cursor_editor",
    databases=("Cursor/User/globalStorage/state.vscdb",),
    side_files=(".cursor/projects/*/!agent-transcripts",),
    unread_stores=_unread_stores,
)
