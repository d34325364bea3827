"""The conservation check: nothing is lost, and nothing deleted returns."""

from collections.abc import Iterator, Sequence

from brain.errors import Finding
from brain.formats import layout
from brain.formats.blocks import Block
from brain.formats.claim import Claim
from brain.gate import persons_text
from brain.gate.edits import Edit, new_citations
from brain.truth.conditions import has_expired, is_revivable, is_suspended
from brain.wiki import claims, sessions
from brain.wiki.tree import Tree


def losses(tree: Tree, edit: Edit) -> Iterator[Finding]:
    yield from _claims(tree, edit)
    yield from _page(tree, edit)
    if edit.old:
        yield from persons_text.changes(tree, edit, edit.old)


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
        elif old.owner_retracted and not held.claim.owner_retracted:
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
        or _is_read_again(tree, claim)
        or _is_old_quote(tree, claim)
        or any((each.path, each.turn) in cited for each in claim.citations)
        for _, claim in edit.removed_claims()
        if not (edit.new and edit.new.claim(claim.id or ""))
    )
    if (after + moved) * 2 < min(before, tree.policy.page_claims):
        message = f"The page would go from {before} claims to {after}."
        yield Finding(edit.path, 1, "page-emptied", message, "Put them back, or move them to another page.")


def _is_read_again(tree: Tree, claim: Claim) -> bool:
    """Whether it rests on conversations that were dreamt offline, and that a model has now read."""
    return bool(claim.citations) and all(
        sessions.dreamt_offline(tree.base, each.path) and not sessions.dreamt_offline(tree, each.path)
        for each in claim.citations
    )


def _is_old_quote(tree: Tree, claim: Claim) -> bool:
    return bool(tree.base.rows("SELECT 1 FROM {db}.old_quotes WHERE {seen} AND id = ?", claim.id))


def _moved_to_a_page(tree: Tree, claim_id: str) -> bool:
    return any(
        map(layout.is_page, claims.copies(tree, claim_id).keys() - claims.copies(tree.base, claim_id).keys())
    )


def returns(tree: Tree, edit: Edit, *, unattended: bool) -> Iterator[Finding]:
    """Claims that the deletion log bars."""
    if not tree.deletions:
        return
    for block, claim in edit.added_claims():
        assert claim.id
        earlier = claims.copies(tree.base, claim.id)
        if claim.closed:
            # Deleting it closed it. Dream may not put it back, even struck through.
            kept_off = unattended and any(e.claim == claim.id and e.file == edit.path for e in tree.deletions)
        else:
            kept_off = claims.kept_off(tree, claim.id, edit.path)
        if edit.path not in earlier and kept_off:
            message = "The owner deleted this claim from here."
        elif not claim.closed and any(claims.barred_by(tree, each) for each in new_citations(claim, earlier)):
            message = "The owner retracted what this claim's quote says."
        else:
            continue
        yield Finding(edit.path, block.line, "deleted", message, "Leave it out; see deletions.md.", claim.id)


def _is_authors_closing(claim: Claim) -> bool:
    """Supersession and inference are code's, and follow from claims that passed the gate."""
    superseded = claim.closed == "superseded" and claim.facts and claim.by
    return bool(claim.closed) and not superseded and not is_suspended(claim) and not has_expired(claim)


def closed_by_writer(tree: Tree, edit: Edit) -> Iterator[tuple[Block, Claim]]:
    """The claims of a page or note that this edit closes, other than by losing their evidence."""
    for block, claim in () if layout.is_summary(edit.path) else edit.added_claims():
        old = claims.get(tree.base, claim.id or "")
        if _is_authors_closing(claim) and not (old and old.claim.closed):
            cited = ((tree.session(each.path), each.turn) for each in claim.citations)
            if all(turn.live for session, number in cited if session and (turn := session.turn(number))):
                yield block, claim


def unexplained_closings(tree: Tree, edit: Edit) -> Iterator[Finding]:
    for block, claim in closed_by_writer(tree, edit):
        successor = claims.get(tree, claim.by or "")
        if not (successor and is_revivable(successor.claim)):
            remedy = (
                "Add a cited claim that says what holds now, or why this does not. "
                "Name it with `by=ID`, or end both with the same citation."
            )
            message = "Nothing says why this claim is closed."
            yield Finding(edit.path, block.line, "unexplained-closing", message, remedy, claim.id)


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
