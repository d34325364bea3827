"""Find what the user wants redacted: `<private>` spans, and matches of the patterns in their settings.

The gate must keep accepting text that was stored before a pattern was added, or on another machine. So it
applies the patterns only to a model's new text and quotes.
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

# An attribute needs its `=`, so that "ssh -i <private key>" opens no span. JSON may escape the slash.
_TAG = re.compile(r"<[ \t]{0,9}(\\?/)?[ \t]{0,9}private(?:\s{1,9}[\w-]{1,40}=[^<>]{0,200}|\s{0,9})>", re.I)
_TYPE_NAME_END = re.compile(r"(?:\w|::)\Z", re.ASCII)
_BRAIN_MARKERS = re.compile(r"\[redacted:[a-z-]{1,20}\]|\[… \d+ characters clipped …\]")
_SETTINGS_VARIABLES = (
    "BRAIN_CONFIG",
    "XDG_CONFIG_HOME",
    *(("APPDATA", "USERPROFILE") if os.name == "nt" else ("HOME",)),
)
_fixed: ContextVar[tuple[re.Pattern[str], ...] | None] = ContextVar("fixed", default=None)


class PatternError(BrainError):
    """The patterns cannot be read. Not a `FormatError`, which an import would treat as one bad file."""


def find_private(text: str) -> list[Secret]:
    """The outermost `<private>` spans, including their tags. An unclosed span runs to the end of the text."""
    spans, depth, start = [], 0, 0
    for tag in _tags(text):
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
    """How many private spans are open at the end of a text."""
    depth = 0
    for tag in _tags(text):
        depth = max(depth - 1, 0) if tag[1] else depth + (not _is_code(tag))
    return depth


def _tags(text: str) -> Iterator[re.Match[str]]:
    """The tags of a text. One that looks like code counts only if a closing tag is left over for it."""
    tags = list(_TAG.finditer(text)) if "<" in text else []
    spare = sum(1 if tag[1] else -(not _is_code(tag)) for tag in tags)
    for tag in tags:
        if tag[1] or not _is_code(tag):
            yield tag
        elif spare > 0:
            spare -= 1
            yield tag


def _is_code(tag: re.Match[str]) -> bool:
    """Whether the tag is a type argument, as in `PKey<Private>`, or is alone between backticks."""
    before = tag.string[max(tag.start() - 2, 0) : tag.start()]
    if before.endswith("`") and tag.string.startswith("`", tag.end()):
        return True
    return tag[0] == "<Private>" and bool(_TYPE_NAME_END.search(before))


def find_custom(text: str) -> list[Secret]:
    """Matches of the user's patterns. None splits one of Brain's markers, so redacting twice is harmless."""
    matches = [
        match.span("secret" if "secret" in pattern.groupindex else 0)
        for pattern in user_patterns()
        for match in pattern.finditer(text)
    ]
    marks = [mark.span() for mark in _BRAIN_MARKERS.finditer(text)] if matches else []

    def mark_at(position: int) -> tuple[int, int] | None:
        index = bisect_right(marks, (position, len(text))) - 1
        return marks[index] if index >= 0 and position < marks[index][1] else None

    spans = []
    for start, end in matches:
        first, last = mark_at(start), mark_at(end - 1)
        if start < end and not (first and first == last):
            spans.append(Secret(first[0] if first else start, last[1] if last else end, "custom"))
    return spans


def user_patterns() -> tuple[re.Pattern[str], ...]:
    """The current patterns. Each call costs one `stat`, so that a running server sees changed settings."""
    if (fixed := _fixed.get()) is not None:
        return fixed
    file = _settings_path(*map(os.environ.get, _SETTINGS_VARIABLES))
    try:
        status = os.stat(file)  # noqa: PTH116
        return _load_patterns(file, status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino)
    except (FileNotFoundError, NotADirectoryError):
        return ()
    except (FormatError, OSError) as error:
        raise PatternError(f"Nothing is stored until your {PATTERNS} can be read. {error}") from None


def without_user_patterns() -> contextlib.AbstractContextManager[None]:
    """Suspend the patterns, to compute an id as it was before any was added.

    Store no text inside this block.
    """
    return using_patterns(())


@contextlib.contextmanager
def using_patterns(patterns: tuple[re.Pattern[str], ...]) -> Iterator[None]:
    """Use these patterns, and do not look at the settings again for each text."""
    token = _fixed.set(patterns)
    try:
        yield
    finally:
        _fixed.reset(token)


@lru_cache(maxsize=1)
def _settings_path(*variables: str | None) -> str:
    """The arguments, here and in `_load_patterns`, serve only as the cache key."""
    return str(settings_file())


@lru_cache(maxsize=1)
def _load_patterns(*stamp: object) -> tuple[re.Pattern[str], ...]:
    return compile_patterns(Settings.load().texts(PATTERNS))
