"""From bytes as people save them to text that is safe to store."""

import codecs
import re

from brain.errors import FormatError
from brain.text.code_pages import code_page

GUESSED = "it is not Unicode, and was read as"

# UTF-32's little-endian mark begins with UTF-16's, so it is tried first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_UTF8_LETTER = re.compile("[^\x00-\x7f\udc80-\udcff]")
_STRAY_BYTE = re.compile("[\udc80-\udcff]")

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
    if len(head) >= 8 and head[1:4] == head[5:8] == bytes(3) and head[0]:
        return "utf-32-le"
    if len(head) >= 8 and head[:3] == head[4:7] == bytes(3) and head[3]:
        return "utf-32-be"
    even, odd = head[:400:2].count(0), head[1:400:2].count(0)
    if max(even, odd) * 4 > len(head[:400]) and min(even, odd) * 8 < max(even, odd):
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def decode(data: bytes) -> str:
    """The text without its byte order mark. Raises FormatError where the encoding is in doubt."""
    return decode_guessing(data)[0]


def decode_guessing(data: bytes) -> tuple[str, str | None]:
    """As `decode`, with the code page that was guessed if the data is not Unicode."""
    encoding = wide_encoding(data)
    try:
        return data.decode(encoding or "utf-8-sig"), None
    except UnicodeDecodeError as error:
        if encoding or data.startswith(codecs.BOM_UTF8):
            raise _damaged(encoding or "utf-8", error.start) from None
    encoding = legacy_encoding(data)
    try:
        return data.decode(encoding), encoding
    except UnicodeDecodeError as error:
        raise _damaged(encoding, error.start) from None


def legacy_encoding(data: bytes) -> str:
    """The code page of bytes that are not UTF-8. Raises FormatError where that is in doubt."""
    text = data.decode("utf-8", "surrogateescape")
    letters, strays = (pattern.subn("", text)[1] for pattern in (_UTF8_LETTER, _STRAY_BYTE))
    # East Asian code pages form some UTF-8 letters by chance; Western text does not.
    if letters < strays and ((encoding := code_page(data)) != "cp1252" or not letters):
        return encoding
    raise _damaged("utf-8", len(_STRAY_BYTE.split(text, maxsplit=1)[0].encode()))


def guess_note(encoding: str) -> str:
    """A few words can spell well in two code pages, so the user hears of every guess."""
    name = encoding.replace("cp125", "Windows-125")
    return f"{GUESSED} {name}; if letters look wrong, save it as UTF-8 and import it again"


def _damaged(encoding: str, byte: int) -> FormatError:
    return FormatError(f"damaged {encoding.upper()} at byte {byte}; save the file again as UTF-8")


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
