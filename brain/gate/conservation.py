"""The conservation check: nothing is lost, and nothing deleted returns."""

from collections.abc import Iterator, Sequence
from functools import cache

from brain.errors import Finding
from brain.formats import layout
from brain.formats.blocks import Block
from brain.formats.claim import Claim
from brain.formats.document import Document
from brain.gate.edits import Edit
from brain.store import history
from brain.truth.conditions import has_expired, is_suspended
from brain.wiki import claims
from brain.wiki.tree import Tree

_BOOKKEEPING_FIELDS = ("created", "updated", "through")


def losses(tree: Tree, edit: Edit) -> Iterator[Finding]:
    yield from _claims(tree, edit)
    yield from _page(tree, edit)
    if edit.old:
        yield from _persons_text(tree, edit, edit.old)


def _claims(tree: Tree, edit: Edit) -> Iterator[Finding]:
    for block, old in edit.removed_claims():
        held = claims.get(tree, old.id or "")
        if held is None:
            message = f"Claim {old.id} would vanish: {old.text[:60]!r}."
            remedy = (
                "Put it back. If it no longer holds, keep it and add `closed=ended` or `closed=retracted`."
            )
            yield Finding(edit.path, block.line, "claim-vanished", message, remedy, old.id)
        elif old.by_hand and (held.claim.text, held.claim.code or old.code) != (old.text, old.code):
            message = f"A person worded claim {old.id}."
            yield Finding(
                edit.path,
                block.line,
                "persons-text",
                message,
                "Put its words back; you may close it.",
                old.id,
            )
        elif old.closed == "retracted" and held.claim.closed != "retracted":
            message = f"Claim {old.id} was retracted."
            yield Finding(
                edit.path, block.line, "deleted", message, "Leave it closed; only `undo` reopens it.", old.id
            )


def _page(tree: Tree, edit: Edit) -> Iterator[Finding]:
    """A page may shed claims to its notes, but not so many that it stops being the page."""
    if edit.old is None or not layout.is_page(edit.path):
        return
    before, after = len(edit.old.claims()), len(edit.new.claims()) if edit.new else 0
    if after * 2 >= min(before, tree.policy.page_claims):
        return
    cited = {(each.path, each.turn) for _, claim in edit.added_claims() for each in claim.citations}
    # A claim that a synthesis on the same page now cites the evidence of has not been lost to the page.
    moved = sum(
        _moved_to_a_page(tree, claim.id or "")
        or any((each.path, each.turn) in cited for each in claim.citations)
        for _, claim in edit.removed_claims()
        if not (edit.new and edit.new.claim(claim.id or ""))
    )
    if (after + moved) * 2 < min(before, tree.policy.page_claims):
        message = f"The page would go from {before} claims to {after}."
        yield Finding(edit.path, 1, "page-emptied", message, "Put them back, or move them to another page.")


def _moved_to_a_page(tree: Tree, claim_id: str) -> bool:
    return any(
        map(layout.is_page, claims.copies(tree, claim_id).keys() - claims.copies(tree.base, claim_id).keys())
    )


def _persons_text(tree: Tree, edit: Edit, old: Document) -> Iterator[Finding]:
    @cache
    def persons_lines() -> set[int]:
        return history.persons_lines(tree.git, tree.commit, edit.path)

    def finding(line: int, what: str) -> Finding:
        remedy = "Put it back exactly as it was. To disagree with it, add a cited claim."
        return Finding(edit.path, line, "persons-text", f"A person wrote {what}.", remedy)

    theirs = _uncited(old)
    used = {label for block in theirs for label in block.labels}
    lost = False
    for block in edit.removed:
        if block.kind == "definition":
            protected = block.labels[0] in used
        elif block.kind in ("heading", "links"):
            # Brain writes these too, without ids, so only Git can tell whose they are.
            protected = block.line in persons_lines()
        else:
            protected = not (block.claim and block.claim.id)
        if protected:
            lost = True
            yield finding(block.line, repr(block.raw.strip()[:60]))
    if not lost and edit.new and not _in_order(theirs, _uncited(edit.new)):
        yield finding(theirs[0].line, "these paragraphs in another order")
    fields = edit.new.front.fields if edit.new else {}
    for key, value in old.front.fields.items():
        kept = fields.get(key) == value or (
            edit.new and key == "aliases" and {*old.aliases} <= {*edit.new.aliases}
        )
        if (
            not kept
            and key not in _BOOKKEEPING_FIELDS
            and persons_lines().intersection(old.front.lines_of(key))
        ):
            yield finding(old.front.lines_of(key).start, f"the field `{key}`")
    if edit.new:
        for line, text in enumerate(old.front.raw.splitlines(), 1):
            if text.lstrip().startswith("#") and text not in edit.new.front.raw:
                yield finding(line, "this comment")


def _uncited(document: Document) -> list[Block]:
    return [
        block for block in document.blocks if block.kind == "text" or (block.claim and not block.claim.id)
    ]


def _in_order(old: Sequence[Block], new: Sequence[Block]) -> bool:
    remaining = (block.raw.split() for block in new)
    return all(block.raw.split() in remaining for block in old)


def returns(tree: Tree, edit: Edit) -> Iterator[Finding]:
    """Claims that the deletion log bars."""
    if not tree.deletions:
        return
    for block, claim in edit.added_claims():
        assert claim.id
        earlier = claims.copies(tree.base, claim.id)
        cited = {citation for copy in earlier.values() for citation in copy.citations}
        if edit.path not in earlier and claims.kept_off(tree, claim.id, edit.path) and not claim.closed:
            message = "The owner deleted this claim from here."
        elif not claim.closed and any(claims.barred_by(tree, c) for c in claim.citations if c not in cited):
            message = "The owner retracted what this claim's quote says."
        else:
            continue
        yield Finding(edit.path, block.line, "deleted", message, "Leave it out; see deletions.md.", claim.id)


def _is_authors_closing(claim: Claim) -> bool:
    """Supersession and inference are code's, and follow from claims that passed the gate."""
    superseded = claim.closed == "superseded" and claim.facts and claim.by
    return bool(claim.closed) and not superseded and not is_suspended(claim) and not has_expired(claim)


def closings(tree: Tree, edits: Sequence[Edit]) -> Iterator[Finding]:
    """Summaries do not count, as a growing session closes its old outcome. What new rules close does."""
    new_rules = any(map(layout.is_rules, tree.change))
    closed = {
        claim.id: edit.path
        for edit in edits
        if not layout.is_summary(edit.path)
        for _, claim in edit.added_claims()
        if (claim.closed if new_rules else _is_authors_closing(claim))
        and (old := claims.get(tree.base, claim.id or ""))
        and not old.claim.closed
    }
    policy = tree.policy
    if len(closed) <= policy.closed_allowance:
        return
    current = claims.count_current(tree.base, summaries=False)
    if len(closed) > policy.max_closed_share * current:
        yield Finding(
            min(closed.values()),
            1,
            "too-many-closed",
            f"This would close {len(closed)} of {current} claims; at most {policy.max_closed_share:.0%} may.",
            "Close only what the new sessions overturn. The owner can raise max_closed_share in brain.toml.",
        )
