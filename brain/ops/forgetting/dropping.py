"""Making Git let go of every object that no ref or stash leads to. Hold the lock."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from brain.ops.forgetting.rewriting import SCRATCH
from brain.store import objects
from brain.store.git import Git, decode_path, encode_path

_STASH = "refs/stash"
_STASHES = "refs/brain/stashes/"
_PSEUDOREFS = ("ORIG_HEAD", "AUTO_MERGE", "REBASE_HEAD")
_LEFTOVERS = (
    *("FETCH_HEAD", "*_EDITMSG", "SQUASH_MSG", "MERGE_MSG", "MERGE_RR", "rr-cache", "lost-found"),
    *(f"{SCRATCH}*", "logs", "sharedindex.*", "info/refs", "objects/info/commit-graph*"),
    # A killed fast-import leaves its pack marked as one to keep.
    *("objects/pack/*.keep", "objects/pack/multi-pack-index*", "objects/pack/.tmp-*"),
)
_PARTIAL = r"^(remote\..*\.(promisor|partialclonefilter)|extensions\.partialclone)$"


def drop_unreachable(git: Git) -> None:
    git.close()
    park_stashes(git)
    if (git.directory / "reftable").is_dir():
        # Reflogs and pseudorefs are no files here.
        git.run("reflog", "expire", "--expire=all", "--expire-unreachable=all", "--all")
        delete_refs(git, _PSEUDOREFS)
    # The index remembers folders that have gone.
    git.run("read-tree", "HEAD")
    git.run("update-index", "-q", "--refresh", "--no-split-index", "--no-untracked-cache")
    for pattern in (*_PSEUDOREFS, *_LEFTOVERS):
        _delete(git.directory.glob(pattern))
    _restore_stashes(git)
    git.run("pack-refs", "--all", "--prune")
    if lacks_objects(git):
        _repack_partial(git)
    else:
        _make_ordinary(git)
        git.run("repack", "-a", "-d", "-q", "--no-write-bitmap-index")
        # What was borrowed from another repository has just been copied.
        (git.directory / "objects/info/alternates").unlink(missing_ok=True)
    git.run("prune", "--expire=now")
    _delete(
        pack for pack in git.directory.glob("objects/pack/*.pack") if not pack.with_suffix(".idx").exists()
    )


def unreachable(git: Git) -> set[str]:
    """The objects that only a reflog, or nothing at all, leads to."""
    options = ("--objects", "--no-object-names", "--all", "--stdin")
    wanted = git.text("rev-list", *options, feed="".join(f"{each}\n" for each in _stashes(git)).encode())
    return set(objects.list_objects(git)).difference(wanted.split())


def _delete(entries: Iterable[Path]) -> None:
    for entry in list(entries):
        if entry.is_dir() and not entry.is_symlink():
            shutil.rmtree(entry)
        else:
            entry.unlink(missing_ok=True)


# Partial clones


def _partial_settings(git: Git) -> list[str]:
    return (git.attempt("config", "--local", "--name-only", "--get-regexp", _PARTIAL) or "").splitlines()


def lacks_objects(git: Git) -> bool:
    if not _partial_settings(git):
        return False
    return "?" in git.text("rev-list", "--objects", "--no-object-names", "--all", "--missing=print")


def _make_ordinary(git: Git) -> None:
    """Git never drops what a partial clone has fetched, and would fetch an old object again unasked."""
    _delete(git.directory.glob("objects/pack/*.promisor"))
    for name in _partial_settings(git):
        git.run("config", "--local", "--unset-all", name)


def _repack_partial(git: Git) -> None:
    folder = git.directory.absolute() / "objects" / "pack"
    options = ("--all", "--reflog", "--missing=allow-any", "-q")
    kept = f"pack-{git.text('pack-objects', *options, str(folder / 'pack'))}"
    (folder / f"{kept}.promisor").touch()
    _delete(file for file in folder.glob("pack-*") if file.stem != kept)


# Refs


def refs(git: Git) -> dict[str, str]:
    listed = decode_path(git.run("for-each-ref", "--format=%(refname) %(objectname)"))
    return {name: at for name, _, at in (line.rpartition(" ") for line in listed.split("\n") if line)}


def delete_refs(git: Git, names: Iterable[str]) -> None:
    if lines := "".join(f"delete {name}\n" for name in names):
        git.run("update-ref", "--no-deref", "--stdin", feed=encode_path(lines))


def _stashes(git: Git) -> list[str]:
    """Newest first."""
    if newest := git.attempt("rev-parse", "--quiet", "--verify", _STASH):
        return git.text("rev-list", "--walk-reflogs", _STASH, "--").split() or [newest]
    return []


def park_stashes(git: Git) -> None:
    """All but the newest stash live only in a reflog. As refs they are rewritten, and survive a kill."""
    if not (commits := _stashes(git)):
        return
    if not any(name.startswith(_STASHES) for name in refs(git)):
        lines = (f"create {_STASHES}{place:06} {at}\n" for place, at in enumerate(reversed(commits)))
        git.run("update-ref", "--stdin", feed="".join(lines).encode())
    delete_refs(git, [_STASH])


def _restore_stashes(git: Git) -> None:
    parked = {name: at for name, at in sorted(refs(git).items()) if name.startswith(_STASHES)}
    for commit in parked.values():
        subject = git.text("log", "-1", "--format=%s", commit, "--") or "stash"
        git.run("update-ref", "--create-reflog", "-m", subject, _STASH, commit)
    delete_refs(git, parked)
