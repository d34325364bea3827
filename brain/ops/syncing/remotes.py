"""Which remote a sync means, and what this clone knows of it."""

from dataclasses import dataclass
from pathlib import Path

from brain.disk import absolute, write_atomically
from brain.errors import NotFoundError, UsageError
from brain.formats import layout
from brain.store import remote
from brain.store.git import Git

_DEFAULT = "origin"
_SHARED = "brain-shared-"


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
        return (
            self.git.directory
            / f"{_SHARED}{layout.short_hash(f'{remote.without_credentials(self.url)} {branch}', 12)}"
        )

    def note_shared(self, branch: str, commit: str) -> None:
        """In a file, since a ref would keep a purged history alive."""
        file = self._file(branch)
        file.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(file, commit.encode(), sync=False)

    def keep(self, branch: str, commit: str) -> None:
        """Once a sync has worked, so that a mistyped address is never remembered."""
        name = self.name
        if name is None and not _known(self.git):
            name = _DEFAULT
            self.git.run("remote", "add", "--", name, self.url)
        if name:
            self.git.attempt("update-ref", f"refs/remotes/{name}/{branch}", commit)


def published(git: Git) -> set[str]:
    """Every commit that some remote is known to have had."""
    notes = (file.read_text(encoding="ascii", errors="replace") for file in git.directory.glob(f"{_SHARED}*"))
    tips = "".join(f"{commit}\n" for commit in notes if commit.isalnum() and git.has(commit))
    return set(git.text("rev-list", "--remotes", "--stdin", feed=tips.encode()).split())


def _known(git: Git) -> dict[str, str]:
    names = git.text("remote").splitlines()
    return {name: url for name in names if (url := git.attempt("config", "--get", f"remote.{name}.url"))}


def find(git: Git, given: str | None) -> Remote:
    known = _known(git)
    if given is None:
        followed = git.attempt("config", "--get", f"branch.{remote.current_branch(git)}.remote")
        choices = (followed, _DEFAULT, *(known if len(known) == 1 else ()))
        given = next((name for name in choices if name in known), None)
        if given is None and known:
            raise UsageError(f"Name the remote to sync with: {' or '.join(known)}.")
        if given is None:
            raise NotFoundError(
                "This memory has no remote yet. Name an empty Git repository: `brain sync URL`."
            )
    if given in known:
        return Remote(git, remote.check_address(given), known[given])
    url = remote.check_address(given)
    # As in Git, a colon before any slash makes it a URL.
    if ":" not in url.partition("/")[0] or Path(url).drive:
        path = absolute(url)
        if not path.exists():
            raise NotFoundError(
                f"{url!r} is neither a remote of this memory nor a folder. Make one with `git init --bare`."
            )
        url = str(path)
    return Remote(git, next((name for name in known if known[name] == url), None), url)
