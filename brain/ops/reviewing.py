"""Looking back at commits, and undoing one."""

from brain.errors import BrainError, NotFoundError
from brain.formats import deletions, layout
from brain.formats.merge import merge_file
from brain.formats.transcript import Transcript
from brain.gate.edits import Mandate
from brain.progress import Progress
from brain.results import Diff, LogEntry, Undone
from brain.store import history, worktree
from brain.store.git import Git
from brain.store.history import Commit, Delta, Message
from brain.wiki.tree import Tree
from brain.write.writer import writing

_UNDOES = "Brain-Undoes"
_MANDATE = Mandate("undo", lambda path: True, restoring=True)
_UNASKED = ("edit", "follow", "undo", "init")


def _operation(commit: Commit) -> str:
    return commit.trailers.get(history.OPERATION, "edit")


def log(git: Git, limit: int, path: str | None) -> list[LogEntry]:
    return [
        LogEntry(
            commit=commit.id,
            time=commit.time.isoformat(),
            author=commit.author,
            operation=_operation(commit),
            subject=commit.subject,
            checks=tuple(
                each
                for each in commit.trailers.get(history.CHECKS, "").split(", ")
                if each not in ("", "none")
            ),
        )
        for commit in history.commits(git, f"--max-count={limit}", "HEAD", "--", *filter(None, [path]))
    ]


def diff(git: Git, revision: str) -> Diff:
    commit = history.find(git, revision)
    parent = commit.parents[0] if commit.parents else history.empty_tree(git)
    patch = git.run("diff-tree", "-p", "--no-ext-diff", "--no-textconv", "--no-color", parent, commit.id)
    files = tuple(delta.path for delta in history.deltas(git, parent, commit.id))
    return Diff(commit=commit.id, files=files, patch=patch.decode(errors="replace"))


def undo(git: Git, revision: str | None, progress: Progress) -> Undone:
    # Before the lock: committing a person's edits would change what `HEAD~1` means.
    named = history.find(git, revision) if revision else None
    with writing(git, progress) as writer:
        target = named or _latest(git)
        if _operation(target) in ("edit", "init") or not target.parents:
            raise BrainError(
                f"{target.id[:10]} is not one of Brain's writes. To take back an edit, use `git revert`."
            )
        if git.attempt("merge-base", "--is-ancestor", target.id, "HEAD") is None:
            raise NotFoundError(f"{target.id[:10]} is not in this branch's history.")
        for delta in history.deltas(git, target.parents[0], target.id):
            if not layout.is_generated(delta.path):
                writer.tree.write(delta.path, _reverted(writer.tree, delta))
        commit = writer.land(_MANDATE, Message(f"Undo: {target.subject}", (), {_UNDOES: target.id}))
    return Undone(undone=target.id, subject=target.subject, commit=commit)


def _latest(git: Git) -> Commit:
    """The newest write that the user asked for and has not undone."""
    undone: set[str] = set()
    for commit in history.commits(git, "HEAD", "--"):
        if commit.id in undone:
            continue
        if _operation(commit) not in _UNASKED:
            return commit
        undone.add(commit.trailers.get(_UNDOES, ""))
    raise NotFoundError("There is nothing to undo.")


def _reverted(tree: Tree, delta: Delta) -> bytes | None:
    """The file without what the commit did to it, and with whatever came later."""
    before, after = (tree.git.blob(blob) if blob else None for blob in (delta.old, delta.new))
    now = tree.base.read(delta.path)
    if layout.is_transcript(delta.path) and _is_dreamt_beyond(tree, delta.path, before):
        raise BrainError(f"{delta.path} has been dreamt since. Undo that Dream first.")
    if delta.path == layout.DELETIONS and now != after:
        old, new = deletions.parse(before), deletions.parse(after)
        return deletions.amended(
            now, add=(e for e in old if e not in new), drop=(e for e in new if e not in old)
        )
    document = tree.base.parsed(delta.path) if layout.holds_claims(delta.path) else None
    if now in (before, after, None) or (document and not document.problems):
        return merge_file(delta.path, after, now, before)
    # A transcript is never merged: taking turns out of its middle would renumber the rest.
    by_line = not (document or layout.is_transcript(delta.path))
    if (
        by_line
        and before
        and after
        and now
        and (merged := worktree.merge_lines(tree.git, after, now, before))
    ):
        return merged
    raise BrainError(
        f"{delta.path} has changed since, in a way that cannot be merged. Undo that change first."
    )


def _is_dreamt_beyond(tree: Tree, transcript: str, restored: bytes | None) -> bool:
    """Whether the summary covers turns that would go. New turns in their place would never be dreamt."""
    summary = tree.base.parsed(layout.summary_of(transcript))
    if summary is None or restored is None:
        return summary is not None
    through = summary.front.text("through") or ""
    return through.isdecimal() and int(through) > len(Transcript.parse(restored).session.turns)
