"""Where each name is on the main branch, or which commit took it away.

What is known of a name is kept between checks, so that only new commits and new names cost anything.
"""

import math
import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from brain.formats.outdated import NAME
from brain.ops.code_check import source
from brain.ops.code_check.names import PathNames, is_identifier
from brain.store.mainline import Change, Commit, File, Mainline

# Git searches for each word in turn, so beyond this it is quicker to read every file once.
_MAX_GREP_WORDS = 40


@dataclass
class Names:
    """What is known of the names in a project's claims. The fields are stored as JSON."""

    tip: str = ""
    depth: str = ""
    present: dict[str, str] = field(default_factory=dict)
    """A file that has the name."""
    absent: dict[str, float] = field(default_factory=dict)
    """How far back in time its removal has been looked for."""
    removed_by: dict[str, str] = field(default_factory=dict)
    """For an absent name, the last commit that removed it."""

    def update(self, mainline: Mainline, wanted: Mapping[str, float]) -> None:
        """Follow the branch to its tip. `wanted` gives each name the time from which a removal matters."""
        is_continued = (
            self.tip and self.depth == mainline.depth and mainline.is_ancestor(self.tip, mainline.tip)
        )
        for known in (self.present, self.absent, self.removed_by):
            for name in known.keys() - (wanted.keys() if is_continued else ()):
                del known[name]
        if is_continued and self.tip != mainline.tip:
            self._follow(mainline)
        self.tip, self.depth = mainline.tip, mainline.depth
        found, missing = find(mainline, self.tip, wanted.keys() - self.present.keys() - self.absent.keys())
        self.present |= found
        self.absent |= dict.fromkeys(missing, math.inf)
        unsearched = {name: wanted[name] for name, since in self.absent.items() if since > wanted[name]}
        if unexplained := unsearched.keys() - self.removed_by.keys():
            oldest = mainline.caught_up_to(max(int(min(unsearched[name] for name in unexplained)), 0))
            self.removed_by |= removals(
                mainline, mainline.commits(f"--max-age={oldest}", self.tip), unexplained
            )
        self.absent |= unsearched

    def _follow(self, mainline: Mainline) -> None:
        changes = mainline.diff(self.tip, mainline.tip)
        changed = {change.old.path for change in changes if change.old}
        disturbed = {name for name, path in self.present.items() if path in changed}
        files = [change.new for change in changes if change.new]
        found, missing = find_in(mainline, files, {*disturbed, *self.absent})
        for name in disturbed:
            del self.present[name]
        for name in self.absent.keys() - missing:
            del self.absent[name]
            self.removed_by.pop(name, None)
        self.present |= found
        self.removed_by |= removals(mainline, mainline.commits(mainline.tip, f"^{self.tip}"), self.absent)


def find(mainline: Mainline, commit: str, names: Collection[str]) -> tuple[dict[str, str], set[str]]:
    """`find_in` for all of a commit's files."""
    if not names:
        return {}, set()
    words = list(filter(is_identifier, names))
    likely = mainline.files_with(commit, words) if 0 < len(words) <= _MAX_GREP_WORDS else None
    return find_in(mainline, mainline.files(commit), names, likely)


def find_in(
    mainline: Mainline, files: Sequence[File], names: Collection[str], likely: Collection[str] | None = None
) -> tuple[dict[str, str], set[str]]:
    """A file for each name that has one, and those that surely have none. Only `likely` files are read."""
    paths = PathNames(names)
    found = {name: file.path for file in files for name in paths.of(file.path)}
    words, is_complete = {name for name in names if is_identifier(name) and name not in found}, True
    for file in files:
        if words and source.is_source(file.path) and (likely is None or file.path in likely):
            data = mainline.read(file)
            is_complete &= data is not None
            found |= dict.fromkeys(used := source.used(file.path, data or b"", words), file.path)
            words -= used
    return found, set(names) - found.keys() - (set() if is_complete else words)


def removals(mainline: Mainline, commits: Sequence[Commit], names: Iterable[str]) -> dict[str, str]:
    """For each name, the first of the commits that deleted a file of that name or a definition of it."""
    left, found = set(names), dict[str, str]()
    for commit, changes in mainline.walk(commits if left else ()):
        found |= dict.fromkeys(lost := losses(mainline, changes, left), commit.id)
        if not (left := left - lost.keys()):
            break
    return found


def losses(mainline: Mainline, changes: Iterable[Change], names: Collection[str]) -> dict[str, list[Change]]:
    """The changes that took each name out of a file, or took away its file."""
    paths, words = PathNames(names), set(filter(is_identifier, names))
    lost: dict[str, list[Change]] = {}
    for change in changes:
        if not (old := change.old):
            continue
        names_lost = paths.of(old.path) - (paths.of(change.new.path) if change.new else set())
        data = mainline.read(old) if words and source.is_source(old.path) else None
        used = source.used(old.path, data, words) if data else ()
        if data and used and (after := _code(mainline, change.new)) is not None:
            before = source.code_of(old.path, data)
            names_lost |= {
                name
                for name in used
                if source.definition(old.path, before, name) and not source.definition(old.path, after, name)
            }
        for name in names_lost:
            lost.setdefault(name, []).append(change)
    return lost


def _code(mainline: Mainline, file: File | None) -> str | None:
    data = mainline.read(file)
    return None if data is None else source.code_of(file.path if file else "", data)


@dataclass(frozen=True, slots=True)
class Removal:
    landed: Commit
    """The commit on the main branch, which may be a merge."""
    author: str
    """The commit that did it: the same one, or one that it merged."""
    files: tuple[str, ...]
    new_name: str
    is_untracked: bool
    """Whether the file only left Git: the commit's `.gitignore` covers it, or a submodule took its place."""


def describe(mainline: Mainline, name: str, commit: str) -> Removal:
    (landed,) = mainline.commits("-1", commit)
    changes = losses(mainline, mainline.diff(landed.parents[0], commit, renames=True), [name]).get(name, [])
    files = tuple(change.old.path for change in changes if change.old)
    votes = Counter(_new_name(mainline, name, change) for change in changes)
    new_name = next((new for new in votes if 2 * votes[new] > len(changes) and re.fullmatch(NAME, new)), "")
    author = removals(mainline, mainline.merged_by(landed), [name]).get(name, commit)
    is_path = bool(files and PathNames([name]).of(files[0]))
    is_untracked = is_path and not new_name and _is_ignored(mainline, commit, files[0])
    is_linked = any(path.startswith(mainline.linked_folders) for path in files)
    return Removal(landed, author, files, new_name, is_untracked or is_linked)


def _new_name(mainline: Mainline, name: str, change: Change) -> str:
    old, new = change
    if not (old and new):
        return ""
    if not PathNames([name]).of(old.path):
        return source.renamed_to(old.path, name, _code(mainline, old) or "", _code(mainline, new) or "")
    if f"/{old.path}".endswith(f"/{name}"):
        return new.path
    # A folder is renamed if its files keep their places below the new one.
    _, folder, below = f"/{old.path}".partition(f"/{name.rstrip('/')}/")
    if folder:
        return new.path.removesuffix(below) if new.path.endswith(f"/{below}") else ""
    return (
        new.path if posixpath.splitext(old.path)[0].replace("/", ".").endswith(name.replace("/", ".")) else ""
    )


def _is_ignored(mainline: Mainline, commit: str, path: str) -> bool:
    parts = path.split("/")
    for depth in range(len(parts)):
        below = parts[depth:]
        forms = [*below, *("/".join(below[: end + 1]) for end in range(len(below)))]
        patterns = mainline.text_at(commit, "/".join((*parts[:depth], ".gitignore"))).splitlines()
        matching = [
            pattern
            for pattern in patterns
            if any(fnmatchcase(form, pattern.lstrip("!").removeprefix("**").strip("/")) for form in forms)
        ]
        if matching and not matching[-1].startswith("!"):
            return True
    return False
