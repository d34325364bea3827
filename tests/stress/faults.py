"""Inject faults: a full disk, and damaged caches."""

import contextlib
import errno
import os
import random
import shutil
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from stress.state import SharedState

_DISK_MEGABYTES = 192
_CACHES = {
    "search index": ".brain/search-*/**/*",
    "catalog": ".brain/catalog-*",
    "Git's index": ".git/index",
}
_CORRUPTIONS: tuple[Callable[[bytes, random.Random], bytes | None], ...] = (
    lambda data, rng: None,
    lambda data, rng: b"",
    lambda data, rng: data[: len(data) // 2],
    lambda data, rng: rng.randbytes(len(data)),
    lambda data, rng: data[: len(data) // 2].ljust(len(data), b"\xff"),
)


@dataclass(frozen=True, slots=True)
class Disk:
    folder: Path
    mounted: bool

    @property
    def kind(self) -> str:
        return "tmpfs" if self.mounted else "RLIMIT_FSIZE"

    @contextlib.contextmanager
    def full(self, shared: SharedState, rng: random.Random) -> Iterator[None]:
        """Fill the disk, leaving a random small amount free so that writes fail at different steps."""
        ballast = self.folder / "ballast"
        shared.fills[0] += 1
        if self.mounted:
            _fill(ballast, spare=4096 * rng.choice((0, 1, 2, 4, 8, 16, 32)))
        else:
            shared.file_limit[0] = rng.choice((1, 300, 1000, 4000, 40_000))
        try:
            yield
        finally:
            ballast.unlink(missing_ok=True)
            shared.file_limit[0] = 0
            shared.fills[0] += 1


def _fill(ballast: Path, spare: int) -> None:
    with ballast.open("wb", buffering=0) as stream:
        try:
            # Bounded, so that this cannot fill another disk even if the mount is gone.
            for _ in range(_DISK_MEGABYTES + 1):
                stream.write(bytes(1 << 20))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
        stream.truncate(max(stream.tell() - spare, 0))


@contextlib.contextmanager
def small_disk(folder: Path, *, mount: bool) -> Iterator[Disk]:
    """Mount a small tmpfs if allowed. Otherwise a file size limit simulates a full disk."""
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


def damage(root: Path, turn: int, rng: random.Random) -> str | None:
    """Corrupt files of one cache, chosen in rotation. Return its name, or None if it has no files."""
    name = list(_CACHES)[turn % len(_CACHES)]
    files = sorted(file for file in root.glob(_CACHES[name]) if file.is_file())
    if not files:
        return None
    for file in rng.sample(files, rng.randint(1, len(files))):
        with contextlib.suppress(FileNotFoundError):
            corrupted = rng.choice(_CORRUPTIONS)(file.read_bytes(), rng)
            if corrupted is None:
                file.unlink()
            else:
                file.write_bytes(corrupted)
    return name
