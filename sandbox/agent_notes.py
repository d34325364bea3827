"""Stores an agent's own files, each as a session.

Each paragraph or list item is a turn with the role `agent`. The last turn is an event that records the
file's path and the order of those turns. An edit appends new turns and withdraws removed ones, so a claim is
closed only when the text that it cites is removed.
"""

import contextlib
import json
import re
import secrets
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from brain.errors import UsageError
from brain.formats import layout
from brain.formats.scope import Audience
from brain.formats.session import AGENT_NOTE, AGENT_SOURCE, Session, Turn
from brain.formats.transcript import Transcript
from brain.gate.edits import WritePolicy
from brain.ops.sanitize import safe_text
from brain.text.decoding import clean
from brain.text.own_output import without_marked
from brain.text.secrets import redact
from brain.wiki import sessions
from brain.wiki.scoped import scoped_to
from brain.wiki.sessions import add_session
from brain.wiki.tree import Tree

WRITE_POLICY = WritePolicy("note", layout.is_transcript, recording=True)
MAX_FILE_CHARS = 64_000

_DELETED = "An agent's deleted note"
_ITEM = re.compile(r"[-*+] |\d{1,9}[.)] |#")


@dataclass(frozen=True, slots=True)
class _Note:
    transcript: str
    session: Session
    parts: tuple[int | str, ...]
    """Turns, by number, and the white space between them."""

    @property
    def text(self) -> str:
        turns = {turn.number: turn.text for turn in self.session.turns if turn.live}
        return "".join(part if isinstance(part, str) else turns.get(part, "") for part in self.parts)


class Notebook:
    """The notes of a tree, by path. Changes go to the tree, for its writer to land."""

    def __init__(self, tree: Tree, agent: str) -> None:
        self._tree, self._agent = tree.whole, agent
        self._project = tree.audience.project if tree.audience else None
        self._visible = scoped_to(tree, tree.audience and Audience(self._project))
        self._now = datetime.now(UTC).replace(microsecond=0)
        self._notes = dict(self._stored())

    def _stored(self) -> Iterator[tuple[str, _Note]]:
        query = "SELECT moment, path, title FROM {db}.sessions WHERE {seen} AND kind = ? AND source = ?"
        rows = self._visible.rows(query, AGENT_NOTE, AGENT_SOURCE)
        for _, transcript in sorted((moment or 0, path) for moment, path, title in rows if title != _DELETED):
            session = self._tree.session(transcript)
            if not session or not session.turns or not session.turns[-1].live:
                continue
            if any(entry.covers(session.id, 0, None) for entry in self._tree.deletions):
                continue
            with contextlib.suppress(ValueError):
                match json.loads(session.turns[-1].text):
                    case {"path": str(path), "parts": list(parts)}:
                        known = tuple(part for part in parts if isinstance(part, int | str))
                        yield path, _Note(transcript, session, known)

    @property
    def paths(self) -> list[str]:
        return sorted(self._notes)

    def read(self, path: str) -> str | None:
        return self._notes[path].text if path in self._notes else None

    def write(self, path: str, text: str) -> str:
        """Returns the text as stored: without secrets, control characters or Brain's own output."""
        if len(text) > MAX_FILE_CHARS:
            raise UsageError(
                f"A file holds at most {MAX_FILE_CHARS:,} characters, not {len(text):,}. Split it."
            )
        old = self._notes.get(path)
        turns = list(old.session.turns) if old else []
        known = {turn.text: turn.number for turn in turns if turn.live and turn.role == "agent"}
        parts: list[int | str] = []
        for piece in _pieces(redact(without_marked(clean(text)))):
            if piece.isspace():
                parts.append(piece)
            elif words := safe_text(piece):
                if words not in known:
                    known[words] = len(turns) + 1
                    turns.append(Turn(known[words], "agent", words, self._agent, self._now))
                parts.append(known[words])
        if old is None or tuple(parts) != old.parts:
            self._save(old, path, turns, tuple(parts))
        return self._notes[path].text

    def move(self, path: str, to: str) -> None:
        old = self._notes.pop(path)
        self._save(old, to, list(old.session.turns), old.parts)

    def delete(self, path: str) -> None:
        old = self._notes.pop(path)
        self._save(old, None, list(old.session.turns), ())

    def _save(
        self, old: _Note | None, path: str | None, turns: list[Turn], parts: tuple[int | str, ...]
    ) -> None:
        used = set(parts)
        turns = [
            replace(turn, withdrawn=True) if turn.live and turn.number not in used else turn for turn in turns
        ]
        order = json.dumps({"path": path, "parts": parts}, ensure_ascii=False)
        turns.append(Turn(len(turns) + 1, "event", order, time=self._now))
        title = _DELETED if path is None else f"An agent's note, {path}"
        if old:
            session, transcript = replace(old.session, turns=tuple(turns), title=title), old.transcript
            self._tree.write(
                transcript, Transcript.parse(self._tree.read(transcript) or b"").to_bytes(session)
            )
        else:
            session = Session(
                self._new_id(),
                tuple(turns),
                AGENT_NOTE,
                AGENT_SOURCE,
                title,
                self._now,
                self._project,
            )
            transcript = add_session(self._tree, session)
        if path is not None:
            self._notes[path] = _Note(transcript, session, parts)

    def _new_id(self) -> str:
        while sessions.by_id(self._tree, identifier := f"note-{self._now:%Y%m%d}-{secrets.token_hex(4)}"):
            pass
        return identifier


def _pieces(text: str) -> Iterator[str]:
    """Split text into paragraphs, headings, list items and the white space between them, losing nothing."""
    start = 0
    for gap in re.finditer(r"\s+", text):
        breaks = gap[0].count("\n")
        at_an_end = gap.start() == 0 or gap.end() == len(text)
        if at_an_end or breaks > 1 or (breaks and _ITEM.match(text, gap.end())):
            yield from filter(None, (text[start : gap.start()], gap[0]))
            start = gap.end()
    yield from filter(None, [text[start:]])
