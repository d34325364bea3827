"""From a file or a reply to a session: one paragraph a turn, so that an edit touches only its own turns."""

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
from brain.ops.sanitizing import safe_label, safe_text
from brain.text.secrets import comparison_key, redact

KIND = "connector"

_FILE = "file:"
_LONGEST_TURN = 2000
_BOUNDS = ("\n", ". ", "。", " ")


def for_file(connector: str, path: str, time: datetime) -> Session:
    """A file's session, as yet without turns. Its id is the same on every machine."""
    return _blank(connector, path, _FILE + quote(path), path, time)


def for_call(connector: str, call: str, reply: str, time: datetime) -> Session:
    """A reply never changes: another answer to the same call is another session."""
    title = safe_label(call) or "call"
    blank = _blank(connector, title, f"call:{title}", f"{safe_text(call)}\0{safe_text(reply)}", time)
    return revised(blank, reply, time)[0]


def _blank(connector: str, title: str, source_id: str, identity: str, time: datetime) -> Session:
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
            # A cut changes a word's context, which can make the gate see a secret in it.
            if piece := redact(piece.strip("\n").rstrip()):
                yield piece


def _pieces(text: str) -> Iterator[str]:
    start = 0
    while len(text) - start > _LONGEST_TURN:
        end = start + _LONGEST_TURN
        cuts = (at + len(bound) for bound in _BOUNDS if (at := text.rfind(bound, start + 200, end)) >= 0)
        end = next(cuts, end)
        yield text[start:end]
        start = end
    yield text[start:]


def revised(session: Session, text: str | None, time: datetime) -> tuple[Session, list[Turn]]:
    """The session brought up to this text (None: the file is gone), and its live turns in the text's order.

    Turns are matched by a hash of their text, which a forgotten turn keeps: so it does not come back.
    """
    spare: defaultdict[str | None, deque[Turn]] = defaultdict(deque)
    for turn in session.turns:
        if turn.role == "tool" and (turn.forgotten or not turn.withdrawn):
            spare[turn.key].append(turn)
    forgotten = {turn.key for turn in session.turns if turn.forgotten}
    # For turns that were stored before a pattern was added.
    alike = cache(lambda: {comparison_key(turn.text): turn.key for turn in session.turns if turn.live})
    # In a stored session, a notice of the change comes before the new turns.
    first = len(session.turns) + (2 if session.turns else 1)
    new: list[Turn] = []
    order = []
    for piece in paragraphs(text or ""):
        key = layout.short_hash(f"{session.id}\n{piece}", 16)
        if key in forgotten:
            continue
        if not spare[key] and "[redacted:" in piece:
            held = alike().get(comparison_key(piece))
            key = held if held and spare[held] else key
        if spare[key]:
            order.append(spare[key].popleft())
        else:
            new.append(Turn(first + len(new), "tool", piece, session.source, time, "result", key=key))
            order.append(new[-1])
    gone = {turn.number for turns in spare.values() for turn in turns if turn.live}
    if session.turns and (gone or new):
        # It makes the session wait even where text only went, and keeps an old turn from reading as context.
        new.insert(0, Turn(first - 1, "event", _notice(text is None, gone), time=time))
    kept = (replace(turn, withdrawn=True) if turn.number in gone else turn for turn in session.turns)
    return replace(session, turns=(*kept, *new)), order


def admitted(barrier: TombstoneFilter, known: Session, later: Session) -> Session:
    """The later session, without what is forgotten in the turns that it adds. They keep their keys."""
    held = len(known.turns)
    return replace(
        later, turns=(*later.turns[:held], *(barrier.turn(later.id, t) for t in later.turns[held:]))
    )


def _notice(deleted: bool, gone: set[int]) -> str:
    if deleted:
        return "The file is gone, and its turns are withdrawn."
    withdrawn = f" Withdrawn: {', '.join(f't{number}' for number in sorted(gone))}." if gone else ""
    return f"The file changed.{withdrawn}"


def continues(later: Session, earlier: Session) -> bool:
    """Whether one session is the other, or what revising the other made of it."""
    return len(later.turns) >= len(earlier.turns) and all(
        new == replace(old, withdrawn=old.withdrawn or new.withdrawn)
        for old, new in zip(earlier.turns, later.turns, strict=False)
    )
