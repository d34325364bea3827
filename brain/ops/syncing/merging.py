"""The steps of a three-way merge: applies the other side's changes to a tree, and checks the result."""

from brain.errors import Finding
from brain.formats import layout
from brain.ops.forgetting import sweeping
from brain.ops.syncing import apply_deletions, file_merge, page_merge, session_merge, validation
from brain.ops.syncing.claim_merge import ClaimMerger
from brain.ops.syncing.sides import Side, Sides
from brain.progress import Progress, track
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
        apply_deletions.ignore_scrubbed_transcripts(
            sides, file_merge.merge_path(tree, sides, layout.DELETIONS)
        )
    session_merge.align_sessions(tree, sides)
    apply_deletions.log_forgotten_copies(sides)
    if diverged:
        apply_deletions.scrub_sides(sides, file_merge.merge_path(tree, sides, layout.DELETIONS), progress)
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
