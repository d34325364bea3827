"""Letting a new job or home supersede the old before the pages are composed."""

import contextlib
from collections.abc import Iterable
from dataclasses import replace
from itertools import permutations

from brain.formats.times import start_of
from brain.logic.diagnostics import RuleError
from brain.truth.upkeep import keep_true
from brain.wiki import claims
from brain.wiki.claims import Held
from brain.wiki.tree import Tree
from dream.offline import facts, wording
from dream.offline.sayings import saying_of

_YEAR_SECONDS = 366 * 86400
_NEARBY = (
    "SELECT id FROM {db}.facts WHERE {seen} AND relation = ? AND arity = 2 AND start BETWEEN ? AND ? "
    "ORDER BY rowid DESC LIMIT 20"
)


def supersede(tree: Tree, new: Iterable[str]) -> None:
    told = [
        (held, fact)
        for held in filter(None, (claims.get(tree, each) for each in dict.fromkeys(new)))
        if not held.claim.closed
        for fact in filter(facts.is_single, held.claim.facts)
    ]
    for held, fact in told:
        for rival in _rivals(tree, held, fact):
            for vague, other in permutations((held.id, rival.id)):
                _sharpen(tree, vague, other)
    if told:
        # Rules that do not compile are for the gate and `lint` to report.
        with contextlib.suppress(RuleError):
            keep_true(tree, everything=False)


def _rivals(tree: Tree, held: Held, fact: str) -> list[Held]:
    if held.claim.since is None:
        return []
    start = start_of(held.claim.since).timestamp()
    rows = tree.rows(_NEARBY, facts.relation_of(fact), start - _YEAR_SECONDS, start + _YEAR_SECONDS)
    found = filter(None, (claims.get(tree, claim_id) for (claim_id,) in sorted(set(rows))))
    opening = fact.partition(", ")[0] + ", "
    return [
        each
        for each in found
        if any(other.startswith(opening) and other != fact for other in each.claim.facts)
    ]


def _sharpen(tree: Tree, vague_id: str, other_id: str) -> None:
    """A month starts on its 1st, which would let an old job told on the 5th supersede the new one.

    The day on which the new one was told is then the first on which it is known to hold.
    """
    vague, other = (
        held and saying_of(tree, held) for held in (claims.get(tree, vague_id), claims.get(tree, other_id))
    )
    if not vague or not other or wording.topic_of(vague.held) == wording.REMEMBERED:
        return
    claim, told = vague.held.claim, vague.tellings[0]
    stated = [each.when.period for each in vague.asserts.stances if each.when and each.when.period]
    rival = other.tellings[0]
    within = rival.day is not None and any(rival.day in each for each in stated)
    if told.day and within and other.held.claim.since == str(rival.day) and told.follows(rival):
        claims.update(tree, replace(claim, since=told.day.isoformat()))
