"""Finding a working folder's repository and remote by reading Git's files; no command is run there.

`brain.ops.projects.identity` turns the result into a stable project name.
"""

import os
import posixpath
import re
from pathlib import Path
from typing import NamedTuple

from brain.formats.layout import short_hash
from brain.formats.projects import Checkout

_WORKTREE = re.compile(r"/(?:\.claude/worktrees|\.worktrees|\.git/worktrees)/.*", re.DOTALL)
_URL = re.compile(r"(?:https?|ssh|git|git\+ssh)://(?:[^/]*@)?([\w.-]+)(?::\d*)?/+([^?#]+)", re.IGNORECASE)
_SCP = re.compile(r"(?:[^/@\s]+@([\w.-]+)|([\w-]+\.[\w.-]+)):(?!//)/?([^\s@]+)$")
_REMOTE_SECTION = re.compile(r'\[remote\s+"(.*)"\]', re.IGNORECASE)
_LONGEST_GIT_FILE = 1024 * 1024
_ABSOLUTE = re.compile(r"/|[A-Za-z]:(?:/|$)")
# Never a project, on any machine: a drive, /home, /tmp, and a home folder and its standard folders.
_GENERAL_FOLDER = re.compile(
    r"(?:[A-Za-z]:)?(?:/?|/(?:home|Users)|(?:/private|/var)?/tmp"
    r"|(?:/root|/(?:home|Users)/[^/]+)(?:/Desktop|/Documents|/Downloads)?)"
)
# Files that identify the root of a project outside Git.
_ROOT_MARKERS = (".hg", ".svn", ".jj", "pyproject.toml", "package.json", "Cargo.toml", "go.mod", "pom.xml")


class Place(NamedTuple):
    """The working folder of a session, and the checkout that contains it."""

    folder: str
    checkout: Checkout | None = None
    exists: bool = False
    remote: str = ""
    """The remote recorded in the session's log."""
    time: float | None = None
    """When the session started. None means now."""
    subfolder: str = ""
    """For a project outside Git: the original working folder, when `folder` is the project's root."""

    @property
    def root(self) -> str:
        return self.checkout.root if self.checkout else self.folder

    @property
    def name(self) -> str:
        return self.remote or (self.checkout and self.checkout.remote) or self.root

    @property
    def predates_checkout(self) -> bool:
        return bool(self.checkout and self.time is not None and self.time < creation_time(self.checkout.mark))


def project_of(folder: str) -> str:
    """Return a folder's default project name: its remote as host/owner/name, else its root folder."""
    return place_of(folder).name


def place_of(folder: str) -> Place:
    path = posixpath.normpath(folder.replace("\\", "/"))
    main = _WORKTREE.sub("", path) or path
    if not is_local(path):
        return Place(main)
    try:
        above = [parent for parent in (Path(path), *Path(path).parents) if not _contains_home(parent)]
        exists = Path(main).is_dir()
        # The folder is often deleted before its log is imported, but its repository may remain.
        if checkout := next(filter(None, map(_checkout, above)), None):
            return Place(main, checkout, exists)
        own = (
            parent
            for parent in above
            if not is_general_folder(parent.as_posix()) and Path(main).is_relative_to(parent)
        )
        root = next(
            (parent for parent in own if any((parent / mark).exists() for mark in _ROOT_MARKERS)), None
        )
        return Place(root.as_posix(), None, True, subfolder=main) if root else Place(main, None, exists)
    except (OSError, ValueError, RuntimeError):
        return Place(main)


def home_remote() -> str:
    """Return the remote of a dotfiles repository in the home folder, or an empty string."""
    try:
        return _remote(_read(Path.home() / ".git" / "config"))
    except (OSError, RuntimeError):
        return ""


def legacy_names(place: Place) -> list[str]:
    """Return the names that the first release used for this place. Exclusions may still use them."""
    if place.checkout:
        return [] if place.exists else [place.folder]
    in_home = Path(place.folder).is_relative_to(os.path.expanduser("~"))  # noqa: PTH111
    return list(filter(None, (place.subfolder, home_remote() if in_home and place.exists else "")))


def creation_time(mark: str) -> float:
    """Return a checkout's creation time in whole seconds, as logs record times, or 0 if unknown."""
    digits = mark.partition("-")[0]
    return int(digits) // 10**9 if digits.isdecimal() and len(digits) < 30 else 0


def is_folder(name: str) -> bool:
    """Whether a project name is an absolute POSIX or Windows path."""
    return bool(_ABSOLUTE.match(name))


def is_local(folder: str) -> bool:
    # On Windows, accessing a path that starts with two slashes would contact the machine it names.
    return Path(folder).is_absolute() and not folder.startswith("//")


def is_general_folder(folder: str) -> bool:
    """Whether the folder is a general one, such as a home folder or /tmp, rather than a project's."""
    return bool(_GENERAL_FOLDER.fullmatch(folder)) or _contains_home(Path(folder))


def candidate_roots(folder: str) -> list[str]:
    """Return the folder, then each ancestor that could be a project's root."""
    folders = [folder]
    while (parent := folders[-1].rpartition("/")[0]) and not is_general_folder(parent):
        folders.append(parent)
    return folders


def _contains_home(folder: Path) -> bool:
    """Whether the folder is the home folder or an ancestor. A dotfiles repository there is not a project."""
    home = os.path.expanduser("~")  # noqa: PTH111
    return any(Path(path).is_relative_to(folder) for path in (home, os.path.realpath(home)))


def remote_name(url: str) -> str | None:
    """Return host/owner/name for a remote URL, without credentials, or None if it is not a remote URL."""
    if match := _URL.match(url):
        host, path = match.groups()
    elif match := _SCP.match(url):
        host, path = match[1] or match[2], match[3]
    else:
        return None
    return f"{host.lower()}/{path.strip('/').removesuffix('.git')}"


def _checkout(top: Path) -> Checkout | None:
    git = common_git_folder(top)
    if git is None:
        return None
    root = git.parent if git.name == ".git" else top
    worktrees = (_read(file).strip() for file in sorted(git.glob("worktrees/*/gitdir")))
    tops = (
        top,
        *(Path(os.path.normpath(git / "worktrees/x" / gitdir)).parent for gitdir in worktrees if gitdir),
    )
    outside = [tree.as_posix() for tree in tops if not tree.is_relative_to(root)]
    folders = dict.fromkeys((root.as_posix(), *(tree for tree in outside if not is_general_folder(tree))))
    remote = _remote(_read(git / "config"))
    first = _read(git / "logs/HEAD").partition("\n")[0]
    cloned_from = remote_name(first.partition("\tclone: from ")[2].strip()) or ""
    return Checkout(root.as_posix(), tuple(folders), remote, cloned_from, _fingerprint(git, first))


def _fingerprint(git: Path, first_log_line: str) -> str:
    """Identify a repository by its inode and the time of `description`, which Git writes only once.

    The inode alone is not enough: a new repository often reuses that of a deleted one.
    """
    inode = git.stat().st_ino
    if (git / "description").is_file():
        return f"{(git / 'description').stat().st_mtime_ns}-{short_hash(str(inode))}"
    return f"0-{short_hash(f'{inode} {first_log_line}', 12)}" if first_log_line else ""


def branch_at(folder: str) -> str | None:
    """Return the branch that is checked out in the folder, which may be in a linked worktree."""
    try:
        above = (Path(folder), *Path(folder).parents) if is_local(folder) else ()
        tops = (parent for parent in above if (parent / ".git").exists() and not _contains_home(parent))
        heads = (_read(_own_git_folder(top) / "HEAD") for top in tops)
        return next(filter(None, heads), "").partition("ref: refs/heads/")[2].strip() or None
    except (OSError, ValueError, RuntimeError):
        return None


def _own_git_folder(root: Path) -> Path:
    git = root / ".git"
    return root / _read(git).removeprefix("gitdir:").strip() if git.is_file() else git


def common_git_folder(root: Path) -> Path | None:
    git = _own_git_folder(root)
    if not (git / "HEAD").is_file():
        return None
    return (git / _read(git / "commondir").strip()).resolve()


def _remote(config: str) -> str:
    names: dict[str, str] = {}
    remote = None
    for line in map(str.strip, config.splitlines()):
        key, _, value = line.partition("=")
        if line.startswith("["):
            section = _REMOTE_SECTION.match(line)
            remote = section[1] if section else None
        elif remote and key.strip().lower() == "url" and (name := remote_name(value.strip().strip('"'))):
            names.setdefault(remote, name)
    return names.get("origin") or next(iter(names.values()), "")


def _read(path: Path) -> str:
    if not path.is_file():
        return ""
    with path.open(encoding="utf-8", errors="replace") as file:
        return file.read(_LONGEST_GIT_FILE)
