"""Hiding the claims that `legacy_guesses` detects from search hits and file contents. Loads no parser."""

import re
from collections.abc import Callable

from brain.formats import layout
from brain.hits import Hit
from brain.store.catalog_reader import RowSource

_CLAIM = re.compile(rb"<!-- c:(\w+)")
_CITE = re.compile(rb"\[cite:\d+\]")


def is_guess(catalog: RowSource, claim_id: str) -> bool:
    return bool(catalog.rows("SELECT 1 FROM {db}.old_quotes WHERE {seen} AND id = ? AND guessed", claim_id))


def search_without_guesses(search: Callable[..., list[Hit]], limit: int) -> list[Hit]:
    """Call `search` with a growing limit until it gives `limit` hits that are not guesses."""
    wanted = limit
    while True:
        hits = search(limit=wanted)
        visible = [hit for hit in hits if hit.status != "guessed"]
        if len(visible) >= limit or len(hits) < wanted:
            return visible[:limit]
        wanted *= 2


def guesses_in(catalog: RowSource, path: str) -> set[str]:
    """Ids of a file's guesses. Any guess may appear in the index page, so for that, return any one id."""
    query = "SELECT id FROM {db}.old_quotes WHERE {seen} AND guessed"
    if path == layout.KNOWLEDGE_INDEX:
        return {claim_id for (claim_id,) in catalog.rows(query + " LIMIT 1")}
    return {claim_id for (claim_id,) in catalog.rows(query + " AND path = ?", path)}


def without_guesses(catalog: RowSource, path: str, data: bytes) -> bytes:
    """Blank the guesses' lines, and the citations that only they use. Line numbers do not change."""
    guesses = guesses_in(catalog, path)
    if not guesses:
        return data
    if path == layout.KNOWLEDGE_INDEX:
        return re.sub(r"(?m)^(- \[.*?\)) — .*$".encode(), rb"\1", data)
    lines = [
        b"" if (claim := _CLAIM.search(line)) and claim[1].decode() in guesses else line
        for line in data.split(b"\n")
    ]
    used = {cite for line in lines if not _CITE.match(line) for cite in _CITE.findall(line)}
    return b"\n".join(b"" if (cite := _CITE.match(line)) and cite[0] not in used else line for line in lines)
