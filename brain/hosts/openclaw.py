"""OpenClaw: where its logs are. It is built on pi, and shares pi's log format."""

from brain.hosts import Host

HOST = Host(
    name="openclaw",
    title="OpenClaw",
    default_folder=".openclaw",
    folder_variable="OPENCLAW_STATE_DIR",
    logs=("agents/*/sessions", "workspace/MEMORY.md", "workspace/memory", "workspace/AGENTS.md"),
    reader="brain.importers.readers.pi",
)
