"""Counting and listing what a memory holds."""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from brain.errors import FormatError
from brain.formats import layout
from brain.ops.pages import naming
from brain.progress import Progress
from brain.results import CitationInfo, ClaimInfo, FailedDream, Status
from brain.store import capture_queue, failures, last_dream
from brain.store.git import Git
from brain.store.transaction import is_landing
from brain.truth.conflicts import conflicts
from brain.truth.world import World
from brain.wiki import claims, pages, rewording, sessions, set_aside
from brain.wiki.claims import Held
from brain.wiki.tree import Tree


@contextlib.contextmanager
def snapshot(git: Git, progress: Progress) -> Iterator[Tree]:
    """The memory with a person's edits, and never half of a write. It does not wait for writers."""
    # Files change only after the branch has moved and while the journal is full: hence this order.
    before = git.head()
    if not is_landing(git):
        with Tree.on_disk(git, progress) as tree:
            if not tree.change or git.head() == before:
                _keep_closed(tree)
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


def status(tree: Tree) -> Status:
    return Status(
        path=str(tree.git.root),
        sessions=sessions.count(tree),
        waiting=len(sessions.waiting(tree)),
        pages=len(pages.in_folder(tree, "knowledge")),
        notes=len(pages.in_folder(tree, "notes")),
        claims=claims.count_current(tree),
        unreviewed=len(claims.unreviewed(tree)),
        set_aside=tuple(set_aside.current(tree)),
        conflicts=tuple(conflicts(World(tree))),
        edited=len(tree.change),
        queued=len(capture_queue.due(tree.git.root)),
        hook_failures=len(failures.listed(tree.git.root)),
        failed_dream=failed_dream(tree.git.root),
        overdue=len(set(last_dream.overdue(tree, tree.git.root))),
    )


def failed_dream(root: Path) -> FailedDream | None:
    last = last_dream.failure(root)
    if last is None:
        return None
    return FailedDream(
        time=time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(last.time)),
        engine=last.engine,
        reason=last.error or "",
        remedy="Run `brain dream` to go on from where it stopped. `brain doctor` checks your settings.",
    )


def list_claims(tree: Tree, *, include_closed: bool, page: str | None = None) -> list[ClaimInfo]:
    chosen = claims.every(tree)
    if page is not None:
        path = naming.find(tree, page)
        # A claim is shown with its first file.
        chosen = [
            replace(held, files=tuple(dict.fromkeys((path, *held.files))))
            for held in chosen
            if path in held.files
        ]
    return [describe(tree, held) for held in chosen if include_closed or not held.claim.closed]


def describe(tree: Tree, held: Held) -> ClaimInfo:
    claim = held.claim
    citations = tuple(
        CitationInfo(session=_session_id(tree, each.path), turn=each.turn, quote=each.quote, path=each.path)
        for each in claim.citations
    )
    return ClaimInfo(
        id=held.id,
        text=pages.plain(tree, claim.text, held.files[0]),
        status=claim.status,
        files=held.files,
        facts=claim.facts,
        citations=citations,
        kind=claim.kind,
        project=claim.project,
        since=claim.since,
        until=claim.until,
        when=claim.when,
        by=claim.by,
        by_hand=rewording.is_by_hand(tree, claim),
    )


def _session_id(tree: Tree, transcript: str) -> str:
    info = sessions.at(tree, transcript) if layout.is_transcript(transcript) else None
    return info.id if info else transcript
