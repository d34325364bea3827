"""Counting and listing what a memory holds."""

import time
from dataclasses import replace
from pathlib import Path

from brain.formats import layout
from brain.ops.pages import naming
from brain.results import CitationInfo, ClaimInfo, FailedDream, Status
from brain.store import capture_queue, failures, last_dream, worktree
from brain.truth.conflicts import find_conflicts
from brain.truth.world import World
from brain.wiki import claims, pages, sessions, set_aside
from brain.wiki.claims import StoredClaim
from brain.wiki.tree import Tree


def status(tree: Tree) -> Status:
    failed = failed_dream(tree.git.root)
    if failed and tree.abridged():
        # An error can quote a session.
        failed = replace(failed, reason="The user can run `brain status` to see why.")
    return Status(
        path=str(tree.git.root),
        sessions=sessions.count(tree),
        waiting=len(sessions.waiting(tree)),
        pages=len(pages.in_folder(tree, "knowledge")),
        notes=len(pages.in_folder(tree, "notes")),
        claims=claims.count_current(tree),
        unreviewed=len(claims.unreviewed(tree)),
        set_aside=tuple(each for each in set_aside.load(tree.whole) if sessions.by_id(tree, each.session)),
        conflicts=tuple(find_conflicts(World(tree))),
        edited=len(worktree.paths_to_commit(tree.git)) if tree.change else 0,
        strays=tuple(worktree.stray_files(tree.git)),
        queued=len(capture_queue.list_due(tree.git.root)),
        hook_failures=len(failures.list_recent(tree.git.root)),
        failed_dream=failed,
        overdue=len(set(last_dream.overdue_sessions(tree, tree.git.root))),
    )


def failed_dream(root: Path) -> FailedDream | None:
    last = last_dream.last_failure(root)
    if last is None:
        return None
    return FailedDream(
        time=time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(last.time)),
        engine=last.engine,
        reason=last.error or "",
        remedy="Run `brain dream` to go on from where it stopped. `brain doctor` checks your settings.",
    )


def list_claims(tree: Tree, *, include_closed: bool, page: str | None = None) -> list[ClaimInfo]:
    chosen = claims.list_all(tree)
    if page is not None:
        path = naming.find(tree, page)
        # A claim is shown with its first file.
        chosen = [
            replace(held, files=tuple(dict.fromkeys((path, *held.files))))
            for held in chosen
            if path in held.files
        ]
    return [describe(tree, held) for held in chosen if include_closed or not held.claim.closed]


def describe(tree: Tree, held: StoredClaim) -> ClaimInfo:
    claim = held.claim
    citations = tuple(
        CitationInfo(session=_session_id(tree, each.path), turn=each.turn, quote=each.quote, path=each.path)
        for each in claim.citations
    )
    return ClaimInfo(
        id=held.id,
        text=pages.plain_text(tree, claim.text, held.files[0]),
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
        by_hand=claims.is_by_hand(tree, claim),
    )


def _session_id(tree: Tree, transcript: str) -> str:
    info = sessions.by_path(tree, transcript) if layout.is_transcript(transcript) else None
    return info.id if info else transcript
