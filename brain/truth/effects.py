"""What a change does to the claims that were already there."""

import contextlib
from collections.abc import Iterator
from typing import Any

from brain.formats import layout
from brain.logic.diagnostics import RuleError
from brain.logic.syntax import signature_of
from brain.results import Effects
from brain.truth.conditions import is_revivable
from brain.truth.proofs import Explainer
from brain.truth.world import World
from brain.wiki import claims
from brain.wiki.claims import StoredClaim
from brain.wiki.tree import Tree

_STATES = "SELECT id, data FROM {db}.claims WHERE path = ? AND {seen}"


def changed_rows(tree: Tree, query: str, path: str) -> set[Any]:
    """The rows about a file that the catalog has only with the tree's change, or only without it."""
    return set(tree.rows(query, path)) ^ set(tree.base.rows(query, path))


def changed_claims(tree: Tree) -> Iterator[tuple[StoredClaim | None, StoredClaim | None]]:
    """Each claim that the change touches, before and after."""
    ids: dict[str, None] = {}
    for path in filter(layout.holds_claims, list(tree.change)):
        ids |= dict.fromkeys(sorted(claim_id for claim_id, _ in changed_rows(tree, _STATES, path)))
    return ((claims.get(tree.base, claim_id), claims.get(tree, claim_id)) for claim_id in ids)


def is_current(held: StoredClaim | None) -> bool:
    return held is not None and not held.claim.closed


def _falls(old: StoredClaim, new: StoredClaim | None) -> bool:
    """It stops being current, or stops being even part of the history."""
    withdrawn = new is not None and is_revivable(old.claim) and not is_revivable(new.claim)
    return withdrawn or (is_current(old) and not is_current(new))


def effects_of(tree: Tree, commit: str | None = None) -> Effects:
    pairs = [(old, new) for old, new in changed_claims(tree) if old]
    closed = [old.id for old, new in pairs if _falls(old, new)]
    thinned = [
        old.id
        for old, new in pairs
        if new and is_current(new) and len(new.claim.citations) < len(old.claim.citations)
    ]
    return Effects(
        closed=tuple(closed),
        reopened=tuple(old.id for old, new in pairs if not is_current(old) and is_current(new)),
        survived=tuple(dict.fromkeys((*thinned, *_still_derived(tree, set(closed))))),
        commit=commit,
    )


def _still_derived(tree: Tree, closed: set[str]) -> list[str]:
    """The conditional claims that a closed claim helped to prove, and that another proof holds up."""
    before = World(tree.base)
    atoms = {
        claim_id: before.fact(each.claim.when)
        for claim_id, each in (before.conditionals if closed else {}).items()
        if each.claim.when and not each.claim.closed and is_current(claims.get(tree, claim_id))
    }
    with contextlib.suppress(RuleError):
        explainer = Explainer(before, set(map(signature_of, atoms.values())))
        return [
            key
            for key, fact in atoms.items()
            if any(held.id in closed for held in explainer.claims_under(fact))
        ]
    return []
