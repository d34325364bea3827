"""Reading Markdown and text files: notes, vault pages, and agents' memory and instruction files."""

import contextlib
import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import chain, islice
from pathlib import Path

from brain.errors import FormatError
from brain.formats import layout, markup
from brain.formats.frontmatter import FrontMatter
from brain.formats.published import Statement, find_block
from brain.formats.session import AGENT_MEMORY, CLIPPING, INSTRUCTIONS, JOURNAL, NOTE, PUBLISHED
from brain.formats.source import Notice, SourceSession
from brain.importers.files import (
    AGENT_FILES,
    cause_of,
    content_reader,
    first_characters,
    host_folders,
    is_memory,
    modified_time,
    require_regular,
)
from brain.importers.streams.archives import ARCHIVE_SUFFIXES
from brain.importers.transcripts import read_path
from brain.text.dates.instants import parse_instant
from brain.text.decoding import clean, decode, detect_encoding, guess_note

_MAX_BYTES = 32 * 2**20

_JSON = re.compile(r'\s*(?:\[\s*)*\{\s*"')
_PLACEHOLDER = re.compile(r"\{\{|<%|\$\{?(?:FOAM|CURRENT|TM)_")
_FIELD = re.compile(r"^([\w-]+):[ \t]*(?:\n[ \t]*- +)?(\S.*)$", re.MULTILINE)
_TITLE = re.compile(r"\s*#[ \t]+(\S.*)")
_LINK = re.compile(r"\[\[(?:[^\[\]|]*\|)?([^\[\]]*)\]\]")
_DATE_KEYS = ("date", "created", "created_at", "date created", "date_created", "clipped", "published")


@dataclass(frozen=True, slots=True)
class SourceDocument:
    file: Path
    """The path, with symlinks resolved."""
    source: str
    title: str
    head: str
    """The title and front matter."""
    body: str
    authors: tuple[str, ...]
    started: datetime | None
    modified: datetime
    folder: str | None
    """A working folder of the document's project."""
    project: str | None = None
    """Filled in by the import."""
    published: tuple[Statement, ...] = ()
    """The statements that `brain publish` wrote in the file. The body is without them."""

    @property
    def is_empty(self) -> bool:
        return not self.body.strip() and "\n" not in self.head and not self.published


def read_text_file(path: Path) -> Iterator[SourceDocument | SourceSession | Notice]:
    """Yield the file's document, or its sessions if it is a transcript. Errors become notices."""
    try:
        require_regular(path)
        if _starts_with_json(path) or content_reader(path):
            items = read_path(path)
            first = next(items, None)
            if first and not _is_unrecognised(first):
                yield from chain([first], items)
                return
        yield from _read(path)
    except FormatError as error:
        yield Notice(str(path), str(error))
    except OSError as error:
        yield Notice(str(path), cause_of(error))


def downgrade_if_unrelated(notice: Notice, file: Path) -> Notice:
    """Downgrade "format not recognised" for a file that was found by walking a folder.

    An unrelated archive or a vault's attachment was never meant as a transcript, so nothing is lost.
    """
    unrelated = file.name.lower().endswith(ARCHIVE_SUFFIXES) or _is_in_vault(Path(os.path.realpath(file)))
    return replace(notice, lost=False) if unrelated and _is_unrecognised(notice) else notice


def _is_unrecognised(item: object) -> bool:
    return isinstance(item, Notice) and "not recognised" in item.reason


def _starts_with_json(path: Path) -> bool:
    head = first_characters(path)
    return bool(_JSON.match(head) or (path.suffix.lower() == ".txt" and _JSON.match(head.partition("\n")[2])))


def _read(path: Path) -> Iterator[SourceDocument | Notice]:
    file, status = Path(os.path.realpath(path)), path.stat()
    if _is_brain_file(file):
        yield Notice(str(path), "a Brain memory's own file is not imported", lost=False)
        return
    if status.st_size > _MAX_BYTES:
        raise FormatError(f"a document may have {_MAX_BYTES >> 20} MB at most; split it into several files")
    data = file.read_bytes()
    encoding = detect_encoding(data)
    text = decode(data, encoding)
    if "\0" in text:
        raise FormatError("this is not text: it holds zero bytes; if it is UTF-16, save it as UTF-8")
    if not text.isascii() and (note := guess_note(encoding)):
        yield Notice(str(path), note, lost=False)
    text = clean(text).lstrip("\ufeff")
    front = FrontMatter.parse(text)
    fields, body = _fields(front), text[len(front.raw) :]
    name = clean(os.fsencode(path.stem).decode(errors="replace"))
    title = next(iter(fields.get("title", ())), None) or _title(body) or name
    source = _classify(path, fields)
    block = None
    # Between damaged markers, the statements are still known by their tags, and are not stored.
    with contextlib.suppress(FormatError):
        block = find_block(body)
    if block:
        body = block.before + block.after
        if source != INSTRUCTIONS and not body.strip():
            source, title, front = PUBLISHED, markup.plain(block.sheet.title) or title, FrontMatter.parse("")
    if source == NOTE and _is_saved_chat(body):
        source = CLIPPING
        yield Notice(str(path), "it reads as a saved chat, so none of it counts as your word", lost=False)
    if source in (INSTRUCTIONS, AGENT_MEMORY) and path.name.lower() in AGENT_FILES:
        title = f"{name}{path.suffix}"
    properties = "\n".join(filter(None, map(str.rstrip, front.raw.strip().split("\n")[1:-1])))
    try:
        started = _day_in(name) or _front_matter_time(fields)
    except FormatError as error:
        started = None
        yield Notice(str(path), f"it counts as undated: {error}", lost=False)
    yield SourceDocument(
        file=file,
        source=source,
        title=title,
        head=f"# {name}\n\n{properties}".rstrip(),
        body=body,
        authors=(*fields.get("author", ()), *fields.get("authors", ())),
        started=started,
        modified=modified_time(file),
        folder=_project_folder(file, source),
        published=block.sheet.statements if block else (),
    )


def _is_brain_file(file: Path) -> bool:
    """Whether the file is part of a Brain memory. Importing it would turn Brain's output into evidence."""
    root = next(filter(is_memory, file.parents), None)
    own = ("knowledge", "notes", "sessions", layout.LOCAL, layout.DELETIONS, layout.INSTRUCTIONS, "AGENTS.md")
    return root is not None and file.relative_to(root).parts[0] in own


def _fields(front: FrontMatter) -> dict[str, tuple[str, ...]]:
    """Return the front matter's values without wikilink brackets.

    If the YAML is invalid, as template placeholders often make it, read the `key: value` lines.
    """
    fields = {key: front.texts(key) for key in front.fields}
    if front.error:
        fields = {key.lower(): (value.strip("\"' "),) for key, value in _FIELD.findall(front.raw)}
    return {
        key: tuple(
            _LINK.sub(r"\1", text) for text in values if text.strip() and not _PLACEHOLDER.search(text)
        )
        for key, values in fields.items()
    }


def _title(body: str) -> str | None:
    match = _TITLE.match(body)
    return _LINK.sub(r"\1", match[1]) if match and not _PLACEHOLDER.search(match[1]) else None


def _day_in(name: str) -> datetime | None:
    with contextlib.suppress(ValueError):
        if day := _DAY.search(name):
            return datetime(int(day[1]), int(day[3]), int(day[4]), tzinfo=UTC)
    return None


def _front_matter_time(fields: dict[str, tuple[str, ...]]) -> datetime | None:
    """Return the first unambiguous date. Raises `FormatError` if there are dates but none parses."""
    errors = []
    for key, value in ((name, text) for name in _DATE_KEYS for text in fields.get(name, ())):
        # Skip a bare year or short number, which would be parsed as a Unix timestamp.
        if any(map(str.isdigit, value)) and not (value.isdigit() and len(value) < 8):
            try:
                return parse_instant(value).replace(microsecond=0)
            except FormatError as error:
                errors.append(f"{key}: {error}")
    if errors:
        raise FormatError(errors[0])
    return None


# Classifying a document: who wrote it, and which project it belongs to.

_DAY = re.compile(r"(?<!\d)(\d{4})([-_.])(\d\d)\2(\d\d)(?!\d)")
"""Matches a date in a file name."""

_VAULT_MARKERS = (".obsidian", ".foam", ".vscode/foam.json")
# Matches a speaker label: a heading, callout or bold line with only a name, or a bold name at line start.
_SPEAKER = (
    r"^(?:[#> ]{{0,8}}(?:\[![\w-]+\][+-]? )?[^\w\n]{{0,6}}(?:{0})(?: said)?[*: ]*$"
    r"|\*\*(?:{0})(?::\*\*|\*\*:))"
)
_PROMPT = re.compile(_SPEAKER.format("User|You|Human|Me|Prompt"), re.MULTILINE | re.IGNORECASE)
_REPLY = re.compile(_SPEAKER.format("Assistant|ChatGPT|Claude|Gemini|Copilot"), re.MULTILINE | re.IGNORECASE)
_CHAT_HEAD_CHARACTERS = 1000
_LOG_LINES = 50


def _classify(path: Path, fields: dict[str, tuple[str, ...]]) -> str:
    """Classify a file as agent memory, instructions, a web clipping, a journal entry or a note."""
    name = path.name.lower()
    in_agent_memory = path.parent.name == "memory" and any(
        (folder / "MEMORY.md").is_file() for folder in (path.parent, path.parent.parent)
    )
    if name == "memory.md" or in_agent_memory:
        # The name must be in capitals: a vault's Memory.md is an ordinary note about memory.
        return AGENT_MEMORY if in_agent_memory or path.stem == "MEMORY" else NOTE
    if name in AGENT_FILES and path.name.partition(".")[0].isupper():
        return INSTRUCTIONS
    fetched = any(url.startswith("http") for url in fields.get("source", ()))
    labels = (path.parent.name, *fields.get("tags", ()), *fields.get("categories", ()))
    if fetched or fields.get("clipped") or "clippings" in map(str.lower, labels):
        return CLIPPING
    return JOURNAL if _DAY.fullmatch(path.stem) else NOTE


def _is_saved_chat(body: str) -> bool:
    """Whether a note looks like a saved chat.

    Markdown does not delimit turns reliably, so the model's text cannot be separated from the user's.
    """
    prompt = _PROMPT.search(body[:_CHAT_HEAD_CHARACTERS].partition("```")[0])
    return bool(prompt and _REPLY.search(body, prompt.end()))


def _is_in_vault(file: Path) -> bool:
    return any(os.path.exists(folder / mark) for folder in file.parents for mark in _VAULT_MARKERS)  # noqa: PTH110


def _project_folder(file: Path, source: str) -> str | None:
    """Return a working folder of the document's project, or None if it has no project."""
    if source == AGENT_MEMORY and file.parts[-4:-3] == ("projects",) and file.parent.name == "memory":
        return _folder_of_logs(file.parent.parent)
    home = Path(os.path.realpath(Path.home()))
    if file.parent == home or any(map(file.is_relative_to, host_folders())):
        return None
    if source not in (INSTRUCTIONS, PUBLISHED) and _is_in_vault(file):
        return None
    # A dotfiles repository in the home folder is not a project.
    root = next(
        (parent for parent in file.parents if parent != home and os.path.exists(parent / ".git")),  # noqa: PTH110
        None,
    )
    if root is None and source == INSTRUCTIONS:
        root = file.parent.parent if file.parent.name == ".claude" else file.parent
    if root is None and source == PUBLISHED:
        root = next((parent for parent in file.parents if (parent / "AGENTS.md").is_file()), None)
    return str(root) if root else None


def _folder_of_logs(folder: Path) -> str | None:
    """Find a Claude Code project's working folder in the logs beside its memory files.

    The name of the log folder is a lossy encoding of that path.
    """
    for log in sorted(folder.glob("*.jsonl")):
        with contextlib.suppress(OSError), log.open("rb") as file:
            for line in islice(iter(lambda: file.readline(2**20), b""), _LOG_LINES):
                with contextlib.suppress(ValueError, RecursionError):
                    record = json.loads(line)
                    if isinstance(record, dict) and isinstance(cwd := record.get("cwd"), str) and cwd:
                        return cwd
    return None


# Splitting a document into turns. Each split depends only on nearby text, so an edit changes few turns.

MAX_TURN_CHARACTERS = 2000
_SHORTEST_CUT = 200
_SHORT_BLOCK = 40
_FENCE = re.compile(r"[ \t]*(`{3,}(?=[^`]*$)|~{3,})")
_HEADING = re.compile(r"#{1,6}[ \t]")
_SEPARATORS = ("\n", ". ", "。", " ")


def split_into_turns(text: str) -> Iterator[str]:
    """Yield each paragraph, list or code block. A heading or short line is joined to the next block."""
    pending: list[str] = []
    size = 0
    for block in _blocks(text):
        opens_section = _HEADING.match(block) and not all(map(_is_heading, pending))
        if pending and (opens_section or size > MAX_TURN_CHARACTERS):
            yield from _split_long("\n\n".join(pending))
            pending, size = [], 0
        pending.append(block)
        size += len(block) + 2
        if len(block) > _SHORT_BLOCK and not _is_heading(block) and not block.endswith(":"):
            yield from _split_long("\n\n".join(pending))
            pending, size = [], 0
    if pending:
        yield from _split_long("\n\n".join(pending))


def _is_heading(block: str) -> bool:
    return "\n" not in block and bool(_HEADING.match(block))


def _blocks(text: str) -> Iterator[str]:
    lines: list[str] = []
    fence = ""
    for line in map(str.rstrip, text.split("\n")):
        if lines and not fence and (not line or _HEADING.match(line)):
            yield "\n".join(lines)
            lines = []
        mark = _FENCE.match(line)
        if mark and not fence:
            fence = mark[1]
        elif mark and mark[1].startswith(fence) and mark.end() == len(line):
            fence = ""
        if line or fence:
            lines.append(line)
    if lines:
        yield "\n".join(lines).rstrip()


def _split_long(text: str) -> Iterator[str]:
    start = 0
    while len(text) - start > MAX_TURN_CHARACTERS:
        end = start + MAX_TURN_CHARACTERS
        cuts = (
            at + len(separator)
            for separator in _SEPARATORS
            if (at := text.rfind(separator, start + _SHORTEST_CUT, end)) >= 0
        )
        end = next(cuts, end)
        yield text[start:end]
        start = end
    yield text[start:]
