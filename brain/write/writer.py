"""The write path: take the lock, commit hand edits, normalize, run the gate, and make one commit."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

from brain.errors import Finding, RefusedError
from brain.formats import layout
from brain.formats.policy import Policy
from brain.gate.check import CHECKS, check, check_paths
from brain.gate.edits import WritePolicy
from brain.progress import Progress, silent
from brain.store import history, worktree
from brain.store.git import Git
from brain.store.history import Message
from brain.store.transaction import Transaction, transaction
from brain.wiki.tree import Tree
from brain.write import hand_edits
from brain.write.normalize import normalize

_PROPAGATE_EDITS = WritePolicy("follow", lambda path: True, restoring=True, recording=True)


def normalize_and_check(tree: Tree, write_policy: WritePolicy, progress: Progress = silent) -> list[Finding]:
    """Normalize the tree's change and return the gate's findings. Files at refused paths are reverted."""
    findings = check_paths(tree, write_policy)
    for path in {finding.file for finding in findings}:
        tree.write(path, tree.base.read(path))
    normalize(tree, write_policy)
    return findings + check(tree, write_policy, progress)


class Writer:
    """A memory with its write lock held. Make the change in `tree`, then call `land`."""

    def __init__(self, transaction: Transaction, tree: Tree, progress: Progress) -> None:
        self.tree = tree
        self.transaction = transaction
        self._progress = progress

    @contextlib.contextmanager
    def retry(self) -> Iterator["Writer"]:
        """Yield a writer with a clean tree under the same lock, to try the change again."""
        with Tree.at_head(self.tree.git, self._progress) as tree:
            yield Writer(self.transaction, tree, self._progress)

    def land(self, write_policy: WritePolicy, message: Message) -> str | None:
        """Check and commit the change. Return the commit id, or None if nothing changed.

        Raises `RefusedError`, with nothing written, if the gate has findings.
        """
        if findings := normalize_and_check(self.tree, write_policy, self._progress):
            raise RefusedError(findings)
        return self.commit(write_policy, message)

    def commit(
        self, write_policy: WritePolicy, message: Message, checks: Sequence[str] = CHECKS
    ) -> str | None:
        """Commit a change that has just passed `normalize_and_check`."""
        if not self.tree.change:
            return None
        trailers = {
            history.OPERATION: write_policy.operation,
            history.CHECKS: ", ".join(checks),
            **message.trailers,
        }
        return self.transaction.commit(
            self.tree.commit, self.tree.change, replace(message, trailers=trailers)
        )


@contextlib.contextmanager
def open_writer(git: Git, progress: Progress = silent) -> Iterator[Writer]:
    """Lock the memory, commit and propagate any hand edits, and yield a `Writer`."""
    with transaction(git, progress) as locked:
        locked.commit_edits(read_policy(git).owner)
        with Tree.at_head(git, progress) as tree:
            writer = Writer(locked, tree, progress)
            needs_update = hand_edits.propagate(tree)
            if not needs_update:
                yield writer
                tree.hand_over()
            # Findings about hand edits must not block other writes. `lint` reports them instead.
            elif not normalize_and_check(tree, _PROPAGATE_EDITS):
                writer.commit(_PROPAGATE_EDITS, Message("Follow hand edits and the date through the claims"))
        if needs_update:
            with writer.retry() as fresh:
                yield fresh
    # Update the catalog now, so that the next reader does not have to.
    with Tree.at_head(git, progress):
        pass


def read_policy(git: Git) -> Policy:
    """Read the policy from the working tree, so that a too-new format is refused before any commit."""
    return Policy.parse(worktree.read(git.root, layout.POLICY) or b"")
