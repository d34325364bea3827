"""The one way in: lock, a person's edits, bookkeeping, the gate, one commit."""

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

_FOLLOW = WritePolicy("follow", lambda path: True, restoring=True, recording=True)


def normalize_and_check(tree: Tree, mandate: WritePolicy, progress: Progress = silent) -> list[Finding]:
    """Complete a change with its bookkeeping, and put it through the gate."""
    findings = check_paths(tree, mandate)
    for path in {finding.file for finding in findings}:
        tree.write(path, tree.base.read(path))
    normalize(tree, mandate)
    return findings + check(tree, mandate, progress)


class Writer:
    """A locked memory. Make the change in `tree`, then `land` it."""

    def __init__(self, held: Transaction, tree: Tree, progress: Progress) -> None:
        self.tree = tree
        self.held = held
        self._progress = progress

    @contextlib.contextmanager
    def afresh(self) -> Iterator["Writer"]:
        """Another try at the change, under the same lock."""
        with Tree.at_head(self.tree.git, self._progress) as tree:
            yield Writer(self.held, tree, self._progress)

    def land(self, mandate: WritePolicy, message: Message) -> str | None:
        """The new commit, or None if nothing changed. Raises `RefusedError` with nothing written."""
        if findings := normalize_and_check(self.tree, mandate, self._progress):
            raise RefusedError(findings)
        return self.commit(mandate, message)

    def commit(self, mandate: WritePolicy, message: Message, checks: Sequence[str] = CHECKS) -> str | None:
        """For a change that `judge` has just passed."""
        if not self.tree.change:
            return None
        trailers = {
            history.OPERATION: mandate.operation,
            history.CHECKS: ", ".join(checks),
            **message.trailers,
        }
        return self.held.commit(self.tree.commit, self.tree.change, replace(message, trailers=trailers))


@contextlib.contextmanager
def open_writer(git: Git, progress: Progress = silent) -> Iterator[Writer]:
    with transaction(git, progress) as held:
        held.commit_edits(read_policy(git).owner)
        with Tree.at_head(git, progress) as tree:
            # Whatever the gate says of a person's edits is for `lint` to show: it must not stop other writes.
            if hand_edits.propagate(tree) and not normalize_and_check(tree, _FOLLOW):
                Writer(held, tree, progress).commit(
                    _FOLLOW, Message("Follow hand edits and the date through the claims")
                )
        with Tree.at_head(git, progress) as tree:
            yield Writer(held, tree, progress)
    # The writer pays for cataloguing its commit, so that the next reader need not.
    with Tree.at_head(git, progress):
        pass


def read_policy(git: Git) -> Policy:
    """From the disk, so that a format too new for this Brain is refused before anything is committed."""
    return Policy.parse(worktree.read(git.root, layout.POLICY) or b"")
