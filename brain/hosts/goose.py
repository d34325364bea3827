"""Goose: where its sessions are."""

import os
import sys
from pathlib import Path

from brain.hosts import Host, app_data, xdg_data


def _data_folders() -> list[Path]:
    if root := os.environ.get("GOOSE_PATH_ROOT"):
        return [Path(root, "data").absolute()]
    return [app_data() / "Block" / "goose" / "data" if sys.platform == "win32" else xdg_data() / "goose"]


HOST = Host(
    name="goose",
    title="Goose",
    default_folder=".config/goose",
    logs=("sessions",),
    log_folders=_data_folders,
    reader="brain.importers.readers.goose",
    database_reader="brain.importers.readers.goose",
    databases=("goose/sessions/sessions.db", "data/sessions/sessions.db"),
)
