"""The `sync` operation: fetches, merges and pushes, and retries if the remote moved meanwhile.

The writer's lock is held only for the merge. No commit with forgotten text is sent.
"""

import contextlib
import random
import secrets
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout

from brain.disk import absolute, write_atomically
from brain.errors import BrainError, Finding, NotFoundError, StoreError, UsageError
from brain.formats import deletions, layout
from brain.formats.deletions import Deletion
from brain.formats.times import today
from brain.ops.create import restrict_to_owner
from brain.ops.definition import operation
from brain.ops.erasure import cleanup, purging, rewriting, sweeping
from brain.ops.erasure.scrubbed_history import ScrubbedHistory, tombstones_at
from brain.ops.importing import captures
from brain.ops.projects.merging import track_checkouts
from brain.ops.sync import landing, lineage, project_collisions, validation
from brain.ops.workspace import Workspace
from brain.progress import Progress
from brain.results import Synced
from brain.store import history, remote
from brain.store.catalog import is_text_path
from brain.store.git import Git
from brain.store.history import Message
from brain.store.remote import RemoteBranch
from brain.truth.conflicts import find_conflicts
from brain.truth.world import World
from brain.wiki.tree import Tree
from brain.write.writer import Writer, open_writer

_TRIES = 10
_WAIT_SECONDS = 600


_DEFAULT_REMOTE = "origin"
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
            name = _DEFAULT_REMOTE
            self.git.run("remote", "add", "--", name, self.url)
        if name:
            self.git.attempt("update-ref", f"refs/remotes/{name}/{branch}", commit)


@dataclass(slots=True)
class _Outcome:
    before: str | None = None
    replaced: set[str] = field(default_factory=set)
    warnings: list[Finding] = field(default_factory=list)


@operation("destroys")
def sync(workspace: Workspace, remote: str | None = None) -> Synced:
    """Merge with a Git remote by claim, and push. It never asks for credentials."""
    workspace.require_whole("sync")
    if remote is not None:
        workspace.require_owner_if_private("sync REMOTE")
    with workspace.git() as git:
        result = _sync(git, workspace.progress, remote, workspace.attended)
        track_checkouts(git, workspace.progress)
        return result


def _sync(git: Git, progress: Progress, address: str | None, interactive: bool) -> Synced:
    """`address` is a remote's name, a URL or a path. Git may ask for credentials only if `interactive`."""
    target = _find_remote(git, address)
    # `git clone` leaves the folder open to other users.
    with contextlib.suppress(PermissionError):
        restrict_to_owner(git.root)
    captures.drain(git, progress)
    with _sync_lock(git):
        landing.finish_cleanup(git, progress)
        outcome = _Outcome()
        for attempt in range(_TRIES):
            time.sleep(random.uniform(0, 0.1 * attempt))
            tip, commit = _receive(target, outcome, progress, interactive)
            progress("Sending", 0, None)
            if commit and (commit == tip.commit or _send(target, commit, tip, interactive)):
                break
        else:
            raise StoreError(f"{target} changed during each of {_TRIES} tries. Nothing is lost; sync again.")
        target.record_shared(tip.branch, commit)
        target.save(tip.branch, commit)
    with Tree.at_head(git, progress) as tree:
        return Synced(
            remote=str(target),
            branch=tip.branch,
            before=None if "local" in outcome.replaced else outcome.before,
            commit=commit,
            received=outcome.before is not None,
            sent=commit != tip.commit,
            replaced=tuple(sorted(outcome.replaced)),
            conflicts=tuple(find_conflicts(World(tree))),
            warnings=tuple(dict.fromkeys(outcome.warnings)),
        )


@contextlib.contextmanager
def _sync_lock(git: Git) -> Iterator[None]:
    lock = FileLock(git.directory / "brain-sync")
    try:
        acquired = lock.acquire(timeout=_WAIT_SECONDS)
    except Timeout:
        raise StoreError(f"Another sync of {git.root} is still running. Try again later.") from None
    with acquired:
        yield


def _send(target: Remote, commit: str, tip: RemoteBranch, interactive: bool) -> bool:
    git = target.git
    known = tip.commit if tip.commit and history.is_ancestor(git, tip.commit, commit) else None
    validation.require_safe_paths(git, known, commit, "here")
    return remote.push(git, target.address, commit, tip, interactive=interactive)


def _receive(
    target: Remote, outcome: _Outcome, progress: Progress, interactive: bool
) -> tuple[RemoteBranch, str | None]:
    """The remote's branch, and a local commit that contains all of it. The commit is None to retry."""
    git = target.git

    def before_fetch() -> None:
        # Until the remote is known to have every purge, what it sends may contain forgotten text.
        if lineage.purge_ids(git, git.head()):
            landing.mark_stale_objects(git)

    progress("Fetching", 0, None)
    tip = remote.fetch(git, target.address, interactive=interactive, starting=before_fetch)
    try:
        return tip, _merge_fetched(target, tip, outcome, progress)
    finally:
        landing.finish_cleanup(git, progress)


def _merge_fetched(target: Remote, tip: RemoteBranch, outcome: _Outcome, progress: Progress) -> str | None:
    git, theirs = target.git, tip.commit
    with open_writer(git, progress) as writer:
        ours = writer.tree.commit
        if landing.is_purge_pending(git):
            return None
        if theirs is None or history.is_ancestor(git, theirs, ours):
            landing.unmark_stale_objects(git)
            return _commit_to_send(writer, theirs, outcome, progress)
        if not git.has(theirs):
            # A local purge has just dropped what was fetched.
            return None
        validation.require_memory(git, theirs, str(target))
        related = lineage.find_lineage(git, ours, theirs, str(target))
        if related.theirs_stale:
            landing.mark_stale_objects(git)
        else:
            landing.unmark_stale_objects(git)
        # A base that is only in their history has not been checked here.
        checked = related.base if related.base and history.is_ancestor(git, related.base, ours) else ours
        validation.require_safe_paths(git, checked, theirs, f"from {target} with Git")
        if project_collisions.rename_ours(writer, related.base, theirs):
            return None
        incoming = project_collisions.rename_theirs(writer, related.base, theirs)
        outcome.warnings += landing.land(writer, incoming, related, progress)
        target.record_shared(tip.branch, theirs)
        commit = git.head()
        outcome.before = outcome.before or (ours if commit != ours else None)
        stale = {"local": related.ours_stale, "remote": related.theirs_stale}
        outcome.replaced.update(side for side in stale if stale[side])
        return None if landing.is_purge_pending(git) else _commit_to_send(writer, theirs, outcome, progress)


def _commit_to_send(writer: Writer, theirs: str | None, outcome: _Outcome, progress: Progress) -> str | None:
    git, new = writer.tree.git, _scrub_unsent(writer, theirs, progress)
    outcome.before = outcome.before and new.get(outcome.before, outcome.before)
    if landing.is_purge_pending(git):
        outcome.replaced.add("local")
        return None
    return git.head()


# Keeping forgotten text out of what is sent


def _scrub_unsent(writer: Writer, theirs: str | None, progress: Progress) -> dict[str, str]:
    """Rewrite the commits that are about to be sent, and return their new ids. The push needs no force.

    Commits that another remote already has cannot be rewritten like this, since a later merge would bring
    them back. They get a full purge instead.
    """
    git = writer.tree.git
    head = git.text("rev-parse", "HEAD")
    tombstones = tombstones_at(git, head)
    if head == theirs or not tombstones:
        return {}
    _require_no_forgotten_text(git, theirs, head)
    sent = [theirs] if theirs and history.is_ancestor(git, theirs, head) else []
    new = rewriting.rewrite(git, tombstones, [head], progress, sent)
    if not new:
        return {}
    if not _published_commits(git).isdisjoint(new):
        _schedule_purge(writer)
        return {}
    git.run("update-ref", "HEAD", new[head], head)
    purging.update_source_commits(git, new)
    return new


def _require_no_forgotten_text(git: Git, theirs: str | None, head: str) -> None:
    """Hand edits pass no gate, and a sync service or an editor can restore an old file as one."""
    scrubbed = ScrubbedHistory(git)
    for delta in history.deltas(git, theirs, head):
        if delta.new and delta.regular and is_text_path(delta.path):
            path = scrubbed.tombstones.scrub_path(delta.path)
            if path != delta.path or scrubbed.file(head, path, delta.new) != git.blob(delta.new):
                raise BrainError(
                    f"An edit has brought forgotten text back into {path}, so nothing was sent. Take it out, "
                    f"or run `brain forget --purge`. To allow it, delete its entries from {layout.DELETIONS}."
                )


def _schedule_purge(stale: Writer) -> None:
    purging.require_possible(stale.tree.git)
    with stale.retry() as writer:
        tree, entry = writer.tree, Deletion(today(), "forgotten", purged=secrets.token_hex(8))
        tree.write(layout.DELETIONS, deletions.amend(tree.read(layout.DELETIONS), add=[entry]))
        cleanup.mark_pending(tree.git, entry.purged)
        writer.land(sweeping.FORGET_POLICY, Message("Purge what was forgotten"))


# Choosing the remote, and recording which commits it has


def _published_commits(git: Git) -> set[str]:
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


def _find_remote(git: Git, address: str | None) -> Remote:
    configured = _configured_remotes(git)
    if address is None:
        followed = git.attempt("config", "--get", f"branch.{remote.current_branch(git)}.remote")
        choices = (followed, _DEFAULT_REMOTE, *(configured if len(configured) == 1 else ()))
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
