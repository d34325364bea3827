"""Start a process that outlives the hook and its host."""

import subprocess
import sys
from collections.abc import Mapping, Sequence
from typing import IO


def start_python(
    arguments: Sequence[str], folder: str, environment: Mapping[str, str], log: IO[str] | None = None
) -> None:
    """It shares no pipe, terminal or process group with the host, which neither waits for it nor kills it."""
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    subprocess.Popen(
        (sys.executable, "-P", *arguments),
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=log or subprocess.DEVNULL,
        stderr=subprocess.STDOUT,
        start_new_session=True,
        creationflags=flags,
    )
