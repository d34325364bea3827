"""Decode the files that users give Brain, and clean text so that it is safe to store.

Pages, notes and transcripts never come here: `formats.encoding` reads them without guessing.
"""

import codecs
import re
from collections.abc import Iterable

from brain.errors import FormatError

GUESSED = "it is not Unicode, and was read as"

# What editors and shells save in. Left to choose from all, chardet takes some ASCII for UTF-7.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *(f"cp{number}" for number in (866, 874, 932, 949, *range(1250, 1258))),
    *("gb18030", "big5", "euc-jp", "koi8-r", "koi8-u"),
)

_ESCAPE = re.compile(
    r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-9A-B]|[78=>DEMc])",
)
_LINE_END = re.compile("\r\n|[\r\v\f\x1c-\x1e\x85\u2028\u2029]")
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
_SAFE_ASCII = b"\t\n" + bytes(range(0x20, 0x7F))


def detect_encoding(data: bytes) -> str:
    """The name of the Python codec for the data. UTF-8 is the default."""
    import chardet  # Slow to load, and the hooks need only `clean`.

    result = chardet.detect(data, max_bytes=len(data) or 1, include_encodings=_ENCODINGS, compat_names=False)
    name = result["encoding"]
    if name is None or name == "ascii" or (not name.startswith("utf") and is_mostly_utf8([data])):
        return "utf-8"
    return name


def is_mostly_utf8(blocks: Iterable[bytes]) -> bool:
    """Whether at least as many characters beyond ASCII are valid UTF-8 as are not. A code page gives few."""
    valid = stray = 0
    for text in codecs.iterdecode(blocks, "utf-8", "replace"):
        stray += (damaged := text.count("\ufffd"))
        valid += len(text) - len(text.encode("ascii", "ignore")) - damaged
    return valid >= max(stray, 1)


def decode(data: bytes, encoding: str | None = None) -> str:
    """The text without its byte order mark. Raises FormatError if the data is damaged or binary."""
    try:
        return data.decode(encoding or detect_encoding(data))
    except UnicodeDecodeError as error:
        raise FormatError(
            f"this is not text, or is damaged {error.encoding.upper()} (at byte {error.start}); "
            "save the file again as UTF-8"
        ) from None


def guess_note(encoding: str) -> str | None:
    """The warning for text read in a legacy code page, which is always a guess. None for Unicode."""
    if encoding.startswith("utf"):
        return None
    name = encoding.replace("cp125", "Windows-125")
    return f"{GUESSED} {name}; if letters look wrong, save it as UTF-8 and import it again"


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
