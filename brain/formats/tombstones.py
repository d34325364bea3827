"""Filter forgotten names, turns and sessions, using only the hashes in the deletion log."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from brain.formats import deletions, layout, markup
from brain.formats.claim import Claim
from brain.formats.deletions import Deletion, mask_name
from brain.formats.phrases import MARK, Phrases, digest, words_of
from brain.formats.session import DOCUMENT, NO_BRANCH, Session, Turn

_KEY_CHARACTERS = 12
_OPENING_CHARACTERS = 5
_MIN_KEYED_CHARACTERS = 20
"""A shorter message is too common to be identified by its text."""


def text_key(salt: str, text: str) -> str:
    return digest(salt, " ".join(words_of(text)) or text)[:_KEY_CHARACTERS]


def project_key(salt: str, project: str) -> str:
    return digest(salt, layout.name_key(project))


def _copy_key(salt: str, text: str, time: datetime | None) -> str:
    return digest(salt, f"{time.timestamp() if time else ''}\n{text}")[:_KEY_CHARACTERS]


def turn_key(session: Session, turn: Turn) -> str | None:
    """The key that identifies a turn in any copy. None for a document, whose keys depend on its id."""
    return turn.key[:_KEY_CHARACTERS] if turn.key and session.kind != DOCUMENT else None


def session_keys(salt: str, path: str, session: Session) -> Iterator[str]:
    """Hashes of a session's path and messages, to recognise it if it is imported under another id."""
    yield _copy_key(salt, path, None)
    for turn in session.turns:
        if key := turn_key(session, turn):
            yield key
        elif len(turn.text) >= _MIN_KEYED_CHARACTERS and turn.role != "system":
            yield _copy_key(salt, turn.text, None if session.kind == DOCUMENT else session.time_of(turn))


def opening_key(salt: str, session: Session) -> str:
    """A hash of the session's start time and first message, kept short so that it cannot confirm a guess."""
    began = digest(salt, str(session.started.timestamp()))[:_OPENING_CHARACTERS] if session.started else ""
    first = next((turn.text for turn in session.turns if turn.role != "system"), "")
    return f"{began}-{text_key(salt, first)[:_OPENING_CHARACTERS]}"


def claim_texts(claim: Claim) -> tuple[str | None, ...]:
    """Every text field of a claim except its quotes."""
    extra = (value for _, value in claim.extra)
    texts = (claim.text, markup.plain(claim.text), claim.note, claim.code, claim.project)
    return (*texts, claim.when, *claim.facts, *extra, *filter(None, claim.mark.attributes().values()))


def is_from_removed_text(title: str | None, before: Iterable[str], after: Iterable[str]) -> bool:
    """Whether a title was cut from text that is now removed. A clipped title may hold part of a phrase."""
    piece = f" {' '.join(words_of((title or '').rpartition(': ')[2]))}"

    def is_in(texts: Iterable[str]) -> bool:
        return any(piece in f" {' '.join(words_of(text))}" for text in texts)

    return bool(piece.strip()) and is_in(before) and not is_in(after)


class TombstoneFilter:
    """Tests and scrubs data against the log's `forgotten` entries. It is falsy if there are none."""

    def __init__(self, entries: Iterable[Deletion]) -> None:
        self.entries = [entry for entry in entries if entry.action == "forgotten"]
        hashed: defaultdict[str | None, list[tuple[str, int, str]]] = defaultdict(list)
        for entry in self.entries:
            if entry.hash and entry.words:
                hashed[entry.within].append((entry.salt or "", entry.words, entry.hash))
        self.phrases = Phrases(hashed.pop(None, ()))
        self._phrases_by_session = {session: Phrases(hashes) for session, hashes in hashed.items()}
        self.claims = {entry.claim for entry in self.entries if entry.claim}
        self._projects = {entry.project for entry in self.entries if entry.project}
        self._salts = {entry.salt for entry in self.entries if entry.salt}
        self._sessions: set[str] = set()
        self._keys: set[str] = set()
        self._turns: dict[str, list[Deletion]] = {}
        for entry in self.entries:
            if entry.session and entry.turn is None:
                self._sessions.add(entry.session)
                self._keys.update(entry.keys)
            elif entry.session:
                self._turns.setdefault(entry.session, []).append(entry)
                self._keys.update(entry.keys[1:])

    def __bool__(self) -> bool:
        return bool(self.entries)

    def blocks_id(self, session_id: str) -> bool:
        return bool(self._sessions) and not self._sessions.isdisjoint((session_id, mask_name(session_id)))

    def logged_id(self, session_id: str) -> str:
        """The session's id as the deletion log may write it: masked if the id itself is forgotten."""
        return (
            mask_name(session_id) if mask_name(session_id) in self._sessions else self.scrub_name(session_id)
        )

    @property
    def forgets_sessions(self) -> bool:
        return bool(self._sessions)

    @property
    def forgets_projects(self) -> bool:
        return bool(self._projects)

    def blocks_project(self, project: str | None) -> bool:
        if not (project and self._projects):
            return False
        names = (project, self.phrases.scrub(project))
        return any(project_key(salt, name) in self._projects for salt in self._salts for name in names)

    def blocks(self, session: Session) -> bool:
        return self.blocks_id(session.id) or self.blocks_project(session.project)

    def blocks_key(self, key: str | None) -> bool:
        return key is not None and key[:_KEY_CHARACTERS] in self._keys

    def blocks_path(self, transcript: str) -> bool:
        return any(_copy_key(salt, transcript, None) in self._keys for salt in self._salts)

    def blocks_copy(self, text: str, time: datetime | None) -> bool:
        """Whether a forgotten session had a message with exactly this text and time."""
        if not self._keys or len(text) < _MIN_KEYED_CHARACTERS:
            return False
        return any(_copy_key(salt, text, time) in self._keys for salt in self._salts)

    def blocks_turn(self, session_id: str, text: str, number: int | None = None) -> bool:
        """Whether a turn is forgotten.

        Turns are matched by text, because two clones may number them differently, and by number if a phrase
        has since been scrubbed from the text.
        """
        if not (self._turns and text):
            return False
        entries = [*self._turns.get(session_id, ()), *self._turns.get(mask_name(session_id), ())]
        scrubbed = self.scrub_in_session(session_id, self.phrases.scrub(text)) if entries else text
        return any(
            {text_key(entry.salt or "", form) for form in {text, scrubbed}}.intersection(entry.keys[:1])
            or (entry.turn == number and (scrubbed != text or not entry.keys))
            for entry in entries
        )

    def scrub_name(self, name: str) -> str:
        """Mask an id or file name that contains a forgotten phrase. The mask is the same everywhere."""
        return mask_name(name) if self.phrases.found_in(name) else name

    def scrub_label(self, text: str | None) -> str | None:
        return text and self.phrases.scrub(text)

    def scrub_branch(self, name: str) -> str:
        return NO_BRANCH if self.phrases.found_in(name) else name

    def scrub_in_session(self, session_id: str, text: str) -> str:
        """Scrub the phrases that are forgotten in this session only."""
        phrases = self._phrases_by_session.get(mask_name(session_id)) if self._phrases_by_session else None
        return phrases.scrub(text) if phrases else text

    def scrub_path(self, path: str) -> str:
        if not self.phrases.found_in(path):
            return path
        if record := layout.CONFLICT_RECORD.fullmatch(path):
            return f"{path[: record.start('about')]}{self.scrub_path(record['about'])}.txt"
        *folders, file = path.split("/")
        stem, ending = posixpath.splitext(file)
        # Never mask the year and month folders, even if the phrase is that date.
        fixed = len(layout.month_of(path).split("/")) if layout.is_session_file(path) else 0
        if layout.is_generated(path):
            return path
        return "/".join(
            (*folders[:fixed], *map(self.scrub_name, folders[fixed:]), self.scrub_name(stem) + ending)
        )

    def scrub_title(self, title: str | None, before: Sequence[str], after: Sequence[str]) -> str | None:
        """Scrub a session's title. `before` and `after` are its turns' texts, unscrubbed and scrubbed."""
        removed = [old for old, new in zip(before, after, strict=True) if old != new]
        return MARK if is_from_removed_text(title, removed, after) else self.scrub_label(title)

    def scrub_turn(self, session_id: str, turn: Turn) -> Turn:
        speaker = self.scrub_label(turn.speaker)
        if self.blocks_key(turn.key) or self.blocks_turn(session_id, turn.text, turn.number):
            return replace(turn, text="", speaker=speaker, forgotten=True)
        text = self.scrub_in_session(session_id, self.phrases.scrub(turn.text))
        return (
            turn
            if (text, speaker) == (turn.text, turn.speaker)
            else replace(turn, text=text, speaker=speaker)
        )

    def scrub_session(self, session: Session) -> Session:
        """The session without forgotten turns and phrases. Turn numbers and keys are unchanged."""
        if not self:
            return session
        turns = tuple(self.scrub_turn(session.id, turn) for turn in session.turns)
        return replace(
            session,
            id=self.scrub_name(session.id),
            source=self.scrub_name(session.source),
            source_id=session.source_id and self.scrub_name(session.source_id),
            title=self.scrub_title(session.title, [t.text for t in session.turns], [t.text for t in turns]),
            project=self.scrub_label(session.project),
            project_aliases=tuple(map(self.phrases.scrub, session.project_aliases)),
            turns=turns,
            branches=tuple((turn, self.scrub_branch(name)) for turn, name in session.branches),
        )


def read_tombstones(root: Path) -> TombstoneFilter:
    """Read the deletion log from disk, for callers that have no `Tree` or an outdated one."""
    file = root / layout.DELETIONS
    return TombstoneFilter(deletions.parse(file.read_bytes() if file.exists() else None))
