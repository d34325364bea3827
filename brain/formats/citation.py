"""Citations, and the link reference definitions that spell them."""

import posixpath
import re
from dataclasses import dataclass
from urllib.parse import quote, unquote

from brain.formats.encoding import storable

_TARGET = re.compile(r"(?P<path>.*transcript\.md)#t(?P<turn>[1-9][0-9]{0,8})")


@dataclass(frozen=True, slots=True)
class Citation:
    path: str
    """The transcript's path in the tree."""
    turn: int
    quote: str


def spell_definition(label: int, citation: Citation, file: str) -> str:
    address = quote(posixpath.relpath(f"/{citation.path}", f"/{posixpath.dirname(file)}"))
    title = re.sub(r'[&"<\r\n]|\\\Z', lambda match: f"&#{ord(match[0])};", storable(citation.quote)).replace(
        "\\", "\\\\"
    )
    return f'[cite:{label}]: {address}#t{citation.turn} "{title}"'


def read_definition(address: str, title: str, file: str) -> Citation | None:
    """The citation that a definition in `file` makes, unless it points at something other than a turn."""
    match = _TARGET.fullmatch(unquote(address).replace("\\", "/"))
    if not match:
        return None
    path = posixpath.normpath(posixpath.join(posixpath.dirname(file), match["path"]))
    return Citation(path, int(match["turn"]), title)
