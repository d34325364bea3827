"""GitHub Copilot's chat in VS Code: where its sessions are."""

from pathlib import Path

from brain.hosts import Host, editor_data

# Cursor and Windsurf have chats of their own, in the same folders.
_EDITORS = ("Code/User", "Code - */User", "VSCodium/User", ".vscode-server*/data/User")


def _user_folders() -> list[Path]:
    return [folder for folder in editor_data() if any(map(folder.match, _EDITORS))]


HOST = Host(
    name="copilot-vscode",
    title="Copilot in VS Code",
    default_folder=".config/Code",
    logs=("workspaceStorage", "globalStorage/emptyWindowChatSessions"),
    log_folders=_user_folders,
    reader="brain.importers.readers.copilot_vscode",
    side_files=tuple(f"{editor}/workspaceStorage/*/!chatSessions" for editor in _EDITORS),
)
