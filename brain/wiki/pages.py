"""Pages by name: resolving wikilinks as Obsidian does, and choosing files for new subjects."""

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

_NOTE_CLAIMS = 60
_NAME = re.compile(r"(?:(?P<about>.+?)-)??(?:(?P<year>\d{4})|undated)(?:-part-(?P<part>\d{1,9}))?\.md")


@dataclass(frozen=True, slots=True)
class PageInfo:
    path: str
    title: str
    type: str | None
    lead: str
    """The opening paragraph as plain text; of a page that is one list, its last claim."""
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
    """The pages in `knowledge`, the notes in `notes`, or the summaries of a month."""
    return _select(tree, " AND folder = ?", folder)


def by_path(tree: Tree, path: str) -> PageInfo | None:
    return next(iter(_select(tree, " AND path = ?", path)), None)


def summary_title(summary: PageInfo | None) -> str | None:
    """The title that Dream gave a session, if any. A file without one is catalogued under its own name."""
    return summary.title if summary and summary.title != layout.name_of(summary.path) else None


def of_project(tree: Tree, project: str) -> str | None:
    return next(
        (page.path for page in _select(tree, " AND project = ?", project) if layout.is_page(page.path)), None
    )


def by_name(tree: Tree, name: str) -> list[str]:
    """The pages whose title or alias this is. An original comes before its copy, whose name is longer."""
    rows = tree.rows("SELECT path FROM {db}.names WHERE {seen} AND key = ?", layout.name_key(name))
    return sorted({path for (path,) in rows}, key=lambda path: (len(layout.name_of(path)), path))


def is_owner_alias(name: str) -> bool:
    """Whether this is how an agent that does not know the owner's name speaks of them."""
    return name.casefold() in ("owner", "the owner", "the user")


def of_owner(tree: Tree) -> str | None:
    """The owner's page, which may have been made before they gave their name."""
    return next(iter(by_name(tree, tree.policy.owner or UNNAMED_OWNER) or by_name(tree, UNNAMED_OWNER)), None)


def _files_named(tree: Tree, target: str) -> list[str]:
    rows = tree.rows("SELECT path FROM {db}.files WHERE {seen} AND name = ?", link_key(target))
    return [path for (path,) in rows]


def resolve(tree: Tree, target: str, source: str = "") -> str | None:
    """The file that a wikilink in `source` means: by path, by file name, or by an unambiguous alias."""
    if not target:
        return source
    address = target.replace("\\", "/").removesuffix(".md")
    if address.startswith(("./", "../")):
        address = posixpath.normpath(posixpath.join(posixpath.dirname(source), address))
    tail = "/" + layout.name_key(address).lstrip("/")
    found = [
        path
        for path in _files_named(tree, address)
        if f"/{layout.name_key(path)}".removesuffix(".md").endswith(tail)
    ]
    if found:
        folder = posixpath.dirname(source)
        return min(
            found,
            key=lambda path: (not layout.is_page(path), posixpath.dirname(path) != folder, len(path), path),
        )
    others = tree.alike(f"{address}.md") or by_name(tree, target)
    return others[0] if len(others) == 1 else None


def for_subject(tree: Tree, subject: str) -> list[str]:
    """The pages that a subject's name could mean. Titles and aliases come before file names."""
    by_file = [] if "/" in subject else _files_named(tree, subject)
    # The file of `C++` may be `c.md`, and is still not the page of `C`.
    return by_name(tree, subject) or [
        path for path in by_file if layout.is_page(path) and _spells(tree, path, subject)
    ]


def writable_for(tree: Tree, subject: str) -> list[str]:
    """As `for_subject`. Failing that, a hidden page of no project whose very title the writer has given."""
    if (found := for_subject(tree, subject)) or tree.audience is None:
        return found
    hidden = filter(None, (by_path(tree.whole, path) for path in by_name(tree.whole, subject)))
    key, owners = layout.name_key(subject), of_owner(tree.whole)
    return [
        page.path
        for page in hidden
        if page.path == owners or (layout.name_key(page.title) == key and not page.project)
    ][:1]


def _spells(tree: Tree, path: str, subject: str) -> bool:
    page = by_path(tree, path)
    return page is not None and (
        "-" in subject or layout.name_key(page.title).replace(" ", "") == layout.name_key(subject)
    )


def names_of(tree: Tree, name: str) -> list[str]:
    """Every name of the one page that goes by this one."""
    found = by_name(tree, name) or [
        path for path in _files_named(tree, name.replace("_", "-")) if layout.is_page(path)
    ]
    if len(found) != 1:
        return []
    rows = tree.rows("SELECT name FROM {db}.names WHERE {seen} AND path = ?", found[0])
    return [*(each for (each,) in rows), layout.name_of(found[0])]


def title_of(tree: Tree, target: str, source: str = "") -> str | None:
    """What a link without a label reads as: the name that it was written with, or else its page's title."""
    if by_name(tree, target) and not target.islower():
        return target
    path = resolve(tree, target, source)
    page = by_path(tree, path) if path else None
    return page.title if page else None


def plain_text(tree: Tree, source: str, file: str = "") -> str:
    return markup.plain(source, lambda target: title_of(tree, target, file))


def link_to(tree: Tree, path: str, label: str | None = None) -> str:
    """The shortest wikilink that means this file."""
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
    """An unsaved page in a file whose name no other has, so that `[[name]]` stays unambiguous."""
    name, salt = layout.slug(title), project or title
    while _files_named(tree, name):
        salt = layout.short_hash(salt)
        name = f"{layout.slug(title)}-{salt}"
    path = f"knowledge/{layout.PAGE_FOLDERS[page_type]}/{name}.md"
    return Document.new(path, {"title": title, "type": page_type, "project": project})


def note_for(tree: Tree, topic: str, date: str | None, about: str | None = None) -> Document:
    """A topic's note for a year; `about` gives one subject, such as a project, notes of its own.

    A full note is continued in another, so none grows without end.
    """
    year = date[:4] if date else "undated"
    stem = f"notes/{layout.slug(topic)}/{f'{layout.slug(about)}-' if about else ''}{year}"
    title = f"{topic[:1].upper()}{topic[1:]}{f': {about}' if about else ''}, {year}"
    query = "SELECT path FROM {db}.documents WHERE {seen} AND path >= ? AND path < ?"
    begun = max(
        (note_sort_key(path)[1] for (path,) in tree.rows(query, f"{stem}-part-", f"{stem}-part.")), default=1
    )
    for part in count(begun):
        path = f"{stem}-part-{part}.md" if part > 1 else f"{stem}.md"
        info = by_path(tree, path)
        if info is None:
            return Document.new(
                path, {"title": f"{title}, part {part}" if part > 1 else title, "type": "note"}
            )
        if info.claims < _NOTE_CLAIMS and (note := tree.document(path)) and not note.problems:
            return note
    raise AssertionError


def note_sort_key(path: str) -> tuple[int, int, str]:
    """A key that puts notes in the order of their years and parts."""
    name = _NAME.fullmatch(posixpath.basename(path))
    return (int(name["year"] or 0), int(name["part"] or 1), path) if name else (0, 1, path)


def note_subject(path: str) -> str | None:
    """The slug of what `note_for` was given as `about`."""
    name = _NAME.fullmatch(re.sub(r"-part-\d+(?=\.md$)", "", posixpath.basename(path)))
    return name["about"] if name else None
