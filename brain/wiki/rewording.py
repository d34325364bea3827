"""Claims that a person has reworded in one file. The next write marks them, and updates their copies."""

from dataclasses import replace

from brain.formats import layout
from brain.formats.claim import Claim
from brain.formats.document import Document
from brain.store import history
from brain.store.catalog import is_text_path
from brain.wiki.tree import Tree


def reworded(tree: Tree) -> dict[str, Claim]:
    """By id, whether or not the person has committed the edit. For readers: it is worked out once a tree."""
    if tree.reworded is None:
        tree.reworded = _since_the_last_write(tree)
    return tree.reworded


def is_by_hand(tree: Tree, claim: Claim) -> bool:
    return claim.by_hand or claim.id in reworded(tree)


def _since_the_last_write(tree: Tree) -> dict[str, Claim]:
    last = history.last_write(tree.git, tree.commit)
    if last is None:
        return {}
    committed = history.deltas(tree.git, last.id, tree.commit) if last.id != tree.commit else []
    found = {}
    for path in sorted({*tree.change, *(delta.path for delta in committed)}):
        if is_text_path(path) and layout.holds_claims(path) and (saved := tree.parsed(path)):
            before = Document(path, tree.git.blob(f"{last.id}:{path}") or b"")
            old = {claim.id: (claim.text, claim.facts) for claim in before.claims()}
            for claim in saved.claims():
                if claim.id and claim.id in old and old[claim.id] != (claim.text, claim.facts):
                    found[claim.id] = replace(claim, by_hand=True)
    return found
