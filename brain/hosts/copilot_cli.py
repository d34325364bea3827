"""GitHub Copilot CLI: where its logs are."""

from collections.abc import Iterator
from pathlib import Path

from brain.hosts import Host

OLD_FORMAT = "Copilot CLI's earliest format, from before its event logs, is not read"


def _old_sessions() -> Iterator[tuple[Path, str]]:
    folder = HOST.folder() / "history-session-state"
    if any(folder.glob("*.json")):
        yield folder, OLD_FORMAT


HOST: Host = Host(
    name="copilot-cli",
    title="Copilot CLI",
    default_folder=".copilot",
    folder_variable="COPILOT_HOME",
    logs=("session-state",),
    reader="brain.importers.readers.copilot_cli",
    unread_stores=_old_sessions,
    side_files=(".copilot/!session-state", "session-state/*-*-*-*-*/!events.jsonl"),
)
