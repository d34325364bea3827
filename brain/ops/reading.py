"""Operations that list and check what a memory holds."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date
from typing import Annotated

from brain.formats import layout
from brain.formatting import claim_line, session_lines
from brain.ops.definition import PathLike, ToolSpec, operation, optional_path
from brain.ops.pages import naming
from brain.ops.workspace import Workspace
from brain.results import CitationInfo, ClaimInfo, ProjectInfo, Report, SessionRecord
from brain.wiki import claims, pages, sessions
from brain.wiki.claims import StoredClaim
from brain.wiki.tree import Tree

_IDS_SHOWN = 30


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
