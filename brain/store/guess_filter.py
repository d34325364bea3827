"""Files and hits as an agent gets them: without the claims that `guesses` finds. It loads no parser."""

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
    """The best hits of a search that takes a `limit`, going further down for each guess among them."""
    wanted = limit
    while True:
        hits = search(limit=wanted)
        found = [hit for hit in hits if hit.status != "guessed"]
        if len(found) >= limit or len(hits) < wanted:
            return found[:limit]
        wanted *= 2


def guesses_in(catalog: RowSource, path: str) -> set[str]:
    """The index has them as its pages' descriptions, so one of them stands for all."""
    query = "SELECT id FROM {db}.old_quotes WHERE {seen} AND guessed"
    if path == layout.KNOWLEDGE_INDEX:
        return {claim_id for (claim_id,) in catalog.rows(query + " LIMIT 1")}
    return {claim_id for (claim_id,) in catalog.rows(query + " AND path = ?", path)}


def without_guesses(catalog: RowSource, path: str, data: bytes) -> bytes:
    """Their lines, and the citations that only they use, are left blank: the others keep their numbers."""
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
