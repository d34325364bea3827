"""Keeps marks in step with their claims: a revised claim loses its mark, and conclusions follow premises."""

import re
from collections.abc import Iterator
from dataclasses import replace

from brain.formats import markup
from brain.formats.claim import Claim
from brain.formats.outdated import Gone
from brain.formats.session import CHECKOUT
from brain.logic.syntax import signature_of
from brain.store.cues import APPLIES
from brain.truth.maintenance import changed_relations
from brain.truth.proofs import Explainer
from brain.truth.world import World
from brain.wiki import claims, sessions
from brain.wiki.tree import Tree


def drop_answered_marks(tree: Tree, *, everything: bool) -> None:
    """Unmark a claim that no longer names what is gone, or that cites its removal."""
    rows = tree.rows("SELECT path, id FROM {db}.marks WHERE {seen}")
    for claim_id in sorted({claim_id for path, claim_id in rows if everything or path in tree.change}):
        if stored := claims.get(tree, claim_id):
            claims.update(tree, _without_answered(tree, stored.claim))


def mark_conclusions(tree: Tree, *, everything: bool) -> None:
    if tree.rows("SELECT 1 FROM {db}.marks WHERE {seen} LIMIT 1") and (
        everything or changed_relations(tree) != set()
    ):
        for claim in list(_conclusions(tree)):
            claims.update(tree, claim)


def _without_answered(tree: Tree, claim: Claim) -> Claim:
    mark, text = claim.mark, f"{markup.plain(claim.text)} {dict(claim.extra).get(APPLIES, '')}"
    for gone in mark.gone:
        end = "" if gone.name.endswith("/") else r"(?!\w)"
        if not re.search(rf"(?<!\w){re.escape(gone.name)}{end}", text):
            mark = mark.without(gone)
        elif not claim.closed and _cites_removal(tree, claim, gone):
            mark = mark.settling(gone)
    return replace(claim, mark=mark)


def _cites_removal(tree: Tree, claim: Claim, gone: Gone) -> bool:
    for citation in claim.citations:
        info = sessions.by_path(tree, citation.path)
        session = tree.session(citation.path) if info and info.kind == CHECKOUT else None
        if session and (turn := session.turn(citation.turn)) and turn.text.startswith(str(gone)):
            return True
    return False


def _conclusions(tree: Tree) -> Iterator[Claim]:
    """The conditional claims whose `rests_on` must change. A condition with another proof is not in doubt."""
    world = World(tree)
    current = {key: item.claim for key, item in world.conditionals.items() if not item.claim.closed}
    if not current:
        return
    atoms = {key: world.fact(claim.when) for key, claim in current.items() if claim.when}
    wanted = set(map(signature_of, atoms.values()))
    explainer = Explainer(world, wanted)
    doubted = {stored.id for stored in claims.outdated(tree) if stored.claim.mark.gone}
    causes: dict[str, set[str]] = {}
    while doubted:
        sure = World(tree, doubted=frozenset(doubted)).engine(wanted) if wanted else None
        for key, claim in current.items():
            needed = set(claim.premises)
            if sure and key in atoms and not sure.holds(atoms[key]):
                needed |= {stored.id for stored in explainer.supporting_claims(atoms[key])}
            causes[key] = (needed & doubted) - {key, *claim.mark.holds}
        if not (more := {key for key in causes if causes[key]} - doubted):
            break
        doubted |= more
    for key, claim in current.items():
        if (rests_on := tuple(sorted(causes.get(key, ())))) != claim.mark.rests_on:
            yield replace(claim, mark=claim.mark._replace(rests_on=rests_on))
