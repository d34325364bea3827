"""projects.md: where each project has been seen, and the names that it has had.

Each line stands alone and is never altered, so two clones' files merge as sets.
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
    """A repository as it was seen on a disk."""

    root: str
    """Of the main work tree."""
    folders: tuple[str, ...]
    """The root, as resolved and as spelled, and the worktrees outside it."""
    remote: str
    """`origin` if it has a network address, else the first remote that has."""
    cloned_from: str
    mark: str
    """When the repository was made, in nanoseconds, and a hash of its inode.

    It lasts through a move and a new remote. Unlike a first commit, it differs between copies of a template.
    """


class Entry(NamedTuple):
    project: str
    folder: str = ""
    remote: str = ""
    checkout: str = ""
    """The `Checkout.mark` of the repository that was in the folder."""
    left: str = ""
    """A remote that a checkout has changed for another. A new clone of it is not this project."""
    was: str = ""
    """A project that was merged into this one."""
    apart: str = ""
    """A project whose merge with this one was undone, so that only the owner may merge them again."""


def parse(data: bytes | None) -> list[Entry]:
    """Any other line is a person's, and means nothing."""
    return list(filter(None, map(_entry, split_lines(Encoding.read(data or b"")[1]))))


def amend(data: bytes | None, add: Iterable[Entry] = (), drop: Iterable[Entry] = ()) -> bytes | None:
    held, dropped = set(parse(data)), set(drop)
    new = [entry for entry in dict.fromkeys(add) if entry not in held or entry in dropped]
    if not (new or held & dropped):
        return data
    encoding, text = Encoding.read(data or _HEAD.encode())
    lines = [line.rstrip("\r\n") for line in split_lines(text) if _entry(line) not in dropped]
    text = encoding.newline.join((*lines, *map(_line, new), ""))
    return None if text == _HEAD else encoding.encode(text)


def apply_change(data: bytes | None, before: bytes | None, after: bytes | None) -> bytes | None:
    """The file, with the change that was made to another version of it."""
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
