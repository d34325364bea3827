"""Putting a history without what is forgotten in the old one's place."""

import contextlib
from collections.abc import Mapping, Sequence

from brain.errors import BrainError, StoreError
from brain.formats.tombstones import TombstoneFilter
from brain.ops.forgetting import dropping, rewriting
from brain.ops.importing import sources
from brain.progress import Progress
from brain.store import remote
from brain.store.git import Git, encode_path

_MOST_PASSES = 4


def require_possible(git: Git) -> None:
    """Before anything is forgotten, so that no purge begins that cannot end."""
    remote.current_branch(git)
    if (git.directory / "commondir").exists() or any(git.directory.glob("worktrees/*")):
        raise StoreError(
            "Another Git work tree shares this history, and would keep the text. "
            "Remove it with `git worktree remove`, then purge."
        )
    if (git.directory / "shallow").exists():
        raise StoreError("This clone is shallow. Run `git fetch --unshallow`, then purge.")
    if dropping.lacks_objects(git):
        raise StoreError(
            "This partial clone lacks some of its history. Run `git fetch --refetch --no-filter`, then purge."
        )
    if git.attempt("config", "--bool", "extensions.preciousObjects") == "true":
        raise StoreError(
            "Git may delete no object of this repository. "
            "Run `git config --unset extensions.preciousObjects`, then purge."
        )


def purge(git: Git, barrier: TombstoneFilter, progress: Progress) -> None:
    """The caller holds the lock, and the newest commit is clean. It can be repeated after a kill."""
    rewrite_refs(git, barrier, progress)
    progress("Dropping the old history", 0, None)
    dropping.drop_unreachable(git)
    if left := dropping.unreachable(git):
        raise StoreError(f"Git has kept {len(left):,} objects of the old history, such as {min(left)}.")


def rewrite_refs(git: Git, barrier: TombstoneFilter, progress: Progress, spared: Sequence[str] = ()) -> None:
    """It is done only when a search of the new history finds nothing. Drop the old one next."""
    dropping.park_stashes(git)
    # These say what a remote holds, which is the old history. The next fetch makes them again.
    old = [name for name in dropping.refs(git) if name.startswith(("refs/remotes/", "refs/replace/"))]
    dropping.delete_refs(git, old)
    for _ in range(_MOST_PASSES):
        refs = dropping.refs(git)
        new = rewriting.rewrite(git, barrier, list(refs.values()), progress, spared)
        _move(git, barrier, refs, new)
        if not new:
            return
    raise StoreError("The rewritten history still holds some of what is forgotten.")


def _move(git: Git, barrier: TombstoneFilter, refs: Mapping[str, str], new: Mapping[str, str]) -> None:
    wanted = {barrier.path(name): new.get(at, at) for name, at in refs.items()}
    moves = [
        f"update {name} {at} {refs.get(name, '0' * len(at))}\n"
        for name, at in wanted.items()
        if at != refs.get(name)
    ]
    git.run("update-ref", "--no-deref", "--stdin", feed=encode_path("".join(moves)))
    follow(git, new)
    if renamed := [name for name in refs if name not in wanted]:
        git.run("symbolic-ref", "HEAD", barrier.path(git.text("symbolic-ref", "HEAD")))
        for name in renamed:
            sections = (each.replace("refs/heads/", "branch.", 1) for each in (name, barrier.path(name)))
            git.attempt("config", "--rename-section", *sections)
        dropping.delete_refs(git, renamed)


def follow(git: Git, new: Mapping[str, str]) -> None:
    """Settings that cannot be read or written must not leave the text in the history."""
    with contextlib.suppress(BrainError, OSError):
        sources.follow_rewrite(git.root, new)
