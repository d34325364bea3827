"""Reports which existing claims a change closes, reopens or leaves current with less support."""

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

_CLAIM_ROWS = "SELECT id, data FROM {db}.claims WHERE path = ? AND {seen}"


def changed_rows(tree: Tree, query: str, path: str) -> set[Any]:
    """Return the catalog rows for `path` that the tree's change adds or removes."""
    return set(tree.rows(query, path)) ^ set(tree.base.rows(query, path))


def changed_claims(tree: Tree) -> Iterator[tuple[StoredClaim | None, StoredClaim | None]]:
    """Yield (before, after) for each claim that the change adds, edits or removes."""
    ids: dict[str, None] = {}
    for path in filter(layout.holds_claims, list(tree.change)):
        ids |= dict.fromkeys(sorted(claim_id for claim_id, _ in changed_rows(tree, _CLAIM_ROWS, path)))
    return ((claims.get(tree.base, claim_id), claims.get(tree, claim_id)) for claim_id in ids)


def is_current(stored: StoredClaim | None) -> bool:
    return stored is not None and not stored.claim.closed


def _is_newly_closed(old: StoredClaim, new: StoredClaim | None) -> bool:
    """Whether the claim stops being current, or turns out never to have been true."""
    withdrawn = new is not None and is_revivable(old.claim) and not is_revivable(new.claim)
    return withdrawn or (is_current(old) and not is_current(new))


def effects_of(tree: Tree, commit: str | None = None) -> Effects:
    pairs = [(old, new) for old, new in changed_claims(tree) if old]
    closed = [old.id for old, new in pairs if _is_newly_closed(old, new)]
    lost_citations = [
        old.id
        for old, new in pairs
        if new and is_current(new) and len(new.claim.citations) < len(old.claim.citations)
    ]
    return Effects(
        closed=tuple(closed),
        reopened=tuple(old.id for old, new in pairs if not is_current(old) and is_current(new)),
        survived=tuple(dict.fromkeys((*lost_citations, *_still_derived(tree, set(closed))))),
        commit=commit,
    )


def _still_derived(tree: Tree, closed: set[str]) -> list[str]:
    """Return the conditional claims whose proof used a closed claim, but that have another proof."""
    before = World(tree.base)
    atoms = {
        claim_id: before.fact(conditional.claim.when)
        for claim_id, conditional in (before.conditionals if closed else {}).items()
        if conditional.claim.when and not conditional.claim.closed and is_current(claims.get(tree, claim_id))
    }
    with contextlib.suppress(RuleError):
        explainer = Explainer(before, set(map(signature_of, atoms.values())))
        return [
            claim_id
            for claim_id, fact in atoms.items()
            if any(stored.id in closed for stored in explainer.supporting_claims(fact))
        ]
    return []
