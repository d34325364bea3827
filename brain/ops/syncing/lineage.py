"""How two commits are related, even where a purge has rewritten the history of one."""

from dataclasses import dataclass

from brain.errors import BrainError
from brain.formats import deletions, layout
from brain.formats.deletions import Deletion
from brain.ops.syncing.past import Past
from brain.store.git import Git


@dataclass(frozen=True, slots=True)
class Lineage:
    base: str | None
    """The newest state whose content both sides have taken in."""
    ours_stale: bool
    theirs_stale: bool
    """It lacks a purge that the other side made, so its history may hold forgotten text."""
    carried: frozenset[str] = frozenset()
    """The marks of the commits that are new to the side whose history stays."""


def log_at(git: Git, commit: str | None) -> list[Deletion]:
    return deletions.parse(git.blob(f"{commit}:{layout.DELETIONS}")) if commit else []


def purges(git: Git, commit: str | None) -> set[str]:
    return {entry.purged for entry in log_at(git, commit) if entry.purged}


def trace(git: Git, ours: str, theirs: str, where: str) -> Lineage:
    base = git.attempt("merge-base", ours, theirs)
    old, mine, other = (purges(git, commit) for commit in (base, ours, theirs))
    if base is None and not ((mine or other) and _beginnings(git, ours) & _beginnings(git, theirs)):
        raise BrainError(
            f"{where} holds another memory: the two have no history in common. "
            "To use that one here, `git clone` it. To publish this one, name an empty remote."
        )
    ours_stale, theirs_stale = bool(other - mine - old), bool(mine - other - old)
    if base == ours or not (mine or other):
        return Lineage(base, ours_stale=False, theirs_stale=False)
    # Git's own base is older than the forgotten text: what one side has taken out since would seem new.
    here, there = Past(git, ours), Past(git, theirs)
    # Of a commit's two versions, the stale one is as it was written. Else the published one counts.
    older, newer = (here, there) if ours_stale and not theirs_stale else (there, here)
    found = [(past, past.newest_of(rest.held)) for past, rest in ((older, newer), (newer, older))]
    found.append((here, base))
    past, base = max(found, key=lambda each: len(each[0].held_by(each[1])))
    stale, clean = (here, there) if ours_stale else (there, here)
    return Lineage(base, ours_stale, theirs_stale, frozenset(stale.held - clean.held - past.held_by(base)))


def _beginnings(git: Git, commit: str) -> set[str]:
    """A purge can change even the first commit, but not its time."""
    return set(git.text("log", "--max-parents=0", "--format=%at", commit, "--").split())
