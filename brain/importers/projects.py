"""The project that a working folder belongs to. Git's files are read; nothing is run there."""

import posixpath
import re
from functools import lru_cache
from pathlib import Path

_WORKTREE = re.compile(r"/(?:\.claude/worktrees|\.worktrees|\.git/worktrees)/.*", re.DOTALL)
_URL = re.compile(r"(?:https?|ssh|git|git\+ssh)://(?:[^/]*@)?([\w.-]+)(?::\d*)?/+([^?#]+)", re.IGNORECASE)
_SCP = re.compile(r"(?:[^/@\s]+@([\w.-]+)|([\w-]+\.[\w.-]+)):(?!//)/?([^\s@]+)$")
_REMOTE_SECTION = re.compile(r'\[remote\s+"(.*)"\]', re.IGNORECASE)
_LONGEST_GIT_FILE = 1024 * 1024


@lru_cache(maxsize=4096)
def project_of(folder: str) -> str:
    """The remote as host/owner/name, else the main work tree's root, else the folder."""
    spelled = posixpath.normpath(folder.replace("\\", "/"))
    main = _WORKTREE.sub("", spelled) or spelled
    try:
        # A worktree is often deleted before its log is imported; its repository may remain.
        return _repository(Path(spelled)) or _repository(Path(main)) or main
    except (OSError, ValueError, RuntimeError):
        return main


def remote_name(url: str) -> str | None:
    """host/owner/name for a remote's address, without credentials. None for anything else."""
    if match := _URL.match(url):
        host, path = match.groups()
    elif match := _SCP.match(url):
        host, path = match[1] or match[2], match[3]
    else:
        return None
    return f"{host.lower()}/{path.strip('/').removesuffix('.git')}"


def _repository(folder: Path) -> str | None:
    # A path that starts with two slashes would make Windows contact the machine that it names.
    if not folder.is_absolute() or folder.as_posix().startswith("//") or not folder.is_dir():
        return None
    for root in (folder, *folder.parents):
        if git := _common_git_folder(root):
            main = git.parent if git.name == ".git" else root
            return _remote(_read(git / "config")) or main.as_posix()
    return None


def _common_git_folder(root: Path) -> Path | None:
    git = root / ".git"
    if git.is_file():
        git = root / _read(git).removeprefix("gitdir:").strip()
    if not (git / "HEAD").is_file():
        return None
    return (git / _read(git / "commondir").strip()).resolve()


def _remote(config: str) -> str | None:
    """`origin` if it has a network address, else the first remote that has."""
    names: dict[str, str] = {}
    remote = None
    for line in map(str.strip, config.splitlines()):
        key, _, value = line.partition("=")
        if line.startswith("["):
            section = _REMOTE_SECTION.match(line)
            remote = section[1] if section else None
        elif remote and key.strip().lower() == "url" and (name := remote_name(value.strip().strip('"'))):
            names.setdefault(remote, name)
    return names.get("origin") or next(iter(names.values()), None)


def _read(path: Path) -> str:
    if not path.is_file():
        return ""
    with path.open(encoding="utf-8", errors="replace") as file:
        return file.read(_LONGEST_GIT_FILE)
