"""From bytes as people save them to text that is safe to store."""

import codecs
import re

from brain.errors import FormatError

# UTF-32's little-endian mark begins with UTF-16's, so it is tried first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_UTF8_LETTER = re.compile("[^\x00-\x7f\udc80-\udcff]")
# What other code pages look like when read as Windows-1252: whole words of accents, rare signs,
# and capitals or symbols inside a word.
_NOT_WESTERN = re.compile(
    r"[À-ÿ]{4}|[^\x00-\x7f\xa0]{5}|(?<![A-Za-z])[À-ÿ]{3}(?![A-Za-z])|[\ufffdƒˆ˜¤¦¨¯¸]"
    r"|[a-z][À-ÖØ-ÞŠŒŽŸ]|[A-Za-z][¡-³µ¶¹-¿†‡‰‹›][a-zß-ÿ]"
)

_ESCAPE = re.compile(
    r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-9A-B]|[78=>DEMc])",
)
_LINE_END = re.compile("\r\n|[\r\v\f\x1c-\x1e\x85\u2028\u2029]")
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
_SAFE_ASCII = b"\t\n" + bytes(range(0x20, 0x7F))


def wide_encoding(head: bytes) -> str | None:
    """The UTF-16 or UTF-32 codec for data that begins so, or None for a one-byte family such as UTF-8."""
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    even, odd = head[:400:2].count(0), head[1:400:2].count(0)
    if max(even, odd) * 4 > len(head[:400]) and min(even, odd) * 8 < max(even, odd):
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def decode(data: bytes) -> str:
    """UTF-8, UTF-16, UTF-32 or Western European text, without its byte order mark.

    Other code pages cannot be told apart reliably, so they are refused instead of guessed.
    """
    encoding = wide_encoding(data)
    try:
        return data.decode(encoding or "utf-8-sig")
    except UnicodeDecodeError as error:
        if encoding:
            raise FormatError(f"damaged {encoding.upper()} at byte {error.start}") from None
        if data.startswith(codecs.BOM_UTF8) or _is_mostly_utf8(data):
            raise FormatError(f"damaged UTF-8 at byte {error.start}; save the file again as UTF-8") from None
    return _western(data)


def _is_mostly_utf8(data: bytes) -> bool:
    return _UTF8_LETTER.search(data.decode("utf-8", "surrogateescape")) is not None


def _western(data: bytes) -> str:
    text = data.decode("cp1252", "replace")
    if odd := _NOT_WESTERN.search(text):
        raise FormatError(
            f"the encoding is neither Unicode nor Western European (see byte {odd.start()}); "
            "save the file as UTF-8"
        )
    return text


def clean(text: str) -> str:
    """The text with LF line ends, no terminal escapes, and U+FFFD for controls and lone surrogates."""
    if _is_clean(text):
        return text
    text = _LINE_END.sub("\n", _ESCAPE.sub("", text))
    return _UNSAFE.sub("\ufffd", text)


def _is_clean(text: str) -> bool:
    if text.isascii():
        return not text.encode().translate(None, _SAFE_ASCII)
    return _UNSAFE.search(text) is None
