"""opencode has plugins in place of hooks. `opencode.js` is Brain's: it also adds the MCP server."""

from pathlib import Path

from brain.hosts import Hook, Host, Integration, OwnFile


def _plugin_file() -> Path:
    return HOST.folder() / "plugins" / "brain.js"


HOST: Host = Host(
    name="opencode",
    title="opencode",
    default_folder=".config/opencode",
    folder_variable="XDG_CONFIG_HOME",
    subfolder="opencode",
    reader="brain.importers.readers.opencode",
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
