"""Closes or reopens claims when their facts change, so that the pages agree with the facts."""

import time
from collections.abc import Iterable
from dataclasses import replace

from brain.formats import layout, markup
from brain.formats.claim import Claim
from brain.logic import demand
from brain.logic.syntax import Signature, signature_of
from brain.truth.conditions import PREMISE_CLOSED, UNDERIVABLE, has_expired, is_suspended
from brain.truth.effects import changed_rows
from brain.truth.world import CODE_RELATIONS, World, base_relation
from brain.wiki import claims
from brain.wiki.tree import Tree

# Closing a claim can withdraw a fact and so close another. Conditions settle in one round, since they are
# compiled to rules; only a chain that alternates with supersession needs more.
_MAX_ROUNDS = 20
_DAY_SECONDS = 86_400
_FACTS = "SELECT id, closed, start, stop, args, relation, arity FROM {db}.facts WHERE path = ? AND {seen}"
_CONDITIONS = "SELECT data FROM {db}.claims WHERE path = ? AND {seen} AND conditional = 1"
_MARKS = "SELECT id, closed, name FROM {db}.marks WHERE path = ? AND {seen}"
_NAMES = "SELECT name FROM {db}.names WHERE path = ? AND {seen}"


def changed_relations(tree: Tree) -> set[Signature] | None:
    """Return the relations whose facts the change alters, or None if it may affect any relation."""
    changed: set[Signature] = set()
    for path in list(tree.change):
        if layout.is_rules(path) or path == layout.POLICY:
            return None
        if layout.holds_claims(path):
            if changed_rows(tree, _NAMES, path) or changed_rows(tree, _CONDITIONS, path):
                return None
            changed |= {Signature(*row[-2:]) for row in changed_rows(tree, _FACTS, path)}
            changed |= set(CODE_RELATIONS if changed_rows(tree, _MARKS, path) else ())
    return changed


def affects(world: World, changed: set[Signature] | None, wanted: Iterable[Signature]) -> bool:
    """Whether a change to the `changed` relations (None for all) can affect the `wanted` relations."""
    needed = demand.dependencies_of(world.programs, wanted)
    return bool(needed) and (
        changed is None or not changed.isdisjoint({*needed, *map(base_relation, needed)})
    )


def is_due(tree: Tree, last_write: float) -> bool:
    """Whether the passing of time may have changed what holds: a start, an end or midnight has passed."""
    now = time.time()
    query = "SELECT 1 FROM {db}.facts WHERE {seen} AND (start BETWEEN ?1 AND ?2 OR stop BETWEEN ?1 AND ?2)"
    new_day = now // _DAY_SECONDS > last_write // _DAY_SECONDS
    return bool(tree.rows(query, last_write + 1, now) or (new_day and World(tree).conditionals))


def reconcile_claims(tree: Tree, *, everything: bool) -> None:
    """Close and reopen claims until none changes. Unless `everything`, check only changed relations."""

    def changed() -> set[Signature] | None:
        return None if everything else changed_relations(tree)

    for _ in range(_MAX_ROUNDS):
        steps = (
            _apply(tree, _reinstatements(tree)),
            _apply(tree, _supersessions(World(tree), changed())),
            _apply(tree, _expirations(tree)),
            _apply(tree, _conditional_updates(World(tree), changed())),
        )
        if not any(steps):
            return


def _apply(tree: Tree, updates: Iterable[Claim]) -> bool:
    """Write the updates and return whether any file changed. Files that do not parse are skipped."""
    changed = [claims.update(tree, claim) for claim in list(updates)]
    return any(changed)


def _reinstatements(tree: Tree) -> Iterable[Claim]:
    """Reopen claims whose successor turned out never to have been true."""
    query = "SELECT id, successor FROM {db}.claims WHERE {seen} AND closed IN (?, ?)"
    never_true = {claim_id for claim_id, _ in tree.rows(query, "retracted", "unsupported")}
    never_true |= {entry.claim for entry in tree.deletions if entry.claim and entry.action != "removed"}
    replaced = [*tree.rows(query, "superseded", "ended"), *tree.rows(query, "retracted", "retracted")]
    for claim_id, successor in sorted({row for row in replaced if row[1] in never_true}):
        if (stored := claims.get(tree, claim_id)) and stored.claim.by == successor:
            # When a model closes a claim, `closings.add_reasons` appends its successor's citation. Drop it.
            claim, replacement = stored.claim.reopen(), claims.get(tree, successor)
            *own, last = claim.citations or [None]
            if own and replacement and last in replacement.claim.citations and ": " in stored.claim.note:
                claim = replace(claim, citations=claim.citations[:-1])
            yield claim


def _supersessions(world: World, changed: set[Signature] | None) -> Iterable[Claim]:
    """Close claims that a newer value has replaced, and reopen those that are no longer replaced."""
    # Test `changed` first, to avoid parsing the rules for a change without facts.
    if changed is not None and (not changed or changed.isdisjoint(world.singles)):
        return
    tree, successors = world.tree, _successors(world)
    marked = dict(tree.rows("SELECT id, successor FROM {db}.claims WHERE {seen} AND closed = 'superseded'"))
    for claim_id in sorted({*marked, *(key for key, value in successors.items() if value)}):
        wanted = successors.get(claim_id)
        if wanted and marked.get(claim_id) == wanted:
            continue
        if (stored := claims.get(tree, claim_id)) is None:
            continue
        claim, successor = stored.claim, claims.get(tree, wanted) if wanted else None
        is_marked = claim.closed == "superseded" and claim.facts and claim.by
        if successor and (claim.closed in (None, "superseded") or has_expired(claim)):
            yield claim.close("superseded", f"Superseded {(successor.claim.since or '')[:10]}.", wanted)
        elif is_marked and (claim_id in successors or _shares_relation_with_successor(tree, claim)):
            yield claim.reopen()


def _successors(world: World) -> dict[str, str | None]:
    """Map each claim with a `#single` fact to the claim that has replaced it by now, or to None."""
    successors: dict[str, str | None] = {}
    for signature in sorted(world.singles):
        for span in world.spans(signature):
            if not successors.get(span.claim):
                successors[span.claim] = span.successor if span.end <= world.moment else None
    return successors


def _expirations(tree: Tree) -> Iterable[Claim]:
    """Close claims whose `until` date has passed."""
    query = "SELECT id FROM {db}.facts WHERE {seen} AND stop <= ? AND closed IS NULL"
    for (claim_id,) in sorted(set(tree.rows(query, time.time()))):
        if (stored := claims.get(tree, claim_id)) and stored.claim.until and not stored.claim.closed:
            yield stored.claim.close("ended", f"Ended {stored.claim.until[:10]}.")


def _shares_relation_with_successor(tree: Tree, claim: Claim) -> bool:
    """Whether a claim and its successor share a relation, as when a since-removed `#single` closed it."""
    successor = claims.get(tree, claim.by or "")
    relations = {fact.partition("(")[0] for fact in claim.facts}
    return successor is not None and any(
        fact.partition("(")[0] in relations for fact in successor.claim.facts
    )


def _conditional_updates(world: World, changed: set[Signature] | None) -> list[Claim]:
    """Close conditional claims whose condition fails, and reopen those whose condition holds again."""
    changeable = [
        conditional
        for conditional in world.conditionals.values()
        if not conditional.claim.closed or is_suspended(conditional.claim)
    ]
    atoms = {text: world.fact(text) for conditional in changeable for text in conditional.atoms}
    wanted = set(map(signature_of, atoms.values()))
    # A suspended claim whose premise has just been reopened needs its atoms evaluated whatever changed.
    revived = any(
        conditional.possible and conditional.claim.note == PREMISE_CLOSED for conditional in changeable
    )
    engine = world.engine(wanted) if wanted and (revived or affects(world, changed, wanted)) else None
    updates = []
    for conditional in changeable:
        claim = conditional.claim
        if conditional.possible and conditional.atoms and engine is None:
            continue
        failing = [text for text in conditional.atoms if engine and not engine.holds(atoms[text])]
        if conditional.possible and not failing:
            updated = claim.reopen()
        elif conditional.possible and claim.when in failing:
            updated = claim.close("unsupported", f"{UNDERIVABLE} {markup.code(claim.when or '')}.")
        else:
            updated = claim.close("unsupported", PREMISE_CLOSED)
        if replace(updated, code=claim.code, language=claim.language) != claim:
            updates.append(updated)
    return updates
