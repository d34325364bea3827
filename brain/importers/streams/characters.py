"""Decode a stream of bytes, in constant memory."""

import codecs
import io
import re
from collections.abc import Iterator

from brain.importers.streams.archives import Blocks
from brain.text.decoding import detect_encoding

_SAMPLE_BYTES = 1 << 14
_LEAD_BYTES = 16
_NOT_ASCII = re.compile(rb"[^\x01-\x7f]")


def stream_encoding(blocks: Blocks) -> str:
    """Detect the encoding where the stream first stops being plain ASCII, which may be far into a log."""
    sample = b""
    for block in blocks():
        if sample:
            sample += block
        elif match := _NOT_ASCII.search(block):
            sample = block[max(match.start() - _LEAD_BYTES, 0) :]
        if len(sample) >= _SAMPLE_BYTES:
            break
    return detect_encoding(sample[:_SAMPLE_BYTES])


def text_chunks(blocks: Blocks, encoding: str) -> Iterator[str]:
    """The text with LF line ends. An undecodable byte becomes a surrogate, so only its record is rejected."""
    # `surrogateescape` cannot hold the bytes below 0x80 that are part of a UTF-16 or UTF-32 unit.
    errors = "replace" if encoding.startswith(("utf-16", "utf-32")) else "surrogateescape"
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(errors), translate=True)
    yield from map(decoder.decode, blocks())
    yield decoder.decode(b"", final=True)
