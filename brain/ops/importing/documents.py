"""Storing documents as sessions: finding the stored session for a file, and updating its turns."""

import os
import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from itertools import takewhile
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes

from brain.formats import layout
from brain.formats.session import (
    AGENT_MEMORY,
    CLIPPING,
    DOCUMENT,
    PROJECT_SPEAKER,
    PUBLISHED,
    Role,
    Session,
    Turn,
)
from brain.importers.documents import SourceDocument, split_into_turns
from brain.ops.sanitize import is_redacted, safe_label, safe_text
from brain.store.publisher import Publisher, publisher_of
from brain.text.secrets import comparison_key, redact
from brain.text.secrets.private import user_patterns, without_user_patterns
from brain.wiki import sessions
from brain.wiki.tree import Tree

_UNSAFE_CHARACTERS = re.compile("[%\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
_LONGEST_NAME = 60
_MIN_SHARED_CHARACTERS = 60
"""With less text in common than this, a new file is not taken for a moved one."""


class DocumentMatcher:
    """Matches files to stored documents during one import.

    A document's `source_id` is its file's location.
    """

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._paths = sessions.documents(tree)

    def without_own_statements(self, document: SourceDocument) -> SourceDocument:
        """What this memory published is no new evidence for it."""
        theirs = tuple(line for line in document.published if line.publisher not in self._publisher.own)
        return replace(document, published=theirs)

    @cached_property
    def _publisher(self) -> Publisher:
        return publisher_of(self._tree.git)

    def find_stored(self, document: SourceDocument) -> tuple[str | None, Session]:
        """Return the stored transcript's path and session, or None and an empty session if it is new."""
        location = location_of(document.file)
        path = self._paths.get(location) or self._paths.get(_unredacted_location_of(document.file))
        path = path or self._find_moved(document)
        if path and (session := self._tree.session(path)):
            return path, session
        identifier = first_id(location)
        while sessions.by_id(self._tree, identifier):
            identifier = f"{identifier[:-7]}-{layout.short_hash(identifier)}"
        return None, Session(identifier, (), DOCUMENT, started=document.started)

    def revise(self, stored: Session, document: SourceDocument) -> Session:
        """Return the stored session, updated to the document's current text."""
        author = _role_and_speaker(document, self._tree.policy.owner)
        texts = _texts(document)
        if stored.turns and user_patterns():
            # A redaction placeholder's length can move a split. Keep the old splits if the file is unchanged.
            with without_user_patterns():
                plain = _texts(document)
            if _turns(stored, plain, author, document) == stored.turns:
                texts = plain
        return replace(
            stored,
            turns=_turns(stored, texts, author, document),
            source=document.source,
            source_id=location_of(document.file),
            title=safe_label(document.title),
            project=stored.project or safe_label(document.project),
        )

    def _find_moved(self, document: SourceDocument) -> str | None:
        """Find a stored document whose file is gone and which shares most of its text with this one."""
        if not self._paths:
            return None
        case_variant = self._by_folded.get(layout.name_key(location_of(document.file)))
        if case_variant and _is_same_file(_file_at(case_variant), document.file):
            return self._paths[case_variant]
        if not self._orphans:
            return None
        lines = _lines(_texts(document))
        shared: Counter[str] = Counter()
        for line in lines:
            for location in self._orphans.get(hash(line), ()):
                shared[location] += len(line)
        size = sum(map(len, lines))
        for location in sorted(
            shared, key=lambda old: (-shared[old], -_common_suffix_length(old, document.file))
        ):
            if shared[location] * 2 < size:
                break
            old = self._tree.session(self._paths[location]) if location in self._paths else None
            old_lines = _lines([turn.text for turn in old.turns if turn.live]) if old else set()
            if old is None or shared[location] * 2 < sum(map(len, old_lines)):
                continue
            # Notes made from one template also share much text, but their dates differ.
            is_similar = shared[location] >= _MIN_SHARED_CHARACTERS and (
                old.started in (None, document.started)
            )
            if is_similar or _common_suffix_length(location, document.file):
                return self._paths.pop(location)
        return None

    @cached_property
    def _by_folded(self) -> dict[str, str]:
        return {layout.name_key(location): location for location in self._paths}

    @cached_property
    def _orphans(self) -> dict[int, list[str]]:
        """Map each line's hash to the locations of the documents that have it and whose files are gone."""
        orphans = defaultdict(list)
        for location, path in self._paths.items():
            if not os.path.lexists(_file_at(location)) and (session := self._tree.session(path)):
                for line in _lines(
                    [turn.text for turn in session.turns if turn.live and turn.role != "event"]
                ):
                    orphans[hash(line)].append(location)
        return orphans


def deleted_documents(tree: Tree, in_source: Callable[[Path], bool]) -> Iterator[tuple[str, Session, Path]]:
    """For each document whose file is gone, yield its transcript's path, withdrawn session and file."""
    for location, path in sessions.documents(tree).items():
        file = _file_at(location)
        # A redacted location is not a real path.
        if is_redacted(location) or not in_source(file) or not _is_gone(file):
            continue
        session = tree.session(path)
        if session and any(turn.live and turn.role != "event" for turn in session.turns):
            turns = [
                replace(turn, withdrawn=True) if turn.live and turn.role != "event" else turn
                for turn in session.turns
            ]
            notice = Turn(len(turns) + 1, "event", "The file was deleted.")
            yield path, replace(session, turns=(*turns, notice)), file


def _is_gone(file: Path) -> bool:
    """Whether the file was deleted. A permission error does not count."""
    try:
        file.lstat()
    except (OSError, ValueError) as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False


def first_id(location: str) -> str:
    """Return the id of a new document at this location, unless it is taken."""
    name = layout.slug(safe_label(_file_at(location).stem) or DOCUMENT).encode()[:_LONGEST_NAME]
    return f"{name.decode(errors='ignore').strip('-')}-{layout.short_hash(location)}"


def location_of(file: Path) -> str:
    """Return the redacted location, with a hash so that the user's patterns cannot merge two files."""
    plain = _unredacted_location_of(file)
    location = redact(plain)
    return location if location == plain else f"{location}-{layout.short_hash(plain)}"


def _unredacted_location_of(file: Path) -> str:
    """Return the path, relative to the home folder if possible so that it is equal across machines."""
    home = Path(os.path.realpath(Path.home()))
    path = f"~/{file.relative_to(home).as_posix()}" if file.is_relative_to(home) else file.as_posix()
    path = os.fsencode(path).decode(errors="surrogateescape")
    with without_user_patterns():
        return redact(_UNSAFE_CHARACTERS.sub(lambda match: quote(match[0], errors="surrogateescape"), path))


def _file_at(location: str) -> Path:
    path = os.fsdecode(unquote_to_bytes(location))
    return Path.home() / path[2:] if path.startswith("~/") else Path(path)


def _is_same_file(first: Path, second: Path) -> bool:
    """On a case-insensitive file system, a name that changed only in case is still the same file."""
    try:
        return first.samefile(second)
    except (OSError, ValueError):
        return False


def _common_suffix_length(location: str, file: Path) -> int:
    pairs = zip(reversed(_file_at(location).parts), reversed(file.parts), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))


def _lines(texts: Sequence[str]) -> set[str]:
    return {line for text in texts for line in text.split("\n") if line}


def _texts(document: SourceDocument) -> list[str]:
    # Redact the whole text, for a key that spans paragraphs, then each part, as the gate will see it.
    whole = () if document.source == PUBLISHED else (document.head, document.body)
    pieces = (part for text in whole for part in split_into_turns(safe_text(text)))
    return [*filter(None, map(safe_text, pieces)), *_published_texts(document)]


def _published_texts(document: SourceDocument) -> list[str]:
    """A turn for each statement, so that a later publication withdraws only what it removes."""
    texts = (f"{line.text}\n\n{line.code}" for line in document.published)
    return list(filter(None, map(safe_text, texts)))


def _role_and_speaker(document: SourceDocument, owner: str) -> tuple[Role, str | None]:
    """Choose the turns' role. Only the owner's own writing gets `user`, which carries their authority."""
    if owner and layout.name_key(owner) in map(layout.name_key, document.authors):
        return "user", None
    if document.source == CLIPPING:
        return "agent", safe_label(", ".join(document.authors)) or CLIPPING
    return "agent" if document.source == AGENT_MEMORY else "user", None


def _turns(
    stored: Session, texts: Sequence[str], author: tuple[Role, str | None], document: SourceDocument
) -> tuple[Turn, ...]:
    """Return the updated turns. Unchanged text keeps its turn, and forgotten text is not added again."""
    unmatched: defaultdict[tuple[Role, str], deque[Turn]] = defaultdict(deque)
    for turn in stored.turns:
        if turn.live and turn.role != "event":
            unmatched[turn.role, turn.text].append(turn)
    forgotten = {turn.key for turn in stored.turns if turn.forgotten}
    # A turn whose text was edited in the memory still matches its paragraph, by key.
    by_key = {(turn.role, turn.key): turn.text for turn in stored.turns if turn.live}
    # Matches turns that were stored before a redaction pattern was added.
    by_comparison_key = cache(
        lambda: {
            (turn_role, comparison_key(text)): candidates
            for (turn_role, text), candidates in unmatched.items()
            if candidates
        }
    )
    new, published = [], set(_published_texts(document))
    for text in texts:
        role, speaker = ("agent", PROJECT_SPEAKER) if text in published else author
        key = layout.short_hash(f"{stored.id}\n{text}", 16)
        candidates = unmatched[role, by_key.get((role, key), text)]
        if not candidates and is_redacted(text):
            candidates = by_comparison_key().get((role, comparison_key(text)), candidates)
        if candidates:
            candidates.popleft()
        elif key not in forgotten:
            new.append(Turn(0, role, text, speaker, key=key))
    removed = {turn.number for turns in unmatched.values() for turn in turns}
    if stored.turns and (removed or new):
        # This event queues the session for Dream even if text was only removed, and stops an old turn from
        # being read as context for the new ones.
        new.insert(0, Turn(0, "event", "The file changed.", time=document.modified))
    existing = [replace(turn, withdrawn=True) if turn.number in removed else turn for turn in stored.turns]
    return (*existing, *(replace(turn, number=number) for number, turn in enumerate(new, len(existing) + 1)))
