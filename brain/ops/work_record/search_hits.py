"""Merging the work record into search results: one hit for each session that has what the query names."""

import re
from datetime import UTC, datetime
from itertools import islice
from typing import Protocol

from brain.formats import layout
from brain.formats.scope import project_or_none
from brain.hits import Hit
from brain.ops.work_record.lookup import Match, look_up, prompt_for
from brain.ops.workspace import Workspace
from brain.search.request import Request, moment
from brain.search.terms import project_terms
from brain.store.catalog_reader import RowSource, StaleCatalogError, open_catalog
from brain.text.english import content_roots
from brain.wiki import work

_MAX_HITS_AHEAD = 3
_SECONDARY_DIVISOR = 5
"""If the names only narrow another question, the record gets the last fifth of the hits."""
_VERBS = {"changed": "Changed", "read": "Read", "branch": "On branch", "ticket": "Mentioned"}


class _Files(RowSource, Protocol):
    def read(self, path: str) -> bytes | None: ...


def merge_work_hits(workspace: Workspace, request: Request, ranked: list[Hit]) -> tuple[list[Hit], list[str]]:
    """Return the merged hits, and a notice if the record has nothing on what the query names."""
    try:
        with open_catalog(workspace.root, workspace.audience) as catalog:
            catalog.require_unchanged([layout.DELETIONS])
            return _merge(catalog, request, ranked)
    except StaleCatalogError:
        with workspace.tree() as tree:
            return _merge(tree, request, ranked)


def _merge(files: _Files, request: Request, ranked: list[Hit]) -> tuple[list[Hit], list[str]]:
    now = datetime.now(UTC) if request.now is None else moment(request.now)
    lookup = look_up(files, request.query, now.date())
    ranked = list(filter(lookup.accepts, ranked))
    matches = [match for match in lookup.matches if _passes_filters(match, request)]
    named = {match.id for match in matches}
    if lookup.is_main_subject:
        # A turn of those sessions with all the query's other words may be the answer, so it goes first.
        answering = (
            hit
            for hit in ranked
            if len(lookup.topic) > 1 and hit.session in named and lookup.topic <= content_roots(hit.text)
        )
        ahead = list(islice(answering, min(_MAX_HITS_AHEAD, request.limit // _MAX_HITS_AHEAD)))
    else:
        ahead = ranked[: request.limit - request.limit // _SECONDARY_DIVISOR]
    room = request.limit - len(ahead)
    shown = {hit.session for hit in ahead}
    rest = [hit for hit in ranked if hit not in ahead]
    # Reuse a neighbouring hit's score, so that scores stay in descending order.
    score = next((hit.score for hit in (*ahead[-1:], *rest)), 1.0)
    recorded = [
        _hit(files, match, score)
        for match in islice((match for match in matches if match.id not in shown), room)
    ]
    taken = {(hit.session, None if request.per_session else hit.turn) for hit in recorded}
    rest = [
        hit
        for hit in rest
        if (hit.session, None if request.per_session else hit.turn) not in taken
        or (hit.claim and not request.per_session)
    ]
    return [*ahead, *recorded, *rest][: request.limit], [lookup.notice] if lookup.notice else []


def _passes_filters(match: Match, request: Request) -> bool:
    if request.project is not None and not (
        match.project and project_terms(request.project)[0] in project_terms(match.project)
    ):
        return False
    if request.since is None and request.until is None:
        return True
    return any(
        (request.since is None or time >= moment(request.since))
        and (request.until is None or time < moment(request.until))
        for time in (moment(entry.time) for entry in match.entries if entry.time)
    )


def _hit(files: _Files, match: Match, score: float) -> Hit:
    entry = match.entries[0]
    asked = prompt_for(work.entries(files, match.path), entry)
    parts = (
        f"{_VERBS[entry.kind]} {entry.value}." if entry.kind in _VERBS else None,
        f"Asked: {asked.note}" if asked else None,
    )
    data = files.read(match.path) or b""
    heading = re.search(rb"^## t%d\s*$" % entry.turn, data, re.MULTILINE)
    return Hit(
        path=match.path,
        line=data.count(b"\n", 0, heading.start() if heading else 0) + 1,
        session=match.id,
        turn=entry.turn,
        text=" ".join(filter(None, parts)) or f"Active on {entry.value}.",
        score=score,
        date=entry.time and entry.time[:10],
        project=project_or_none(match.project),
    )
