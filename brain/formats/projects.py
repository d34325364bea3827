"""Parse and edit projects.md, which records each project's folders, remotes and former names.

Lines are independent and never modified, so two clones' files merge as sets.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from brain.errors import FormatError
from brain.formats import attributes
from brain.formats.encoding import Encoding, split_lines

_HEAD = "# Projects\n\nBrain keeps this list, to know a project again. `brain project list` shows it.\n\n"
_LINE = re.compile(r"- `(project=.*)`\s*")


class Checkout(NamedTuple):
    """A Git repository found on disk."""

    root: str
    """The root of the main work tree."""
    folders: tuple[str, ...]
    """The root, both resolved and as given, and any worktrees outside it."""
    remote: str
    """The first remote with a network address, preferring `origin`."""
    cloned_from: str
    mark: str
    """The repository's creation time in nanoseconds, and a hash of its inode.

    It survives a move or a new remote. Unlike the first commit, it differs between copies of a template.
    """


class Entry(NamedTuple):
    project: str
    folder: str = ""
    remote: str = ""
    checkout: str = ""
    """The `Checkout.mark` of the repository that was in the folder."""
    left: str = ""
    """A remote that a checkout has since replaced. A new clone of that remote is a different project."""
    was: str = ""
    """A project that was merged into this one."""
    apart: str = ""
    """A project whose merge with this one was undone. Only the owner may merge them again."""


def parse(data: bytes | None) -> list[Entry]:
    """The entries in the file. Other lines are hand-written and ignored."""
    return list(filter(None, map(_entry, split_lines(Encoding.read(data or b"")[1]))))


def amend(data: bytes | None, add: Iterable[Entry] = (), drop: Iterable[Entry] = ()) -> bytes | None:
    existing, dropped = set(parse(data)), set(drop)
    new = [entry for entry in dict.fromkeys(add) if entry not in existing or entry in dropped]
    if not (new or existing & dropped):
        return data
    encoding, text = Encoding.read(data or _HEAD.encode())
    lines = [line.rstrip("\r\n") for line in split_lines(text) if _entry(line) not in dropped]
    text = encoding.newline.join((*lines, *map(_line, new), ""))
    return None if text == _HEAD else encoding.encode(text)


def apply_change(data: bytes | None, before: bytes | None, after: bytes | None) -> bytes | None:
    """Apply to `data` the change from `before` to `after`."""
    old, new = parse(before), parse(after)
    return amend(data, [entry for entry in new if entry not in old], set(old).difference(new))


def _entry(line: str) -> Entry | None:
    match = _LINE.fullmatch(line)
    try:
        items = attributes.parse(match[1]) if match else []
    except FormatError:
        return None
    fields = {key: value for key, value in items if key and key in Entry._fields}
    return Entry(**fields) if fields.get("project") else None


def _line(entry: Entry) -> str:
    pairs = (attributes.format_pair(key, value) for key, value in entry._asdict().items() if value)
    return f"- `{' '.join(pairs)}`"
