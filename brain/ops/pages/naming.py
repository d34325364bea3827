"""Page names: looking a page up, validating names, and editing aliases."""

import posixpath
from collections.abc import Iterable, Sequence
from dataclasses import replace

from brain.errors import BrainError, NotFoundError, UsageError
from brain.formats import deletions, frontmatter, layout
from brain.formats.document import Document
from brain.formats.encoding import split_lines
from brain.ops.sanitize import safe_label
from brain.ops.suggestions import page_hint
from brain.text.words import fold_space
from brain.wiki import pages
from brain.wiki.tree import Tree


def find(tree: Tree, name: str) -> str:
    """Return the path of the one page that a title, alias, file name or path refers to."""
    name = safe_label(name) or ""
    if layout.is_page(name) and pages.by_path(tree, name):
        return name
    matches = pages.for_subject(tree, name)
    if len(matches) > 1:
        raise UsageError(f"{name!r} could mean {' or '.join(matches)}. Name the one you mean by its path.")
    if matches:
        return matches[0]
    if ("/" in name or name.endswith(".md")) and layout.is_page(path := pages.resolve(tree, name) or ""):
        return path
    raise NotFoundError(
        f"There is no page {name!r}.{page_hint(tree, name)} {layout.KNOWLEDGE_INDEX} lists the pages."
    )


def open_page(tree: Tree, path: str) -> Document:
    """Return an editable copy of the page. Raises `FormatError` if it does not parse."""
    page = tree.parsed(path)
    if page is None:
        raise NotFoundError(f"There is no page {path}.")
    with page.editing():
        return page


def new_name(tree: Tree, path: str, requested: str) -> str:
    """Validate a new name for the page at `path`, and return it normalised. No other page may have it."""
    name = safe_label(requested)
    if not name:
        raise UsageError("A page's name cannot be empty.")
    if name != fold_space(requested):
        raise UsageError("A name is at most 200 characters, and holds no secret or control character.")
    if other := other_page_named(tree, path, name):
        raise BrainError(
            f"{name!r} already names {other}. "
            f"If the two are one subject, merge them: brain page merge {other} {path}"
        )
    return name


def other_page_named(tree: Tree, path: str, name: str) -> str | None:
    """Return another page that has this name, if any."""
    return next((other for other in pages.for_subject(tree, name) if other != path), None)


def old_names(tree: Tree, page: Document) -> list[str]:
    """Return the names to keep as aliases when a page's file is removed.

    The file name is left out if another page has it: the file of `C++` may be `c.md`.
    """
    return [page.title, *page.aliases, *([] if other_page_named(tree, page.path, page.name) else [page.name])]


def without_names(names: Iterable[str], unwanted: Iterable[str]) -> list[str]:
    keys = set(map(layout.name_key, unwanted))
    return [name for name in names if layout.name_key(name) not in keys]


def add_aliases(page: Document, names: Iterable[str]) -> None:
    """Add the names that the page does not have yet."""
    aliases = list(page.aliases)
    for name in names:
        aliases += without_names([name], [page.title, *aliases])
    set_aliases(page, aliases)


def set_aliases(page: Document, aliases: Sequence[str]) -> None:
    """Set the aliases under the key that the page uses. A block list keeps its lines and comments."""
    if tuple(aliases) == page.aliases:
        return
    key = "alias" if page.front.texts("alias") and not page.front.texts("aliases") else "aliases"
    lines = split_lines(page.front.raw)
    entry = [lines[number - 1] for number in page.front.lines_of(key)]
    items = [line for line in entry[1:] if line.lstrip().startswith("- ")]
    if aliases and items and len(items) == len(page.aliases):
        dropped = [line for line, name in zip(items, page.aliases, strict=True) if name not in aliases]
        dash, end = items[0][: items[0].index("-") + 1], items[0][len(items[0].rstrip("\r\n")) :]
        entry = [line for line in entry if line not in dropped]
        entry += [f"{dash} {_yaml_scalar(name)}{end}" for name in aliases if name not in page.aliases]
        edited = Document(page.path, f"---{end}{''.join(entry)}---{end}".encode())
        if {*edited.aliases} == {*aliases}:
            page.copy_field(edited, key)
            return
    page.set_field(key, list(aliases) or None)


def _yaml_scalar(name: str) -> str:
    return split_lines(frontmatter.render({"name": name}))[1].removeprefix("name: ").removesuffix("\n")


def path_for(tree: Tree, page: Document, title: str) -> str:
    """Return the path for a retitled page, in the same folder, avoiding names that other links resolve to."""
    name, salt = layout.slug(title), title
    if layout.name_key(name) == layout.name_key(page.name):
        return page.path
    while pages.resolve(tree, name) not in (None, page.path) or other_page_named(tree, page.path, name):
        salt = layout.short_hash(salt)
        name = f"{layout.slug(title)}-{salt}"
    return posixpath.join(posixpath.dirname(page.path), f"{name}.md")


def move_deletions(tree: Tree, old: str, page: Document) -> None:
    """Move the old file's deletion log entries to the page, except for claims that the page now has."""
    entries = [entry for entry in tree.deletions if entry.file in (old, page.path)]
    present = {claim.id for claim in page.claims()}
    add = [replace(entry, file=page.path) for entry in entries if entry.claim not in present]
    drop = [entry for entry in entries if entry.file == page.path and entry.claim in present]
    if add or drop:
        tree.write(layout.DELETIONS, deletions.amend(tree.read(layout.DELETIONS), add, drop))


def find_unshared(tree: Tree, name: str) -> str:
    """Find a page whose names an agent may change. A shared page's names would reach other projects."""
    path = find(tree, name)
    if tree.read(path) != tree.whole.read(path):
        raise UsageError(f"{path} is shared with other projects, so only the owner can change its names.")
    return path
