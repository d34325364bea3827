"""Cursor: where its editor and its command-line agent keep their chats."""

from pathlib import Path

from brain.hosts import FileReader, Host, app_data

_TEXT_TRANSCRIPTS = (
    "agent-transcripts/*.txt",
    "agent-transcripts/*/*.txt",
    "agent-transcripts/*/subagents/*.txt",
)


def editor_database() -> Path:
    return app_data() / "Cursor" / "User" / "globalStorage" / "state.vscdb"


HOST: Host = Host(
    name="cursor",
    title="Cursor",
    default_folder=".cursor",
    logs=("globalStorage/state.vscdb", "projects", "chats"),
    log_folders=lambda: (editor_database().parents[1], HOST.folder()),
    reader="brain.importers.readers.cursor_transcripts",
    file_readers=(
        FileReader("brain.importers.readers.cursor_text", _TEXT_TRANSCRIPTS, opening="user:\n<"),
        FileReader("brain.importers.readers.cursor_store", ("chats/*/*/store.db",)),
    ),
    database_reader="brain.importers.readers.cursor_editor",
    databases=("Cursor/User/globalStorage/state.vscdb",),
    side_files=(".cursor/projects/*/!agent-transcripts", ".cursor/chats/*/*/!store.db"),
)
