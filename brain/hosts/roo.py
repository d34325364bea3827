"""Roo Code, a fork of Cline with the same files: where its tasks are."""

from brain.hosts import Host
from brain.hosts.cline import extension_folders, side_files

_EXTENSION = "rooveterinaryinc.roo-cline"

HOST = Host(
    name="roo",
    title="Roo Code",
    default_folder=".roo",
    logs=("tasks",),
    log_folders=lambda: extension_folders(_EXTENSION),
    reader="brain.importers.readers.cline_tasks",
    side_files=(f"{_EXTENSION}/!tasks", *side_files(_EXTENSION)),
)
