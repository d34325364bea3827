"""Opens a consistent, read-only view of a memory's files."""

import contextlib
from collections.abc import Iterator

from brain.errors import FormatError
from brain.formats import layout
from brain.progress import Progress
from brain.store.git import Git
from brain.store.transaction import has_pending_commit
from brain.wiki.tree import Tree


@contextlib.contextmanager
def snapshot(git: Git, progress: Progress) -> Iterator[Tree]:
    """The files with a person's uncommitted edits, never with half of a write. Does not wait for writers."""
    # The order of these checks matters: a write moves the branch, updates the files, then clears the journal.
    before = git.head()
    if not has_pending_commit(git):
        with Tree.on_disk(git, progress) as tree:
            if not tree.change or git.head() == before:
                _keep_closed(tree)
                if tree.change:
                    # Imported here because it loads the gate, which an unedited memory does not need.
                    from brain.write.hand_edits import close_deleted

                    close_deleted(tree)
                yield tree
                return
    # A write is in progress, and it has already committed the person's edits.
    with Tree.at_head(git, progress) as tree:
        yield tree


def _keep_closed(tree: Tree) -> None:
    """Keep a claim closed if an editor saved an outdated copy of it, until the next write fixes the file."""
    for path in filter(layout.holds_claims, list(tree.change)):
        old, saved = tree.base.parsed(path), tree.document(path)
        if old is None or saved is None or saved.problems:
            continue
        for committed in old.claims():
            if committed.closed and (edited := saved.claim(committed.id or "")) and not edited.closed:
                with contextlib.suppress(FormatError):
                    saved.replace(edited.closed_as(committed))
                    tree.save(saved)
