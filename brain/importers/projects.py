"""What the disk says about a working folder. Git's files are read; nothing is run there.

`brain.ops.projects.identity` turns this into a memory's lasting name for the project.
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
# On any machine: a drive, a folder of home folders, a home folder and its standard folders, temporary files.
_SHARED = re.compile(
    r"(?:[A-Za-z]:)?(?:/?|/(?:home|Users)|(?:/private|/var)?/tmp"
    r"|(?:/root|/(?:home|Users)/[^/]+)(?:/Desktop|/Documents|/Downloads)?)"
)
# What shows the root of a project that is not in Git.
_ROOT_MARKS = (".hg", ".svn", ".jj", "pyproject.toml", "package.json", "Cargo.toml", "go.mod", "pom.xml")


class Place(NamedTuple):
    """Where a session was held."""

    folder: str
    checkout: Checkout | None = None
    exists: bool = False
    remote: str = ""
    """The remote that the session's log gives."""
    time: float | None = None
    """When the session began. None is now."""
    subfolder: str = ""
    """The working folder, where `folder` is the root above it of a project outside Git."""

    @property
    def root(self) -> str:
        return self.checkout.root if self.checkout else self.folder

    @property
    def name(self) -> str:
        return self.remote or (self.checkout and self.checkout.remote) or self.root

    @property
    def predates_checkout(self) -> bool:
        return bool(self.checkout and self.time is not None and self.time < made(self.checkout.mark))


def project_of(folder: str) -> str:
    """The name that a new memory would give: the remote as host/owner/name, else the root folder."""
    return place_of(folder).name


def place_of(folder: str) -> Place:
    spelled = posixpath.normpath(folder.replace("\\", "/"))
    main = _WORKTREE.sub("", spelled) or spelled
    if not is_local(spelled):
        return Place(main)
    try:
        above = [each for each in (Path(spelled), *Path(spelled).parents) if not _holds_home(each)]
        exists = Path(main).is_dir()
        # A folder is often deleted before its log is imported; its repository may remain.
        if checkout := next(filter(None, map(_checkout, above)), None):
            return Place(main, checkout, exists)
        own = (each for each in above if not is_shared(each.as_posix()) and Path(main).is_relative_to(each))
        root = next((each for each in own if any((each / mark).exists() for mark in _ROOT_MARKS)), None)
        return Place(root.as_posix(), None, True, subfolder=main) if root else Place(main, None, exists)
    except (OSError, ValueError, RuntimeError):
        return Place(main)


def home_remote() -> str:
    """The remote of a repository of dot files in the home folder."""
    try:
        return _remote(_read(Path.home() / ".git" / "config"))
    except (OSError, RuntimeError):
        return ""


def released_names(place: Place) -> list[str]:
    """What the first release called a place that is now named otherwise. Exclusions may still say so."""
    if place.checkout:
        return [] if place.exists else [place.folder]
    in_home = Path(place.folder).is_relative_to(os.path.expanduser("~"))  # noqa: PTH111
    return list(filter(None, (place.subfolder, home_remote() if in_home and place.exists else "")))


def made(mark: str) -> float:
    """When a checkout was made, to the second as logs give times. 0 if that is not known."""
    digits = mark.partition("-")[0]
    return int(digits) // 10**9 if digits.isdecimal() and len(digits) < 30 else 0


def is_folder(name: str) -> bool:
    """Whether a project's name is a folder, on whatever machine."""
    return bool(_ABSOLUTE.match(name))


def is_local(folder: str) -> bool:
    # A path that starts with two slashes would make Windows contact the machine that it names.
    return Path(folder).is_absolute() and not folder.startswith("//")


def is_shared(folder: str) -> bool:
    """Whether what lies in a folder has nothing in common for that."""
    return bool(_SHARED.fullmatch(folder)) or _holds_home(Path(folder))


def upwards(folder: str) -> list[str]:
    """The folder, then those above it that may be a project's root."""
    found = [folder]
    while (parent := found[-1].rpartition("/")[0]) and not is_shared(parent):
        found.append(parent)
    return found


def _holds_home(folder: Path) -> bool:
    """A repository of dot files in the home folder is nobody's project."""
    home = os.path.expanduser("~")  # noqa: PTH111
    return any(Path(spelled).is_relative_to(folder) for spelled in (home, os.path.realpath(home)))


def remote_name(url: str) -> str | None:
    """host/owner/name for a remote's address, without credentials. None for anything else."""
    if match := _URL.match(url):
        host, path = match.groups()
    elif match := _SCP.match(url):
        host, path = match[1] or match[2], match[3]
    else:
        return None
    return f"{host.lower()}/{path.strip('/').removesuffix('.git')}"


def _checkout(top: Path) -> Checkout | None:
    git = _common_git_folder(top)
    if git is None:
        return None
    root = git.parent if git.name == ".git" else top
    worktrees = (_read(file).strip() for file in sorted(git.glob("worktrees/*/gitdir")))
    tops = (top, *(Path(os.path.normpath(git / "worktrees/x" / each)).parent for each in worktrees if each))
    outside = [each.as_posix() for each in tops if not each.is_relative_to(root)]
    folders = dict.fromkeys((root.as_posix(), *(each for each in outside if not is_shared(each))))
    remote = _remote(_read(git / "config"))
    first = _read(git / "logs/HEAD").partition("\n")[0]
    cloned_from = remote_name(first.partition("\tclone: from ")[2].strip()) or ""
    return Checkout(root.as_posix(), tuple(folders), remote, cloned_from, _mark(git, first))


def _mark(git: Path, first_log_line: str) -> str:
    """Git writes `description` once. A new repository often gets a deleted one's inode, but not its time."""
    inode = git.stat().st_ino
    if (git / "description").is_file():
        return f"{(git / 'description').stat().st_mtime_ns}-{short_hash(str(inode))}"
    return f"0-{short_hash(f'{inode} {first_log_line}', 12)}" if first_log_line else ""


def _common_git_folder(root: Path) -> Path | None:
    git = root / ".git"
    if git.is_file():
        git = root / _read(git).removeprefix("gitdir:").strip()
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
