"""opencode has plugins in place of hooks. `opencode.js` is Brain's: it also adds the MCP server."""

from collections.abc import Iterator
from pathlib import Path

from brain.hosts import FileReader, Hook, Host, Integration, OwnFile, xdg_data

_STORES = "brain.importers.readers.opencode_store"


def _plugin_file() -> Path:
    return HOST.folder() / "plugins" / "brain.js"


def message_files(session: Path) -> list[Path]:
    """The messages of `storage/session/PROJECT/ID.json`, as opencode stored them before it had a database."""
    return sorted((session.absolute().parents[2] / "message" / session.stem).glob("*.json"))


def part_files(message: Path) -> list[Path]:
    return sorted((message.parents[2] / "part" / message.stem).glob("*.json"))


def _files_of(session: Path) -> Iterator[Path]:
    for message in message_files(session):
        yield from (message, *part_files(message))


HOST: Host = Host(
    name="opencode",
    title="opencode",
    default_folder=".config/opencode",
    folder_variable="XDG_CONFIG_HOME",
    subfolder="opencode",
    logs=("storage/session", "opencode*.db"),
    log_folders=lambda: [xdg_data() / "opencode"],
    reader="brain.importers.readers.opencode",
    file_readers=(FileReader(_STORES, ("storage/session/*/ses_*.json",), _files_of),),
    database_reader=_STORES,
    databases=("opencode*.db",),
    side_files=(
        *("share/opencode/!storage|opencode*.db", "share/opencode/storage/!session"),
        *("storage/message/ses_*", "storage/part/msg_*", "storage/session_diff", "storage/todo/ses_*"),
    ),
    shell_variables=("OPENCODE_PID",),
    integration=Integration(
        server_file=_plugin_file,
        hooks=(
            Hook("chat.message", "session-start", {}),
            Hook("chat.message", "subagent-start", {}),
            Hook("chat.message", "user-prompt", {}),
            Hook("tool.execute.after", "pre-tool", {}),
            Hook("session.idle", "session-end", {}),
        ),
        own_file=OwnFile(
            _plugin_file,
            "a plugin that adds the MCP server and calls the hooks",
            lambda: Path(__file__).with_suffix(".js").read_text(encoding="utf-8"),
        ),
        skills_folder=lambda: HOST.folder() / "skills",
        next_step="It takes effect when opencode next starts.",
    ),
)
