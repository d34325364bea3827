"""Amp: where its threads are. Builds since April 2026 keep them only on Amp's server."""

from collections.abc import Iterator
from pathlib import Path

from brain.hosts import Host, editor_data, xdg_data


def _threads_on_the_server() -> Iterator[tuple[Path, str]]:
    folder = xdg_data() / "amp"
    if folder.is_dir() and not any(folder.glob("threads/*.json")):
        yield folder, "its threads are on Amp's server; import the output of `amp threads export ID`"


HOST = Host(
    name="amp",
    title="Amp",
    default_folder=".local/share/amp",
    folder_variable="XDG_DATA_HOME",
    subfolder="amp",
    logs=("threads", "threads3"),
    log_folders=lambda: [
        xdg_data() / "amp",
        *(user / "globalStorage/sourcegraph.amp" for user in editor_data()),
    ],
    reader="brain.importers.readers.amp",
    unread_stores=_threads_on_the_server,
    side_files=("share/amp/!threads", "sourcegraph.amp/!threads3"),
)
