"""Which files are worth having, best first."""

import math
from collections.abc import Iterable, Iterator

from brain.formats import layout
from brain.ops.compact_index import best_first
from brain.wiki import pages
from brain.wiki.tree import Tree

_RECENT_SESSIONS = 400


def best_pages(tree: Tree) -> list[str]:
    return [page.path for page in best_first(pages.in_folder(tree, "knowledge"), pages.of_owner(tree))]


def best_notes(tree: Tree) -> list[str]:
    """Those that grew last, and of them the fullest."""
    notes = pages.in_folder(tree, "notes")
    return [note.path for note in sorted(notes, key=lambda note: (note.updated or "", note.claims))[::-1]]


def recent_sessions(tree: Tree) -> Iterator[str]:
    """Summaries, newest first. A conversation that has none yet stands for itself."""
    query = "SELECT moment, path, kind FROM {db}.sessions WHERE {seen} ORDER BY moment DESC LIMIT ?"
    rows = sorted(tree.rows(query, _RECENT_SESSIONS), key=lambda row: (row[0] or -math.inf, row[1]))
    for _, path, kind in reversed(rows):
        if pages.at(tree, layout.summary_of(path)):
            yield layout.summary_of(path)
        elif kind == "conversation":
            yield path


def with_evidence(tree: Tree, paths: Iterable[str]) -> list[str]:
    """The files, then the sessions that they cite. Each session is its transcript and its summary."""
    asked = list(paths)
    query = "SELECT DISTINCT transcript FROM {db}.cites WHERE {seen} AND path = ?"
    cited = (sorted((row[0] for row in tree.rows(query, path)), reverse=True) for path in asked)
    return with_summaries([*asked, *(path for each in cited for path in each)])


def with_summaries(paths: Iterable[str]) -> list[str]:
    both = ((path, layout.summary_of(path)) if layout.is_transcript(path) else (path,) for path in paths)
    return list(dict.fromkeys(path for pair in both for path in pair))
