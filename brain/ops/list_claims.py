"""The `claims` operation, and the conversion of stored claims to the result types that operations return."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from brain.formats import layout
from brain.formatting import claim_line
from brain.ops.definition import operation
from brain.ops.pages import naming
from brain.ops.workspace import Workspace
from brain.results import CitationInfo, ClaimInfo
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


def labelled_claim_lines(workspace: Workspace, groups: Mapping[str, Sequence[str]]) -> Iterator[str]:
    """A line for each claim id in each group, starting with the group's label."""
    with workspace.tree() as tree:
        for label, ids in groups.items():
            for stored in filter(None, (claims.get(tree, claim_id) for claim_id in ids[:_IDS_SHOWN])):
                yield f"{label}: {claim_line(claim_info(tree, stored))}"
            if len(ids) > _IDS_SHOWN:
                yield f"{label}: {len(ids) - _IDS_SHOWN:,} more; `brain changes` lists them."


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
        pinned=claim.pinned,
        outdated=claim.outdated,
    )


def _session_id(tree: Tree, transcript: str) -> str:
    info = sessions.by_path(tree, transcript) if layout.is_transcript(transcript) else None
    return info.id if info else transcript
