"""The deletion log as it is on the disk now, for those that have no `Tree`, or an older one."""

from pathlib import Path

from brain.formats import deletions, layout
from brain.formats.forgotten import Barrier


def read_tombstones(root: Path) -> Barrier:
    file = root / layout.DELETIONS
    return Barrier(deletions.parse(file.read_bytes() if file.exists() else None))
