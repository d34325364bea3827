"""A search as a caller gives it: its project may be a folder, and the record of work may answer it."""

import re

from brain.hits import Hit
from brain.ops.workspace import Workspace
from brain.search.request import Request
from brain.search.terms import may_have_dates
from brain.text.english import content_roots
from brain.text.words import words

_HITS_COMPARED = 3
_MAY_NAME_WORK = re.compile(r"\w[./\\_-]\w|[.#`\"“]\w|\wfile\b|[A-Z]{4}|(?i:branch)")


def search(handles: Workspace, request: Request) -> tuple[list[Hit], list[str]]:
    """The hits, and what the caller must be told with them."""
    request = resolved(handles, request)
    if handles.audience and request.project is not None:
        # To name a project is to ask for it.
        handles = handles.seen_by(handles.audience._replace(all_projects=True))
    hits = handles.searcher.search(request, handles.visibility())
    wanted = request.uses("record") and request.area in (None, "sessions") and request.speaker is None
    if wanted and may_name_work(request.query):
        from brain.ops.work.search_hits import merge_work_hits

        return merge_work_hits(handles, request, hits)
    return hits, []


def matches_elsewhere(handles: Workspace, query: str) -> bool:
    """Whether only an audience that asked for all projects would find most of the query's words together."""
    if handles.audience is None or handles.audience.all_projects:
        return False
    request, terms = Request(query, _HITS_COMPARED, mode="lexical"), content_roots(query)

    def finds(asker: Workspace) -> bool:
        hits = handles.searcher.search(request, asker.visibility())
        return any(2 * len(terms & content_roots(hit.text)) > len(terms) for hit in hits)

    return not finds(handles) and finds(handles.seen_by(handles.audience._replace(all_projects=True)))


def resolved(handles: Workspace, request: Request) -> Request:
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
