"""Finds pages and notes, resolves wikilinks as Obsidian does, and chooses files for new ones."""

import json
import posixpath
import re
from dataclasses import dataclass
from itertools import count

from brain.formats import layout, markup
from brain.formats.document import Document
from brain.store.catalog_tables import link_key
from brain.wiki.tree import Tree

UNNAMED_OWNER = "Owner"

_SELECT = """SELECT path, title, type, lead, sections, claims, created, updated, project
    FROM {db}.documents WHERE {seen}"""

_MAX_NOTE_CLAIMS = 60
_NOTE_NAME = re.compile(r"(?:.+?-)??(?:(?P<year>\d{4})|undated)(?:-part-(?P<part>\d{1,9}))?\.md")


@dataclass(frozen=True, slots=True)
class PageInfo:
    path: str
    title: str
    type: str | None
    lead: str
    """The opening paragraph as plain text. For a page that is a single list, its last claim."""
    sections: tuple[str, ...]
    claims: int
    created: str | None
    updated: str | None
    project: str | None


def _select(tree: Tree, condition: str, parameter: str) -> list[PageInfo]:
    return [
        PageInfo(path, title, kind, lead, tuple(json.loads(sections)), *rest)
        for path, title, kind, lead, sections, *rest in sorted(tree.rows(_SELECT + condition, parameter))
    ]


def in_folder(tree: Tree, folder: str) -> list[PageInfo]:
    """Return the pages in `knowledge`, the notes in `notes`, or the summaries in a month's folder."""
    return _select(tree, " AND folder = ?", folder)


def by_path(tree: Tree, path: str) -> PageInfo | None:
    return next(iter(_select(tree, " AND path = ?", path)), None)


def summary_title(summary: PageInfo | None) -> str | None:
    """Return the title that Dream gave a session, if any. An untitled file is catalogued under its name."""
    return summary.title if summary and summary.title != layout.name_of(summary.path) else None


def of_project(tree: Tree, project: str) -> str | None:
    return next(
        (page.path for page in _select(tree, " AND project = ?", project) if layout.is_page(page.path)), None
    )


def by_name(tree: Tree, name: str) -> list[str]:
    """Return the pages with this title or alias, shortest file name first so originals precede copies."""
    rows = tree.rows("SELECT path FROM {db}.names WHERE {seen} AND key = ?", layout.name_key(name))
    return sorted({path for (path,) in rows}, key=lambda path: (len(layout.name_of(path)), path))


def is_owner_alias(name: str) -> bool:
    """Whether this is a generic name that agents use for the owner."""
    return name.casefold() in ("owner", "the owner", "the user")


def of_owner(tree: Tree) -> str | None:
    """Return the path of the owner's page, which may date from before they set their name."""
    return next(iter(by_name(tree, tree.policy.owner or UNNAMED_OWNER) or by_name(tree, UNNAMED_OWNER)), None)


def _files_named(tree: Tree, target: str) -> list[str]:
    rows = tree.rows("SELECT path FROM {db}.files WHERE {seen} AND name = ?", link_key(target))
    return [path for (path,) in rows]


def resolve(tree: Tree, target: str, source: str = "") -> str | None:
    """Resolve a wikilink in the file `source`: by path, by file name, or by an unambiguous alias."""
    if not target:
        return source
    address = target.replace("\\", "/").removesuffix(".md")
    if address.startswith(("./", "../")):
        address = posixpath.normpath(posixpath.join(posixpath.dirname(source), address))
    tail = "/" + layout.name_key(address).lstrip("/")
    matches = [
        path
        for path in _files_named(tree, address)
        if f"/{layout.name_key(path)}".removesuffix(".md").endswith(tail)
    ]
    if matches:
        folder = posixpath.dirname(source)
        return min(
            matches,
            key=lambda path: (not layout.is_page(path), posixpath.dirname(path) != folder, len(path), path),
        )
    others = tree.case_collisions(f"{address}.md") or by_name(tree, target)
    return others[0] if len(others) == 1 else None


def for_subject(tree: Tree, subject: str) -> list[str]:
    """Return the pages that a subject could mean. Titles and aliases take priority over file names."""
    by_file = [] if "/" in subject else _files_named(tree, subject)
    # The page for `C++` may be `c.md`, but it must not match the subject `C`.
    return by_name(tree, subject) or [
        path for path in by_file if layout.is_page(path) and _title_matches(tree, path, subject)
    ]


def writable_for_subject(tree: Tree, subject: str) -> list[str]:
    """Like `for_subject`, but fall back to a page that is out of scope.

    That must be the owner's page, or a page with exactly this title that belongs to no project.
    """
    if (visible := for_subject(tree, subject)) or tree.audience is None:
        return visible
    hidden = filter(None, (by_path(tree.whole, path) for path in by_name(tree.whole, subject)))
    key, owner_page = layout.name_key(subject), of_owner(tree.whole)
    return [
        page.path
        for page in hidden
        if page.path == owner_page or (layout.name_key(page.title) == key and not page.project)
    ][:1]


def _title_matches(tree: Tree, path: str, subject: str) -> bool:
    page = by_path(tree, path)
    return page is not None and (
        "-" in subject or layout.name_key(page.title).replace(" ", "") == layout.name_key(subject)
    )


def names_of(tree: Tree, name: str) -> list[str]:
    """Return all names of the page with this name, or nothing unless exactly one page has it."""
    paths = by_name(tree, name) or [
        path for path in _files_named(tree, name.replace("_", "-")) if layout.is_page(path)
    ]
    if len(paths) != 1:
        return []
    rows = tree.rows("SELECT name FROM {db}.names WHERE {seen} AND path = ?", paths[0])
    return [*(alias for (alias,) in rows), layout.name_of(paths[0])]


def title_of(tree: Tree, target: str, source: str = "") -> str | None:
    """Return the display text of an unlabelled link: the name as written, or else the page's title."""
    if by_name(tree, target) and not target.islower():
        return target
    path = resolve(tree, target, source)
    page = by_path(tree, path) if path else None
    return page.title if page else None


def plain_text(tree: Tree, source: str, file: str = "") -> str:
    return markup.plain(source, lambda target: title_of(tree, target, file))


def link_to(tree: Tree, path: str, label: str | None = None) -> str:
    """Return the shortest wikilink that resolves to this file."""
    name = layout.name_of(path)
    return markup.wikilink(name if _files_named(tree, name) == [path] else path.removesuffix(".md"), label)


def linking_to(tree: Tree, name: str) -> list[str]:
    return sorted(
        {
            path
            for (path,) in tree.rows("SELECT path FROM {db}.links WHERE {seen} AND key = ?", link_key(name))
        }
    )


def new_page(tree: Tree, title: str, page_type: str = "entity", project: str | None = None) -> Document:
    """Return an unsaved page with a unique file name, so that `[[name]]` stays unambiguous."""
    name, salt = layout.slug(title), project or title
    while _files_named(tree, name):
        salt = layout.short_hash(salt)
        name = f"{layout.slug(title)}-{salt}"
    path = f"knowledge/{layout.PAGE_FOLDERS[page_type]}/{name}.md"
    return Document.new(path, {"title": title, "type": page_type, "project": project})


def note_for(tree: Tree, topic: str, date: str | None, about: str | None = None) -> Document:
    """Return the note in which to file a claim, by topic, year and optional subject (such as a project).

    A full note is continued in a new part, so that no file grows without limit.
    """
    year = date[:4] if date else "undated"
    stem = f"notes/{layout.slug(topic)}/{f'{layout.slug(about)}-' if about else ''}{year}"
    title = f"{topic[:1].upper()}{topic[1:]}{f': {about}' if about else ''}, {year}"
    query = "SELECT path FROM {db}.documents WHERE {seen} AND path >= ? AND path < ?"
    last_part = max(
        (note_sort_key(path)[1] for (path,) in tree.rows(query, f"{stem}-part-", f"{stem}-part.")), default=1
    )
    for part in count(last_part):
        path = f"{stem}-part-{part}.md" if part > 1 else f"{stem}.md"
        info = by_path(tree, path)
        if info is None:
            return Document.new(
                path, {"title": f"{title}, part {part}" if part > 1 else title, "type": "note"}
            )
        if info.claims < _MAX_NOTE_CLAIMS and (note := tree.document(path)) and not note.problems:
            return note
    raise AssertionError


def note_sort_key(path: str) -> tuple[int, int, str]:
    """Sort key that orders notes by year, then part."""
    name = _NOTE_NAME.fullmatch(posixpath.basename(path))
    return (int(name["year"] or 0), int(name["part"] or 1), path) if name else (0, 1, path)
