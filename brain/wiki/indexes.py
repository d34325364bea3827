"""Generates the index files. They are built from current claims alone, so they cannot go stale."""

import posixpath
from collections import Counter
from collections.abc import Iterable, Iterator
from urllib.parse import quote

from brain.formats import layout, markup
from brain.formats.encoding import Encoding
from brain.text.words import clip, counted
from brain.wiki import pages, sessions
from brain.wiki.pages import PageInfo
from brain.wiki.tree import Tree

_MARK = "<!-- Brain writes everything below this line, and keeps what you put above it. -->"
_FOLDER_TYPES = {folder: page_type for page_type, folder in layout.PAGE_FOLDERS.items()}
_MAX_SECTIONS = 10
_MAX_NOTES = 6


def refresh(tree: Tree, changed: Iterable[str]) -> None:
    """Regenerate the indexes that the changed paths affect."""
    paths = list(changed)
    if any(path.startswith(("knowledge/", "notes/")) for path in paths):
        _write(tree, layout.KNOWLEDGE_INDEX)
    months = {
        layout.month_of(path) for path in paths if layout.is_transcript(path) or layout.is_summary(path)
    }
    for month in months:
        _write(tree, f"{month}/index.md")
    if months:
        _write(tree, layout.SESSIONS_INDEX)


def empty(title: str) -> bytes:
    return f"# {title}\n\n{_MARK}\n".encode()


def handwritten_part(text: str) -> str:
    """Return the part of an index above the generated section."""
    return text.partition(_MARK)[0]


def _contents(tree: Tree, path: str) -> tuple[str, Iterator[str]]:
    """Return an index's title and lines."""
    if path == layout.KNOWLEDGE_INDEX:
        return "Knowledge", _knowledge_lines(tree)
    if path == layout.SESSIONS_INDEX:
        return "Sessions", _sessions_lines(tree)
    month = posixpath.dirname(path)
    return f"Sessions, {_month_name(month)}", _month_lines(tree, month)


def render(tree: Tree, path: str, earlier: bytes | None) -> bytes:
    """Render an index, keeping what a person wrote at the top of its `earlier` version."""
    title, lines = _contents(tree, path)
    encoding, old = Encoding.read(earlier or empty(title))
    handwritten = handwritten_part(old) if _MARK in old else old + encoding.newline * 2
    body = "\n".join(lines).strip("\n")
    return encoding.encode(
        handwritten + (f"{_MARK}\n\n{body}\n" if body else f"{_MARK}\n").replace("\n", encoding.newline)
    )


def _write(tree: Tree, path: str) -> None:
    data, (title, _) = render(tree, path, tree.read(path)), _contents(tree, path)
    unused = data == empty(title) and path not in (layout.KNOWLEDGE_INDEX, layout.SESSIONS_INDEX)
    tree.write(path, None if unused else data)


def describe(page: PageInfo) -> str:
    """Describe a page in one line of plain text: project, lead, sections and size."""
    if not page.claims:
        return page.lead
    months = dict.fromkeys(date[:7] for date in (page.created, page.updated) if date)
    size = ", ".join(filter(None, (counted(page.claims, "claim"), " to ".join(months))))
    more = "; …" if len(page.sections) > _MAX_SECTIONS else ""
    sections = "; ".join(page.sections[:_MAX_SECTIONS]) + more
    project = page.project if page.project != page.title else None
    return " · ".join(filter(None, (project, page.lead, sections, size)))


def topics(tree: Tree) -> dict[str, list[PageInfo]]:
    """Return the notes of each topic folder, oldest first."""
    by_folder: dict[str, list[PageInfo]] = {}
    for note in sorted(pages.in_folder(tree, "notes"), key=lambda note: pages.note_sort_key(note.path)):
        by_folder.setdefault(posixpath.dirname(note.path), []).append(note)
    return dict(sorted(by_folder.items()))


def _knowledge_lines(tree: Tree) -> Iterator[str]:
    groups: dict[str, list[PageInfo]] = {heading: [] for heading in layout.PAGE_GROUPS.values()}
    for page in pages.in_folder(tree, "knowledge"):
        groups[layout.PAGE_GROUPS[_FOLDER_TYPES.get(page.path.split("/")[1])]].append(page)
    for heading, members in groups.items():
        if members:
            yield f"\n## {heading}\n"
        for page in sorted(members, key=lambda page: (-page.claims, page.path)):
            about = markup.escape_inline(describe(page))
            yield f"- {_page_link(tree, page)}{' — ' + about if about else ''}"
    if by_folder := topics(tree):
        yield "\n## Notes\n"
    for folder, notes in by_folder.items():
        listed = ", ".join(
            _link(layout.name_of(note.path), f"../{note.path}") for note in notes[-_MAX_NOTES:]
        )
        total = counted(sum(note.claims for note in notes), "claim")
        yield f"- {markup.code(folder + '/')} — {total}: {'…, ' if len(notes) > _MAX_NOTES else ''}{listed}"


def _page_link(tree: Tree, page: PageInfo) -> str:
    """Return a wikilink to copy into claims, and a Markdown link because GitHub cannot follow wikilinks."""
    address = page.path.removeprefix("knowledge/")
    if any(char in page.path for char in "[]|#^`<"):
        return _link(page.title, address)
    return f"{pages.link_to(tree, page.path, clip(page.title, 80))} ({_link('open', address)})"


def _link(label: str, address: str) -> str:
    return f"[{markup.escape_inline(clip(label, 100))}]({quote(address)})"


def _month_name(month: str) -> str:
    return month.removeprefix("sessions/").replace("/", "-")


def _month_lines(tree: Tree, month: str) -> Iterator[str]:
    summaries = {summary.path: summary for summary in pages.in_folder(tree, month)}
    for session in sessions.in_month(tree, month):
        folder, summary = session.path.split("/")[-2], summaries.get(layout.summary_of(session.path))
        title = session.title or pages.summary_title(summary) or session.id
        parts = (
            session.date,
            _link(title, f"{folder}/transcript.md"),
            counted(session.turns, "turn"),
            markup.code(session.project) if session.project else None,
            _link("summary", f"{folder}/summary.md") if summary else None,
        )
        yield f"- {' · '.join(filter(None, parts))}"


def _sessions_lines(tree: Tree) -> Iterator[str]:
    totals: Counter[str] = Counter()
    for month, number in tree.rows("SELECT month, count(*) FROM {db}.sessions WHERE {seen} GROUP BY month"):
        totals[month] += number
    for month in sorted(totals, key=lambda month: (month[-1].isdigit(), month), reverse=True):
        address = f"{month.removeprefix('sessions/')}/index.md"
        yield f"- {_link(_month_name(month), address)} · {counted(totals[month], 'session')}"
