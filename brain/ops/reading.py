"""Operations that count, list and check what a memory holds."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Annotated

from brain.formats import layout
from brain.formatting import claim_line, conflict_line, session_lines
from brain.ops.definition import PathLike, ToolSpec, operation, optional_path
from brain.ops.pages import naming
from brain.ops.workspace import Workspace
from brain.results import CitationInfo, ClaimInfo, FailedDream, ProjectInfo, Report, SessionRecord, Status
from brain.store import capture_queue, failures, last_dream, worktree
from brain.text.words import counted
from brain.truth.conflicts import find_conflicts
from brain.truth.world import World
from brain.wiki import claims, pages, sessions, set_aside
from brain.wiki.claims import StoredClaim
from brain.wiki.tree import Tree

_STRAYS_SHOWN = 10
_IDS_SHOWN = 30


@operation(
    "reads",
    tool=ToolSpec(
        "Show the memory's status",
        "Whether the memory is up to date: what is waiting, and why a Dream failed or is overdue.",
        paging="lines",
    ),
    examples=["brain status"],
)
def status(workspace: Workspace) -> Status:
    """Count sessions, pages and claims, and say what is waiting or has failed."""
    with workspace.tree() as tree:
        return _status_of(tree)


@status.text
def _status_lines(workspace: Workspace, result: Status) -> Iterator[str]:
    yield result.path
    advice = " for `brain dream`" if result.waiting else ""
    yield f"{counted(result.sessions, 'session')}, {result.waiting:,} waiting{advice}"
    yield ", ".join(
        map(counted, (result.pages, result.notes, result.claims), ("page", "note", "current claim"))
    )
    if failed := result.failed_dream:
        yield f"The last Dream failed ({failed.engine}, {failed.time}): {failed.reason}"
        yield f"  {failed.remedy}"
    if result.overdue:
        yield f"Dream is overdue: {counted(result.overdue, 'session')} arrived over two days ago."
        yield "  Run `brain dream`. `brain dream schedule --install` runs it every night."
    yield from (f"set aside: {entry.session}: {entry.reason}" for entry in result.set_aside)
    if result.set_aside:
        yield "  `brain dream --retry` tries again."
    yield from map(conflict_line, result.conflicts)
    if result.unreviewed:
        yield f"{counted(result.unreviewed, 'paraphrased claim')} not reviewed; see `brain dream review`"
    if result.queued:
        yield f"{counted(result.queued, 'captured conversation')} queued for the next write"
    if result.hook_failures:
        yield f"{counted(result.hook_failures, 'hook failure')}; see `brain hook status`"
    if result.edited:
        yield f"{counted(result.edited, 'file')} edited by hand, to be committed as yours by the next write"
    yield from (
        f"not part of the memory, and not committed: {path}" for path in result.strays[:_STRAYS_SHOWN]
    )
    if result.strays[_STRAYS_SHOWN:]:
        yield f"  and {len(result.strays) - _STRAYS_SHOWN:,} more; `brain status --json` lists them"


def _status_of(tree: Tree) -> Status:
    failed = failed_dream(tree.git.root)
    if failed and tree.filtered_paths():
        # The error's text may quote a session that this audience cannot see.
        failed = replace(failed, reason="The user can run `brain status` to see why.")
    return Status(
        path=str(tree.git.root),
        sessions=sessions.count(tree),
        waiting=len(sessions.waiting(tree)),
        pages=len(pages.in_folder(tree, "knowledge")),
        notes=len(pages.in_folder(tree, "notes")),
        claims=claims.count_current(tree),
        unreviewed=len(claims.unreviewed(tree)),
        set_aside=tuple(entry for entry in set_aside.load(tree.whole) if sessions.by_id(tree, entry.session)),
        conflicts=tuple(find_conflicts(World(tree))),
        edited=len(worktree.paths_to_commit(tree.git)) if tree.change else 0,
        strays=tuple(worktree.stray_files(tree.git)),
        queued=len(capture_queue.list_due(tree.git.root)),
        hook_failures=len(failures.list_recent(tree.git.root)),
        failed_dream=failed,
        overdue=len(set(last_dream.overdue_sessions(tree, tree.git.root))),
    )


def failed_dream(root: Path) -> FailedDream | None:
    """The last Dream on this machine, if it failed."""
    last = last_dream.last_failure(root)
    if last is None:
        return None
    return FailedDream(
        time=time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(last.time)),
        engine=last.engine,
        reason=last.error or "",
        remedy="Run `brain dream` to go on from where it stopped. `brain doctor` checks your settings.",
    )


@operation("reads")
def list_claims(workspace: Workspace, *, all: bool = False, page: str | None = None) -> list[ClaimInfo]:
    """The current claims; with `all`, the closed ones too. A `page` is given by any of its names."""
    with workspace.tree() as tree:
        chosen = claims.list_all(tree)
        if page is not None:
            path = naming.find(tree, page)
            # Put this page first, because a claim is printed with its first file.
            chosen = [
                replace(stored, files=tuple(dict.fromkeys((path, *stored.files))))
                for stored in chosen
                if path in stored.files
            ]
        return [claim_info(tree, stored) for stored in chosen if all or not stored.claim.closed]


@operation(
    "reads",
    name="sessions",
    tool=ToolSpec(
        "List past sessions",
        "Past sessions by day, file, branch or project, the last active first. Open one's id with `read`.",
        paging="lines",
    ),
)
def list_sessions(
    workspace: Workspace,
    *,
    on: Annotated[date | str | None, "A day or month: 2026-06-01, 2026-06 or yesterday."] = None,
    since: Annotated[date | str | None, "Only those active from this time on."] = None,
    file: Annotated[PathLike | None, "A file that they read or changed: its path, or the end of it."] = None,
    branch: Annotated[str | None, "A Git branch."] = None,
    project: Annotated[PathLike | None, "A project's name or folder."] = None,
) -> list[SessionRecord]:
    """The sessions that pass every filter, each with its record of work, the last active first.

    A `file` matches by the end of its path. A `project` is given by its name or its folder.
    """
    from brain.ops.work import listing

    # Naming a project counts as asking to see it.
    with (workspace if project is None else workspace.with_all_projects()).tree() as tree:
        return listing.list_sessions(tree, on, since, optional_path(file), branch, optional_path(project))


@list_sessions.text
def _sessions_lines(workspace: Workspace, records: list[SessionRecord]) -> list[str]:
    return [line for record in records for line in session_lines(record)] or ["No session matches."]


@operation("reads")
def list_projects(workspace: Workspace) -> list[ProjectInfo]:
    """The projects, the last active first."""
    from brain.ops.projects import tracking

    with workspace.tree() as tree:
        return tracking.list_projects(tree)


@operation("reads")
def lint(workspace: Workspace) -> Report:
    """Check every file, including uncommitted edits. Changes nothing."""
    from brain.gate.lint import lint as lint_tree

    workspace.require_whole("lint")
    with workspace.whole_tree() as tree:
        return lint_tree(tree, workspace.progress)


def labelled_claim_lines(workspace: Workspace, groups: Mapping[str, Sequence[str]]) -> Iterator[str]:
    """A line for each claim id in each group, starting with the group's label."""
    with workspace.tree() as tree:
        for label, ids in groups.items():
            for stored in filter(None, (claims.get(tree, claim_id) for claim_id in ids[:_IDS_SHOWN])):
                yield f"{label}: {claim_line(claim_info(tree, stored))}"
            if len(ids) > _IDS_SHOWN:
                yield f"{label}: {len(ids) - _IDS_SHOWN:,} more; `changes` lists them."


def claim_info(tree: Tree, stored: StoredClaim) -> ClaimInfo:
    """A stored claim as the public `ClaimInfo`."""
    claim = stored.claim
    citations = tuple(
        CitationInfo(
            session=_session_id(tree, citation.path),
            turn=citation.turn,
            quote=citation.quote,
            path=citation.path,
        )
        for citation in claim.citations
    )
    return ClaimInfo(
        id=stored.id,
        text=pages.plain_text(tree, claim.text, stored.files[0]),
        status=claim.status,
        files=stored.files,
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
