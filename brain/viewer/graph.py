"""The link graph and backlinks: wikilinks are context edges, and citations are evidence edges.

Closed claims contribute no edges.
"""

import posixpath
from collections import Counter

from brain.formats import layout, markup
from brain.store.catalog_tables import link_key
from brain.viewer import urls
from brain.viewer.site import Site
from brain.wiki import pages


def backlinks(site: Site, path: str) -> list[str]:
    rows = site.tree.rows("SELECT name FROM {db}.names WHERE {seen} AND path = ?", path)
    keys = {link_key(name) for name in (posixpath.basename(path), *(name for (name,) in rows))}
    sources = {
        source
        for key in keys
        for source in pages.linking_to(site.tree, key)
        if source != path and site.url_of(source) and path in _link_targets(site, source, key)
    }
    return sorted(sources)


def _link_targets(site: Site, source: str, key: str) -> set[str | None]:
    """The files that `source` links to under `key`.

    The catalog stores only a link's last segment, so `source` is parsed if that is ambiguous.
    """
    files = site.tree.rows("SELECT path FROM {db}.files WHERE {seen} AND name = ?", key)
    if len(files) == 1:
        return {files[0][0]}
    document = site.tree.parsed(source)
    live = (
        block for block in (document.blocks if document else ()) if not (block.claim and block.claim.closed)
    )
    targets = {link.target for block in live for link in markup.links(block.prose)}
    return {pages.resolve(site.tree, target, source) for target in targets if link_key(target) == key}


def graph(site: Site) -> dict[str, object]:
    """The data for `graph.js`. Nodes are `[key, title, kind]`; edges are `[from, to, weight]`, by index."""
    links = site.tree.rows("SELECT path, key FROM {db}.links WHERE {seen} AND path < 'sessions/'")
    context = Counter(
        (source, target)
        for source, key in sorted(links)
        for target in _link_targets(site, source, key)
        if target and target != source and target in site.documents
    )
    cites = site.tree.rows(
        "SELECT path, transcript FROM {db}.cites AS cite WHERE {seen} AND path < 'sessions/' AND EXISTS"
        " (SELECT 1 FROM {db}.claims WHERE path = cite.path AND id = cite.id AND +closed IS NULL)"
    )
    evidence = Counter((source, target) for source, target in sorted(cites) if target in site.sessions)
    paths = [*site.documents, *sorted({target for _, target in evidence})]
    position = {path: index for index, path in enumerate(paths)}

    def edges(counts: Counter[tuple[str, str]]) -> list[tuple[int, int, int]]:
        return [(position[source], position[target], count) for (source, target), count in counts.items()]

    return {
        "nodes": [(urls.key(path), site.title(path), kind_of(path)) for path in paths],
        "context": edges(context),
        "evidence": edges(evidence),
        "start": position.get(pages.of_owner(site.tree) or ""),
    }


def kind_of(path: str) -> str:
    return "page" if layout.is_page(path) else "note" if layout.is_note(path) else "session"
