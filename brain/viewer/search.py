"""The viewer's search: results from the memory's index when served, a static index when exported."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from typing import NamedTuple
from urllib.parse import urlencode

from markupsafe import Markup

from brain.formats import layout, markup
from brain.formats.deletions import Span
from brain.formats.session import DIALOGUE_ROLES, Turn
from brain.results import Hit
from brain.search.terms import analyse
from brain.text.words import fold_space, words
from brain.viewer import browse
from brain.viewer.graph import kind_of
from brain.viewer.inbox import wording_of
from brain.viewer.marks import FOUND, RETRACTED, Mark, Marker
from brain.viewer.site import Site
from brain.wiki import claims, pages, work

MAX_HITS = 200

_EXCERPT_CHARACTERS = 280
_MAX_NAMES = 10
_MARKDOWN_SIGNS = re.compile(r"```\w*|`|\*\*|(?:^|(?<=[ …]))#{2,6} ")


class Entry(NamedTuple):
    url: str
    title: str
    about: str
    """What kind of text it is, or who said it, and when."""
    text: str
    status: str = ""
    """Why the claim is closed. Empty if it is current."""
    struck: tuple[Span, ...] = ()
    """The parts of a turn's text that were retracted."""
    claim: str = ""
    role: str = ""
    """The role of a turn's speaker."""


class Excerpt(NamedTuple):
    url: str
    """The entry's URL, with the words that `page.js` marks there."""
    html: Markup
    status: str


def readable(part: str, role: str) -> str:
    """A reply's excerpt is one line, where the commonest signs of Markdown are only noise."""
    return _MARKDOWN_SIGNS.sub("", part) if role in ("assistant", "agent") else part


def search_results(site: Site, query: str) -> tuple[list[Entry], bool]:
    """The results, and whether there are more than those."""
    if not (site.search and query.strip()):
        return [], False
    hits = site.search(query, MAX_HITS + 1)
    entries = [_page_entry(site, path) for path in pages.by_name(site.tree, query)]
    if (name := query.strip()).isprintable():
        named = chain(work.by_name(site.tree, "branch", name), work.of_file(site.tree, name))
        entries += map(_group_entry, browse.groups_of(site, named)[:_MAX_NAMES])
    entries += (_hit_entry(site, hit) for hit in hits[:MAX_HITS] if site.url_of(hit.path))
    distinct: dict[object, Entry] = {}
    for entry in entries:
        distinct.setdefault(entry.claim or (entry.url, entry.text), entry)
    return list(distinct.values()), len(hits) > MAX_HITS


def excerpt_of(entry: Entry, query: str) -> Excerpt:
    """The part of an entry with most of the query's words. They are marked, and retracted ones struck."""
    text, found = entry.text, list(_found(entry.text, query))

    def variety(first: Mark) -> int:
        near = (mark for mark in found if first.start <= mark.start < first.start + _EXCERPT_CHARACTERS // 2)
        return len({text[mark.start : mark.end].casefold() for mark in near})

    best = max(found, key=variety).start if found and len(text) > _EXCERPT_CHARACTERS else 0
    start = max(best - _EXCERPT_CHARACTERS // 4, 0)
    start = start and (text.find(" ", start, best) + 1 or start)
    end = start + _EXCERPT_CHARACTERS
    end = max(text.rfind(" ", start, end), end - 30) if end < len(text) else end
    marker = Marker([*found, *(Mark(*span, RETRACTED) for span in entry.struck)])
    html = "…" * (start > 0) + marker.slice(text, start, end) + "…" * (end < len(text))
    address, sign, anchor = entry.url.partition("#")
    forms = " ".join(dict.fromkeys(text[mark.start : mark.end].lower() for mark in found))
    return Excerpt(
        address + (f"?{urlencode({'mark': forms})}" if forms else "") + sign + anchor,
        Markup(readable(html, entry.role)),
        entry.status or "retracted words" * (RETRACTED in marker.written),
    )


def _found(text: str, query: str) -> Iterator[Mark]:
    """The words that the index takes for one of the query's, such as `vaccinations` for `vaccination`."""
    wanted = set(analyse(query)[0])
    for match in re.finditer(r"[^\W_]+", text):
        parts = words(match[0])
        if len(parts) > 1:
            # A script without spaces is indexed in pairs of characters.
            starts = (match.start() + index for index, part in enumerate(parts) if part in wanted)
            yield from (Mark(start, start + 2, FOUND) for start in starts)
        elif wanted.intersection(analyse(match[0])[0]) if wanted else set(parts) & set(words(query)):
            yield Mark(*match.span(), FOUND)


def _about(*parts: object) -> str:
    return " · ".join(map(str, filter(None, parts)))


def _kind(path: str) -> str:
    return "summary" if layout.is_summary(path) else kind_of(path)


def _page_entry(site: Site, path: str) -> Entry:
    return Entry(site.url_of(path) or "", site.title(path), kind_of(path), site.documents[path].lead)


def _group_entry(group: browse.Group) -> Entry:
    return Entry(group.url, group.name, _about(group.kind, _short(group.project)), "")


def _short(project: str | None) -> str | None:
    return project and layout.project_short_name(project)


def _hit_entry(site: Site, hit: Hit) -> Entry:
    session, text = site.session(hit.path), fold_space(hit.text)
    if session and (turn := session.turn(hit.turn or 0)):
        entry = _turn_entry(site, hit.path, turn)
        # The hit is one passage of the turn.
        offset = entry.text.find(text)
        struck = tuple((start - offset, end - offset) for start, end in entry.struck)
        return entry._replace(text=text, struck=struck) if offset >= 0 else entry
    stored = site.claim(hit.claim) if hit.claim else None
    return Entry(
        f"{site.url_of(hit.path)}{f'#c-{hit.claim}' if stored else ''}",
        site.title(hit.path),
        _about(_kind(hit.path), stored and site.date_of(stored), _short(hit.project)),
        site.text_of(stored) if stored else text,
        "" if hit.status in (None, "current") else hit.status or "",
        claim=stored.id if stored else "",
    )


def _turn_entry(site: Site, path: str, turn: Turn) -> Entry:
    info, text = site.sessions[path], fold_space(turn.text)
    struck = site.retracted_spans(path, turn)
    status = "retracted" if any(start == 0 and end >= len(text) for start, end in struck) else ""
    # The turn of a `remember` only repeats its claim, so it is closed when the claim is.
    citing = claims.citing(site.tree, path) if info.kind == "remember" else []
    if citing and all(stored.claim.closed for stored in citing):
        status = citing[0].claim.status
    day = turn.time.date() if turn.time else info.date
    about = _about(site.speaker_of(turn), day, _short(info.project))
    url = f"{site.url_of(path)}#t{turn.number}"
    return Entry(url, site.title(path), about, text, status, struck, role=turn.role)


def static_index(site: Site, groups: Iterable[browse.Group]) -> dict[str, object]:
    """The data for `search.js`: views as `[url, title]`, and entries that refer to one by its index.

    An entry is `[view, anchor, about, pieces, status, is output]`. Every second piece of its text is struck.
    `wordings` has the text to edit for each claim with code spans, by id.
    """
    views: dict[tuple[str, str], int] = {}
    rows = []
    for entry, is_output in _static_entries(site, groups):
        url, _, anchor = entry.url.partition("#")
        view = views.setdefault((url, entry.title), len(views))
        rows.append((view, anchor, entry.about, _pieces(entry), entry.status, int(is_output)))
    wordings = {
        stored.id: wording
        for stored in claims.list_all(site.tree)
        if site.url_of(stored.files[0]) and (wording := wording_of(site, stored)) != site.text_of(stored)
    }
    return {"views": list(views), "entries": rows, "wordings": wordings}


def _pieces(entry: Entry) -> list[str]:
    edges = [0]
    for start, end in sorted(entry.struck):
        edges += [max(start, edges[-1]), max(end, edges[-1])]
    return [readable(entry.text[start:end], entry.role) for start, end in pairwise((*edges, len(entry.text)))]


def _static_entries(site: Site, groups: Iterable[browse.Group]) -> Iterator[tuple[Entry, bool]]:
    for path in site.documents:
        document, entry = site.tree.parsed(path), _page_entry(site, path)
        prose = (
            block.prose
            for block in (document.blocks if document else ())
            if block.kind == "text" and block.prose
        )
        text = " ".join((*(document.aliases if document else ()), *map(markup.plain, prose)))
        yield entry._replace(text=text or entry.text), False
    yield from ((_group_entry(group), False) for group in groups)
    for stored in claims.list_all(site.tree):
        path = stored.files[0]
        if url := site.url_of(path):
            about, status = _about(_kind(path), site.date_of(stored)), stored.claim.closed or ""
            yield Entry(f"{url}#c-{stored.id}", site.title(path), about, site.text_of(stored), status), False
    for path in site.sessions:
        for turn in site.turns(path):
            if turn.live:
                yield _turn_entry(site, path, turn), turn.role not in DIALOGUE_ROLES
