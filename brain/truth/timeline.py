"""When each stated fact held. Nothing here depends on the order in which claims arrived."""

import json
import math
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass

from brain.formats import attribution
from brain.formats.times import start_of
from brain.logic.syntax import Signature
from brain.logic.terms import Value
from brain.store.catalog_tables import load_arguments
from brain.truth.entities import Entities
from brain.wiki import claims, sessions
from brain.wiki.tree import Tree

# A claim closed in any other way was never true, as far as the memory can tell.
ONCE_TRUE = (None, "superseded", "ended")

_SELECT = "SELECT id, closed, start, stop, args FROM {db}.facts WHERE {seen} AND relation = ? AND arity = ?"


@dataclass(slots=True)
class Span:
    """One claim's word on one fact, from `start` up to but not including `end`."""

    args: tuple[Value, ...]
    claim: str
    start: float
    end: float
    successor: str | None = None
    """The claim whose newer value ended it."""


def spans(
    tree: Tree, entities: Entities, signature: Signature, *, single: bool, without: Iterable[str] = ()
) -> list[Span]:
    found = _stated(tree, entities, signature, single, without)
    if single:
        groups = [group for group in rival_groups(found) if len(group) > 1]
        hearsay = _agents_claims(tree, {span.claim for group in groups for span in group})
        for group in groups:
            _supersede(tree, group, hearsay)
    return found


def rival_groups(spans: Iterable[Span]) -> Iterable[list[Span]]:
    """The spans of a `#single` relation, grouped by all their arguments but the last."""
    groups: dict[tuple[Value, ...], list[Span]] = {}
    for span in spans:
        groups.setdefault(span.args[:-1], []).append(span)
    return groups.values()


def _stated(
    tree: Tree, entities: Entities, signature: Signature, single: bool, without: Iterable[str]
) -> list[Span]:
    """Each as its own claim has it, before any supersedes another."""
    rows = tree.rows(_SELECT, *signature)
    skipped = {*without, *(claim_id for claim_id, closed, _, _, _ in rows if closed not in ONCE_TRUE)}
    # Copies of a claim agree, except that closed wins: so the closed ones come last.
    rows.sort(key=lambda row: bool(row[1]))
    distinct = {
        (claim_id, dumped): (closed, start, stop)
        for claim_id, closed, start, stop, dumped in rows
        if claim_id not in skipped
    }
    arguments = load_arguments((dumped for _, dumped in distinct), entities.symbol)
    found = []
    for ((claim_id, _), (closed, start, stop)), args in zip(distinct.items(), arguments, strict=True):
        if stop is None:
            # Closed with no time given: it is known to have held only until it was last said.
            unknown = closed == "ended" or (closed and not single and not _has_successor(tree, claim_id))
            unknown = unknown or (closed and tree.audience and _is_successor_hidden(tree, claim_id))
            stop = _last_said(tree, claim_id) if unknown else math.inf
        if start is None:
            start = -math.inf
        found.append(Span(args, claim_id, start, max(start, stop)))
    return found


def _agents_claims(tree: Tree, among: set[str]) -> set[str]:
    """Those of the claims that rest only on what agents wrote into the memory."""
    if not among:
        return set()
    query = "SELECT path FROM {db}.sessions WHERE {seen} AND source = ?"
    written = {path for (path,) in tree.rows(query, attribution.SOURCE)}
    query = "SELECT id FROM {db}.cites WHERE {seen} AND transcript IN (SELECT value FROM json_each(?))"
    citing = among.intersection(row[0] for row in tree.rows(query, json.dumps(sorted(written))))
    found = filter(None, (claims.get(tree, claim_id) for claim_id in citing))
    return {held.id for held in found if all(each.path in written for each in held.claim.citations)}


def _supersede(tree: Tree, group: list[Span], hearsay: set[str]) -> None:
    """Each value lasts until the next different one starts. An undated one supersedes nothing.

    An agent's word supersedes only an agent's. Beside anyone else's it stands as an open conflict.
    """
    group.sort(key=lambda span: (span.start, span.claim))
    starts = [span.start for span in group]
    for span in group:
        known = span.start if span.start > -math.inf else _last_said(tree, span.claim)
        later = (group[index] for index in range(bisect_right(starts, known), len(group)))
        able = (other for other in later if span.claim in hearsay or other.claim not in hearsay)
        successor = next((other for other in able if other.args != span.args), None)
        if successor and successor.start < span.end:
            span.end, span.successor = successor.start, successor.claim


def _has_successor(tree: Tree, claim_id: str) -> bool:
    """Whether code superseded the claim for one of its other facts, which leaves this one true."""
    held = claims.get(tree, claim_id)
    return held is not None and len(held.claim.facts) > 1 and held.claim.by is not None


def _is_successor_hidden(tree: Tree, claim_id: str) -> bool:
    """Whoever is not given the newer value must not take the older one for current."""
    held = claims.get(tree, claim_id)
    return bool(held and held.claim.by and claims.get(tree, held.claim.by) is None)


def _last_said(tree: Tree, claim_id: str) -> float:
    held = claims.get(tree, claim_id)
    cited = (sessions.by_path(tree, citation.path) for citation in (held.claim.citations if held else ()))
    return max(
        (start_of(info.started).timestamp() for info in cited if info and info.started), default=-math.inf
    )
