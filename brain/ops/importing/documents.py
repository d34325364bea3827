"""A document as a session: which stored one it is, and that one brought up to its text."""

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
from brain.formats.session import AGENT_MEMORY, CLIPPING, DOCUMENT, Role, Session, Turn
from brain.importers.document_parts import parts
from brain.importers.documents import SourceDocument
from brain.ops.intake import is_redacted, safe_label, safe_text
from brain.text.secrets import comparison_key, redact
from brain.text.secrets.private import user_patterns, without_user_patterns
from brain.wiki import sessions
from brain.wiki.tree import Tree

_UNSPELLABLE = re.compile("[%\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
_LONGEST_NAME = 60
_TELLING = 60
"""Fewer characters in common than this are no sign that one file was the other."""


class Documents:
    """The documents of one import. Each is known by where its file is, which is its `source_id`."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._paths = sessions.documents(tree)

    def stored(self, document: SourceDocument) -> tuple[str | None, Session]:
        """Its transcript's path and session; for a new document, None and a session without turns."""
        place = _place_of(document.file)
        path = self._paths.get(place) or self._paths.get(_plain_place_of(document.file))
        path = path or self._moved(document)
        if path and (session := self._tree.session(path)):
            return path, session
        name = layout.slug(safe_label(_file_at(place).stem) or DOCUMENT).encode()[:_LONGEST_NAME]
        identifier = f"{name.decode(errors='ignore').strip('-')}-{layout.short_hash(place)}"
        while sessions.by_id(self._tree, identifier):
            identifier = f"{identifier[:-7]}-{layout.short_hash(identifier)}"
        return None, Session(identifier, (), DOCUMENT, started=document.started)

    def revised(self, stored: Session, document: SourceDocument) -> Session:
        role, speaker = _voice(document, self._tree.policy.owner)
        texts = _texts(document)
        if stored.turns and user_patterns():
            # A placeholder's length can move a cut. Where the file has not changed, the old cuts stand.
            with without_user_patterns():
                plain = _texts(document)
            if _turns(stored, plain, role, speaker, document) == stored.turns:
                texts = plain
        return replace(
            stored,
            turns=_turns(stored, texts, role, speaker, document),
            source=document.source,
            source_id=_place_of(document.file),
            title=safe_label(document.title),
            project=stored.project or safe_label(document.project),
        )

    def _moved(self, document: SourceDocument) -> str | None:
        """The stored document whose file is gone, and most of whose text this one has."""
        if not self._paths:
            return None
        twin = self._by_folded.get(layout.name_key(_place_of(document.file)))
        if twin and _is_same_file(_file_at(twin), document.file):
            return self._paths[twin]
        if not self._orphans:
            return None
        lines = _lines(_texts(document))
        shared: Counter[str] = Counter()
        for line in lines:
            for place in self._orphans.get(hash(line), ()):
                shared[place] += len(line)
        size = sum(map(len, lines))
        for place in sorted(shared, key=lambda each: (-shared[each], -_common_ending(each, document.file))):
            if shared[place] * 2 < size:
                break
            old = self._tree.session(self._paths[place]) if place in self._paths else None
            old_lines = _lines([turn.text for turn in old.turns if turn.live]) if old else set()
            if old is None or shared[place] * 2 < sum(map(len, old_lines)):
                continue
            # Notes made from one template have much in common too, but not their dates.
            alike = shared[place] >= _TELLING and (old.started in (None, document.started))
            if alike or _common_ending(place, document.file):
                return self._paths.pop(place)
        return None

    @cached_property
    def _by_folded(self) -> dict[str, str]:
        return {layout.name_key(place): place for place in self._paths}

    @cached_property
    def _orphans(self) -> dict[int, list[str]]:
        """By the hash of each of their lines, the places of the documents whose files are gone."""
        found = defaultdict(list)
        for place, path in self._paths.items():
            if not os.path.lexists(_file_at(place)) and (session := self._tree.session(path)):
                for line in _lines(
                    [turn.text for turn in session.turns if turn.live and turn.role != "event"]
                ):
                    found[hash(line)].append(place)
        return found


def deleted(tree: Tree, was_here: Callable[[Path], bool]) -> Iterator[tuple[str, Session, Path]]:
    """The documents whose files are gone: each one's transcript, its session all withdrawn, and the file."""
    for place, path in sessions.documents(tree).items():
        file = _file_at(place)
        # A redacted place leads to no file.
        if is_redacted(place) or not was_here(file) or not _is_gone(file):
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
    """A file that may not be looked at is still there."""
    try:
        file.lstat()
    except (OSError, ValueError) as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False


def _place_of(file: Path) -> str:
    """Two files must not become one by the user's patterns."""
    plain = _plain_place_of(file)
    place = redact(plain)
    return place if place == plain else f"{place}-{layout.short_hash(plain)}"


def _plain_place_of(file: Path) -> str:
    """From the home folder where it can be, so that it is the same on each of a person's machines."""
    home = Path(os.path.realpath(Path.home()))
    spelt = f"~/{file.relative_to(home).as_posix()}" if file.is_relative_to(home) else file.as_posix()
    spelt = os.fsencode(spelt).decode(errors="surrogateescape")
    with without_user_patterns():
        return redact(_UNSPELLABLE.sub(lambda found: quote(found[0], errors="surrogateescape"), spelt))


def _file_at(place: str) -> Path:
    spelt = os.fsdecode(unquote_to_bytes(place))
    return Path.home() / spelt[2:] if spelt.startswith("~/") else Path(spelt)


def _is_same_file(first: Path, second: Path) -> bool:
    """Where a file system is blind to case, a name that changed only in case still leads to the file."""
    try:
        return first.samefile(second)
    except (OSError, ValueError):
        return False


def _common_ending(place: str, file: Path) -> int:
    pairs = zip(reversed(_file_at(place).parts), reversed(file.parts), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))


def _lines(texts: Sequence[str]) -> set[str]:
    return {line for text in texts for line in text.split("\n") if line}


def _texts(document: SourceDocument) -> list[str]:
    # Redacted whole, for a key that spans paragraphs, and again in parts, as the gate will see it.
    pieces = (part for text in (document.head, document.body) for part in parts(safe_text(text)))
    return list(filter(None, map(safe_text, pieces)))


def _voice(document: SourceDocument, owner: str) -> tuple[Role, str | None]:
    """What an agent or another author wrote is never the owner's word, which only a `user` turn can be."""
    if owner and layout.name_key(owner) in map(layout.name_key, document.authors):
        return "user", None
    if document.source == CLIPPING:
        return "agent", safe_label(", ".join(document.authors)) or CLIPPING
    return "agent" if document.source == AGENT_MEMORY else "user", None


def _turns(
    stored: Session, texts: Sequence[str], role: Role, speaker: str | None, document: SourceDocument
) -> tuple[Turn, ...]:
    """Text that is still there keeps its turn. A forgotten turn keeps its key, so it does not come back."""
    spare: defaultdict[tuple[Role, str], deque[Turn]] = defaultdict(deque)
    for turn in stored.turns:
        if turn.live and turn.role != "event":
            spare[turn.role, turn.text].append(turn)
    forgotten = {turn.key for turn in stored.turns if turn.forgotten}
    # A turn that was edited in the memory, to take words out of it, is still that paragraph's.
    by_key = {(turn.role, turn.key): turn.text for turn in stored.turns if turn.live}
    # For turns that were stored before a pattern was added.
    alike = cache(
        lambda: {(voice, comparison_key(text)): held for (voice, text), held in spare.items() if held}
    )
    new = []
    for text in texts:
        key = layout.short_hash(f"{stored.id}\n{text}", 16)
        held = spare[role, by_key.get((role, key), text)]
        if not held and is_redacted(text):
            held = alike().get((role, comparison_key(text)), held)
        if held:
            held.popleft()
        elif key not in forgotten:
            new.append(Turn(0, role, text, speaker, key=key))
    gone = {turn.number for turns in spare.values() for turn in turns}
    if stored.turns and (gone or new):
        # It makes the session wait even where text only went, and keeps an old turn from reading as context.
        new.insert(0, Turn(0, "event", "The file changed.", time=document.modified))
    kept = [replace(turn, withdrawn=True) if turn.number in gone else turn for turn in stored.turns]
    return (*kept, *(replace(turn, number=number) for number, turn in enumerate(new, len(kept) + 1)))
