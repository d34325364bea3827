"""Listing raw Git objects and writing them as a pack, for rewriting history."""

import hashlib
import struct
import zlib
from collections.abc import Iterator

from brain.store.git import Git

_PACK_TYPES = {"commit": 1, "blob": 3, "tag": 4}


def list_objects(git: Git) -> dict[str, str]:
    """Map every object's id to its type, including unreachable objects."""
    listing = git.text("cat-file", "--batch-all-objects", "--batch-check=%(objectname) %(objecttype)")
    return dict(map(str.split, listing.splitlines()))


class PackWriter:
    """Collects new objects, returning each id at once, and stores them together as one pack."""

    def __init__(self, git: Git) -> None:
        self._git = git
        self._algorithm = git.text("rev-parse", "--show-object-format")
        self._entries: dict[str, bytes] = {}

    def add(self, kind: str, data: bytes) -> str:
        header = b"%s %d\0" % (kind.encode(), len(data))
        name = hashlib.new(self._algorithm, header + data, usedforsecurity=False).hexdigest()
        self._entries[name] = _entry_header(kind, len(data)) + zlib.compress(data, 3)
        return name

    def store(self) -> None:
        if self._entries:
            self._git.stream(["index-pack", "--stdin"], self._pack())
            self._entries.clear()

    def _pack(self) -> Iterator[bytes]:
        checksum = hashlib.new(self._algorithm, usedforsecurity=False)
        for piece in (struct.pack(">4sII", b"PACK", 2, len(self._entries)), *self._entries.values()):
            checksum.update(piece)
            yield piece
        yield checksum.digest()


def _entry_header(kind: str, size: int) -> bytes:
    """See gitformat-pack(5): the type and four bits of the size, then seven bits per byte."""
    header = bytearray([_PACK_TYPES[kind] << 4 | size & 0xF])
    size >>= 4
    while size:
        header[-1] |= 0x80
        header.append(size & 0x7F)
        size >>= 7
    return bytes(header)
