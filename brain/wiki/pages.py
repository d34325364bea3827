"""Pages by name: resolving wikilinks as Obsidian does, and choosing files for new subjects."""

import json
import posixpath
from dataclasses import dataclass

from brain.formats import layout, markup
from brain.formats.document import Document
from brain.store.catalog_tables import link_key
from brain.wiki.tree import Tree

UNNAMED_OWNER = "Owner"

_SELECT = """SELECT path, title, type, lead, sections, claims, created, updated, project
    FROM {db}.documents WHERE {seen}"""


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


def at(tree: Tree, path: str) -> PageInfo | None:
    return next(iter(_select(tree, " AND path = ?", path)), None)


def summary_title(summary: PageInfo | None) -> str | None:
    """The title that Dream gave a session, if any. A file without one is catalogued under its own name."""
    return summary.title if summary and summary.title != layout.name_of(summary.path) else None


def of_project(tree: Tree, project: str) -> str | None:
    return next(
        (page.path for page in _select(tree, " AND project = ?", project) if layout.is_page(page.path)), None
    )


def named(tree: Tree, name: str) -> list[str]:
    """The pages whose title or alias this is. An original comes before its copy, whose name is longer."""
    rows = tree.rows("SELECT path FROM {db}.names WHERE {seen} AND key = ?", layout.name_key(name))
    return sorted({path for (path,) in rows}, key=lambda path: (len(layout.name_of(path)), path))


def means_the_owner(name: str) -> bool:
    """Whether this is how an agent that does not know the owner's name speaks of them."""
    return name.casefold() in ("owner", "the owner", "the user")


def of_owner(tree: Tree) -> str | None:
    """The owner's page, which may have been made before they gave their name."""
    return next(iter(named(tree, tree.policy.owner or UNNAMED_OWNER) or named(tree, UNNAMED_OWNER)), None)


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
    others = tree.alike(f"{address}.md") or named(tree, target)
    return others[0] if len(others) == 1 else None


def for_subject(tree: Tree, subject: str) -> list[str]:
    """The pages that a subject's name could mean. Titles and aliases come before file names."""
    by_file = [] if "/" in subject else _files_named(tree, subject)
    # The file of `C++` may be `c.md`, and is still not the page of `C`.
    return named(tree, subject) or [
        path for path in by_file if layout.is_page(path) and _spells(tree, path, subject)
    ]


def writable_for(tree: Tree, subject: str) -> list[str]:
    """As `for_subject`. Failing that, a hidden page of no project whose very title the writer has given."""
    if (found := for_subject(tree, subject)) or tree.audience is None:
        return found
    hidden = filter(None, (at(tree.whole, path) for path in named(tree.whole, subject)))
    key, owners = layout.name_key(subject), of_owner(tree.whole)
    return [
        page.path
        for page in hidden
        if page.path == owners or (layout.name_key(page.title) == key and not page.project)
    ][:1]


def _spells(tree: Tree, path: str, subject: str) -> bool:
    page = at(tree, path)
    return page is not None and (
        "-" in subject or layout.name_key(page.title).replace(" ", "") == layout.name_key(subject)
    )


def names_of(tree: Tree, name: str) -> list[str]:
    """Every name of the one page that goes by this one."""
    found = named(tree, name) or [
        path for path in _files_named(tree, name.replace("_", "-")) if layout.is_page(path)
    ]
    if len(found) != 1:
        return []
    rows = tree.rows("SELECT name FROM {db}.names WHERE {seen} AND path = ?", found[0])
    return [*(each for (each,) in rows), layout.name_of(found[0])]


def title_of(tree: Tree, target: str, source: str = "") -> str | None:
    """What a link without a label reads as: the name that it was written with, or else its page's title."""
    if named(tree, target) and not target.islower():
        return target
    path = resolve(tree, target, source)
    page = at(tree, path) if path else None
    return page.title if page else None


def plain(tree: Tree, source: str, file: str = "") -> str:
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
