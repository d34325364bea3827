"""A set of files to write or delete."""

import os
import tempfile
from collections.abc import Iterator, MutableMapping

_IN_MEMORY_BYTES = 32 << 20


class Change(MutableMapping[str, bytes | None]):
    """Paths and their new bytes, None to delete. A large change spills to disk."""

    def __init__(self, folder: str | None = None) -> None:
        self._spool = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES, dir=folder)  # noqa: SIM115
        self._places: dict[str, tuple[int, int] | None] = {}

    def close(self) -> None:
        self._spool.close()

    def __getitem__(self, path: str) -> bytes | None:
        place = self._places[path]
        if place is None:
            return None
        self._spool.seek(place[0])
        return self._spool.read(place[1])

    def __setitem__(self, path: str, data: bytes | None) -> None:
        self._places[path] = (
            None if data is None else (self._spool.seek(0, os.SEEK_END), self._spool.write(data))
        )

    def __delitem__(self, path: str) -> None:
        del self._places[path]

    def __contains__(self, path: object) -> bool:
        return path in self._places

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)
