"""Reader for the transcripts that Cursor's agent wrote in plain text, before it used JSON Lines."""

import re
from collections.abc import Iterator
from pathlib import Path

from brain.formats.source import Notice, SourceSession
from brain.importers.messages import strip_tags, tag_pattern
from brain.importers.readers.cursor_transcripts import QUERY, QUERY_END, fuller_copy, query_start, read_chat
from brain.importers.report import Report
from brain.importers.streams.archives import contents
from brain.importers.streams.records import stream_encoding, text_chunks

# Nothing is escaped, so `user:` also occurs in code and replies. Before a prompt, Cursor's markup follows it.
_USER = re.compile(r"^user:\n(?=<|\[Image)", re.MULTILINE)
_UNMARKED_USER = re.compile(r"\n\nuser:\n\S")
_ASSISTANT = re.compile(r"^assistant:\n", re.MULTILINE)
_TOOL = re.compile(r"^\[Tool (call|result)\] ?(.*)$", re.MULTILINE)
_ARGUMENT = re.compile(r"^  (\w+): ", re.MULTILINE)
_THINKING = tag_pattern("think")


def read_file(path: Path) -> Iterator[SourceSession | Notice]:
    newer = (path.with_suffix(".jsonl"), path.parent / path.stem / f"{path.stem}.jsonl")
    if notice := fuller_copy(path, path.stem, newer):
        yield notice
        return
    report, blocks = Report(path, "Cursor"), next(contents(path)).blocks
    text = "".join(text_chunks(blocks, stream_encoding(blocks))).replace("\r\n", "\n")
    yield from read_chat(path.stem, report.objects(_messages(text, report)), report)


def _messages(text: str, report: Report) -> Iterator[dict[str, object]]:
    if text.strip() and not _USER.match(text.lstrip()):
        report.unknown("text before the first prompt")
    for exchange in _exchanges(text):
        start = query_start(exchange)
        reply = _ASSISTANT.search(exchange, max(exchange.find(QUERY_END, start), 0) if start >= 0 else 0)
        end = reply.start() if reply else len(exchange)
        if _UNMARKED_USER.search(exchange, end):
            report.unknown(f"a prompt without {QUERY}")
        yield {"role": "user", "content": exchange[:end]}
        for section in _ASSISTANT.split(exchange[end:]):
            yield {"role": "assistant", "content": list(_blocks(section))}


def _exchanges(text: str) -> Iterator[str]:
    """Yield each prompt with its replies. A transcript that was pasted into a prompt stays part of it."""
    pieces, depth = list[str](), 0
    for piece in _USER.split(text)[1:]:
        pieces.append(piece)
        depth += piece.count(f"{QUERY}\n") - piece.count(f"\n{QUERY_END}")
        if depth <= 0:
            yield "user:\n".join(pieces)
            pieces, depth = [], 0
    yield from pieces


def _blocks(section: str) -> Iterator[dict[str, object]]:
    said, *tools = _TOOL.split(section)
    # Nothing marks where this kind of thinking ends and the reply begins.
    yield {"type": "text", "text": strip_tags(_THINKING, said).replace("[Thinking] ", "")}
    for part, name, body in zip(tools[::3], tools[1::3], tools[2::3], strict=True):
        if part == "call":
            _, *pairs = _ARGUMENT.split(body)
            arguments: dict[str, str] = {}
            for key, value in zip(pairs[::2], pairs[1::2], strict=True):
                # A file's content may have a line that looks like an earlier argument.
                arguments.setdefault(key, value.rstrip())
            yield {"type": "tool_use", "name": name, "input": arguments}
