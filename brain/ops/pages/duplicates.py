"""Claims that say the same, and closing one into another."""

from dataclasses import replace

from brain.formats.claim import Claim
from brain.formats.document import Document
from brain.text.words import fold
from brain.wiki import claims, pages
from brain.wiki.claims import StoredClaim
from brain.wiki.tree import Tree


def twins(tree: Tree, one: Document, other: Document) -> list[tuple[str, str]]:
    """Pairs of current claims, one from each page alone, that say the same."""

    def by_meaning(page: Document, rest: Document) -> dict[tuple[object, ...], str]:
        return {
            meaning_of(tree, claim, page.path): claim.id
            for claim in page.claims()
            if claim.id and not claim.closed and not rest.claim(claim.id)
        }

    theirs = by_meaning(other, one)
    return [(each, theirs[meaning]) for meaning, each in by_meaning(one, other).items() if meaning in theirs]


def meaning_of(tree: Tree, claim: Claim, path: str) -> tuple[object, ...]:
    """What two claims about one subject have in common if one is a duplicate."""
    return (
        fold(pages.plain_text(tree, claim.text, path)).removesuffix("."),
        replace(claim, text="", facts=tuple(sorted(claim.facts))).content,
        claim.project,
        claim.code,
    )


def merge_claims(tree: Tree, *pair: str) -> str:
    """Close the greater id into the lesser, which gains its citations. Gives the one that closed."""
    kept, duplicate = (claims.get(tree, each) for each in sorted(pair))
    assert kept and duplicate
    claims.update(tree, kept.claim.citing(*duplicate.claim.citations))
    close_into(tree, duplicate, kept.id)
    return duplicate.id


def close_into(tree: Tree, duplicate: StoredClaim, kept: str) -> None:
    """What was drawn from the duplicate now rests on the claim that stays."""
    claims.update(tree, duplicate.claim.close("merged", by=kept))
    for claim in referring_to(tree, duplicate.id):
        if claim.id != kept:
            premises = dict.fromkeys(kept if each == duplicate.id else each for each in claim.premises)
            claims.update(tree, replace(claim, premises=tuple(premises)))


def referring_to(tree: Tree, claim_id: str) -> list[Claim]:
    """The claims that name this one as a premise or as their successor."""
    rows = tree.rows("SELECT id FROM {db}.claims WHERE {seen} AND instr(data, ?)", claim_id)
    found = (held.claim for (each,) in sorted(set(rows)) if (held := claims.get(tree, each)))
    return [claim for claim in found if claim_id in (claim.by, *claim.premises)]
