"""The `search` operation. It resolves a project's folder to its name, and adds hits from the work record."""

import re
from collections.abc import Sequence
from datetime import date
from typing import Annotated

from brain.hits import Hit
from brain.ops.definition import (
    Limits,
    OneOf,
    PathLike,
    ToolSpec,
    as_strings,
    checked_limit,
    operation,
    optional_path,
)
from brain.ops.workspace import Workspace
from brain.search.request import AREAS, Request
from brain.search.terms import may_have_dates
from brain.store import ledger
from brain.text.english import content_roots
from brain.text.words import words

_HITS_COMPARED = 3
_MAY_NAME_WORK = re.compile(r"\w[./\\_-]\w|[.#`\"“]\w|\wfile\b|[A-Z]{4}|(?i:branch)")


@operation(
    "reads",
    tool=ToolSpec(
        "Search the memory",
        "The most relevant claims and conversation turns, best first, with each claim's id.",
        shows=("query", "area", "since", "until", "limit"),
        paging="results",
        query="query",
    ),
    route_shows=("query", "limit", "area", "mode", "per_session", "since", "until", "project"),
)
def search(
    workspace: Workspace,
    query: Annotated[str, "A question or some keywords."],
    *,
    limit: Annotated[int, "How many hits.", Limits(tool=(1, 30), http=(1, 200))] = 10,
    area: Annotated[
        str | None,
        "knowledge is the wiki's pages, and sessions the conversations themselves. Default: all.",
        OneOf(AREAS),
    ] = None,
    mode: str = "auto",
    per_session: bool = False,
    now: date | str | None = None,
    since: Annotated[date | str | None, "Only from this time on: 2026, 2026-06 or 2026-06-01."] = None,
    until: Annotated[date | str | None, "Only before this time."] = None,
    project: PathLike | None = None,
    speaker: str | None = None,
    without: Sequence[str] = (),
) -> list[Hit]:
    """The best turns and claims. `area` is `knowledge`, `notes`, `summaries` or `sessions` (turns).

    `mode` is `auto`, `lexical` or `hybrid`; without embeddings, each searches by keywords. "Last week" is
    counted from `now`. `since` and `until` are half-open. `without` names ranking signals to switch off.
    """
    request = Request(
        query,
        checked_limit(limit),
        area,
        mode,
        per_session,
        now,
        since,
        until,
        optional_path(project),
        speaker,
        as_strings(without),
    )
    hits, notices = find_hits(workspace, request)
    if workspace.agent and any(hit.status == "guessed" for hit in hits):
        from brain.store.guess_filter import search_without_guesses

        hits = search_without_guesses(
            lambda limit: find_hits(workspace, request._replace(limit=limit))[0], limit
        )
    for notice in notices:
        workspace.warn(notice)
    ledger.record_opened(workspace.root, [*words(query), *(hit.claim or "" for hit in hits[:_HITS_COMPARED])])
    return hits


@search.text
def _hit_lines(workspace: Workspace, hits: list[Hit]) -> list[str]:
    from brain.ops.paging import hit_line

    if not hits:
        return ["Nothing found. Try other words, or `grep` for part of a name."]
    with workspace.tree() as tree:
        return [hit_line(tree, hit) for hit in hits]


def find_hits(workspace: Workspace, request: Request) -> tuple[list[Hit], list[str]]:
    """The hits, and notices that the caller must show with them."""
    request = resolve_project(workspace, request)
    if request.project is not None:
        # Naming a project counts as asking to see it.
        workspace = workspace.with_all_projects()
    hits = workspace.searcher.search(request, workspace.visibility())
    uses_record = request.uses("record") and request.area in (None, "sessions") and request.speaker is None
    if uses_record and may_name_work(request.query):
        from brain.ops.work_record.search_hits import merge_work_hits

        return merge_work_hits(workspace, request, hits)
    return hits, []


def matches_elsewhere(workspace: Workspace, query: str) -> bool:
    """Whether most of the query's words occur together only outside the audience's project."""
    if workspace.audience is None or workspace.audience.all_projects:
        return False
    request, terms = Request(query, _HITS_COMPARED, mode="lexical"), content_roots(query)

    def has_match(scope: Workspace) -> bool:
        hits = scope.searcher.search(request, scope.visibility())
        return any(2 * len(terms & content_roots(hit.text)) > len(terms) for hit in hits)

    return not has_match(workspace) and has_match(workspace.with_all_projects())


def resolve_project(workspace: Workspace, request: Request) -> Request:
    """The request, with its project under the name that sessions are stored with."""
    project = request.project
    if not (project and project.strip()) or workspace.searcher.has_project(project):
        return request
    # These are slow to import, and a project's stored name does not need them.
    from brain.ops.projects import naming
    from brain.ops.projects.identity import Projects

    with workspace.tree() as tree:
        known = Projects.read(tree.git.root, tree)
    names = naming.candidates(known, project)
    return request._replace(project=names[0] if len(names) == 1 else naming.project_name(project))


def may_name_work(query: str) -> bool:
    """Whether the query may name a file, branch or date. It is cheap, so most searches skip the catalog."""
    return bool(_MAY_NAME_WORK.search(query)) or may_have_dates(words(query))
