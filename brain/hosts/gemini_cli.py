"""Gemini CLI: where its logs are, and how to detect its shell."""

from brain.hosts import Host

HOST = Host(
    name="gemini-cli",
    title="Gemini CLI",
    default_folder=".gemini",
    folder_variable="GEMINI_CLI_HOME",
    subfolder=".gemini",
    logs=("tmp", "GEMINI.md"),
    reader="brain.importers.readers.gemini_cli",
    shell_variables=("GEMINI_CLI",),
)
