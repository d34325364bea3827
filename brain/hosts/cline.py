"""Cline's editor extension: where its tasks are."""

from pathlib import Path

from brain.hosts import FileReader, Host, editor_data

CHAT, HISTORY, ITEM = "ui_messages.json", "api_conversation_history.json", "history_item.json"


def extension_folders(extension: str) -> list[Path]:
    return [user / "globalStorage" / extension for user in editor_data()]


def side_files(folder: str) -> tuple[str, ...]:
    """The chat is read with the history."""
    return f"{folder}/tasks/*/!{HISTORY}", f"{folder}/tasks/*.json"


HOST: Host = Host(
    name="cline",
    title="Cline",
    default_folder=".cline",
    folder_variable="CLINE_DIR",
    logs=("tasks",),
    log_folders=lambda: [*extension_folders("saoudrizwan.claude-dev"), HOST.folder() / "data"],
    reader="brain.importers.readers.cline_tasks",
    file_readers=(
        FileReader(
            "brain.importers.readers.cline_tasks",
            (HISTORY, f"tasks/*/{CHAT}"),
            lambda path: [path.with_name(name) for name in (CHAT, HISTORY, ITEM) if name != path.name],
        ),
    ),
    side_files=(
        "saoudrizwan.claude-dev/!tasks",
        *side_files("saoudrizwan.claude-dev"),
        *side_files(".cline/data"),
        # These are known in a copy of the tasks too.
        *(f"tasks/*/{name}" for name in (ITEM, "task_metadata.json", "context_history.json")),
        "focus_chain_taskid_*.md",
    ),
)
