"""Chooses the remote for a sync, and records which commits it has."""

from dataclasses import dataclass
from pathlib import Path

from brain.disk import absolute, write_atomically
from brain.errors import NotFoundError, UsageError
from brain.formats import layout
from brain.store import remote
from brain.store.git import Git

_DEFAULT = "origin"
_SHARED_FILE_PREFIX = "brain-shared-"


@dataclass(frozen=True, slots=True)
class Remote:
    git: Git
    name: str | None
    url: str

    @property
    def address(self) -> str:
        return self.name or self.url

    def __str__(self) -> str:
        return remote.without_credentials(self.address)

    def _file(self, branch: str) -> Path:
        key = layout.short_hash(f"{remote.without_credentials(self.url)} {branch}", 12)
        return self.git.directory / f"{_SHARED_FILE_PREFIX}{key}"

    def record_shared(self, branch: str, commit: str) -> None:
        """Record a commit that the remote has.

        It is a file: a ref would keep a purged history alive.
        """
        file = self._file(branch)
        file.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(file, commit.encode(), sync=False)

    def save(self, branch: str, commit: str) -> None:
        """Call this only after a successful sync, so that a mistyped address is never saved."""
        name = self.name
        if name is None and not _configured_remotes(self.git):
            name = _DEFAULT
            self.git.run("remote", "add", "--", name, self.url)
        if name:
            self.git.attempt("update-ref", f"refs/remotes/{name}/{branch}", commit)


def published_commits(git: Git) -> set[str]:
    """Every commit that some remote is known to have had."""
    notes = (
        file.read_text(encoding="ascii", errors="replace")
        for file in git.directory.glob(f"{_SHARED_FILE_PREFIX}*")
    )
    tips = "".join(f"{commit}\n" for commit in notes if commit.isalnum() and git.has(commit))
    return set(git.text("rev-list", "--remotes", "--stdin", feed=tips.encode()).split())


def _configured_remotes(git: Git) -> dict[str, str]:
    names = git.text("remote").splitlines()
    return {name: url for name in names if (url := git.attempt("config", "--get", f"remote.{name}.url"))}


def find(git: Git, address: str | None) -> Remote:
    configured = _configured_remotes(git)
    if address is None:
        followed = git.attempt("config", "--get", f"branch.{remote.current_branch(git)}.remote")
        choices = (followed, _DEFAULT, *(configured if len(configured) == 1 else ()))
        address = next((name for name in choices if name in configured), None)
        if address is None and configured:
            raise UsageError(f"Name the remote to sync with: {' or '.join(configured)}.")
        if address is None:
            raise NotFoundError(
                "This memory has no remote yet. Name an empty Git repository: `brain sync URL`."
            )
    if address in configured:
        return Remote(git, remote.check_address(address), configured[address])
    url = remote.check_address(address)
    # As in Git, a colon before any slash makes it a URL.
    if ":" not in url.partition("/")[0] or Path(url).drive:
        path = absolute(url)
        if not path.exists():
            raise NotFoundError(
                f"{url!r} is neither a remote of this memory nor a folder. Make one with `git init --bare`."
            )
        url = str(path)
    return Remote(git, next((name for name in configured if configured[name] == url), None), url)
