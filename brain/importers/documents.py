"""Markdown and text files: notes, a vault's pages, and the files in which agents keep their memory."""

import contextlib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path

from brain.errors import FormatError
from brain.formats import layout
from brain.formats.frontmatter import FrontMatter
from brain.formats.session import AGENT_MEMORY, CLIPPING, INSTRUCTIONS, NOTE
from brain.importers.document_origins import DAY, folder_for, in_vault, is_saved_chat, source_of
from brain.importers.files import AGENT_FILES, cause_of, is_memory, modified, require_regular
from brain.importers.reading import read_path
from brain.importers.source import Notice, SourceSession
from brain.importers.streams.archives import ARCHIVE_SUFFIXES
from brain.text.dates.instants import parse_instant
from brain.text.decoding import clean, decode_guessing, guess_note

LARGEST = 32 * 2**20

_JSON = re.compile(r'\s*(?:\[\s*)*\{\s*"')
_PLACEHOLDER = re.compile(r"\{\{|<%|\$\{?(?:FOAM|CURRENT|TM)_")
_FIELD = re.compile(r"^([\w-]+):[ \t]*(?:\n[ \t]*- +)?(\S.*)$", re.MULTILINE)
_HEADING = re.compile(r"\s*#[ \t]+(\S.*)")
_LINK = re.compile(r"\[\[(?:[^\[\]|]*\|)?([^\[\]]*)\]\]")
_DATE_KEYS = ("date", "created", "created_at", "date created", "date_created", "clipped", "published")


@dataclass(frozen=True, slots=True)
class SourceDocument:
    file: Path
    """With links resolved."""
    source: str
    title: str
    head: str
    """Its title and front matter."""
    body: str
    authors: tuple[str, ...]
    started: datetime | None
    modified: datetime
    folder: str | None
    """A working folder of its project."""
    project: str | None = None
    """The import names it."""

    @property
    def is_empty(self) -> bool:
        return not self.body.strip() and "\n" not in self.head


def read_text_file(path: Path) -> Iterator[SourceDocument | SourceSession | Notice]:
    """The document, or else the sessions of a transcript that was saved under such a name. Never raises."""
    try:
        require_regular(path)
        if _opens_as_json(path):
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


def as_met_in_a_folder(notice: Notice, file: Path) -> Notice:
    """An archive of other things, or a vault's attachment, was never meant as a transcript."""
    bystander = file.name.lower().endswith(ARCHIVE_SUFFIXES) or in_vault(Path(os.path.realpath(file)))
    return replace(notice, lost=False) if bystander and _is_unrecognised(notice) else notice


def _is_unrecognised(item: object) -> bool:
    return isinstance(item, Notice) and "not recognised" in item.reason


def _opens_as_json(path: Path) -> bool:
    with path.open("rb") as file:
        # Without its zero bytes, the ASCII of UTF-16 and UTF-32 reads as ASCII.
        head = file.read(4096).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe").decode("latin-1")
    return bool(_JSON.match(head) or (path.suffix.lower() == ".txt" and _JSON.match(head.partition("\n")[2])))


def _read(path: Path) -> Iterator[SourceDocument | Notice]:
    file, status = Path(os.path.realpath(path)), path.stat()
    if _is_memorys_own(file):
        yield Notice(str(path), "a Brain memory's own file is not imported", lost=False)
        return
    if status.st_size > LARGEST:
        raise FormatError(f"a document may have {LARGEST >> 20} MB at most; split it into several files")
    text, guess = decode_guessing(file.read_bytes())
    if "\0" in text:
        raise FormatError("this is not text: it holds zero bytes; if it is UTF-16, save it as UTF-8")
    if guess:
        yield Notice(str(path), guess_note(guess), lost=False)
    text = clean(text).lstrip("\ufeff")
    front = FrontMatter.parse(text)
    fields, body = _fields(front), text[len(front.raw) :]
    name = clean(os.fsencode(path.stem).decode(errors="replace"))
    title = next(iter(fields.get("title", ())), None) or _heading(body) or name
    source = source_of(path, fields)
    if source == NOTE and is_saved_chat(body):
        source = CLIPPING
        yield Notice(str(path), "it reads as a saved chat, so none of it counts as your word", lost=False)
    if source in (INSTRUCTIONS, AGENT_MEMORY) and path.name.lower() in AGENT_FILES:
        title = f"{name}{path.suffix}"
    properties = "\n".join(filter(None, map(str.rstrip, front.raw.strip().split("\n")[1:-1])))
    try:
        started = _day_in(name) or _stated_time(fields)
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
        modified=modified(file),
        folder=folder_for(file, source),
    )


def _is_memorys_own(file: Path) -> bool:
    """Importing a page would make Brain's own words evidence."""
    root = next(filter(is_memory, file.parents), None)
    own = ("knowledge", "notes", "sessions", layout.LOCAL, layout.DELETIONS, layout.INSTRUCTIONS, "AGENTS.md")
    return root is not None and file.relative_to(root).parts[0] in own


def _fields(front: FrontMatter) -> dict[str, tuple[str, ...]]:
    """Values less their links' brackets. Where a placeholder has broken the YAML, single lines are read."""
    found = {key: front.texts(key) for key in front.fields}
    if front.error:
        found = {key.lower(): (value.strip("\"' "),) for key, value in _FIELD.findall(front.raw)}
    return {
        key: tuple(
            _LINK.sub(r"\1", each) for each in values if each.strip() and not _PLACEHOLDER.search(each)
        )
        for key, values in found.items()
    }


def _heading(body: str) -> str | None:
    found = _HEADING.match(body)
    return _LINK.sub(r"\1", found[1]) if found and not _PLACEHOLDER.search(found[1]) else None


def _day_in(name: str) -> datetime | None:
    with contextlib.suppress(ValueError):
        if day := DAY.search(name):
            return datetime(int(day[1]), int(day[3]), int(day[4]), tzinfo=UTC)
    return None


def _stated_time(fields: dict[str, tuple[str, ...]]) -> datetime | None:
    """The first date that can be read for certain. Raises `FormatError` if there are only others."""
    faults = []
    for key, value in ((name, each) for name in _DATE_KEYS for each in fields.get(name, ())):
        # A bare year or number is not a count of seconds.
        if any(map(str.isdigit, value)) and not (value.isdigit() and len(value) < 8):
            try:
                return parse_instant(value).replace(microsecond=0)
            except FormatError as error:
                faults.append(f"{key}: {error}")
    if faults:
        raise FormatError(faults[0])
    return None
