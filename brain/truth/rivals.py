"""What two clones changed in different ways, and `sync` kept both of.

A second wording is a claim of its own that names the first in `rival=`. Anything else is a record under
`conflicts/`, whose name says which file it is about.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from brain.formats import layout
from brain.results import Conflict
from brain.wiki import claims
from brain.wiki.tree import Tree

RIVAL = "rival"


@dataclass(frozen=True, slots=True)
class Record:
    path: str
    about: str
    whole: bool
    """It holds the other version of the file, and not just a passage from each side."""


def record(tree: Tree, kind: Literal["file", "text"], about: str, data: bytes) -> None:
    # The suffix keeps it from being read as a page, a rule or the target of a wikilink.
    tree.write(f"conflicts/{kind}-{layout.short_hash(data.hex())}/{about}.txt", data)


def records(tree: Tree) -> list[Record]:
    found = filter(None, map(layout.RECORD.fullmatch, tree.paths("conflicts/")))
    return [Record(match[0], match[2], match[1] == "file") for match in found]


def wordings(tree: Tree) -> list[tuple[str, str]]:
    """Each claim and its rival, while both are current."""
    query = "SELECT id FROM {db}.claims WHERE {seen} AND closed IS NULL AND instr(data, ?)"
    found = (claims.get(tree, each) for (each,) in sorted(set(tree.rows(query, f'["{RIVAL}", '))))
    return [
        (first.id, second.id)
        for second in found
        if second
        and (first := claims.get(tree, dict(second.claim.extra).get(RIVAL, "")))
        and not (first.claim.closed or second.claim.closed)
    ]


def conflicts(tree: Tree) -> Iterator[Conflict]:
    for pair in wordings(tree):
        message = "Two clones reworded one claim. Choose with `brain sync --keep ID`."
        yield Conflict(kind="wording", message=message, claims=pair)
    for each in records(tree):
        remedy = (
            "Choose with `brain sync --keep FILE`."
            if each.whole
            else "Edit it as you want it, then run `brain sync --keep FILE`."
        )
        message = f"Two clones changed {each.about} in different ways. {remedy}"
        yield Conflict(kind="file", message=message, pages=(each.about, each.path))
