"""Cline's CLI: where its sessions are."""

from brain.hosts import Host

HOST = Host(
    name="cline-cli",
    title="Cline CLI",
    default_folder=".cline",
    folder_variable="CLINE_DIR",
    logs=("data/sessions",),
    reader="brain.importers.readers.cline_cli",
    side_files=(".cline/!data", ".cline/data/!sessions|tasks", ".cline/data/sessions/*/!*.messages.json"),
)
