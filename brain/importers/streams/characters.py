"""A stream of bytes as a stream of text, in the one encoding that the whole of it shows."""

import codecs
import contextlib
import io
from collections.abc import Iterator
from dataclasses import dataclass, field

from brain.errors import FormatError
from brain.importers.streams.archives import Blocks
from brain.text.decoding import decode_guessing, legacy_encoding, wide_encoding

_SAMPLE_BYTES = 1 << 16


@dataclass(frozen=True, slots=True)
class Characters:
    chunks: Iterator[str]
    """With LF line ends. Bytes that could not be decoded are kept, as surrogates."""
    doubt: str | None = None
    """Why the encoding could not be told."""
    guesses: set[str] = field(default_factory=set)
    """The code pages in which any of the text has been read so far."""

    def mended(self, line: str) -> str:
        """A line that has such bytes. In a joined file, each line can have an encoding of its own."""
        if self.doubt:
            raise FormatError(self.doubt)
        text, guess = decode_guessing(line.encode("utf-8", "surrogateescape"))
        if guess:
            self.guesses.add(guess)
        return text


def characters(blocks: Blocks) -> Characters:
    head = next(blocks(), b"")
    if wide := wide_encoding(head):
        return Characters(_chunks(blocks, wide, "replace"))
    strings = [] if head.startswith(codecs.BOM_UTF8) else _sample(blocks)
    encoding, doubt = "utf-8-sig", None
    if not all(map(_is_utf8, strings)):
        try:
            encoding = legacy_encoding(b"\n".join(strings))
        except FormatError as error:
            doubt = None if any(map(_is_utf8, strings)) else str(error)
    return Characters(_chunks(blocks, encoding, "surrogateescape"), doubt, {encoding} - {"utf-8-sig"})


def _chunks(blocks: Blocks, encoding: str, errors: str) -> Iterator[str]:
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(errors), translate=True)
    yield from map(decoder.decode, blocks())
    yield decoder.decode(b"", final=True)


def _sample(blocks: Blocks) -> list[bytes]:
    """The first JSON strings that are not ASCII. No supported encoding has a quote inside a character."""
    strings: list[bytes] = []
    size, unclosed = 0, b""
    for block in blocks():
        whole, _, unclosed = (unclosed + block).rpartition(b'"')
        if len(unclosed) > _SAMPLE_BYTES:
            # Nor has any a space inside one.
            more, _, unclosed = unclosed.rpartition(b" ")
            whole, unclosed = whole + b'"' + more, unclosed[-_SAMPLE_BYTES:]
        if not whole.isascii():
            found = [string for string in whole.split(b'"') if not string.isascii()]
            strings += found
            size += sum(map(len, found))
        if size > _SAMPLE_BYTES:
            break
    return strings


def _is_utf8(data: bytes) -> bool:
    with contextlib.suppress(UnicodeDecodeError):
        return bool(data.decode())
    return False
