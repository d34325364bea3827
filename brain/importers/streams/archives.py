"""Streaming the contents of a plain, compressed or zip file. Nothing is unpacked to disk."""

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

Blocks = Callable[[], Iterator[bytes]]
"""Returns a new iterator over the bytes on each call."""

ARCHIVE_SUFFIXES = (".zip", ".zst", ".gz")
EXPORT_NAME = re.compile(r"conversations(?:[-_ ]?\(?\d+\)?)?\.json", re.IGNORECASE)


EXPANSION_RATIO = 100
EXPANSION_FLOOR = 512 * 1024 * 1024
"""An archive may expand to this many bytes, or to `EXPANSION_RATIO` times its size if that is more."""
ARCHIVE_MEMBERS = 200_000

_BLOCK = 1 << 20
# Zstandard can expand 30,000 times and cannot limit one call's output, so feed it small blocks.
_ZSTD_BLOCK = 1 << 10
_ZSTD, _GZIP, _ZIP = b"\x28\xb5\x2f\xfd", b"\x1f\x8b", (b"PK\x03\x04", b"PK\x05\x06")
_TRANSCRIPT = re.compile(r"\.(?:json|jsonl|ndjson)(?:\.(?:reset|deleted)\..+|\.full\.bak)?$", re.IGNORECASE)
_CORRUPTION_ERRORS = (
    zipfile.BadZipFile,
    gzip.BadGzipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    NotImplementedError,
)


@dataclass(frozen=True, slots=True)
class Content:
    path: Path
    """The path that the content would have if unpacked."""
    blocks: Blocks
    member: str | None = None
    """The member's name, for a zip archive."""


def contents(path: Path) -> Iterator[Content]:
    """Yield the file's streams, detecting compression by magic bytes.

    Raises FormatError for a damaged or oversized archive.
    """
    with path.open("rb") as file:
        magic = file.read(4)
    max_bytes = max(EXPANSION_FLOOR, EXPANSION_RATIO * path.stat().st_size)
    if magic in _ZIP:
        yield from _members(path, max_bytes)
    elif magic.startswith((_ZSTD, _GZIP)):
        unpack = _zstd if magic == _ZSTD else _gzip
        yield Content(path.with_suffix(""), lambda: _limit_size(unpack(path), max_bytes))
    else:
        yield Content(path, partial(_plain, path))


@contextlib.contextmanager
def _corruption_as_format_error(*more: type[Exception]) -> Iterator[None]:
    errors: tuple[type[Exception], ...] = (*_CORRUPTION_ERRORS, *more)
    try:
        yield
    except errors as error:
        raise FormatError(f"the archive is damaged or incomplete ({error})") from None


def _plain(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from iter(partial(file.read, _BLOCK), b"")


def _gzip(path: Path) -> Iterator[bytes]:
    with _corruption_as_format_error(), gzip.open(path) as file:
        yield from iter(partial(file.read, _BLOCK), b"")


def _zstd(path: Path) -> Iterator[bytes]:
    """Decompress frame by frame, because the library's file reader ignores truncation."""
    import zstandard

    with _corruption_as_format_error(zstandard.ZstdError), path.open("rb") as file:
        frame = zstandard.ZstdDecompressor().decompressobj()
        while data := frame.unused_data or file.read(_ZSTD_BLOCK):
            if frame.eof:
                frame = zstandard.ZstdDecompressor().decompressobj()
            if block := frame.decompress(data):
                yield block
        if not frame.eof:
            raise EOFError("it ends inside a frame")


def _limit_size(blocks: Iterator[bytes], max_bytes: int) -> Iterator[bytes]:
    size = 0
    for block in blocks:
        size += len(block)
        _check_expansion(size, max_bytes)
        yield block


def _check_expansion(size: int, max_bytes: int) -> None:
    if size > max_bytes:
        raise FormatError(
            f"the archive expands past the limit of {max_bytes >> 20:,} MB; if you trust it, unpack it first"
        )


def _members(path: Path, max_bytes: int) -> Iterator[Content]:
    with _corruption_as_format_error(ValueError):
        archive = zipfile.ZipFile(path)
    with archive:
        if len(archive.infolist()) > ARCHIVE_MEMBERS:
            raise FormatError(f"the archive has more than the limit of {ARCHIVE_MEMBERS:,} files")
        members = sorted(filter(_is_visible, archive.infolist()), key=lambda member: member.filename)
        # The rest of an export is media, uploads and the account's details.
        export = [member for member in members if EXPORT_NAME.fullmatch(_name(member).name)]
        chosen = export or [member for member in members if _TRANSCRIPT.search(member.filename)]
        # zipfile never reads more than a member's declared size.
        _check_expansion(sum(member.file_size for member in chosen), max_bytes)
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
        # With other methods, zipfile does not limit how much one read expands to.
        raise FormatError("it is compressed by a method other than Deflate; unpack it first")
    with _corruption_as_format_error(ValueError), archive.open(member) as file:
        yield from iter(partial(file.read, _BLOCK), b"")
