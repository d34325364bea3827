"""OpenClaw: where its logs are. It is built on pi, and shares pi's log format."""

from brain.hosts import Host

HOST = Host(
    name="openclaw",
    title="OpenClaw",
    default_folder=".openclaw",
    folder_variable="OPENCLAW_STATE_DIR",
    logs=(
        *("agents/*/sessions", "agents/*/agent/openclaw-agent.sqlite"),
        *("workspace/MEMORY.md", "workspace/memory", "workspace/AGENTS.md"),
    ),
    reader="brain.importers.readers.pi",
    database_reader="brain.importers.readers.openclaw_store",
    databases=("openclaw-agent.sqlite",),
    # The database names the archives in `cold`, which are read with it.
    side_files=("agents/*/sessions/cold",),
)
