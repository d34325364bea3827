"""Finding duplicate claims, and merging one into the other."""

from dataclasses import replace

from brain.formats.claim import Claim
from brain.formats.document import Document
from brain.text.words import fold
from brain.wiki import claims, pages
from brain.wiki.claims import StoredClaim
from brain.wiki.tree import Tree


def duplicate_pairs(tree: Tree, first: Document, second: Document) -> list[tuple[str, str]]:
    """Return the pairs of current claims, one unique to each page, that have the same meaning."""

    def by_meaning(page: Document, rest: Document) -> dict[tuple[object, ...], str]:
        return {
            duplicate_key(tree, claim, page.path): claim.id
            for claim in page.claims()
            if claim.id and not claim.closed and not rest.claim(claim.id)
        }

    theirs = by_meaning(second, first)
    return [
        (claim_id, theirs[meaning])
        for meaning, claim_id in by_meaning(first, second).items()
        if meaning in theirs
    ]


def duplicate_key(tree: Tree, claim: Claim, path: str) -> tuple[object, ...]:
    """Return a key that is equal for duplicate claims about one subject."""
    return (
        fold(pages.plain_text(tree, claim.text, path)).removesuffix("."),
        replace(claim, text="", facts=tuple(sorted(claim.facts))).content,
        claim.project,
        claim.code,
    )


def merge_claims(tree: Tree, *pair: str) -> str:
    """Close the claim with the greater id and add its citations to the other. Return the closed id."""
    survivor, duplicate = (claims.get(tree, claim_id) for claim_id in sorted(pair))
    assert survivor and duplicate
    claims.update(tree, survivor.claim.with_citations(*duplicate.claim.citations))
    close_into(tree, duplicate, survivor.id)
    return duplicate.id


def close_into(tree: Tree, duplicate: StoredClaim, survivor: str) -> None:
    """Close a duplicate, and repoint the claims derived from it to the surviving claim."""
    claims.update(tree, duplicate.claim.close("merged", by=survivor))
    for claim in referring_to(tree, duplicate.id):
        if claim.id != survivor:
            premises = dict.fromkeys(
                survivor if premise == duplicate.id else premise for premise in claim.premises
            )
            claims.update(tree, replace(claim, premises=tuple(premises)))


def referring_to(tree: Tree, claim_id: str) -> list[Claim]:
    """Return the claims that name this one as a premise or successor."""
    rows = tree.rows("SELECT id FROM {db}.claims WHERE {seen} AND instr(data, ?)", claim_id)
    candidates = (stored.claim for (other_id,) in sorted(set(rows)) if (stored := claims.get(tree, other_id)))
    return [claim for claim in candidates if claim_id in (claim.by, *claim.premises)]
