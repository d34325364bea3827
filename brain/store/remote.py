"""Git operations on a remote repository: clone, fetch and push.

Unlike the rest of the store, these use the user's Git configuration and environment, which hold credentials,
proxies and SSH settings. An address is a remote's name, a URL or a path. Never call these functions while
holding the writer's lock.
"""

import contextlib
import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from brain.errors import StoreError, UsageError
from brain.store.git import Git, start_git
from brain.store.history import is_ancestor
from brain.store.transaction import transaction

_SETTINGS = {
    "protocol.ext.allow": "never",
    "gc.auto": "0",
    "maintenance.auto": "false",
    "fetch.fsckObjects": "true",
    # Keep fetched objects in one pack, which is stored atomically.
    "fetch.unpackLimit": "1",
    "fetch.writeCommitGraph": "false",
}
# Git sets these when Brain runs from another repository's hook.
_REPOSITORY_VARIABLES = re.compile(
    r"GIT_(?:DIR|COMMON_DIR|(?:IMPLICIT_)?WORK_TREE|INDEX_FILE|PREFIX|NAMESPACE|QUARANTINE_PATH"
    r"|OBJECT_DIRECTORY|ALTERNATE_OBJECT_DIRECTORIES|GRAFT_FILE|SHALLOW_FILE|TRACE\w*|CURL_VERBOSE)"
)
_NO_PROMPTS = {"GIT_TERMINAL_PROMPT": "0", "GCM_INTERACTIVE": "never", "SSH_ASKPASS_REQUIRE": "never"}
_URL_CREDENTIALS = re.compile(r"(?<=://)\S+@")
_PROGRESS_LINE = re.compile(
    r"(?:remote: )?(?:[A-Z][a-z]+ (?:objects|deltas):|Total \d|Delta compr|Cloning into)"
)
_BRANCH_MOVED = re.compile(
    r"stale info|fetch first|non-fast-forward|failed to update ref|cannot lock|incorrect old"
)
_HEADS = "refs/heads/"
_SILENT_SECONDS = 120.0


@dataclass(frozen=True, slots=True)
class RemoteBranch:
    """A remote branch as last seen. `commit` is None if the branch does not exist yet."""

    branch: str
    commit: str | None


def without_credentials(text: str) -> str:
    """Remove the user and password from each URL in a text. The user name can be a token."""
    return _URL_CREDENTIALS.sub("", text)


def check_address(address: str) -> str:
    if not address.strip() or address.startswith("-") or not address.isprintable():
        raise UsageError(f"{without_credentials(address)!r} is not a remote's name, a URL or a path.")
    return address


def current_branch(git: Git) -> str:
    name = git.attempt("symbolic-ref", "--quiet", "HEAD")
    if not name:
        raise git.not_on_a_branch()
    return name.removeprefix(_HEADS)


def clone(address: str, folder: Path, *, interactive: bool = False) -> None:
    """Clone into a new or empty folder that only its owner can read. Symlinks become plain files."""
    check_address(address)
    folder = folder.absolute()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{folder} is not empty. Name a new or empty folder.")
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o700)
    options = (
        "--no-checkout",
        "--no-local",
        "--template=",
        "--origin=origin",
        "--config=core.symlinks=false",
    )
    _run(None, ["clone", "--progress", *options, "--", address, str(folder)], address, interactive)
    with Git(folder) as git:
        if git.head() is None:
            # The remote's HEAD names a branch that was never pushed.
            if git.attempt("rev-parse", "--quiet", "--verify", "refs/remotes/origin/main") is None:
                raise StoreError(f"{without_credentials(address)} holds no memory: it has no default branch.")
            git.run("symbolic-ref", "HEAD", f"{_HEADS}main")
            git.run("update-ref", "HEAD", "refs/remotes/origin/main")
        # Check out with the isolated Git, so that the tree's attributes cannot run the user's filters.
        with transaction(git):
            git.run("read-tree", "--reset", "-u", "HEAD")


def fetch(
    git: Git, address: str, *, interactive: bool = False, starting: Callable[[], None] = lambda: None
) -> RemoteBranch:
    """Download the commits of the matching remote branch, without changing any ref or file.

    `starting` is called before any object is downloaded.
    """
    branch = _find_branch(git, check_address(address), interactive)
    while branch.commit and not is_ancestor(git, branch.commit, "HEAD"):
        starting()
        options = ("--progress", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--refmap=")
        _run(
            git,
            ["fetch", *options, "--no-prune", "--", address, _HEADS + branch.branch],
            address,
            interactive,
        )
        if git.has(branch.commit):
            break
        previous, branch = branch, _find_branch(git, address, interactive)
        if branch == previous:
            raise StoreError(
                f"{without_credentials(address)} did not send the commit that it lists. Try again."
            )
    return branch


def push(git: Git, address: str, commit: str, seen: RemoteBranch, *, interactive: bool = False) -> bool:
    """Set the remote branch to `commit` if it is still at `seen`. Returns False if it has moved.

    This is a force push, so `commit` must descend from `seen` unless that history is meant to be dropped.
    """
    ref = _HEADS + seen.branch
    options = ("--porcelain", "--progress", "--no-verify", "--no-follow-tags", "--recurse-submodules=no")
    lease = f"--force-with-lease={ref}:{seen.commit or ''}"
    arguments = ["push", *options, lease, "--", check_address(address), f"{commit}:{ref}"]
    try:
        _run(git, arguments, address, interactive)
    except StoreError as error:
        if _BRANCH_MOVED.search(str(error)) and _find_branch(git, address, interactive) != seen:
            return False
        raise
    return True


def _find_branch(git: Git, address: str, interactive: bool) -> RemoteBranch:
    """The remote branch that corresponds to the current local branch."""
    listing = _run(git, ["ls-remote", "--symref", "--", address, "HEAD", f"{_HEADS}*"], address, interactive)
    heads = {name: commit for commit, name in re.findall(rf"(?m)^([0-9a-f]+)\t{_HEADS}(.+)$", listing)}
    default = re.search(rf"(?m)^ref: {_HEADS}(.+)\tHEAD$", listing)
    branch = current_branch(git)
    if branch in ("main", "master") and branch not in heads:
        if not heads:
            branch = _initial_branch(address, git, branch, interactive)
        elif default:
            branch = default[1]
        elif "main" in heads:
            branch = "main"
    return RemoteBranch(branch, heads.get(branch))


def _initial_branch(address: str, git: Git, fallback: str, interactive: bool) -> str:
    """The default branch of an empty remote. Git reveals it only to a clone."""
    url = _run(git, ["ls-remote", "--get-url", "--", address], address, interactive).strip()
    with tempfile.TemporaryDirectory(dir=git.directory) as folder:
        options = ("--bare", "--no-local", "--template=", "--depth=1")
        arguments = ["-c", f"init.defaultBranch={fallback}", "clone", *options, "--", url, folder]
        _run(None, arguments, address, interactive, git.root)
        with Git(git.root, Path(folder)) as empty:
            return current_branch(empty)


def _run(
    git: Git | None, arguments: Sequence[str], address: str, interactive: bool, folder: Path | None = None
) -> str:
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        process = start_git(
            [f"--git-dir={git.directory}"] if git else [],
            _SETTINGS,
            arguments,
            cwd=git.root if git else folder,
            env=_environment(interactive),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=errors,
            # Detach from the terminal, so that SSH cannot prompt.
            start_new_session=not interactive,
        )
        try:
            finished = _wait(process, errors.fileno(), None if interactive else _SILENT_SECONDS)
        finally:
            _stop(process, group=not interactive)
        output.seek(0)
        errors.seek(0)
        printed, error_text = (file.read().decode(errors="replace") for file in (output, errors))
    if not finished:
        raise StoreError(
            f"{without_credentials(address)} did not respond for {_SILENT_SECONDS:.0f} s. Try again later."
        )
    if process.returncode:
        lines = [*error_text.splitlines(), *(line for line in printed.splitlines() if line.startswith("!"))]
        reason = " ".join(
            " ".join(line.split()) for line in lines if line.strip() and not _PROGRESS_LINE.match(line)
        )
        raise StoreError(without_credentials(f"Git could not use {address}: {reason or 'it was stopped'}"))
    return printed


def _environment(interactive: bool) -> dict[str, str]:
    env = {name: value for name, value in os.environ.items() if not _REPOSITORY_VARIABLES.fullmatch(name)}
    if not interactive:
        env.pop("SSH_ASKPASS", None)
        env |= _NO_PROMPTS
    return env | {"LC_ALL": "C"}


def _wait(process: "subprocess.Popen[bytes]", stderr_fd: int, timeout: float | None) -> bool:
    """Wait for Git to exit. Returns False if it writes no progress for `timeout` seconds."""
    size = 0
    while True:
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(timeout)
            return True
        size, before = os.fstat(stderr_fd).st_size, size
        if size == before:
            return False


def _stop(process: "subprocess.Popen[bytes]", *, group: bool) -> None:
    if process.poll() is None:
        # Windows has no process groups to signal. There, SSH exits when its pipe closes.
        if group and hasattr(os, "killpg"):
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)
        process.kill()
        process.wait()
