"""Aider: where its histories are. It writes one in each project, and keeps no list of them."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from brain.hosts import FileReader, Host

HISTORY = ".aider.chat.history.md"
HEADING = "# aider chat started at"


def _nearby_folders() -> Iterator[Path]:
    """The home folder, the working folder with those above and in it, and the checkouts beside this one."""
    yield Path.home()
    with contextlib.suppress(OSError):
        here = Path.cwd()
        above = [folder for folder in (here, *here.parents) if not Path.home().is_relative_to(folder)]
        yield from above
        checkouts = [folder for folder in above if (folder / ".git").exists()]
        for parent in (here, *(checkout.parent for checkout in checkouts[:1])):
            yield from sorted(parent.iterdir())


def _has_own_history(folder: Path) -> bool:
    """A folder nearby may be another user's."""
    with contextlib.suppress(OSError):
        return (folder / HISTORY).stat().st_uid == Path.home().stat().st_uid
    return False


HOST = Host(
    name="aider",
    title="Aider",
    default_folder=".aider",
    logs=(HISTORY,),
    log_folders=lambda: filter(_has_own_history, _nearby_folders()),
    logs_in_projects=True,
    file_readers=(FileReader("brain.importers.readers.aider", (HISTORY,), opening=HEADING),),
)
