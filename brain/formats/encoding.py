"""Bytes to text and back, without losing any."""

import codecs
from dataclasses import dataclass

_MARKS = ((codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_LE, "utf-16-le"), (codecs.BOM_UTF16_BE, "utf-16-be"))


@dataclass(frozen=True, slots=True)
class Encoding:
    """How a file was saved. `encode` gives back the bytes that `read` was given."""

    mark: bytes = b""
    codec: str = "utf-8"
    newline: str = "\n"
    bad_line: int | None = None
    """The first line with bytes that are not text; then the file is read as Latin-1 and never edited."""

    @classmethod
    def read(cls, data: bytes) -> tuple["Encoding", str]:
        mark, codec = next((pair for pair in _MARKS if data.startswith(pair[0])), (b"", "utf-8"))
        body, bad_line = data[len(mark) :], None
        try:
            text = body.decode(codec)
        except UnicodeDecodeError as error:
            codec, bad_line = "latin-1", body.count(b"\n", 0, error.start) + 1
            text = body.decode(codec)
        newline = "\r\n" if text[: text.find("\n") + 1].endswith("\r\n") else "\n"
        return cls(mark, codec, newline, bad_line), text

    def encode(self, text: str) -> bytes:
        return self.mark + text.encode(self.codec, errors="replace")
