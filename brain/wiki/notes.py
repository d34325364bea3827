"""Which note a claim goes in."""

import posixpath
import re
from itertools import count

from brain.formats import layout
from brain.formats.document import Document
from brain.wiki import pages
from brain.wiki.tree import Tree

_NOTE_CLAIMS = 60
_NAME = re.compile(r"(?:(?P<about>.+?)-)??(?:(?P<year>\d{4})|undated)(?:-part-(?P<part>\d{1,9}))?\.md")


def note_for(tree: Tree, topic: str, date: str | None, about: str | None = None) -> Document:
    """A topic's note for a year; `about` gives one subject, such as a project, notes of its own.

    A full note is continued in another, so none grows without end.
    """
    year = date[:4] if date else "undated"
    stem = f"notes/{layout.slug(topic)}/{f'{layout.slug(about)}-' if about else ''}{year}"
    title = f"{topic[:1].upper()}{topic[1:]}{f': {about}' if about else ''}, {year}"
    query = "SELECT path FROM {db}.documents WHERE {seen} AND path >= ? AND path < ?"
    begun = max((age(path)[1] for (path,) in tree.rows(query, f"{stem}-part-", f"{stem}-part.")), default=1)
    for part in count(begun):
        path = f"{stem}-part-{part}.md" if part > 1 else f"{stem}.md"
        info = pages.at(tree, path)
        if info is None:
            return Document.new(
                path, {"title": f"{title}, part {part}" if part > 1 else title, "type": "note"}
            )
        if info.claims < _NOTE_CLAIMS and (note := tree.document(path)) and not note.problems:
            return note
    raise AssertionError


def age(path: str) -> tuple[int, int, str]:
    """A key that puts notes in the order of their years and parts."""
    name = _NAME.fullmatch(posixpath.basename(path))
    return (int(name["year"] or 0), int(name["part"] or 1), path) if name else (0, 1, path)


def subject_of(path: str) -> str | None:
    """The slug of what `note_for` was given as `about`."""
    name = _NAME.fullmatch(re.sub(r"-part-\d+(?=\.md$)", "", posixpath.basename(path)))
    return name["about"] if name else None
