"""The viewer's search: results from the memory's index when served, a static index when exported."""

from collections.abc import Iterator
from typing import NamedTuple

from brain.formats import layout, markup
from brain.text.words import excerpt, fold_space
from brain.viewer.graph import kind_of
from brain.viewer.site import Site
from brain.wiki import claims, pages

_EXCERPT_CHARACTERS = 280


class Entry(NamedTuple):
    url: str
    title: str
    kind: str
    text: str
    status: str = ""
    """Why the claim is closed or the turn withdrawn. Empty if it is current."""


def search_results(site: Site, query: str) -> Iterator[Entry]:
    if not (site.search and query.strip()):
        return
    for path in pages.by_name(site.tree, query):
        yield _page_entry(site, path)
    seen = set()
    for hit in site.search(query):
        url = site.url_of(hit.path)
        if url is None or (hit.claim and hit.claim in seen):
            continue
        seen.add(hit.claim)
        is_turn = layout.is_transcript(hit.path)
        anchor = f"#t{hit.turn}" if is_turn else f"#c-{hit.claim}" if hit.claim else ""
        status = "" if hit.status in (None, "current") else hit.status or ""
        kind = f"turn {hit.turn}" if is_turn else _kind(hit.path)
        kind += f" · {hit.project}" if hit.project else ""
        yield Entry(
            url + anchor, site.title(hit.path), kind, excerpt(hit.text, query, _EXCERPT_CHARACTERS), status
        )


def _kind(path: str) -> str:
    return "summary" if layout.is_summary(path) else kind_of(path)


def _page_entry(site: Site, path: str) -> Entry:
    return Entry(site.url_of(path) or "", site.title(path), kind_of(path), site.documents[path].lead)


def static_index(site: Site) -> Iterator[Entry]:
    """Every entry that `search.js` can find in an export: pages and notes, then claims, then turns."""
    for path in site.documents:
        document, entry = site.tree.parsed(path), _page_entry(site, path)
        prose = (
            block.prose
            for block in (document.blocks if document else ())
            if block.kind == "text" and block.prose
        )
        text = " ".join((*(document.aliases if document else ()), *map(markup.plain, prose)))
        yield entry._replace(text=text or entry.text)
    for stored in claims.list_all(site.tree):
        path = stored.files[0]
        if url := site.url_of(path):
            text, status = site.text_of(stored), stored.claim.closed or ""
            yield Entry(f"{url}#c-{stored.id}", site.title(path), _kind(path), text, status)
    for path in site.sessions:
        session = site.tree.session(path)
        for turn in session.turns if session else ():
            if turn.live and site.shows_turn(path, turn):
                url = f"{site.url_of(path)}#t{turn.number}"
                yield Entry(url, site.title(path), f"turn {turn.number}", fold_space(turn.text))
