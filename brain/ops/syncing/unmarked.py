"""What two histories have in common where an earlier Brain, which wrote no marks, rewrote or carried one."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice

from brain.formats import deletions, layout
from brain.formats.tombstones import TombstoneFilter
from brain.formats.transcript import Transcript, TranscriptError
from brain.ops.commits import operation_of
from brain.ops.forgetting import marks
from brain.ops.forgetting.scrubbing import Scrubber
from brain.ops.syncing import levelling
from brain.ops.syncing.past import Past
from brain.ops.syncing.sides import Side
from brain.store import history
from brain.store.git import Git
from brain.store.history import Commit

_PAIRS_COMPARED = 20


def in_common(git: Git, first: Past, second: Past, shared: Iterable[str]) -> Iterator[tuple[Past, str]]:
    """Commits whose work the other side has too, and the history that each is in."""
    log = deletions.amend(Side(git, first.tip).read(layout.DELETIONS), Side(git, second.tip).deletions)
    for one, other in islice(_contemporaries(first, second), _PAIRS_COMPARED):
        if _are_twins(git, one.id, other.id, log):
            yield first, one.id
            break
    for noted in shared:
        for past, rest in ((first, second), (second, first)):
            name = noted if noted in past.commits else past.newest_of({marks.of_id(noted)})
            if name and marks.of(commit := past.commits[name]) not in rest.held:
                heirs = (each for each in rest.unknown_to(past) if _may_stand_for(each, commit))
                if any(_has_taken_in(git, each.id, name) for each in heirs):
                    yield past, name


def _stamp(commit: Commit) -> object:
    """What no purge changes."""
    return commit.time, operation_of(commit)


def _contemporaries(first: Past, second: Past) -> Iterator[tuple[Commit, Commit]]:
    stamped = defaultdict(list)
    for commit in second.unknown_to(first):
        stamped[_stamp(commit)].append(commit)
    return ((one, other) for one in first.unknown_to(second) for other in stamped[_stamp(one)])


def _are_twins(git: Git, one: str, other: str, log: bytes) -> bool:
    """Whether two commits differ only in what is forgotten. Two machines can write in the same second."""
    sides, scrubber = (Side(git, one), Side(git, other)), Scrubber(TombstoneFilter(deletions.parse(log)))
    if len({scrubber.other(layout.DELETIONS, side.read(layout.DELETIONS) or b"") for side in sides}) > 1:
        return False
    paths = {delta.path for delta in history.deltas(git, one, other)}
    for side in sides:
        levelling.forget_in(side, paths, log)
    compared = paths.union(*(side.changed for side in sides)) - {layout.DELETIONS}
    return all(layout.is_generated(path) or sides[0].read(path) == sides[1].read(path) for path in compared)


def _may_stand_for(heir: Commit, commit: Commit) -> bool:
    carrying = operation_of(heir) == history.SYNC and len(heir.parents) == 1 and not marks.carried_by(heir)
    return (carrying and heir.time >= commit.time) or _stamp(heir) == _stamp(commit)


def _has_taken_in(git: Git, heir: str, commit: str) -> bool:
    """A remote that was made afresh may never have had the commit. What it lacks would then seem deleted."""
    barrier = TombstoneFilter(Side(git, heir).deletions)
    for delta in history.deltas(git, commit, heir):
        if layout.is_transcript(delta.path) and delta.old and barrier.path(delta.path) == delta.path:
            try:
                old = Transcript.parse(git.blob(delta.old) or b"").session
                turns = Transcript.parse(git.blob(delta.new) or b"").session.turns if delta.new else ()
            except TranscriptError:
                continue
            if len(turns) < len(old.turns) and not barrier.bars(old):
                return False
    return True
