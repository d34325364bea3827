"""The reach into prose: closing and reopening claims so that the pages say what the facts do."""

import time
from collections.abc import Iterable
from dataclasses import replace

from brain.formats import layout, markup
from brain.formats.claim import Claim
from brain.logic import demand
from brain.logic.syntax import Signature, signature_of
from brain.truth.conditions import PREMISE_CLOSED, UNDERIVABLE, has_expired, is_suspended
from brain.truth.effects import changed_rows
from brain.truth.world import World, base_relation
from brain.wiki import claims
from brain.wiki.tree import Tree

# Closing a claim can withdraw a fact and so close another. Conditions settle in one round, since they are
# compiled to rules; only a chain that alternates with supersession needs more.
_ROUNDS = 20
_DAY_SECONDS = 86_400
_FACTS = "SELECT id, closed, start, stop, args, relation, arity FROM {db}.facts WHERE path = ? AND {seen}"
_CONDITIONS = "SELECT data FROM {db}.claims WHERE path = ? AND {seen} AND conditional = 1"
_NAMES = "SELECT name FROM {db}.names WHERE path = ? AND {seen}"


def changed_relations(tree: Tree) -> set[Signature] | None:
    """The relations whose facts a change alters; None where it may alter what any of them means."""
    found: set[Signature] = set()
    for path in list(tree.change):
        if layout.is_rules(path) or path == layout.POLICY:
            return None
        if layout.holds_claims(path):
            if changed_rows(tree, _NAMES, path) or changed_rows(tree, _CONDITIONS, path):
                return None
            found |= {Signature(*row[-2:]) for row in changed_rows(tree, _FACTS, path)}
    return found


def affects(world: World, changed: set[Signature] | None, wanted: Iterable[Signature]) -> bool:
    needed = demand.dependencies_of(world.programs, wanted)
    return bool(needed) and (
        changed is None or not changed.isdisjoint({*needed, *map(base_relation, needed)})
    )


def is_due(tree: Tree, last_write: float) -> bool:
    """Whether time alone may have changed what holds: a stated start or end has passed, or a day has."""
    now = time.time()
    query = "SELECT 1 FROM {db}.facts WHERE {seen} AND (start BETWEEN ?1 AND ?2 OR stop BETWEEN ?1 AND ?2)"
    new_day = now // _DAY_SECONDS > last_write // _DAY_SECONDS
    return bool(tree.rows(query, last_write + 1, now) or (new_day and World(tree).conditionals))


def reconcile_claims(tree: Tree, *, everything: bool) -> None:
    def changed() -> set[Signature] | None:
        return None if everything else changed_relations(tree)

    for _ in range(_ROUNDS):
        steps = (
            _apply(tree, _reinstated(tree)),
            _apply(tree, _superseded(World(tree), changed())),
            _apply(tree, _expired(tree)),
            _apply(tree, _conditioned(World(tree), changed())),
        )
        if not any(steps):
            return


def _apply(tree: Tree, updates: Iterable[Claim]) -> bool:
    """Whether anything changed. A copy in a file that does not parse cannot."""
    changed = [claims.update(tree, claim) for claim in list(updates)]
    return any(changed)


def _reinstated(tree: Tree) -> Iterable[Claim]:
    """A claim that another put an end to is current again if that one was never true."""
    query = "SELECT id, successor FROM {db}.claims WHERE {seen} AND closed IN (?, ?)"
    fallen = {claim_id for claim_id, _ in tree.rows(query, "retracted", "unsupported")}
    fallen |= {entry.claim for entry in tree.deletions if entry.claim and entry.action != "removed"}
    replaced = [*tree.rows(query, "superseded", "ended"), *tree.rows(query, "retracted", "retracted")]
    for claim_id, successor in sorted({row for row in replaced if row[1] in fallen}):
        if (held := claims.get(tree, claim_id)) and held.claim.by == successor:
            # The last citation of a claim that a model closed is its successor's.
            claim, ender = held.claim.reopen(), claims.get(tree, successor)
            *own, last = claim.citations or [None]
            if own and ender and last in ender.claim.citations and ": " in held.claim.note:
                claim = replace(claim, citations=claim.citations[:-1])
            yield claim


def _superseded(world: World, changed: set[Signature] | None) -> Iterable[Claim]:
    """Close what a newer value has replaced, and reopen what is marked so and no longer is."""
    # The rules are not read for a change that has no facts.
    if changed is not None and (not changed or changed.isdisjoint(world.singles)):
        return
    tree, successors = world.tree, _successors(world)
    marked = dict(tree.rows("SELECT id, successor FROM {db}.claims WHERE {seen} AND closed = 'superseded'"))
    for claim_id in sorted({*marked, *(key for key, value in successors.items() if value)}):
        wanted = successors.get(claim_id)
        if wanted and marked.get(claim_id) == wanted:
            continue
        if (held := claims.get(tree, claim_id)) is None:
            continue
        claim, successor = held.claim, claims.get(tree, wanted) if wanted else None
        is_marked = claim.closed == "superseded" and claim.facts and claim.by
        if successor and (claim.closed in (None, "superseded") or has_expired(claim)):
            yield claim.close("superseded", f"Superseded {(successor.claim.since or '')[:10]}.", wanted)
        elif is_marked and (claim_id in successors or _rivals(tree, claim)):
            yield claim.reopen()


def _successors(world: World) -> dict[str, str | None]:
    """Each claim with a fact of a `#single` relation, and the claim that has by now replaced it, if any."""
    found: dict[str, str | None] = {}
    for signature in sorted(world.singles):
        for span in world.spans(signature):
            if not found.get(span.claim):
                found[span.claim] = span.successor if span.end <= world.moment else None
    return found


def _expired(tree: Tree) -> Iterable[Claim]:
    """A fact's stated end has passed."""
    query = "SELECT id FROM {db}.facts WHERE {seen} AND stop <= ? AND closed IS NULL"
    for (claim_id,) in sorted(set(tree.rows(query, time.time()))):
        if (held := claims.get(tree, claim_id)) and held.claim.until and not held.claim.closed:
            yield held.claim.close("ended", f"Ended {held.claim.until[:10]}.")


def _rivals(tree: Tree, claim: Claim) -> bool:
    """Whether a claim and its successor share a relation, as they do if a `#single`, now gone, closed it."""
    successor = claims.get(tree, claim.by or "")
    relations = {fact.partition("(")[0] for fact in claim.facts}
    return successor is not None and any(
        fact.partition("(")[0] in relations for fact in successor.claim.facts
    )


def _conditioned(world: World, changed: set[Signature] | None) -> list[Claim]:
    open_to_change = [
        each for each in world.conditionals.values() if not each.claim.closed or is_suspended(each.claim)
    ]
    atoms = {text: world.fact(text) for each in open_to_change for text in each.atoms}
    wanted = set(map(signature_of, atoms.values()))
    # A suspended claim whose premise has just been reopened needs its atoms evaluated whatever changed.
    revived = any(each.possible and each.claim.note == PREMISE_CLOSED for each in open_to_change)
    engine = world.engine(wanted) if wanted and (revived or affects(world, changed, wanted)) else None
    updates = []
    for each in open_to_change:
        claim = each.claim
        if each.possible and each.atoms and engine is None:
            continue
        failing = [text for text in each.atoms if engine and not engine.holds(atoms[text])]
        if each.possible and not failing:
            wanted_claim = claim.reopen()
        elif each.possible and claim.when in failing:
            wanted_claim = claim.close("unsupported", f"{UNDERIVABLE} {markup.code(claim.when or '')}.")
        else:
            wanted_claim = claim.close("unsupported", PREMISE_CLOSED)
        if replace(wanted_claim, code=claim.code, language=claim.language) != claim:
            updates.append(wanted_claim)
    return updates
