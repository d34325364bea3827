"""Bring the catalog up to date in a detached process, when that takes longer than a hook may.

The update is one transaction, so a hook that gives up has saved none of its work. The process holds a lock
while it runs, and exits when the catalog is built.
"""

import os
import sys
from pathlib import Path

from brain.store import failures
from brain.store.catalog_reader import StaleCatalogError, open_catalog
from brain.store.paths import local_folder

_LOCK = "catalog-build.lock"
# `is_running` holds the lock for a moment, which must not turn a new process away.
_LOCK_SECONDS = 1


def start_if_behind(root: Path) -> bool:
    """Return whether the catalog is now being built. Waits for no lock and no process."""
    from brain.hooks.detach import start_python

    try:
        with open_catalog(root):
            return False
    except StaleCatalogError:
        if not is_running(root):
            start_python(("-m", __name__, str(root)), root.anchor, os.environ)
        return True


def is_running(root: Path) -> bool:
    try:
        file = local_folder(root) / _LOCK
        if file.exists():
            from filelock import FileLock

            with FileLock(file, timeout=0):
                pass
    except OSError as error:
        return isinstance(error, TimeoutError)
    return False


def build(root: Path) -> None:
    """Never raises: nobody reads this process's output, so errors go to `brain hook status`."""
    from filelock import FileLock, Timeout

    try:
        with FileLock(local_folder(root) / _LOCK, timeout=_LOCK_SECONDS):
            from brain.progress import silent
            from brain.store.catalog import Catalog
            from brain.store.git import Git

            with Git(root) as git:
                Catalog(git, silent).close()
    except Timeout:
        pass
    except Exception as error:
        failures.record("catalog", root, f"The catalog could not be built: {error}")


if __name__ == "__main__":
    build(Path(sys.argv[1]))
