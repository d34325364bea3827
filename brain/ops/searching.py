"""A search that a person typed: its project may be a folder, and its hits come with remarks."""

from brain.hits import Hit
from brain.search.request import Request
from brain.search.searcher import Searcher


def search(searcher: Searcher, request: Request) -> tuple[list[Hit], list[str]]:
    hits = searcher.search(request)
    given = request.project
    if not hits and given and given.strip() and not searcher.has_project(given):
        # Slow to load, and a project's own name does not need it.
        from brain.ops.importing.selecting import project_name

        request = request._replace(project=project_name(given))
        hits = searcher.search(request)
    return hits, searcher.remarks_on(request, hits)
