"""The deletion log as it is on the disk now, for those that have no `Tree`, or an older one."""

from pathlib import Path

from brain.formats import deletions, layout
from brain.formats.tombstones import TombstoneFilter


def read_tombstones(root: Path) -> TombstoneFilter:
    file = root / layout.DELETIONS
    return TombstoneFilter(deletions.parse(file.read_bytes() if file.exists() else None))
