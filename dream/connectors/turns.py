"""Converts a file or a reply to a session, one turn per paragraph, so an edit affects only its turns."""

import re
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from functools import cache
from urllib.parse import quote, unquote

from brain.formats import layout
from brain.formats.session import Session, Turn
from brain.formats.tombstones import TombstoneFilter
from brain.ops.sanitize import safe_label, safe_text
from brain.text.secrets import comparison_key, redact

KIND = "connector"

_FILE = "file:"
_MAX_TURN_CHARACTERS = 2000
_SEPARATORS = ("\n", ". ", "。", " ")


def for_file(connector: str, path: str, time: datetime) -> Session:
    """An empty session for a file. Its id is the same on every machine."""
    return _empty_session(connector, path, _FILE + quote(path), path, time)


def for_call(connector: str, call: str, reply: str, time: datetime) -> Session:
    """A session for a reply. It never changes: a different reply to the same call is a new session."""
    title = safe_label(call) or "call"
    blank = _empty_session(connector, title, f"call:{title}", f"{safe_text(call)}\0{safe_text(reply)}", time)
    return revise(blank, reply, time)[0]


def _empty_session(connector: str, title: str, source_id: str, identity: str, time: datetime) -> Session:
    name = layout.slug(f"{connector} {(safe_label(title) or '')[:32]}").encode()[:60].decode(errors="ignore")
    digest = layout.short_hash(f"{connector}\0{identity}", 10)
    return Session(
        f"{name.strip('-')}-{digest}", (), KIND, connector, safe_label(title), time, None, source_id
    )


def file_of(session: Session) -> str | None:
    named = session.source_id or ""
    return unquote(named.removeprefix(_FILE)) if session.kind == KIND and named.startswith(_FILE) else None


def paragraphs(text: str) -> Iterator[str]:
    for paragraph in re.split(r"\n\s*\n", safe_text(text)):
        for piece in _pieces(paragraph):
            # Redact again: cutting changes a word's context, which can make the gate see a secret.
            if piece := redact(piece.strip("\n").rstrip()):
                yield piece


def _pieces(text: str) -> Iterator[str]:
    start = 0
    while len(text) - start > _MAX_TURN_CHARACTERS:
        end = start + _MAX_TURN_CHARACTERS
        cuts = (at + len(bound) for bound in _SEPARATORS if (at := text.rfind(bound, start + 200, end)) >= 0)
        end = next(cuts, end)
        yield text[start:end]
        start = end
    yield text[start:]


def revise(session: Session, text: str | None, time: datetime) -> tuple[Session, list[Turn]]:
    """Update a session to match `text`, which is None if the file was deleted.

    Also returns the live turns in the text's order. Turns are matched by a hash of their text. A forgotten
    turn keeps its hash, so its text does not come back.
    """
    unmatched: defaultdict[str | None, deque[Turn]] = defaultdict(deque)
    for turn in session.turns:
        if turn.role == "tool" and (turn.forgotten or not turn.withdrawn):
            unmatched[turn.key].append(turn)
    forgotten = {turn.key for turn in session.turns if turn.forgotten}
    # Matches turns that were stored before a redaction pattern was added.
    by_redacted_text = cache(
        lambda: {comparison_key(turn.text): turn.key for turn in session.turns if turn.live}
    )
    # In a stored session, a notice of the change comes before the new turns.
    first = len(session.turns) + (2 if session.turns else 1)
    new: list[Turn] = []
    order = []
    for piece in paragraphs(text or ""):
        key = layout.short_hash(f"{session.id}\n{piece}", 16)
        if key in forgotten:
            continue
        if not unmatched[key] and "[redacted:" in piece:
            old_key = by_redacted_text().get(comparison_key(piece))
            key = old_key if old_key and unmatched[old_key] else key
        if unmatched[key]:
            order.append(unmatched[key].popleft())
        else:
            new.append(Turn(first + len(new), "tool", piece, session.source, time, "result", key=key))
            order.append(new[-1])
    gone = {turn.number for turns in unmatched.values() for turn in turns if turn.live}
    if session.turns and (gone or new):
        # The notice makes the session wait even if text was only removed, and keeps an old turn from being
        # read as the context of a new one.
        new.insert(0, Turn(first - 1, "event", _notice(text is None, gone), time=time))
    old_turns = (replace(turn, withdrawn=True) if turn.number in gone else turn for turn in session.turns)
    return replace(session, turns=(*old_turns, *new)), order


def apply_tombstones(tombstones: TombstoneFilter, known: Session, later: Session) -> Session:
    """`later` with the tombstones applied to the turns that it adds to `known`. Turns keep their keys."""
    count = len(known.turns)
    return replace(
        later,
        turns=(
            *later.turns[:count],
            *(tombstones.scrub_turn(later.id, turn) for turn in later.turns[count:]),
        ),
    )


def _notice(deleted: bool, gone: set[int]) -> str:
    if deleted:
        return "The file is gone, and its turns are withdrawn."
    withdrawn = f" Withdrawn: {', '.join(f't{number}' for number in sorted(gone))}." if gone else ""
    return f"The file changed.{withdrawn}"


def continues(later: Session, earlier: Session) -> bool:
    """Whether `later` equals `earlier`, or is a revision of it."""
    return len(later.turns) >= len(earlier.turns) and all(
        new == replace(old, withdrawn=old.withdrawn or new.withdrawn)
        for old, new in zip(earlier.turns, later.turns, strict=False)
    )
