"""Finds the merge base of two commits, even where a purge has rewritten the history of either."""

from collections.abc import Container
from dataclasses import dataclass

from brain.errors import BrainError
from brain.ops.erasure import commit_messages
from brain.ops.erasure.scrubbed_history import tombstones_at
from brain.store import history
from brain.store.git import Git


@dataclass(frozen=True, slots=True)
class Lineage:
    base: str | None
    """The newest commit whose content both sides have."""
    ours_stale: bool
    theirs_stale: bool
    """A stale side lacks a purge that the other made, so its history may contain forgotten text."""
    carried: frozenset[str] = frozenset()
    """The marks of the stale side's commits that the other side lacks."""


def purge_ids(git: Git, commit: str | None) -> set[str]:
    return {entry.purged for entry in tombstones_at(git, commit).entries if entry.purged}


def find_lineage(git: Git, ours: str, theirs: str, where: str) -> Lineage:
    """`where` names the remote, for the error if the histories are unrelated."""
    base = git.attempt("merge-base", ours, theirs)
    old, mine, other = (purge_ids(git, commit) for commit in (base, ours, theirs))
    if base is None and not ((mine or other) and _root_times(git, ours) & _root_times(git, theirs)):
        raise BrainError(
            f"{where} holds another memory: the two have no history in common. "
            "To use that one here, `git clone` it. To publish this one, name an empty remote."
        )
    ours_stale, theirs_stale = bool(other - mine - old), bool(mine - other - old)
    if base == ours or not (mine or other):
        return Lineage(base, ours_stale=False, theirs_stale=False)
    # Git's merge base predates the forgotten text, so what one side removed since would look new.
    here, there = _MarkedHistory(git, ours), _MarkedHistory(git, theirs)
    # Of a commit's two versions, prefer the stale one, which is as written, and else the published one.
    older, newer = (here, there) if ours_stale and not theirs_stale else (there, here)
    candidates = [
        (side, side.newest_of(opposite.marks)) for side, opposite in ((older, newer), (newer, older))
    ]
    candidates.append((here, base))
    side, base = max(candidates, key=lambda candidate: len(candidate[0].marks_in(candidate[1])))
    stale, clean = (here, there) if ours_stale else (there, here)
    return Lineage(base, ours_stale, theirs_stale, frozenset(stale.marks - clean.marks - side.marks_in(base)))


def _root_times(git: Git, commit: str) -> set[str]:
    """The times of the root commits. A purge can change a root commit's id, but not its time."""
    return set(git.text("log", "--max-parents=0", "--format=%at", commit, "--").split())


class _MarkedHistory:
    """One side's commits, identified by the marks that survive a purge."""

    def __init__(self, git: Git, tip: str) -> None:
        self.tip = tip
        self.commits = {commit.id: commit for commit in history.commits(git, tip, "--")}
        """Each commit comes before its parents."""
        self.marks = self.marks_in(tip)

    def marks_in(self, tip: str | None) -> set[str]:
        """The marks of all the commits whose changes `tip` contains."""
        result: set[str] = set()
        reached = {tip}
        for commit in self.commits.values():
            if commit.id in reached:
                reached.update(commit.parents)
                result.update((commit_messages.mark_of(commit), *commit_messages.carried_marks(commit)))
        return result

    def newest_of(self, wanted: Container[str]) -> str | None:
        return next(
            (commit.id for commit in self.commits.values() if commit_messages.mark_of(commit) in wanted), None
        )
