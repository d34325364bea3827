"""The steps of a three-way merge: applies the other side's changes to a tree, and checks the result."""

from collections.abc import Iterable, Iterator

from brain.errors import Finding
from brain.formats import deletions, layout
from brain.formats.deletions import Deletion
from brain.formats.session import DOCUMENT, Session, Turn, is_same_message
from brain.formats.times import today
from brain.formats.tombstones import TombstoneFilter
from brain.ops.erasure import sweeping
from brain.ops.erasure.scrubber import Scrubber
from brain.ops.erasure.selection import session_tombstone, turn_tombstone
from brain.ops.sync import file_merge, page_merge, session_merge, validation
from brain.ops.sync.claim_merge import ClaimMerger
from brain.ops.sync.sides import Side, Sides
from brain.progress import Progress, silent, track
from brain.store import history
from brain.store.catalog import is_text_path
from brain.wiki import indexes
from brain.wiki.tree import Tree
from brain.write import hand_edits


def merge(tree: Tree, base: str | None, theirs: str, progress: Progress) -> list[Finding]:
    """Returns the gate's warnings. Raises `RefusedError` for what must not land."""
    sides = Sides.of(tree.git, base, tree.commit, theirs)
    diverged = bool(sides.ours.changed)
    _propagate_their_edits(sides.theirs, theirs, progress)
    file_merge.set_aside_broken(tree, sides)
    page_merge.rename_colliding_pages(tree, sides)
    if diverged:
        _log_forgotten_readings(sides)
        _ignore_scrubbed_transcripts(sides, file_merge.merge_path(tree, sides, layout.DELETIONS))
    session_merge.align_sessions(tree, sides)
    _log_forgotten_copies(sides)
    if diverged:
        _scrub_sides(sides, file_merge.merge_path(tree, sides, layout.DELETIONS), progress)
    claim_merger = ClaimMerger(tree, sides) if diverged else None
    moved_edits = page_merge.take_moved_page_edits(sides)
    for path in track(sides.changed, "Merging", progress):
        tree.write(path, file_merge.merge_path(tree, sides, path))
    if claim_merger:
        for edit in moved_edits:
            page_merge.apply_moved_page_edit(tree, edit)
        claim_merger.merge_shared()
        claim_merger.restore_evidence()
        page_merge.merge_duplicate_pages(tree, sides)
        claim_merger.apply_log()
    if sweeping.adds_tombstones(tree):
        sweeping.sweep(tree, tree.paths(), progress)
    elif tree.tombstones:
        sweeping.sweep(tree, list(tree.change), progress)
    if claim_merger:
        claim_merger.merge_duplicates()
    indexes.refresh(tree, sides.changed)
    return validation.check_merge(tree, theirs, progress)


def _propagate_their_edits(side: Side, commit: str, progress: Progress) -> None:
    """Apply hand edits pushed with plain Git to their claims' copies, or the merge would hide them."""
    git = side.git
    last = history.last_write(git, commit)
    if last is None or not any(
        layout.holds_claims(delta.path) for delta in history.deltas(git, last.id, commit)
    ):
        return
    with Tree.at_head(git, progress) as tree:
        paths = {delta.path for delta in history.deltas(git, tree.commit, commit) if is_text_path(delta.path)}
        for path in paths:
            tree.write(path, side.read(path))
        hand_edits.propagate(tree, commit)
        for path in paths.union(tree.change):
            side.write(path, tree.read(path))


# Applying both sides' tombstones to the base, ours and theirs before they are compared. Otherwise forgetting
# would count as an edit, and would win over the other side's undo or conflict with its rewording.


def _ignore_scrubbed_transcripts(sides: Sides, log: bytes | None) -> None:
    """Treat a transcript that a side only scrubbed as unchanged. Call this before sessions are aligned."""
    if not (tombstones := _tombstones_if_new(sides, log)):
        return
    scrubber = Scrubber(tombstones)
    for path in filter(layout.is_transcript, sides.ours.changed & sides.theirs.changed):
        base = sides.base.read(path)
        clean = base and scrubber.transcript(path, base)
        for side in (sides.ours, sides.theirs) if clean else ():
            if (data := side.read(path)) and scrubber.transcript(path, data) == clean:
                side.write(path, base)


def _scrub_sides(sides: Sides, log: bytes | None, progress: Progress) -> None:
    """Call this after sessions are aligned. A file that neither side changed has nothing newly forgotten."""
    if not _tombstones_if_new(sides, log):
        return
    paths = sides.changed
    in_base = _scrub_side(sides.base, paths, log, progress)
    for side in (sides.ours, sides.theirs):
        # Sweeping removes a side's own conclusions from its files. Only a tombstone reaches the history.
        concluded = _scrub_side(side, paths, log, progress) - in_base - TombstoneFilter(side.deletions).claims
        if entries := [Deletion(today(), "forgotten", claim_id) for claim_id in sorted(concluded)]:
            side.write(layout.DELETIONS, deletions.amend(side.read(layout.DELETIONS), entries))


def _scrub_side(side: Side, paths: Iterable[str], log: bytes | None, progress: Progress = silent) -> set[str]:
    """Scrub these files of a side, except its log and indexes. Returns the ids of removed conclusions."""
    swept = sorted(set(filter(is_text_path, paths)) - {layout.DELETIONS})
    with Tree.at_head(side.git, progress) as tree:
        differing = (delta.path for delta in history.deltas(side.git, side.commit, tree.commit))
        for path in filter(is_text_path, {*differing, *side.changed}):
            tree.write(path, side.read(path))
        tree.write(layout.DELETIONS, log)
        scrubber = sweeping.sweep(tree, swept, progress)
        for path in {*swept, *tree.change} - {layout.DELETIONS}:
            if not layout.is_generated(path):
                side.write(path, tree.read(path))
    return scrubber.conclusions


def _tombstones_if_new(sides: Sides, log: bytes | None) -> TombstoneFilter | None:
    """The merged log's tombstones, or None if the base already has them all."""
    tombstones = TombstoneFilter(deletions.parse(log))
    return (
        None if set(tombstones.entries) <= set(TombstoneFilter(sides.base.deletions).entries) else tombstones
    )


# Copies of forgotten sessions and turns


def _log_forgotten_readings(sides: Sides) -> None:
    """Add tombstones for one side's new readings of turns that the other forgot. Call before any scrub."""
    for side, other in ((sides.ours, sides.theirs), (sides.theirs, sides.ours)):
        tombstones = TombstoneFilter(entry for entry in {*other.deletions} - {*side.deletions} if entry.turn)
        salt = next((entry.salt for entry in tombstones.entries if entry.keys), None)
        if salt is None:
            continue
        entries: list[Deletion] = []
        for path in sorted(filter(layout.is_transcript, side.changed & other.changed)):
            if session := side.session(path):
                entries += (turn_tombstone(salt, session, turn) for turn in _readings(tombstones, session))
        if entries:
            side.write(layout.DELETIONS, deletions.amend(side.read(layout.DELETIONS), entries))


def _readings(tombstones: TombstoneFilter, session: Session) -> Iterator[Turn]:
    """The turns that replaced a forgotten one, and that its tombstone does not cover."""

    def is_forgotten(turn: Turn) -> bool:
        return tombstones.scrub_turn(session.id, turn).forgotten

    for old in (turn for turn in session.turns if turn.withdrawn and turn.text and is_forgotten(turn)):
        later = (turn for turn in session.turns[old.number :] if turn.live and is_same_message(old, turn))
        yield from (turn for turn in later if not is_forgotten(turn))


def _log_forgotten_copies(sides: Sides) -> None:
    """Add tombstones for sessions that one side forgot and the other imported under another id."""
    for side, other in ((sides.ours, sides.theirs), (sides.theirs, sides.ours)):
        known = set(side.deletions)
        tombstones = TombstoneFilter(
            entry for entry in other.deletions if entry not in known and entry.turn is None
        )
        salt = next((entry.salt for entry in tombstones.entries if entry.keys), None)
        if salt is None:
            continue
        entries: list[Deletion] = []
        for path in sorted(filter(layout.is_transcript, side.changed)):
            if sides.base.read(path) is None and other.read(path) is None and (session := side.session(path)):
                entries += _copy_tombstones(tombstones, salt, path, session)
        if entries:
            side.write(layout.DELETIONS, deletions.amend(side.read(layout.DELETIONS), entries))


def _copy_tombstones(
    tombstones: TombstoneFilter, salt: str, path: str, session: Session
) -> Iterator[Deletion]:
    if tombstones.blocks(session):
        return
    is_document = session.kind == DOCUMENT
    turns = [turn for turn in session.turns if turn.role != "system" and turn.text]
    copied = [
        turn
        for turn in turns
        if tombstones.blocks_copy(turn.text, None if is_document else session.time_of(turn))
    ]
    size, total = (sum(len(turn.text) for turn in group) for group in (copied, turns))
    if copied and (size * 2 > total if is_document else size == total):
        yield session_tombstone(salt, path, session)
    elif not is_document:
        yield from (turn_tombstone(salt, session, turn) for turn in copied)
