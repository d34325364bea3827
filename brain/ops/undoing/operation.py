"""Which write is meant, whether it can be undone, and each of its files without it."""

from dataclasses import replace

from brain.errors import BrainError, NotFoundError
from brain.formats import deletions, layout, projects
from brain.formats.merge import merge_file
from brain.formats.scope import SHARED_NOTES, Audience
from brain.formats.transcript import Transcript
from brain.gate.edits import WritePolicy
from brain.ops import access
from brain.ops.commits import UNDOES, operation_of, undone
from brain.ops.forgetting import finish_if_owed
from brain.ops.forgetting.enforcing import sweep
from brain.ops.forgetting.history_views import ScrubbedHistory
from brain.ops.undoing import unmerging, unwinding
from brain.progress import Progress
from brain.results import Undone
from brain.store import checkout, history
from brain.store.git import Git
from brain.store.history import Commit, Delta, Message
from brain.truth.effects import effects_of
from brain.wiki import claims, sessions
from brain.wiki.tree import Tree
from brain.write.writer import open_writer

_MANDATE = WritePolicy("undo", lambda path: True, restoring=True)
_UNASKED = ("edit", "follow", "undo", "init", history.SYNC)


def undo(git: Git, revision: str | None, audience: Audience | None, progress: Progress) -> Undone:
    finish_if_owed(git, progress)
    # Before the lock: committing a person's edits would change what `HEAD~1` means.
    named = history.find_commit(git, revision) if revision else None
    with open_writer(git, progress) as writer:
        target = named or _latest(git)
        _require_undoable(git, target)
        _take_back(writer.tree, target)
        _require_same_scope(writer.tree, audience)
        subject = ScrubbedHistory(git).commit(target).subject
        if writer.tree.barrier:
            sweep(writer.tree, list(writer.tree.change))
        commit = writer.land(_MANDATE, Message(f"Undo: {subject}", (), {UNDOES: target.id}))
        effects = effects_of(writer.tree)
    return Undone(
        undone=target.id,
        subject=subject,
        commit=commit,
        closed=effects.closed,
        reopened=effects.reopened,
    )


def _require_undoable(git: Git, target: Commit) -> None:
    if operation_of(target) in ("edit", "init") or not target.parents:
        raise BrainError(
            f"{target.id[:10]} is not one of Brain's writes. To take back an edit, use `git revert`."
        )
    if operation_of(target) == history.SYNC:
        raise BrainError(
            f"{target.id[:10]} is a sync, and undoing it would take another clone's work from every "
            "clone. Undo the write that you mean; `brain log` lists them."
        )
    if operation_of(target) == "forget":
        raise BrainError(
            f"{target.id[:10]} is a forget, which cannot be undone. To undo an earlier write, name it."
        )
    if not history.is_ancestor(git, target.id, "HEAD"):
        raise NotFoundError(f"{target.id[:10]} is not in this branch's history. `brain log` lists what is.")


def _require_same_scope(tree: Tree, audience: Audience | None) -> None:
    """An agent's undo must not change who is given what: shared notes, private marks or project merges."""
    if any(path.startswith(SHARED_NOTES) for path in tree.change):
        access.require_owner(audience, "undo")
    if audience and (layout.POLICY in tree.change or _merges(tree) != _merges(tree.base)):
        access.require_owner_if_private(audience, tree.base.policy, "undo")


def _merges(tree: Tree) -> set[projects.Entry]:
    return {entry for entry in projects.parse(tree.read(layout.PROJECTS)) if entry.was}


def _latest(git: Git) -> Commit:
    """The newest write that the user asked for and has not undone."""
    gone = undone(git)
    for commit in history.commits(git, "HEAD", "--"):
        if commit.id not in gone and operation_of(commit) not in _UNASKED:
            return commit
    raise NotFoundError("There is nothing to undo.")


def _take_back(tree: Tree, target: Commit) -> None:
    deltas = history.changes_of(tree.git, target)
    deltas = [delta for delta in deltas if not layout.is_generated(delta.path)]
    remembered = [delta.path for delta in deltas if _adds_a_remember(tree, delta)]
    if not remembered:
        _refuse_if_dreamt(tree, deltas)
        _refuse_if_moved(tree, target, deltas)
    for held in (each for transcript in remembered for each in claims.citing(tree, transcript)):
        if held.claim.by_hand and len(held.claim.citations) == 1:
            raise BrainError(
                f"You have reworded claim {held.id} since. To close it, use `brain retract {held.id}`."
            )
    old, new = _renamed(tree.git, target, deltas) or (None, None)
    for delta in deltas:
        if delta not in (old, new):
            tree.write(delta.path, _reverted(tree, delta))
    # A page that is in its old file and not in its new one has been moved back already.
    if old and new and (tree.read(new.path) is not None or tree.read(old.path) is None):
        tree.write(new.path, _reverted(tree, replace(new, old=old.old)))
        unwinding.move_back(tree, new.path, old.path)
    for delta in deltas:
        if delta.path == layout.PROJECTS:
            unmerging.take_back(tree, delta)
    for transcript in remembered:
        unwinding.take_along(tree, transcript)


def _adds_a_remember(tree: Tree, delta: Delta) -> bool:
    session = None if delta.old else sessions.by_path(tree, delta.path)
    return session is not None and session.kind == "remember"


def _refuse_if_dreamt(tree: Tree, deltas: list[Delta]) -> None:
    for delta in deltas:
        if layout.is_transcript(delta.path) and _is_dreamt_beyond(tree, delta):
            raise BrainError(f"{tree.barrier.path(delta.path)} has been dreamt since. Undo that Dream first.")


def _refuse_if_moved(tree: Tree, target: Commit, deltas: list[Delta]) -> None:
    """What the commit did to such a page is in another file now, and would stay there."""
    for delta in deltas:
        if delta.new and layout.is_page(delta.path) and tree.read(delta.path) is None:
            last = next(history.commits(tree.git, "-1", f"{target.id}..HEAD", "--", delta.path), None)
            if last is None or last.trailers.get(UNDOES) == target.id:
                continue
            if _first_operation(tree.git, last) in ("rename", "merge"):
                raise BrainError(
                    f"{tree.barrier.path(delta.path)} has been renamed or merged since. "
                    f"Undo {last.id[:10]} first."
                )


def _first_operation(git: Git, commit: Commit) -> str:
    """For an undo, the operation of the write that it takes back or brings back."""
    while UNDOES in commit.trailers and git.attempt("cat-file", "-t", commit.trailers[UNDOES]):
        commit = history.find_commit(git, commit.trailers[UNDOES])
    return operation_of(commit)


def _renamed(git: Git, target: Commit, deltas: list[Delta]) -> tuple[Delta, Delta] | None:
    """The file that a rename removed, and the one that it made."""
    old = [delta for delta in deltas if layout.is_page(delta.path) and not delta.new]
    new = [delta for delta in deltas if layout.is_page(delta.path) and not delta.old]
    return (old[0], new[0]) if old and new and _first_operation(git, target) == "rename" else None


def _reverted(tree: Tree, delta: Delta) -> bytes | None:
    """The file without what the commit did to it, and with whatever came later."""
    before, after = (tree.git.blob(blob) if blob else None for blob in (delta.old, delta.new))
    now = tree.base.read(delta.path)
    if delta.path == layout.DELETIONS and (now != after or tree.base.barrier):
        old, new = deletions.parse(before), deletions.parse(after)
        added = (entry for entry in new if entry not in old and entry.action != "forgotten")
        return deletions.amend(now, add=(e for e in old if e not in new), drop=added)
    if delta.path == layout.PROJECTS:
        return now
    if layout.is_transcript(delta.path) and (unmerged := unmerging.transcript(before, after, now)):
        return unmerged
    document = tree.base.parsed(delta.path) if layout.holds_claims(delta.path) else None
    if now is None or now in (before, after):
        return merge_file(delta.path, after, now, before)
    if document and not document.problems:
        return unwinding.reverted_document(delta.path, before, after, now)
    # A transcript is never merged: taking turns out of its middle would renumber the rest.
    by_line = not (document or layout.is_transcript(delta.path))
    if (
        by_line
        and before
        and after
        and now
        and (merged := checkout.merge_lines(tree.git, after, now, before))
    ):
        return merged
    raise BrainError(
        f"{tree.barrier.path(delta.path)} has changed since, in a way that cannot be merged. "
        "Undo that change first."
    )


def _is_dreamt_beyond(tree: Tree, transcript: Delta) -> bool:
    """Whether the summary covers turns that would go. New turns in their place would never be dreamt."""
    summary = tree.base.parsed(layout.summary_of(transcript.path))
    restored = tree.git.blob(transcript.old) if transcript.old else None
    if summary is None or restored is None:
        return summary is not None
    through = summary.front.text("through") or ""
    return through.isdecimal() and int(through) > len(Transcript.parse(restored).session.turns)
