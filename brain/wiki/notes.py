"""Which note a claim goes in."""

from itertools import count

from brain.formats import layout
from brain.formats.document import Document
from brain.wiki import pages
from brain.wiki.tree import Tree

_NOTE_CLAIMS = 60


def note_for(tree: Tree, topic: str, date: str | None) -> Document:
    """A topic's note for a month. A full one is continued in another, so no note grows without end."""
    month, folder = date[:7] if date else "undated", layout.slug(topic)
    for part in count(1):
        path = f"notes/{folder}/{month}{f'-part-{part}' if part > 1 else ''}.md"
        info = pages.at(tree, path)
        if info is None:
            return Document.new(path, {"title": f"{topic[:1].upper()}{topic[1:]}, {month}", "type": "note"})
        if info.claims < _NOTE_CLAIMS and (note := tree.document(path)) and not note.problems:
            return note
    raise AssertionError
