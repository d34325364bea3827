"""Read and write a memory's own files byte for byte, whatever their byte order mark and line ends.

Nothing is guessed: a file is UTF-8, or UTF-16 with a byte order mark. Anything else is flagged.
"""

import codecs
import contextlib
import re
from typing import NamedTuple

_BOMS = ((codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_LE, "utf-16-le"), (codecs.BOM_UTF16_BE, "utf-16-be"))
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def split_lines(text: str) -> list[str]:
    """Split at Markdown's line ends, keeping them. `str.splitlines` also splits at other characters."""
    return _LINE.findall(text)


def storable(text: str) -> str:
    """Replace NUL, which makes a file binary to Git and grep, and lone surrogates, which UTF-8 lacks."""
    with contextlib.suppress(UnicodeEncodeError):
        if b"\0" not in text.encode():
            return text
    return _UNSTORABLE.sub("\ufffd", text)


def text_lines(text: str) -> list[str]:
    """Split text into lines for writing. A stray CR would start a line outside its quote or list item."""
    return storable(text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text).split("\n")


class Encoding(NamedTuple):
    """How a file was saved. `encode` reproduces the bytes that `read` was given."""

    bom: bytes = b""
    codec: str = "utf-8"
    newline: str = "\n"
    bad_line: int | None = None
    """The first line that does not decode.

    Such a file is read as Latin-1, which loses no byte, and is never edited.
    """

    @classmethod
    def read(cls, data: bytes) -> tuple["Encoding", str]:
        bom, codec = next((pair for pair in _BOMS if data.startswith(pair[0])), (b"", "utf-8"))
        body, bad_line = data[len(bom) :], None
        try:
            text = body.decode(codec)
        except UnicodeDecodeError as error:
            codec, bad_line = "latin-1", body.count(b"\n", 0, error.start) + 1
            text = body.decode(codec)
        if "\0" in text[:2] and "\0" in text[2:4]:
            bad_line = 1  # UTF-32, or UTF-16 without a byte order mark
        newline = "\r\n" if text[: text.find("\n") + 1].endswith("\r\n") else "\n"
        if "\r" in text and "\n" not in text:
            newline = "\r"
        return cls(bom, codec, newline, bad_line), text

    def encode(self, text: str) -> bytes:
        return self.bom + text.encode(self.codec, errors="replace")
