"""Forgetting in the files of a memory's folder that no commit holds, such as a sync service's copies."""

import contextlib
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from brain.disk import write_atomically
from brain.formats import layout
from brain.formats.tombstones import TombstoneFilter
from brain.ops.forgetting import versions
from brain.ops.forgetting.scrubbing import Scrubber
from brain.store import worktree
from brain.store.git import Git, decode_path

_LARGEST = 256 << 20
# A folder of old versions, such as `.stversions` or `.trash`, repeats the layout below it.
_ABOVE_THE_LAYOUT = re.compile(r"\A\.[^/]+/(?:[^/]+/)*?(?=(?:sessions|knowledge|notes)/)")


class Rewrite(NamedTuple):
    path: str
    moved: str
    old: bytes
    new: bytes | None


def listed(git: Git, *, ignored: bool) -> list[str]:
    """A nested repository is listed as its folder, with a slash."""
    options = ("--others", "--exclude-standard", "--ignored" if ignored else "--modified")
    paths = map(decode_path, filter(None, git.run("ls-files", "-z", *options).split(b"\0")))
    return [path for path in dict.fromkeys(paths) if not path.startswith(f"{layout.LOCAL}/")]


def rewrites(git: Git, barrier: TombstoneFilter, read: Callable[[str], bytes | None]) -> Iterator[Rewrite]:
    """`read` gives the memory's own files. An ignored file changes only if it is a copy of one of those."""
    scrubber = Scrubber(barrier)
    for ignored in (False, True):
        for path in listed(git, ignored=ignored):
            file = worktree.disk_path(git.root, path)
            old = worktree.read(git.root, path) if file.is_file() and file.stat().st_size < _LARGEST else None
            home = _ABOVE_THE_LAYOUT.sub("", path)
            if old is None or (ignored and not versions.kind_of_copy(home, old)):
                continue
            versions.read_evidence(scrubber, home, old, read)
            new, moved = versions.scrubbed(scrubber, home, old), barrier.path(path)
            if (new, moved) != (old, path):
                yield Rewrite(path, moved, old, new)


def scrub(git: Git, barrier: TombstoneFilter) -> None:
    """Hold the lock. It can be repeated."""
    worktree.repair_index(git)
    for path, moved, _, new in list(rewrites(git, barrier, lambda path: git.blob(f"HEAD:{path}"))):
        file = target = worktree.disk_path(git.root, path)
        if new is not None:
            if not worktree.disk_path(git.root, moved).exists():
                target = worktree.disk_path(git.root, moved)
                target.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(target, new, private=True)
        if new is None or target != file:
            file.unlink()
            with contextlib.suppress(OSError):
                for folder in file.relative_to(git.root).parents[:-1]:
                    (git.root / folder).rmdir()
