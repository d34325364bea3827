"""The viewer's URLs, relative to the site's root. They are plain ASCII, whatever the files are called."""

import posixpath
import re

from brain.formats import layout
from brain.formats.claim import Citation
from brain.text.words import fold_space

TO_ROOT = "../"
"""The relative URL of the site's root, from any view that shows a memory's Markdown."""


def key(path: str) -> str:
    """A file's id in URLs. A session's files share a hash, since its name may quote its first message."""
    if layout.is_session_file(path):
        return layout.short_hash(posixpath.dirname(path), 16)
    name = re.sub(r"[^a-z0-9]+", "-", layout.name_of(path).lower())[:40].strip("-")
    return f"{name or 'x'}-{layout.short_hash(path, 10)}"


def file_url(path: str) -> str:
    return f"{'session' if layout.is_session_file(path) else 'page'}/{key(path)}.html"


def quote_anchor(citation: Citation) -> str:
    return f"t{citation.turn}-{layout.short_hash(fold_space(citation.quote), 8)}"


def citation_url(citation: Citation) -> str:
    return f"{file_url(citation.path)}#{quote_anchor(citation)}"


def fact_key(fact: str) -> str:
    return layout.short_hash(fact, 16)


def month_key(transcript: str) -> str:
    return layout.month_of(transcript).removeprefix("sessions/").replace("/", "-")
