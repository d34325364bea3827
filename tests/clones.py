"""Helpers for sync tests: clones of one memory that share a bare repository."""

import contextlib
import subprocess

from support import git

from brain import Memory
from brain.store import remote


def published(memory, count=1):
    """Push `memory` to a new bare repository. Returns that repository, then `count` new clones."""
    hub = memory.path.parent / "hub.git"
    git(hub.parent, "init", "--quiet", "--bare", "--template=", hub.name)
    memory.sync(str(hub))
    folders = [hub.parent / f"clone-{number}" for number in range(count)]
    for folder in folders:
        remote.clone(str(hub), folder)
    return hub, *map(Memory.open, folders)


def files_of(memory):
    files = (file for file in memory.path.rglob("*") if not {".git", ".brain"} & set(file.parts))
    return {
        file.relative_to(memory.path).as_posix(): file.read_text("utf-8") for file in files if file.is_file()
    }


def objects_of(folder):
    """The lower-cased content of every Git object, including unreachable ones."""
    command = ["git", "-C", str(folder), "cat-file", "--batch-all-objects", "--batch"]
    return subprocess.run(command, check=True, capture_output=True).stdout.lower()


def sync_cut_short(memory, stage="Sending"):
    """Run a sync, and interrupt it if it reaches `stage`."""

    def interrupt(task, done, total):
        if task == stage:
            raise KeyboardInterrupt

    with contextlib.suppress(KeyboardInterrupt), Memory.open(memory.path, progress=interrupt) as interrupted:
        interrupted.sync()
