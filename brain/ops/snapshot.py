"""Opening a memory to read it."""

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
    """The memory with a person's edits, and never half of a write. It does not wait for writers."""
    # Files change only after the branch has moved and while the journal is full: hence this order.
    before = git.head()
    if not has_pending_commit(git):
        with Tree.on_disk(git, progress) as tree:
            if not tree.change or git.head() == before:
                _keep_closed(tree)
                if tree.change:
                    # It loads the gate, which a reader of an unedited memory does without.
                    from brain.write.hand_edits import close_deleted

                    close_deleted(tree)
                yield tree
                return
    # The writer that is at work has committed the person's edits.
    with Tree.at_head(git, progress) as tree:
        yield tree


def _keep_closed(tree: Tree) -> None:
    """A stale editor buffer reopens nothing, even before the next write has mended the file."""
    for path in filter(layout.holds_claims, list(tree.change)):
        old, saved = tree.base.parsed(path), tree.document(path)
        if old is None or saved is None or saved.problems:
            continue
        for was in old.claims():
            if was.closed and (now := saved.claim(was.id or "")) and not now.closed:
                with contextlib.suppress(FormatError):
                    saved.replace(now.closed_as(was))
                    tree.save(saved)
