"""What this user wants kept out: spans marked `<private>`, and matches of their own patterns.

The gate must go on accepting text that was stored before a pattern was added, or on another machine. So it
holds only a model's new words and quotes to the patterns.
"""

import contextlib
import os
import re
from bisect import bisect_right
from collections.abc import Iterator
from contextvars import ContextVar
from functools import lru_cache

from brain.errors import BrainError, FormatError
from brain.settings import PATTERNS, Settings, compile_patterns, settings_file
from brain.text.secrets.values import Secret

# Attributes need their `=`: "ssh -i <private key>" opens nothing. JSON may escape the slash.
_TAG = re.compile(r"<[ \t]{0,9}(\\?/)?[ \t]{0,9}private(?:\s{1,9}[\w-]{1,40}=[^<>]{0,200}|\s{0,9})>", re.I)
_BRAINS_OWN = re.compile(r"\[redacted:[a-z-]{1,20}\]|\[… \d+ characters clipped …\]")
_PLACING = (
    "BRAIN_CONFIG",
    "XDG_CONFIG_HOME",
    *(("APPDATA", "USERPROFILE") if os.name == "nt" else ("HOME",)),
)
_suspended = ContextVar("suspended", default=False)


class PatternError(BrainError):
    """No `FormatError`, which an import takes for one file's fault: this must stop all of it."""


def find_private(text: str) -> list[Secret]:
    """The outermost spans, with their tags. One that is never closed runs to the end."""
    spans, depth, start = [], 0, 0
    for tag in _TAG.finditer(text) if "<" in text else ():
        if not tag[1]:
            if not depth:
                start = tag.start()
            depth += 1
        elif depth:
            depth -= 1
            if not depth:
                spans.append(Secret(start, tag.end(), "private"))
    return [*spans, Secret(start, len(text), "private")] if depth else spans


def open_spans(text: str) -> int:
    """How many private spans are open at the end of a text. A tag in backticks is only a mention."""
    depth = 0
    for tag in _TAG.finditer(text) if "<" in text else ():
        if tag[1]:
            depth = max(depth - 1, 0)
        elif not (text.endswith("`", 0, tag.start()) and text.startswith("`", tag.end())):
            depth += 1
    return depth


def find_custom(text: str) -> list[Secret]:
    """A match never cuts one of Brain's own marks, so that redacting twice does no harm."""
    found = [
        match.span("secret" if "secret" in pattern.groupindex else 0)
        for pattern in user_patterns()
        for match in pattern.finditer(text)
    ]
    marks = [mark.span() for mark in _BRAINS_OWN.finditer(text)] if found else []

    def mark_at(position: int) -> tuple[int, int] | None:
        place = bisect_right(marks, (position, len(text))) - 1
        return marks[place] if place >= 0 and position < marks[place][1] else None

    spans = []
    for start, end in found:
        first, last = mark_at(start), mark_at(end - 1)
        if start < end and not (first and first == last):
            spans.append(Secret(first[0] if first else start, last[1] if last else end, "custom"))
    return spans


def user_patterns() -> tuple[re.Pattern[str], ...]:
    """As the settings have them now, since a server outlives a change to them. It costs one `stat`."""
    if _suspended.get():
        return ()
    file = _file(*map(os.environ.get, _PLACING))
    try:
        status = os.stat(file)  # noqa: PTH116
        return _read(file, status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino)
    except (FileNotFoundError, NotADirectoryError):
        return ()
    except (FormatError, OSError) as error:
        raise PatternError(f"Nothing is stored until your {PATTERNS} can be read. {error}") from None


@contextlib.contextmanager
def without_user_patterns() -> Iterator[None]:
    """For working out what a thing was called before any pattern was added. Store no text from within it."""
    token = _suspended.set(True)
    try:
        yield
    finally:
        _suspended.reset(token)


@lru_cache(maxsize=1)
def _file(*variables: str | None) -> str:
    """The arguments, here and in `_read`, are only the key under which the answer is kept."""
    return str(settings_file())


@lru_cache(maxsize=1)
def _read(*stamp: object) -> tuple[re.Pattern[str], ...]:
    return compile_patterns(Settings.load().texts(PATTERNS))
