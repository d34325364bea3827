"""What one side forgot and the other had imported under another id, or drawn conclusions from."""

from collections.abc import Iterator

from brain.errors import FormatError
from brain.formats import deletions, layout
from brain.formats.deletions import Deletion
from brain.formats.session import DOCUMENT, Session
from brain.formats.tombstones import TombstoneFilter
from brain.formats.transcript import Transcript
from brain.ops.forgetting.choosing import session_entry, turn_entry
from brain.ops.syncing.sides import Sides


def log_forgotten(sides: Sides) -> None:
    """Put them on their side's log, which the merge then enforces."""
    for side, other in ((sides.ours, sides.theirs), (sides.theirs, sides.ours)):
        known = set(side.deletions)
        barrier = TombstoneFilter(each for each in other.deletions if each not in known and each.turn is None)
        salt = next((each.salt for each in barrier.entries if each.keys), None)
        if salt is None:
            continue
        found: list[Deletion] = []
        for path in sorted(filter(layout.is_transcript, side.changed)):
            if (data := side.read(path)) and sides.base.read(path) is None and other.read(path) is None:
                try:
                    found += _entries(barrier, salt, path, Transcript.parse(data).session)
                except FormatError:
                    continue
        if found:
            side.write(layout.DELETIONS, deletions.amend(side.read(layout.DELETIONS), found))


def _entries(barrier: TombstoneFilter, salt: str, path: str, session: Session) -> Iterator[Deletion]:
    if barrier.bars(session):
        return
    document = session.kind == DOCUMENT
    turns = [turn for turn in session.turns if turn.role != "system" and turn.text]
    copied = [
        turn for turn in turns if barrier.bars_copy(turn.text, None if document else session.time_of(turn))
    ]
    size, whole = (sum(len(turn.text) for turn in each) for each in (copied, turns))
    if copied and (size * 2 > whole if document else size == whole):
        yield session_entry(salt, path, session)
    elif not document:
        yield from (turn_entry(salt, session, turn) for turn in copied)
