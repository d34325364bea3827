"""Making all three states forget the same before they are compared.

Otherwise forgetting would count as an edit, and outlive the other side's undo or stand beside its rewording.
"""

from collections.abc import Iterable

from brain.formats import deletions, layout
from brain.formats.deletions import Deletion
from brain.formats.times import today
from brain.formats.tombstones import TombstoneFilter
from brain.ops.forgetting import enforcing
from brain.ops.forgetting.scrubbing import Scrubber
from brain.ops.syncing.sides import Side, Sides
from brain.progress import Progress, silent
from brain.store import history
from brain.store.catalog import is_text_path
from brain.wiki.tree import Tree


def level_transcripts(sides: Sides, log: bytes | None) -> None:
    """Before turns are aligned: a side that only forgot in a transcript has not changed it."""
    if not (barrier := _newly_barring(sides, log)):
        return
    scrubber = Scrubber(barrier)
    for path in filter(layout.is_transcript, sides.ours.changed & sides.theirs.changed):
        base = sides.base.read(path)
        clean = base and scrubber.transcript(path, base)
        for side in (sides.ours, sides.theirs) if clean else ():
            if (data := side.read(path)) and scrubber.transcript(path, data) == clean:
                side.write(path, base)


def level(sides: Sides, log: bytes | None, progress: Progress) -> None:
    """Once both sides name sessions and turns alike. What neither changed has nothing that either forgot."""
    if not _newly_barring(sides, log):
        return
    paths = sides.changed
    in_base = forget_in(sides.base, paths, log, progress)
    for side in (sides.ours, sides.theirs):
        # The merge takes a side's own conclusions out of the files. Only the log reaches the history.
        drawn = forget_in(side, paths, log, progress) - in_base - TombstoneFilter(side.deletions).claims
        if entries := [Deletion(today(), "forgotten", claim_id) for claim_id in sorted(drawn)]:
            side.write(layout.DELETIONS, deletions.amend(side.read(layout.DELETIONS), entries))


def forget_in(side: Side, paths: Iterable[str], log: bytes | None, progress: Progress = silent) -> set[str]:
    """Take what a log forgets out of these files of a side. Its own log and its indexes stay as they are."""
    swept = sorted(set(filter(is_text_path, paths)) - {layout.DELETIONS})
    with Tree.at_head(side.git, progress) as tree:
        differing = (delta.path for delta in history.deltas(side.git, side.commit, tree.commit))
        for path in filter(is_text_path, {*differing, *side.changed}):
            tree.write(path, side.read(path))
        tree.write(layout.DELETIONS, log)
        scrubber = enforcing.sweep(tree, swept, progress)
        for path in {*swept, *tree.change} - {layout.DELETIONS}:
            if not layout.is_generated(path):
                side.write(path, tree.read(path))
    return scrubber.conclusions


def _newly_barring(sides: Sides, log: bytes | None) -> TombstoneFilter | None:
    """What the merged deletion log forgets, if that is more than the base does."""
    barrier = TombstoneFilter(deletions.parse(log))
    return None if set(barrier.entries) <= set(TombstoneFilter(sides.base.deletions).entries) else barrier
