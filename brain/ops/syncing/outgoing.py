"""Keeping what is forgotten out of the commits that a remote does not have yet."""

import secrets

from brain.errors import BrainError
from brain.formats import deletions, layout
from brain.formats.deletions import Deletion
from brain.formats.times import today
from brain.formats.tombstones import TombstoneFilter
from brain.ops.forgetting import enforcing, finishing, purging, rewriting
from brain.ops.forgetting.history_views import ScrubbedHistory
from brain.ops.syncing import remotes
from brain.ops.syncing.lineage import log_at
from brain.progress import Progress
from brain.store import history
from brain.store.catalog import is_text_path
from brain.store.git import Git
from brain.store.history import Message
from brain.write.writer import Writer


def scrub(writer: Writer, theirs: str | None, progress: Progress) -> dict[str, str]:
    """Rewrite the commits that are about to be sent, and give their new ids. The push needs no force.

    Commits that were published elsewhere cannot be replaced so quietly, since a later merge would bring them
    back. For those a purge is owed instead.
    """
    git = writer.tree.git
    head = git.text("rev-parse", "HEAD")
    barrier = TombstoneFilter(log_at(git, head))
    if head == theirs or not barrier:
        return {}
    _require_clean(git, theirs, head)
    sent = [theirs] if theirs and history.is_ancestor(git, theirs, head) else []
    new = rewriting.rewrite(git, barrier, [head], progress, sent)
    if not new:
        return {}
    if not remotes.published(git).isdisjoint(new):
        _owe_purge(writer)
        return {}
    git.run("update-ref", "HEAD", new[head], head)
    purging.follow(git, new)
    return new


def _require_clean(git: Git, theirs: str | None, head: str) -> None:
    """A person's edits pass no gate, and a sync service or an editor can bring an old file back as one."""
    past = ScrubbedHistory(git)
    for delta in history.deltas(git, theirs, head):
        if delta.new and delta.regular and is_text_path(delta.path):
            path = past.barrier.path(delta.path)
            if path != delta.path or past.file(head, path, delta.new) != git.blob(delta.new):
                raise BrainError(
                    f"An edit has brought forgotten text back into {path}, so nothing was sent. Take it out, "
                    f"or run `brain forget --purge`. To allow it, delete its entries from {layout.DELETIONS}."
                )


def _owe_purge(stale: Writer) -> None:
    purging.require_possible(stale.tree.git)
    with stale.afresh() as writer:
        tree, entry = writer.tree, Deletion(today(), "forgotten", purged=secrets.token_hex(8))
        tree.write(layout.DELETIONS, deletions.amend(tree.read(layout.DELETIONS), add=[entry]))
        finishing.owe(tree.git, entry.purged)
        writer.land(enforcing.MANDATE, Message("Purge what was forgotten"))
