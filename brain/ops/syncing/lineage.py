"""How two commits are related, even where a purge has rewritten the history of one."""

from collections.abc import Iterable
from dataclasses import dataclass

from brain.errors import BrainError
from brain.formats import deletions, layout
from brain.formats.deletions import Deletion
from brain.formats.forgotten import Barrier
from brain.formats.transcript import Transcript, TranscriptError
from brain.store import history
from brain.store.git import Git


@dataclass(frozen=True, slots=True)
class Lineage:
    base: str | None
    """The newest state whose content both sides have taken in."""
    ours_stale: bool
    theirs_stale: bool
    """It lacks a purge that the other side made, so its history may hold forgotten text."""


def log_at(git: Git, commit: str | None) -> list[Deletion]:
    return deletions.parse(git.blob(f"{commit}:{layout.DELETIONS}")) if commit else []


def purges(git: Git, commit: str | None) -> set[str]:
    return {entry.purged for entry in log_at(git, commit) if entry.purged}


def trace(git: Git, ours: str, theirs: str, shared: Iterable[str], where: str) -> Lineage:
    """`shared` are commits that this clone and the remote are known to have had in common."""
    base = git.attempt("merge-base", ours, theirs)
    old, mine, other = (purges(git, commit) for commit in (base, ours, theirs))
    if base is None and not ((mine or other) and _beginnings(git, ours) & _beginnings(git, theirs)):
        raise BrainError(
            f"{where} holds another memory: the two have no history in common. "
            "To use that one here, `git clone` it. To publish this one, name an empty remote."
        )
    ours_stale, theirs_stale = bool(other - mine - old), bool(mine - other - old)
    if base == ours or not (ours_stale or theirs_stale):
        return Lineage(base, ours_stale=False, theirs_stale=False)
    # Git's own base is older than the forgotten text, and all that changed since would seem to clash.
    for commit in shared:
        for stale, clean in ((ours, theirs), (theirs, ours)):
            later = base is None or history.is_ancestor(git, base, commit)
            if later and history.is_ancestor(git, commit, stale) and _has_taken_in(git, clean, commit):
                base = commit
    return Lineage(base, ours_stale, theirs_stale)


def _beginnings(git: Git, commit: str) -> set[str]:
    """A purge can change even the first commit, but not its time."""
    return set(git.text("log", "--max-parents=0", "--format=%at", commit, "--").split())


def _has_taken_in(git: Git, tip: str, commit: str) -> bool:
    """A remote that was made afresh may never have had the commit. What it lacks would then seem deleted."""
    barrier = Barrier(log_at(git, tip))
    for delta in history.deltas(git, commit, tip):
        if layout.is_transcript(delta.path) and delta.old and barrier.path(delta.path) == delta.path:
            try:
                old = Transcript.parse(git.blob(delta.old) or b"").session
                turns = Transcript.parse(git.blob(delta.new) or b"").session.turns if delta.new else ()
            except TranscriptError:
                continue
            if len(turns) < len(old.turns) and not barrier.bars(old):
                return False
    return True
