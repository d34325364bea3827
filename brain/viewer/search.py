"""Search: the memory's own while it is served, and a list for the browser to go through in an export."""

from collections.abc import Iterator
from typing import NamedTuple

from brain.formats import layout, markup
from brain.text.words import excerpt, fold_space
from brain.viewer.graph import kind_of
from brain.viewer.site import Site
from brain.wiki import claims, pages

_EXCERPT = 280


class Entry(NamedTuple):
    address: str
    title: str
    kind: str
    text: str
    status: str = ""
    """Why it no longer counts, if it does not."""


def search_results(site: Site, query: str) -> Iterator[Entry]:
    if not (site.search and query.strip()):
        return
    for path in pages.by_name(site.tree, query):
        yield _page(site, path)
    seen = set()
    for hit in site.search(query):
        address = site.address(hit.path)
        if address is None or (hit.claim and hit.claim in seen):
            continue
        seen.add(hit.claim)
        is_turn = layout.is_transcript(hit.path)
        anchor = f"#t{hit.turn}" if is_turn else f"#c-{hit.claim}" if hit.claim else ""
        status = "" if hit.status in (None, "current") else hit.status or ""
        kind = f"turn {hit.turn}" if is_turn else _kind(hit.path)
        kind += f" · {hit.project}" if hit.project else ""
        yield Entry(address + anchor, site.title(hit.path), kind, excerpt(hit.text, query, _EXCERPT), status)


def _kind(path: str) -> str:
    return "summary" if layout.is_summary(path) else kind_of(path)


def _page(site: Site, path: str) -> Entry:
    return Entry(site.address(path) or "", site.title(path), kind_of(path), site.documents[path].lead)


def static_index(site: Site) -> Iterator[Entry]:
    """All that an export can find, the wiki before the sessions."""
    for path in site.documents:
        document, entry = site.tree.parsed(path), _page(site, path)
        own = (b.prose for b in (document.blocks if document else ()) if b.kind == "text" and b.prose)
        text = " ".join((*(document.aliases if document else ()), *map(markup.plain, own)))
        yield entry._replace(text=text or entry.text)
    for held in claims.list_all(site.tree):
        path = held.files[0]
        if address := site.address(path):
            text, status = site.text_of(held), held.claim.closed or ""
            yield Entry(f"{address}#c-{held.id}", site.title(path), _kind(path), text, status)
    for path in site.sessions:
        session = site.tree.session(path)
        for turn in session.turns if session else ():
            if turn.live and site.shows(path, turn):
                address = f"{site.address(path)}#t{turn.number}"
                yield Entry(address, site.title(path), f"turn {turn.number}", fold_space(turn.text))
