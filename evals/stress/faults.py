"""A full disk, and damaged caches."""

import contextlib
import errno
import os
import random
import shutil
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from evals.stress.board import Board

_DISK_MEGABYTES = 192
_CACHES = {
    "search index": ".brain/search-*/**/*",
    "catalog": ".brain/catalog-*",
    "Git's index": ".git/index",
}
_HARMS: tuple[Callable[[bytes, random.Random], bytes | None], ...] = (
    lambda data, chance: None,
    lambda data, chance: b"",
    lambda data, chance: data[: len(data) // 2],
    lambda data, chance: chance.randbytes(len(data)),
    lambda data, chance: data[: len(data) // 2].ljust(len(data), b"\xff"),
)


@dataclass(frozen=True, slots=True)
class Disk:
    folder: Path
    mounted: bool

    @property
    def kind(self) -> str:
        return "tmpfs" if self.mounted else "RLIMIT_FSIZE"

    @contextlib.contextmanager
    def full(self, board: Board, chance: random.Random) -> Iterator[None]:
        """A little room is left, a different amount each time, so that writes fail at different steps."""
        ballast = self.folder / "ballast"
        board.fills[0] += 1
        if self.mounted:
            _fill(ballast, spare=4096 * chance.choice((0, 1, 2, 4, 8, 16, 32)))
        else:
            board.file_limit[0] = chance.choice((1, 300, 1000, 4000, 40_000))
        try:
            yield
        finally:
            ballast.unlink(missing_ok=True)
            board.file_limit[0] = 0
            board.fills[0] += 1


def _fill(ballast: Path, spare: int) -> None:
    with ballast.open("wb", buffering=0) as stream:
        try:
            # Bounded, so that it could not fill another disk even if the mount were gone.
            for _ in range(_DISK_MEGABYTES + 1):
                stream.write(bytes(1 << 20))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
        stream.truncate(max(stream.tell() - spare, 0))


@contextlib.contextmanager
def small_disk(folder: Path, *, mount: bool) -> Iterator[Disk]:
    """A tmpfs of its own where mounting is allowed. Elsewhere a limit on file sizes stands in for it."""
    folder.mkdir()
    command = ["mount", "-t", "tmpfs", "-o", f"size={_DISK_MEGABYTES}m,mode=700", "tmpfs", str(folder)]
    if mount and shutil.which("mount"):
        subprocess.run(command, capture_output=True, check=False)
    disk = Disk(folder, os.path.ismount(folder))
    try:
        yield disk
    finally:
        if disk.mounted:
            subprocess.run(["umount", "--lazy", str(folder)], check=True)


def damage(root: Path, turn: int, chance: random.Random) -> str | None:
    """Spoil files of each cache in turn, and name the cache. None if it has no files now."""
    name = list(_CACHES)[turn % len(_CACHES)]
    files = sorted(file for file in root.glob(_CACHES[name]) if file.is_file())
    if not files:
        return None
    for file in chance.sample(files, chance.randint(1, len(files))):
        with contextlib.suppress(FileNotFoundError):
            spoilt = chance.choice(_HARMS)(file.read_bytes(), chance)
            if spoilt is None:
                file.unlink()
            else:
                file.write_bytes(spoilt)
    return name
