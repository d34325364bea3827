"""Purges forgotten text from Git: moves the refs to a rewritten history, then drops the old objects."""

import contextlib
import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from brain.errors import BrainError, StoreError
from brain.formats.tombstones import TombstoneFilter
from brain.ops import source_registry
from brain.ops.erasure import rewriting
from brain.ops.erasure.rewriting import SCRATCH_PREFIX
from brain.progress import Progress
from brain.store import objects, remote
from brain.store.git import Git, decode_path, encode_path

_MAX_PASSES = 4
_STASH = "refs/stash"
_PARKED_STASHES = "refs/brain/stashes/"
_PSEUDOREFS = ("ORIG_HEAD", "AUTO_MERGE", "REBASE_HEAD")
_LEFTOVERS = (
    *("FETCH_HEAD", "*_EDITMSG", "SQUASH_MSG", "MERGE_MSG", "MERGE_RR", "rr-cache", "lost-found"),
    *(f"{SCRATCH_PREFIX}*", "logs", "sharedindex.*", "info/refs", "objects/info/commit-graph*"),
    # A killed fast-import leaves a `.keep` file that protects its pack.
    *("objects/pack/*.keep", "objects/pack/multi-pack-index*", "objects/pack/.tmp-*"),
)
_PARTIAL_CLONE_SETTINGS = r"^(remote\..*\.(promisor|partialclonefilter)|extensions\.partialclone)$"


def require_possible(git: Git) -> None:
    """Call this before anything is forgotten, so that no purge starts that cannot finish."""
    remote.current_branch(git)
    if (git.directory / "commondir").exists() or any(git.directory.glob("worktrees/*")):
        raise StoreError(
            "Another Git work tree shares this history, and would keep the text. "
            "Remove it with `git worktree remove`, then purge."
        )
    if (git.directory / "shallow").exists():
        raise StoreError("This clone is shallow. Run `git fetch --unshallow`, then purge.")
    if _lacks_objects(git):
        raise StoreError(
            "This partial clone lacks some of its history. Run `git fetch --refetch --no-filter`, then purge."
        )
    if git.attempt("config", "--bool", "extensions.preciousObjects") == "true":
        raise StoreError(
            "Git may delete no object of this repository. "
            "Run `git config --unset extensions.preciousObjects`, then purge."
        )


def purge(git: Git, tombstones: TombstoneFilter, progress: Progress) -> None:
    """The caller holds the writer's lock, and HEAD is already scrubbed. Safe to repeat after a kill."""
    rewrite_refs(git, tombstones, progress)
    progress("Dropping the old history", 0, None)
    drop_unreachable(git)
    if leftovers := _unreachable_objects(git):
        raise StoreError(
            f"Git has kept {len(leftovers):,} objects of the old history, such as {min(leftovers)}."
        )


def rewrite_refs(
    git: Git, tombstones: TombstoneFilter, progress: Progress, unchanged: Sequence[str] = ()
) -> None:
    """Rewrite the history until a search of it finds nothing. Call `drop_unreachable` next."""
    _park_stashes(git)
    # These refs point into the old history. The next fetch restores the remote-tracking ones.
    stale = [name for name in list_refs(git) if name.startswith(("refs/remotes/", "refs/replace/"))]
    _delete_refs(git, stale)
    for _ in range(_MAX_PASSES):
        refs = list_refs(git)
        new = rewriting.rewrite(git, tombstones, list(refs.values()), progress, unchanged)
        _move_refs(git, tombstones, refs, new)
        if not new:
            return
    raise StoreError("The rewritten history still holds some of what is forgotten.")


def _move_refs(
    git: Git, tombstones: TombstoneFilter, refs: Mapping[str, str], new: Mapping[str, str]
) -> None:
    wanted = {tombstones.scrub_path(name): new.get(target, target) for name, target in refs.items()}
    moves = [
        f"update {name} {target} {refs.get(name, '0' * len(target))}\n"
        for name, target in wanted.items()
        if target != refs.get(name)
    ]
    git.run("update-ref", "--no-deref", "--stdin", feed=encode_path("".join(moves)))
    update_source_commits(git, new)
    if renamed := [name for name in refs if name not in wanted]:
        git.run("symbolic-ref", "HEAD", tombstones.scrub_path(git.text("symbolic-ref", "HEAD")))
        for name in renamed:
            sections = (
                ref.replace("refs/heads/", "branch.", 1) for ref in (name, tombstones.scrub_path(name))
            )
            git.attempt("config", "--rename-section", *sections)
        _delete_refs(git, renamed)


def update_source_commits(git: Git, new: Mapping[str, str]) -> None:
    """Update the commit ids in the sources' settings. Unreadable settings must not stop the purge."""
    with contextlib.suppress(BrainError, OSError):
        source_registry.update_commit_ids(git.root, new)


# Dropping the old objects


def drop_unreachable(git: Git) -> None:
    """Make Git delete every object that no ref or stash reaches. Hold the writer's lock."""
    git.close()
    _park_stashes(git)
    if (git.directory / "reftable").is_dir():
        # With a reftable, reflogs and pseudorefs are not files that could be deleted below.
        git.run("reflog", "expire", "--expire=all", "--expire-unreachable=all", "--all")
        _delete_refs(git, _PSEUDOREFS)
    # The index caches the names of deleted folders.
    git.run("read-tree", "HEAD")
    git.run("update-index", "-q", "--refresh", "--no-split-index", "--no-untracked-cache")
    for pattern in (*_PSEUDOREFS, *_LEFTOVERS):
        _delete(git.directory.glob(pattern))
    _restore_stashes(git)
    git.run("pack-refs", "--all", "--prune")
    if _lacks_objects(git):
        _repack_partial(git)
    else:
        _make_full_clone(git)
        git.run("repack", "-a", "-d", "-q", "--no-write-bitmap-index")
        # The repack has just copied the objects that were borrowed from another repository.
        (git.directory / "objects/info/alternates").unlink(missing_ok=True)
    git.run("prune", "--expire=now")
    _delete(
        pack for pack in git.directory.glob("objects/pack/*.pack") if not pack.with_suffix(".idx").exists()
    )


def _unreachable_objects(git: Git) -> set[str]:
    """The objects that only a reflog, or nothing at all, reaches."""
    options = ("--objects", "--no-object-names", "--all", "--stdin")
    reachable = git.text("rev-list", *options, feed="".join(f"{stash}\n" for stash in _stashes(git)).encode())
    return set(objects.list_objects(git)).difference(reachable.split())


def _delete(entries: Iterable[Path]) -> None:
    for entry in list(entries):
        if entry.is_dir() and not entry.is_symlink():
            shutil.rmtree(entry)
        else:
            entry.unlink(missing_ok=True)


# Partial clones


def _partial_settings(git: Git) -> list[str]:
    return (
        git.attempt("config", "--local", "--name-only", "--get-regexp", _PARTIAL_CLONE_SETTINGS) or ""
    ).splitlines()


def _lacks_objects(git: Git) -> bool:
    if not _partial_settings(git):
        return False
    return "?" in git.text("rev-list", "--objects", "--no-object-names", "--all", "--missing=print")


def _make_full_clone(git: Git) -> None:
    """Git never drops what a partial clone has fetched, and would fetch old objects again on demand."""
    _delete(git.directory.glob("objects/pack/*.promisor"))
    for name in _partial_settings(git):
        git.run("config", "--local", "--unset-all", name)


def _repack_partial(git: Git) -> None:
    folder = git.directory.absolute() / "objects" / "pack"
    options = ("--all", "--reflog", "--missing=allow-any", "-q")
    new_pack = f"pack-{git.text('pack-objects', *options, str(folder / 'pack'))}"
    (folder / f"{new_pack}.promisor").touch()
    _delete(file for file in folder.glob("pack-*") if file.stem != new_pack)


# Refs


def list_refs(git: Git) -> dict[str, str]:
    listing = decode_path(git.run("for-each-ref", "--format=%(refname) %(objectname)"))
    return {
        name: target for name, _, target in (line.rpartition(" ") for line in listing.split("\n") if line)
    }


def _delete_refs(git: Git, names: Iterable[str]) -> None:
    if lines := "".join(f"delete {name}\n" for name in names):
        git.run("update-ref", "--no-deref", "--stdin", feed=encode_path(lines))


def _stashes(git: Git) -> list[str]:
    """The stashes' commits, newest first."""
    if newest := git.attempt("rev-parse", "--quiet", "--verify", _STASH):
        return git.text("rev-list", "--walk-reflogs", _STASH, "--").split() or [newest]
    return []


def _park_stashes(git: Git) -> None:
    """Turn the stashes, which live in a reflog, into refs, so that they are rewritten and survive a kill."""
    if not (commits := _stashes(git)):
        return
    if not any(name.startswith(_PARKED_STASHES) for name in list_refs(git)):
        lines = (
            f"create {_PARKED_STASHES}{position:06} {commit}\n"
            for position, commit in enumerate(reversed(commits))
        )
        git.run("update-ref", "--stdin", feed="".join(lines).encode())
    _delete_refs(git, [_STASH])


def _restore_stashes(git: Git) -> None:
    parked = {
        name: target for name, target in sorted(list_refs(git).items()) if name.startswith(_PARKED_STASHES)
    }
    for commit in parked.values():
        subject = git.text("log", "-1", "--format=%s", commit, "--") or "stash"
        git.run("update-ref", "--create-reflog", "-m", subject, _STASH, commit)
    _delete_refs(git, parked)
