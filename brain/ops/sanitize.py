"""Makes outside text safe to store: cleans, redacts and clips it before anything is written."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from functools import cache, lru_cache, partial

from brain.errors import UsageError
from brain.formats import layout
from brain.formats.phrases import CLIP, MARK, Phrases
from brain.formats.session import NO_BRANCH, clean_agent_name
from brain.formats.source import Message, SourceSession
from brain.text.decoding import clean
from brain.text.own_output import without_marked
from brain.text.secrets import redact
from brain.text.secrets.private import open_spans, user_patterns, using_patterns
from brain.text.words import clip, fold_space

_KEY_CHARACTERS = 16
_LABEL_CHARACTERS = 200
_REDACTED = "[redacted:"


def safe_text(text: str) -> str:
    return redact(without_marked(clean(text)).strip("\n").rstrip())


def safe_label(text: str | None) -> str | None:
    """A title or name, on one line. Redacted twice, since folding can bring a key and its value together."""
    return (redact(clip(redact(clean(text)), _LABEL_CHARACTERS)) or None) if text else None


def safe_agent_name(text: str) -> str:
    name = safe_label(clean_agent_name(safe_label(text) or ""))
    if not name or name != clean_agent_name(name):
        raise UsageError(f"An agent needs a name of letters or digits, such as claude-code, not {text!r}.")
    return name


def safe_session(session: SourceSession, tool_chars: int, forgotten: Phrases | None = None) -> SourceSession:
    """Clipping leaves no fragment of a `forgotten` phrase. The caller must remove whole phrases."""
    return with_safe_labels(session, safe_messages(session, tool_chars, forgotten))


def safe_messages(session: SourceSession, tool_chars: int, forgotten: Phrases | None) -> tuple[Message, ...]:
    # A session repeats its speakers, many of its tool calls and results, and each call's key in its result.
    label, key = cache(safe_label), cache(partial(stored_key, session.source))

    @cache
    def content(text: str, is_tool: bool) -> str:
        text = safe_text(text)
        return _clipped(text, tool_chars, forgotten) if is_tool and 0 < tool_chars < len(text) else text

    with using_patterns(user_patterns()):
        return tuple(
            Message(
                message.role,
                content(message.text, message.role == "tool"),
                label(message.speaker),
                _to_the_second(message.time),
                key(message.key) if message.key else None,
                message.part,
                key(message.answers) if message.answers else None,
                message.withdrawn,
                message.branch and safe_branch(message.branch),
            )
            for message in with_private_spans_continued(session.messages)
        )


def with_safe_labels(session: SourceSession, messages: tuple[Message, ...]) -> SourceSession:
    """Complete `safe_session`, given the result of `safe_messages`."""
    started = session.started or next((message.time for message in messages if message.time), None)
    return replace(
        session,
        id=_safe_id(session.id),
        source=safe_label(session.source) or "native",
        title=safe_label(session.title),
        project=safe_label(session.project),
        project_aliases=tuple(filter(None, map(safe_label, session.project_aliases))),
        started=_to_the_second(started),
        messages=messages,
    )


def with_private_spans_continued(messages: Iterable[Message]) -> Iterator[Message]:
    """Reopen, in each later message, a private span that the user left open, until the user closes it.

    Only the user's tags count: a file or web page that a tool read must neither hide nor reveal a session.
    """
    depth = 0
    for message in messages:
        if message.role == "user":
            text = "<private>" * depth + message.text if message.text else ""
            depth = open_spans(clean(text)) if text else depth
        else:
            text = "<private>" if depth and message.text else message.text
        yield message if text == message.text else replace(message, text=text)


def _safe_id(identifier: str | None) -> str | None:
    label = safe_label(identifier)
    if identifier and label != fold_space(identifier):
        # Cleaning must not make two different ids equal.
        return f"{label or 'session'}-{layout.short_hash(identifier)}"
    return label


def stored_key(source: str, key: str) -> str:
    return layout.short_hash(f"{source}\n{key}", _KEY_CHARACTERS)


@lru_cache(maxsize=256)
def safe_branch(name: str) -> str:
    """Git allows no space in a branch name, and a name that needs redacting is of no use."""
    return name if safe_label(name) == name and " " not in name else NO_BRANCH


def _clipped(text: str, limit: int, forgotten: Phrases | None) -> str:
    """Keep the start and the end of a text: a log's result is usually in its last lines."""
    stop, resume = limit - limit // 4, len(text) - limit // 4
    places = forgotten.spans(text) if forgotten else []
    starts = [start for start, end in places if start < stop < end]
    ends = [end for start, end in places if start < resume < end]
    head = text[: min(starts)] + MARK if starts else text[:stop]
    tail = MARK + text[max(ends) :] if ends else text[resume:]
    return redact(f"{head}\n[… {len(text) - limit} characters clipped …]\n{tail}")


def is_redacted(text: str) -> bool:
    return _REDACTED in text


def was_redacted(original: str | None, sanitized: str | None) -> bool:
    """Whether sanitizing redacted anything in the original text."""
    return (sanitized or "").count(_REDACTED) > (original or "").count(_REDACTED)


def is_clipped(text: str) -> bool:
    return bool(CLIP.search(text))


def equal_except_clipping(first: str, second: str) -> bool:
    """Whether two texts can be the same tool output, clipped to different limits."""
    if first == second:
        return True
    first_parts, second_parts = CLIP.split(first), CLIP.split(second)
    # One text may have a fragment of a forgotten phrase where the other has the marker.
    heads = sorted((parts[0].removesuffix(MARK) for parts in (first_parts, second_parts)), key=len)
    tails = sorted((parts[-1].removeprefix(MARK) for parts in (first_parts, second_parts)), key=len)
    return (
        len(first_parts) + len(second_parts) > 2
        and heads[1].startswith(heads[0])
        and tails[1].endswith(tails[0])
    )


def _to_the_second(time: datetime | None) -> datetime | None:
    return time.replace(microsecond=0) if time else None
