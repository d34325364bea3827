"""A search as a caller gives it: its project may be a folder, and the record of work may answer it."""

import re

from brain.hits import Hit
from brain.ops.handles import Handles
from brain.search.cues import may_have_dates
from brain.search.request import Request
from brain.text.words import words

_MAY_NAME_WORK = re.compile(r"\w[./\\_-]\w|[.#`\"“]\w|\wfile\b|[A-Z]{4}|(?i:branch)")


def search(handles: Handles, request: Request) -> tuple[list[Hit], list[str]]:
    """The hits, and what the caller must be told with them."""
    request = resolved(handles, request)
    if handles.audience and request.project is not None:
        # To name a project is to ask for it.
        handles = handles.seen_by(handles.audience._replace(all_projects=True))
    hits = handles.searcher.search(request, handles.visibility())
    wanted = request.uses("record") and request.area in (None, "sessions") and request.speaker is None
    if wanted and may_name_work(request.query):
        from brain.ops.work.hits import with_record

        return with_record(handles, request, hits)
    return hits, []


def matches_elsewhere(handles: Handles, query: str) -> bool:
    """Whether the best match by words is one that the audience would be given only if it asked for all."""
    if handles.audience is None or handles.audience.all_projects:
        return False
    request, wider = Request(query, 1, mode="lexical"), handles.audience._replace(all_projects=True)
    own, best = (
        [(hit.path, hit.line) for hit in handles.searcher.search(request, asker.visibility())]
        for asker in (handles, handles.seen_by(wider))
    )
    return own != best


def resolved(handles: Handles, request: Request) -> Request:
    """With its project named as sessions have it."""
    given = request.project
    if not (given and given.strip()) or handles.searcher.has_project(given):
        return request
    # Slow to load, and a project's own name does not need it.
    from brain.ops.projects import naming
    from brain.ops.projects.identity import Projects

    with handles.tree() as tree:
        known = Projects.read(tree.git.root, tree)
    meant = naming.candidates(known, given)
    return request._replace(project=meant[0] if len(meant) == 1 else naming.project_name(given))


def may_name_work(query: str) -> bool:
    """A cheap test, so that most searches never open the catalog."""
    return bool(_MAY_NAME_WORK.search(query)) or may_have_dates(words(query))
