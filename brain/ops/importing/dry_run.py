"""A scratch copy of a memory, on which a real import shows what it would do."""

import contextlib
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock

from brain.store.git import Git
from brain.store.paths import CATALOG, local_folder

_PREFIX = "dry-run-"


@contextlib.contextmanager
def _scratch_folder(local: Path) -> Iterator[Path]:
    """If the process is killed, the next dry run or `forget` deletes what it left."""
    with FileLock(local / "scratch.lock"):
        for abandoned in local.glob(f"{_PREFIX}*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        with tempfile.TemporaryDirectory(prefix=_PREFIX, dir=local) as folder:
            yield Path(folder, "memory")


@contextlib.contextmanager
def scratch_copy(git: Git) -> Iterator[Git]:
    """Yield a copy with the memory's history and uncommitted edits. It borrows the memory's Git objects."""
    local = local_folder(git.root)
    with _scratch_folder(local) as root:
        shutil.copytree(
            git.root,
            root,
            symlinks=True,
            ignore=shutil.ignore_patterns(".git", local.name),
        )
        if (local / CATALOG).exists():
            with (
                contextlib.suppress(sqlite3.Error),
                contextlib.closing(sqlite3.connect(local / CATALOG)) as source,
                contextlib.closing(sqlite3.connect(local_folder(root) / CATALOG)) as target,
            ):
                source.backup(target)
        with Git(root) as copy:
            copy.run(
                "init",
                "--quiet",
                "--template=",
                f"--object-format={git.text('rev-parse', '--show-object-format')}",
            )
            objects, shallow = (
                git.root / git.text("rev-parse", "--git-path", name) for name in ("objects", "shallow")
            )
            (copy.directory / "objects/info/alternates").write_bytes(bytes(objects))
            if shallow.exists():
                shutil.copy(shallow, copy.directory)
            copy.run("update-ref", "HEAD", git.text("rev-parse", "HEAD"))
            copy.run("read-tree", "HEAD")
            yield copy
