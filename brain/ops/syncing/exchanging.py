"""`sync`: fetch, merge and push, again if the remote moved. The writer's lock is held only to merge."""

import contextlib
import random
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from filelock import FileLock, Timeout

from brain.errors import Finding, StoreError
from brain.ops.creating import keep_to_owner
from brain.ops.importing import captures
from brain.ops.syncing import admitting, chores, landing, lineage, namesakes, outgoing, remotes
from brain.ops.syncing.remotes import Remote
from brain.progress import Progress
from brain.results import Synced
from brain.store import history, remote
from brain.store.git import Git
from brain.store.remote import RemoteBranch
from brain.truth.conflicts import find_conflicts
from brain.truth.world import World
from brain.wiki.tree import Tree
from brain.write.writer import Writer, open_writer

_TRIES = 10
_WAIT_SECONDS = 600


@dataclass(slots=True)
class _Tally:
    before: str | None = None
    replaced: set[str] = field(default_factory=set)
    warnings: list[Finding] = field(default_factory=list)


def sync(git: Git, progress: Progress, address: str | None = None, *, interactive: bool = False) -> Synced:
    """`address` is a remote's name, a URL or a path. Git may ask for credentials only if `interactive`."""
    target = remotes.find(git, address)
    # `git clone` leaves the folder open to other users.
    with contextlib.suppress(PermissionError):
        keep_to_owner(git.root)
    captures.drain(git, progress)
    with _alone(git):
        chores.finish(git, progress)
        tally = _Tally()
        for attempt in range(_TRIES):
            time.sleep(random.uniform(0, 0.1 * attempt))
            tip, commit = _receive(target, tally, progress, interactive)
            progress("Sending", 0, None)
            if commit and (commit == tip.commit or _send(target, commit, tip, interactive)):
                break
        else:
            raise StoreError(f"{target} changed during each of {_TRIES} tries. Nothing is lost; sync again.")
        target.note_shared(tip.branch, commit)
        target.keep(tip.branch, commit)
    with Tree.at_head(git, progress) as tree:
        return Synced(
            remote=str(target),
            branch=tip.branch,
            before=None if "local" in tally.replaced else tally.before,
            commit=commit,
            received=tally.before is not None,
            sent=commit != tip.commit,
            replaced=tuple(sorted(tally.replaced)),
            conflicts=tuple(find_conflicts(World(tree))),
            warnings=tuple(dict.fromkeys(tally.warnings)),
        )


@contextlib.contextmanager
def _alone(git: Git) -> Iterator[None]:
    lock = FileLock(git.directory / "brain-sync")
    try:
        held = lock.acquire(timeout=_WAIT_SECONDS)
    except Timeout:
        raise StoreError(f"Another sync of {git.root} is still running. Try again later.") from None
    with held:
        yield


def _send(target: Remote, commit: str, tip: RemoteBranch, interactive: bool) -> bool:
    git = target.git
    known = tip.commit if tip.commit and history.is_ancestor(git, tip.commit, commit) else None
    admitting.require_safe(git, known, commit, "here")
    return remote.push(git, target.address, commit, tip, interactive=interactive)


def _receive(
    target: Remote, tally: _Tally, progress: Progress, interactive: bool
) -> tuple[RemoteBranch, str | None]:
    """The remote's branch, and a commit that holds all of it. None if that must be tried again."""
    git = target.git

    def starting() -> None:
        # Until the remote is known to have every purge, what it sends may hold the text.
        if lineage.purges(git, git.head()):
            chores.owe_drop(git)

    progress("Fetching", 0, None)
    tip = remote.fetch(git, target.address, interactive=interactive, starting=starting)
    try:
        return tip, _take_in(target, tip, tally, progress)
    finally:
        chores.finish(git, progress)


def _take_in(target: Remote, tip: RemoteBranch, tally: _Tally, progress: Progress) -> str | None:
    git, theirs = target.git, tip.commit
    with open_writer(git, progress) as writer:
        ours = writer.tree.commit
        if chores.is_purging(git):
            return None
        if theirs is None or history.is_ancestor(git, theirs, ours):
            chores.waive_drop(git)
            return _sendable(writer, theirs, tally, progress)
        if not git.has(theirs):
            # A purge here has just dropped what was fetched.
            return None
        admitting.require_memory(git, theirs, str(target))
        related = lineage.trace(git, ours, theirs, str(target))
        if related.theirs_stale:
            chores.owe_drop(git)
        else:
            chores.waive_drop(git)
        # A base that is only in their history has not been checked here.
        checked = related.base if related.base and history.is_ancestor(git, related.base, ours) else ours
        admitting.require_safe(git, checked, theirs, f"from {target} with Git")
        if namesakes.tell_apart(writer, related.base, theirs):
            return None
        spared = namesakes.spare_theirs(writer, related.base, theirs)
        tally.warnings += landing.land(writer, spared, related, progress)
        target.note_shared(tip.branch, theirs)
        commit = git.head()
        tally.before = tally.before or (ours if commit != ours else None)
        stale = {"local": related.ours_stale, "remote": related.theirs_stale}
        tally.replaced.update(side for side in stale if stale[side])
        return None if chores.is_purging(git) else _sendable(writer, theirs, tally, progress)


def _sendable(writer: Writer, theirs: str | None, tally: _Tally, progress: Progress) -> str | None:
    git, new = writer.tree.git, outgoing.scrub(writer, theirs, progress)
    tally.before = tally.before and new.get(tally.before, tally.before)
    if chores.is_purging(git):
        tally.replaced.add("local")
        return None
    return git.head()
