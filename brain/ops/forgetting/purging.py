"""Rewriting the history without what is forgotten, and dropping the old one."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

from brain.errors import BrainError, StoreError
from brain.formats import layout
from brain.formats.forgotten import Barrier
from brain.ops.forgetting import rewriting
from brain.ops.importing import sources
from brain.progress import Progress
from brain.store import history
from brain.store.git import Git, decode_path, encode_path

_STASH = "refs/stash"
_STASHES = "refs/brain/stashes/"
_LEFTOVERS = (
    "ORIG_HEAD",
    "FETCH_HEAD",
    "AUTO_MERGE",
    "COMMIT_EDITMSG",
    "TAG_EDITMSG",
    "SQUASH_MSG",
    "MERGE_MSG",
)
_CALLBACK = "from brain.ops.forgetting.rewriting import rewrite_{0}; rewrite_{0}({0})"


def require_possible(git: Git) -> None:
    """Before anything is forgotten, so that no purge begins that cannot end."""
    if find_spec("git_filter_repo") is None:
        raise StoreError("A purge needs git-filter-repo. Install it with `pip install git-filter-repo`.")
    if (git.directory / "commondir").exists() or any(git.directory.glob("worktrees/*")):
        raise StoreError(
            "Another Git work tree shares this history, and would keep the text. "
            "Remove it with `git worktree remove`, then purge."
        )
    if (git.directory / "shallow").exists():
        raise StoreError("This clone is shallow. Run `git fetch --unshallow`, then purge.")


def purge(git: Git, barrier: Barrier, progress: Progress) -> None:
    """The caller holds the lock, and the newest commit is clean. It can be repeated after a kill.

    git-filter-repo works in a bare repository that shares only this one's objects. So it never touches the
    files, the remotes or the settings, and every ref moves in one transaction at the end.
    """
    _park_stashes(git)
    refs = _refs(git)
    # These say what a remote holds, which is the old history. The next fetch makes them again.
    kept = {name: at for name, at in refs.items() if not name.startswith(("refs/remotes/", "refs/replace/"))}
    branch = git.text("symbolic-ref", "HEAD")
    scratch = Path(tempfile.mkdtemp(prefix=rewriting.SCRATCH, dir=git.directory))
    new = _rewritten(git, scratch, kept, rewriting.plan(git, barrier, list(kept.values()), progress))
    if git.text("rev-parse", f"{new[branch]}^{{tree}}") != git.text("rev-parse", f"{refs[branch]}^{{tree}}"):
        raise StoreError("Rewriting the history would have changed the newest files, so it was not done.")
    wanted = {barrier.path(name): at for name, at in new.items()}
    moves = [f"update {name} {at} {refs.get(name, '0' * len(at))}\n" for name, at in wanted.items()]
    git.run("update-ref", "--no-deref", "--stdin", feed=encode_path("".join(moves)))
    git.run("symbolic-ref", "HEAD", barrier.path(branch))
    # Settings that cannot be read or written must not leave the text in the history.
    with contextlib.suppress(BrainError, OSError):
        sources.follow_rewrite(git.root, _new_ids(scratch))
    drops = (f"delete {name}\n" for name in refs if name not in wanted)
    git.run("update-ref", "--no-deref", "--stdin", feed=encode_path("".join(drops)))
    _restore_stashes(git)
    progress("Dropping the old history", 0, None)
    drop_unreachable(git)


def drop_unreachable(git: Git) -> None:
    """Delete every object that no ref or stash leads to, and the reflogs that would. Hold the lock."""
    git.close()
    for folder in (*git.directory.glob(f"{rewriting.SCRATCH}*"), git.directory / "rr-cache"):
        shutil.rmtree(folder, ignore_errors=True)
    logs = [file for file in (git.directory / "logs").rglob("*") if file != git.directory / "logs" / _STASH]
    for file in sorted(logs, reverse=True):
        if not file.is_dir():
            file.unlink()
        elif not any(file.iterdir()):
            file.rmdir()
    for name in _LEFTOVERS:
        (git.directory / name).unlink(missing_ok=True)
    # A killed fast-import leaves its pack marked as one to keep.
    for file in git.directory.glob("objects/pack/*.keep"):
        file.unlink()
    # The index remembers folders that have gone.
    git.run("read-tree", "HEAD")
    git.run("update-index", "-q", "--refresh")
    git.run("pack-refs", "--all", "--prune")
    git.run("repack", "-a", "-d", "-q")
    git.run("prune", "--expire=now")
    for file in git.directory.glob("objects/info/commit-graph*"):
        if file.is_dir():
            shutil.rmtree(file)
        else:
            file.unlink()


def _refs(git: Git, env: dict[str, str] | None = None) -> dict[str, str]:
    listed = decode_path(git.run("for-each-ref", "--format=%(refname) %(objectname)", env=env))
    return {name: at for name, _, at in (line.rpartition(" ") for line in listed.split("\n") if line)}


def _park_stashes(git: Git) -> None:
    """All but the newest stash live only in a reflog. As refs they are rewritten, and survive a kill."""
    refs = _refs(git)
    if _STASH not in refs:
        return
    if not any(name.startswith(_STASHES) for name in refs):
        commits = git.text("rev-list", "--walk-reflogs", _STASH, "--").split() or [refs[_STASH]]
        lines = (f"create {_STASHES}{place:06} {at}\n" for place, at in enumerate(reversed(commits)))
        git.run("update-ref", "--stdin", feed="".join(lines).encode())
    git.run("update-ref", "-d", _STASH)


def _restore_stashes(git: Git) -> None:
    parked = {name: at for name, at in sorted(_refs(git).items()) if name.startswith(_STASHES)}
    for commit in parked.values():
        subject = git.text("log", "-1", "--format=%s", commit, "--") or "stash"
        git.run("update-ref", "--create-reflog", "-m", subject, _STASH, commit)
    git.run("update-ref", "--stdin", feed=encode_path("".join(f"delete {name}\n" for name in parked)))


def _rewritten(git: Git, scratch: Path, refs: dict[str, str], files: rewriting.Files) -> dict[str, str]:
    """Where each ref points in the new history."""
    _lay_out_bare(git, scratch, refs)
    log = decode_path(git.blob(f"HEAD:{layout.DELETIONS}") or b"")
    newest = [delta.path for delta in history.deltas(git, None, "HEAD")]
    (scratch / rewriting.PLAN).write_text(
        json.dumps({"log": log, "files": files, "newest": newest}), encoding="ascii"
    )
    shared = {"GIT_OBJECT_DIRECTORY": str((git.directory / "objects").resolve())}
    _filter(scratch, shared)
    with Git(scratch, scratch) as bare:
        return {name: at for name, at in _refs(bare, shared).items() if name in refs}


def _lay_out_bare(git: Git, scratch: Path, refs: dict[str, str]) -> None:
    for folder in ("refs", "objects/info"):
        (scratch / folder).mkdir(parents=True)
    (scratch / "HEAD").write_bytes(b"ref: " + git.run("symbolic-ref", "HEAD"))
    hashing = git.text("rev-parse", "--show-object-format")
    settings = f"[core]\nbare = true\nrepositoryformatversion = 1\n[extensions]\nobjectformat = {hashing}\n"
    (scratch / "config").write_text(settings, encoding="ascii")
    (scratch / "packed-refs").write_bytes(encode_path("".join(f"{at} {name}\n" for name, at in refs.items())))


def _filter(scratch: Path, shared: dict[str, str]) -> None:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment |= shared | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "LC_ALL": "C"}
    environment["GIT_DIR"] = str(scratch.resolve())
    options = ["--force", "--quiet", "--partial", "--prune-empty=never", "--prune-degenerate=never"]
    options += (f"--{kind}-callback={_CALLBACK.format(kind)}" for kind in ("commit", "tag"))
    done = subprocess.run(
        [sys.executable, "-P", "-m", "git_filter_repo", *options, "--replace-refs=delete-no-add"],
        cwd=scratch,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=False,
    )
    if done.returncode:
        cause = (done.stderr or done.stdout).decode(errors="replace").strip()[-500:]
        raise StoreError(f"git-filter-repo failed: {cause or 'it was stopped'}")


def _new_ids(scratch: Path) -> dict[str, str]:
    """Each commit's new id by its old one, from git-filter-repo's table."""
    _, *rows = (scratch / "filter-repo" / "commit-map").read_text(encoding="ascii").splitlines()
    return dict(map(str.split, rows))
