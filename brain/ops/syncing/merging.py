"""The merge: laying what the other side did over a tree, and gating the result."""

from brain.errors import Finding
from brain.formats import layout
from brain.ops.forgetting import enforcing
from brain.ops.syncing import admitting, aligning, copies, files, levelling, subjects
from brain.ops.syncing.agreeing import Agreement
from brain.ops.syncing.sides import Side, Sides
from brain.progress import Progress, track
from brain.store import history
from brain.store.catalog import is_text_path
from brain.wiki import indexes
from brain.wiki.tree import Tree
from brain.write import hand_edits


def merge(tree: Tree, base: str | None, theirs: str, progress: Progress) -> list[Finding]:
    """Gives the gate's warnings. Raises `RefusedError` for what must not land."""
    sides = Sides.of(tree.git, base, tree.commit, theirs)
    diverged = bool(sides.ours.changed)
    _follow_their_edits(sides.theirs, theirs, progress)
    files.set_aside_broken(tree, sides)
    subjects.tell_apart(tree, sides)
    if diverged:
        levelling.level_transcripts(sides, files.merged(tree, sides, layout.DELETIONS))
    aligning.align(tree, sides)
    copies.log_forgotten(sides)
    if diverged:
        levelling.level(sides, files.merged(tree, sides, layout.DELETIONS), progress)
    agreement = Agreement(tree, sides) if diverged else None
    strays = subjects.take_strays(sides)
    for path in track(sides.changed, "Merging", progress):
        tree.write(path, files.merged(tree, sides, path))
    if agreement:
        for stray in strays:
            subjects.bring_home(tree, stray)
        agreement.unite()
        agreement.keep_evidence()
        subjects.fuse_doubles(tree, sides)
        agreement.obey_log()
    if enforcing.forgets_more(tree):
        enforcing.sweep(tree, tree.paths(), progress)
    elif tree.barrier:
        enforcing.sweep(tree, list(tree.change), progress)
    if agreement:
        agreement.merge_duplicates()
    indexes.refresh(tree, sides.changed)
    return admitting.judge(tree, theirs, progress)


def _follow_their_edits(side: Side, commit: str, progress: Progress) -> None:
    """Edits pushed with Git alone have not reached their claims' copies, and a merge would hide them."""
    git = side.git
    last = history.last_write(git, commit)
    if last is None or not any(
        layout.holds_claims(each.path) for each in history.deltas(git, last.id, commit)
    ):
        return
    with Tree.at_head(git, progress) as tree:
        paths = {delta.path for delta in history.deltas(git, tree.commit, commit) if is_text_path(delta.path)}
        for path in paths:
            tree.write(path, side.read(path))
        hand_edits.propagate(tree, commit)
        for path in paths.union(tree.change):
            side.write(path, tree.read(path))
