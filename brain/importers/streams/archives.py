"""The contents of a plain, compressed or zipped file, as streams. Nothing is unpacked to disk."""

import contextlib
import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

from brain.errors import FormatError
from brain.importers.streams import limits

Blocks = Callable[[], Iterator[bytes]]
"""Gives the bytes from their start, each time that it is called."""

ARCHIVE_SUFFIXES = (".zip", ".zst", ".gz")
EXPORT_NAME = re.compile(r"conversations(?:[-_ ]?\(?\d+\)?)?\.json", re.IGNORECASE)

_BLOCK = 1 << 20
# Zstandard can expand 30,000 times, and its decompressor has no bound on one call's output.
_ZSTD_BLOCK = 1 << 10
_ZSTD, _GZIP, _ZIP = b"\x28\xb5\x2f\xfd", b"\x1f\x8b", (b"PK\x03\x04", b"PK\x05\x06")
_TRANSCRIPT = re.compile(r"\.(?:json|jsonl|ndjson)(?:\.(?:reset|deleted)\..+|\.full\.bak)?$", re.IGNORECASE)
_DAMAGE = (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, lzma.LZMAError, EOFError, NotImplementedError)


@dataclass(frozen=True, slots=True)
class Content:
    path: Path
    """The name that it would have unpacked."""
    blocks: Blocks
    member: str | None = None
    """Its name in a zip archive."""


def contents(path: Path) -> Iterator[Content]:
    """Told by the first bytes, not the name. Raises FormatError for a damaged or oversized archive."""
    with path.open("rb") as file:
        magic = file.read(4)
    most = max(limits.EXPANSION_FLOOR, limits.EXPANSION_RATIO * path.stat().st_size)
    if magic in _ZIP:
        yield from _members(path, most)
    elif magic.startswith((_ZSTD, _GZIP)):
        unpack = _zstd if magic == _ZSTD else _gzip
        yield Content(path.with_suffix(""), lambda: _bounded(unpack(path), most))
    else:
        yield Content(path, partial(_plain, path))


@contextlib.contextmanager
def _unpacking(*more: type[Exception]) -> Iterator[None]:
    damage: tuple[type[Exception], ...] = (*_DAMAGE, *more)
    try:
        yield
    except damage as error:
        raise FormatError(f"the archive is damaged or incomplete ({error})") from None


def _plain(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from iter(partial(file.read, _BLOCK), b"")


def _gzip(path: Path) -> Iterator[bytes]:
    with _unpacking(), gzip.open(path) as file:
        yield from iter(partial(file.read, _BLOCK), b"")


def _zstd(path: Path) -> Iterator[bytes]:
    """Frame by frame, since the library's file reader ends silently where a file is cut off."""
    import zstandard

    with _unpacking(zstandard.ZstdError), path.open("rb") as file:
        frame = zstandard.ZstdDecompressor().decompressobj()
        while data := frame.unused_data or file.read(_ZSTD_BLOCK):
            if frame.eof:
                frame = zstandard.ZstdDecompressor().decompressobj()
            if block := frame.decompress(data):
                yield block
        if not frame.eof:
            raise EOFError("it ends inside a frame")


def _bounded(blocks: Iterator[bytes], most: int) -> Iterator[bytes]:
    size = 0
    for block in blocks:
        size += len(block)
        _check_expansion(size, most)
        yield block


def _check_expansion(size: int, most: int) -> None:
    if size > most:
        raise FormatError(
            f"the archive expands past the limit of {most >> 20:,} MB; if you trust it, unpack it first"
        )


def _members(path: Path, most: int) -> Iterator[Content]:
    with _unpacking(ValueError):
        archive = zipfile.ZipFile(path)
    with archive:
        if len(archive.infolist()) > limits.ARCHIVE_MEMBERS:
            raise FormatError(f"the archive has more than the limit of {limits.ARCHIVE_MEMBERS:,} files")
        members = sorted(filter(_is_visible, archive.infolist()), key=lambda member: member.filename)
        # The rest of an export is media, uploads and the account's details.
        export = [member for member in members if EXPORT_NAME.fullmatch(_name(member).name)]
        chosen = export or [member for member in members if _TRANSCRIPT.search(member.filename)]
        # zipfile gives no more of a member than its declared size.
        _check_expansion(sum(member.file_size for member in chosen), most)
        for member in chosen:
            yield Content(path / _name(member), partial(_member, archive, member), member.filename)
        packed = [member.filename for member in members if member.filename.lower().endswith(ARCHIVE_SUFFIXES)]
        if packed and not export:
            raise FormatError(
                f"format not recognised: {packed[0]} is an archive in an archive; unpack it first"
            )
        if not chosen:
            raise FormatError("format not recognised: no conversations.json or transcript in this archive")


def _name(member: zipfile.ZipInfo) -> PurePosixPath:
    return PurePosixPath(member.filename.replace("\\", "/"))


def _is_visible(member: zipfile.ZipInfo) -> bool:
    name = _name(member)
    return not (member.filename.endswith("/") or name.name.startswith(".") or "__MACOSX" in name.parts)


def _member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    if member.flag_bits & 1:
        raise FormatError("it is protected by a password; unpack it first")
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        # zipfile puts no bound on what one read of the other methods expands to.
        raise FormatError("it is compressed by a method other than Deflate; unpack it first")
    with _unpacking(ValueError), archive.open(member) as file:
        yield from iter(partial(file.read, _BLOCK), b"")
