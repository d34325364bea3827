"""Bytes to text and back, without losing any."""

import codecs
import re
from dataclasses import dataclass

_MARKS = ((codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_LE, "utf-16-le"), (codecs.BOM_UTF16_BE, "utf-16-be"))
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def split_lines(text: str) -> list[str]:
    """Lines with their ends, as Markdown counts them. `str.splitlines` also cuts at other characters."""
    return _LINE.findall(text)


def storable(text: str) -> str:
    """Without NUL, which makes a file binary to Git and grep, and lone surrogates, which UTF-8 lacks."""
    return _UNSTORABLE.sub("\ufffd", text)


def text_lines(text: str) -> list[str]:
    """The lines to write for a text. A stray CR would start a line outside its quote or list item."""
    return re.split(r"\r\n|\r|\n", storable(text))


@dataclass(frozen=True, slots=True)
class Encoding:
    """How a file was saved. `encode` gives back the bytes that `read` was given."""

    mark: bytes = b""
    codec: str = "utf-8"
    newline: str = "\n"
    bad_line: int | None = None
    """The first line with bytes that are not text; such a file is read somehow, and never edited."""

    @classmethod
    def read(cls, data: bytes) -> tuple["Encoding", str]:
        mark, codec = next((pair for pair in _MARKS if data.startswith(pair[0])), (b"", "utf-8"))
        body, bad_line = data[len(mark) :], None
        try:
            text = body.decode(codec)
        except UnicodeDecodeError as error:
            codec, bad_line = "latin-1", body.count(b"\n", 0, error.start) + 1
            text = body.decode(codec)
        if "\0" in text[:2] and "\0" in text[2:4]:
            bad_line = 1  # UTF-32, or UTF-16 without its mark
        newline = "\r\n" if text[: text.find("\n") + 1].endswith("\r\n") else "\n"
        if "\r" in text and "\n" not in text:
            newline = "\r"
        return cls(mark, codec, newline, bad_line), text

    def encode(self, text: str) -> bytes:
        return self.mark + text.encode(self.codec, errors="replace")
