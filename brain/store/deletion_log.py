"""Reading the deletion log from disk, for callers that have no `Tree` or an outdated one."""

from pathlib import Path

from brain.formats import deletions, layout
from brain.formats.tombstones import TombstoneFilter


def read_tombstones(root: Path) -> TombstoneFilter:
    file = root / layout.DELETIONS
    return TombstoneFilter(deletions.parse(file.read_bytes() if file.exists() else None))
