"""The pi coding agent: where its logs are."""

from brain.hosts import Host

HOST = Host(
    name="pi",
    title="pi",
    default_folder=".pi/agent",
    folder_variable="PI_CODING_AGENT_DIR",
    logs=("sessions", "AGENTS.md"),
    reader="brain.importers.readers.pi",
)
