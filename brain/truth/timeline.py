"""Computes the time span in which each stated fact held, whatever order the claims were written in."""

import json
import math
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass

from brain.formats.session import AGENT_SOURCE
from brain.logic.syntax import Signature
from brain.logic.terms import Value
from brain.store.catalog_tables import load_arguments
from brain.truth.entities import Entities
from brain.wiki import claims
from brain.wiki.tree import Tree

# Values of `closed` for a claim that is or was true. Any other value means that it never was.
ONCE_TRUE = (None, "superseded", "ended")

_SELECT = "SELECT id, closed, start, stop, args FROM {db}.facts WHERE {seen} AND relation = ? AND arity = ?"


@dataclass(slots=True)
class Span:
    """The time for which one claim asserts one fact: from `start` up to but not including `end`."""

    args: tuple[Value, ...]
    claim: str
    start: float
    end: float
    successor: str | None = None
    """The id of the claim whose newer value ended this span."""


def spans(
    tree: Tree, entities: Entities, signature: Signature, *, single: bool, without: Iterable[str] = ()
) -> list[Span]:
    """Return a relation's spans, skipping the claims in `without`. If `single`, newer values end older."""
    result = _stated_spans(tree, entities, signature, single, without)
    if single:
        groups = [group for group in rival_groups(result) if len(group) > 1]
        agent_claims = _agent_claims(tree, {span.claim for group in groups for span in group})
        for group in groups:
            _supersede(tree, group, agent_claims)
    return result


def rival_groups(spans: Iterable[Span]) -> Iterable[list[Span]]:
    """Group the spans of a `#single` relation by every argument but the last."""
    groups: dict[tuple[Value, ...], list[Span]] = {}
    for span in spans:
        groups.setdefault(span.args[:-1], []).append(span)
    return groups.values()


def _stated_spans(
    tree: Tree, entities: Entities, signature: Signature, single: bool, without: Iterable[str]
) -> list[Span]:
    """Return the spans as their claims state them, before supersession."""
    rows = tree.rows(_SELECT, *signature)
    skipped = {*without, *(claim_id for claim_id, closed, _, _, _ in rows if closed not in ONCE_TRUE)}
    # Copies of a claim agree, except that a closed copy wins. Sort those last so that they overwrite.
    rows.sort(key=lambda row: bool(row[1]))
    distinct = {
        (claim_id, dumped): (closed, start, stop)
        for claim_id, closed, start, stop, dumped in rows
        if claim_id not in skipped
    }
    arguments = load_arguments((dumped for _, dumped in distinct), entities.symbol)
    result = []
    for ((claim_id, _), (closed, start, stop)), args in zip(distinct.items(), arguments, strict=True):
        if stop is None:
            # A claim closed without an end date is known to have held only until it was last said.
            unknown = closed == "ended" or (closed and not single and not _has_successor(tree, claim_id))
            unknown = unknown or (closed and tree.audience and _is_successor_hidden(tree, claim_id))
            stop = _last_said(tree, claim_id) if unknown else math.inf
        if start is None:
            start = -math.inf
        result.append(Span(args, claim_id, start, max(start, stop)))
    return result


def _agent_claims(tree: Tree, among: set[str]) -> set[str]:
    """Return the ids in `among` of claims that cite only what agents wrote into the memory."""
    if not among:
        return set()
    query = "SELECT path FROM {db}.sessions WHERE {seen} AND source = ?"
    agent_sessions = {path for (path,) in tree.rows(query, AGENT_SOURCE)}
    query = "SELECT id FROM {db}.cites WHERE {seen} AND transcript IN (SELECT value FROM json_each(?))"
    citing = among.intersection(row[0] for row in tree.rows(query, json.dumps(sorted(agent_sessions))))
    candidates = filter(None, (claims.get(tree, claim_id) for claim_id in citing))
    return {
        stored.id
        for stored in candidates
        if all(citation.path in agent_sessions for citation in stored.claim.citations)
    }


def _supersede(tree: Tree, group: list[Span], agent_claims: set[str]) -> None:
    """End each span when the next different value starts. An undated value supersedes nothing.

    An agent's claim supersedes only other agents' claims. Against anyone else's, it is an open conflict.
    """
    group.sort(key=lambda span: (span.start, span.claim))
    starts = [span.start for span in group]
    for span in group if starts and starts[-1] > -math.inf else ():
        known_at = span.start if span.start > -math.inf else _last_said(tree, span.claim)
        later = (group[index] for index in range(bisect_right(starts, known_at), len(group)))
        eligible = (other for other in later if span.claim in agent_claims or other.claim not in agent_claims)
        successor = next((other for other in eligible if other.args != span.args), None)
        if successor and successor.start < span.end:
            span.end, span.successor = successor.start, successor.claim


def _has_successor(tree: Tree, claim_id: str) -> bool:
    """Whether the claim was superseded because of another of its facts, which leaves this fact true."""
    stored = claims.get(tree, claim_id)
    return stored is not None and len(stored.claim.facts) > 1 and stored.claim.by is not None


def _is_successor_hidden(tree: Tree, claim_id: str) -> bool:
    """Whether the successor is out of scope. The reader must still not see the old value as current."""
    stored = claims.get(tree, claim_id)
    return bool(stored and stored.claim.by and claims.get(tree, stored.claim.by) is None)


def _last_said(tree: Tree, claim_id: str) -> float:
    """Return the time of the latest turn that the claim cites."""
    stored = claims.get(tree, claim_id)
    times = (claims.said_at(tree, citation) for citation in (stored.claim.citations if stored else ()))
    return max((time.timestamp() for time in times if time), default=-math.inf)
