"""Which files are worth having, best first."""

import math
from collections.abc import Iterable, Iterator

from brain.formats import layout
from brain.store.catalog_reader import RowSource

_RECENT_SESSIONS = 400


def best_notes(catalog: RowSource) -> list[str]:
    """Those that grew last, and of them the fullest."""
    query = "SELECT ifnull(updated, ''), claims, path FROM {db}.documents WHERE {seen} AND folder = 'notes'"
    return [path for _, _, path in sorted(catalog.rows(query), reverse=True)]


def rule_files(catalog: RowSource) -> list[str]:
    query = "SELECT path FROM {db}.files WHERE {seen} AND path GLOB 'knowledge/rules/*'"
    return sorted(path for (path,) in catalog.rows(query))


def recent_sessions(catalog: RowSource) -> Iterator[str]:
    """Conversations' summaries, newest first. One that has none yet stands for itself."""
    query = "SELECT moment, path FROM {db}.sessions WHERE {seen} AND kind = ? ORDER BY moment DESC LIMIT ?"
    rows = catalog.rows(query, "conversation", _RECENT_SESSIONS)
    for _, path in sorted(rows, key=lambda row: (row[0] or -math.inf, row[1]), reverse=True):
        summary = layout.summary_of(path)
        yield summary if catalog.rows("SELECT 1 FROM {db}.files WHERE {seen} AND path = ?", summary) else path


def retracted_files(catalog: RowSource, log: bytes) -> set[str]:
    """The files of the sessions that were retracted whole. Nothing in them says so."""
    if b"session=" not in log:
        return set()
    from brain.formats import deletions

    ids = {each.session for each in deletions.parse(log) if each.action == "retracted" and each.turn is None}
    query = "SELECT path FROM {db}.sessions WHERE {seen} AND id = ?"
    return set(with_summaries(path for each in filter(None, ids) for (path,) in catalog.rows(query, each)))


def with_evidence(catalog: RowSource, paths: Iterable[str]) -> list[str]:
    """The files, then the sessions that they cite. Each session is its transcript and its summary."""
    asked = list(paths)
    query = "SELECT DISTINCT transcript FROM {db}.cites WHERE {seen} AND path = ?"
    cited = (sorted((row[0] for row in catalog.rows(query, path)), reverse=True) for path in asked)
    return with_summaries([*asked, *(path for each in cited for path in each)])


def with_summaries(paths: Iterable[str]) -> list[str]:
    both = ((path, layout.summary_of(path)) if layout.is_transcript(path) else (path,) for path in paths)
    return list(dict.fromkeys(path for pair in both for path in pair))
