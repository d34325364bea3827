"""Start an overdue Dream as a detached process, if the user has agreed to that."""

import contextlib
import time
from collections.abc import Mapping
from pathlib import Path

from brain.settings import Settings, settings_file
from brain.store import background_dream, last_dream
from brain.store.catalog_reader import StaleCatalogError, open_catalog
from brain.store.paths import DREAM_LOG, local_folder


def start_if_overdue(root: Path) -> None:
    """Waits for no lock and no process."""
    agreement = background_dream.read_agreement(root, Settings.load())
    if not (agreement and agreement.is_current and _is_time(root) and _has_work(root)):
        return
    from filelock import FileLock, Timeout

    with contextlib.suppress(Timeout), FileLock(local_folder(root) / "background-dream.lock", timeout=0):
        # Another hook may have started one meanwhile. The hooks of a Dream's own agent also stop here.
        if _is_time(root) and not last_dream.is_running(root):
            background_dream.record_attempt(root)
            _spawn(root, agreement.environment)


def _is_time(root: Path) -> bool:
    return time.time() >= background_dream.next_start(root)


def _has_work(root: Path) -> bool:
    try:
        with open_catalog(root) as catalog:
            return last_dream.has_waiting(catalog, root)
    except StaleCatalogError:
        return (root / ".git").exists()


def _spawn(root: Path, environment: Mapping[str, str]) -> None:
    """No variable or folder of the host is inherited."""
    from brain.hooks.detach import start_python

    with (local_folder(root) / DREAM_LOG).open("a", encoding="utf-8") as log:
        print(time.ctime(), "(in the background)", file=log, flush=True)
        start_python(
            ("-m", "brain", "--memory", str(root), "dream"),
            # Not the memory: a relative command in the settings must not run a file of its tree.
            environment.get("HOME") or root.anchor,
            {**environment, "BRAIN_CONFIG": str(settings_file().absolute())},
            log,
        )
