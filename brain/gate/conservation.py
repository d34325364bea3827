"""The conservation check: nothing is lost, and nothing deleted returns."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache

from brain.errors import Finding
from brain.formats import layout, markup
from brain.formats.blocks import Block
from brain.formats.claim import Claim
from brain.formats.document import Document
from brain.gate import evidence, form
from brain.gate.edits import Edit, new_citations
from brain.gate.grounding import Fault
from brain.store import history
from brain.text.english import content_roots
from brain.truth.conditions import has_expired, is_revivable, is_suspended
from brain.truth.timeline import ONCE_TRUE
from brain.wiki import claims, sessions
from brain.wiki.tree import Tree

_BOOKKEEPING_FIELDS = ("created", "updated", "through")
_REMEDY = "Put it back exactly as it was. To disagree with it, add a cited claim."

_Lines = Callable[[], set[int]]
"""The lines of the old file that a person wrote. Git is asked only if they are needed."""


def check_losses(tree: Tree, edit: Edit) -> Iterator[Finding]:
    yield from _claims(tree, edit)
    yield from _page(tree, edit)
    if edit.old:
        yield from _check_handwritten_text(tree, edit, edit.old)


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


def check_deletion_log(tree: Tree, edit: Edit, *, unattended: bool) -> Iterator[Finding]:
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
            kept_off = claims.is_deleted_from(tree, claim.id, edit.path)
        if edit.path not in earlier and kept_off:
            message = "The owner deleted this claim from here."
        elif not claim.closed and any(
            claims.blocking_deletion(tree, each) for each in new_citations(claim, earlier)
        ):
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


def check_closed_share(tree: Tree, edits: Sequence[Edit]) -> Iterator[Finding]:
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


def check_rewrites(tree: Tree, edit: Edit) -> Iterator[Finding]:
    for block, new in edit.added_claims():
        if held := claims.get(tree.base, new.id or ""):
            for fault in _faults(tree, held.claim, new, edit.path):
                yield fault.at(edit.path, block.line, new.id)


def _faults(tree: Tree, old: Claim, new: Claim, path: str) -> Iterator[Fault]:
    if old.text != new.text and not _is_restated(tree, old, new, path):
        message = f"Another statement has taken this id, so {markup.plain(old.text)[:60]!r} would vanish."
        yield Fault(
            "claim-vanished", message, "Put the old claim back, close it if need be, and add the new one."
        )
    lost = [
        name
        for name in ("when", "premises", "since", "until")
        if getattr(old, name) and not getattr(new, name)
    ]
    lost += ["facts"] if len(new.facts) < len(old.facts) else []
    if lost:
        yield Fault(
            "fact-lost",
            f"The claim would lose its {lost[0]}.",
            "Put that back. If it is wrong, close the claim.",
        )
    if _is_reopened(tree, old, new) and {*new.citations} <= {*old.citations}:
        message = f"The claim was closed as {old.closed}, and nothing new is cited."
        yield Fault("reopened", message, "Leave it closed. If it holds again, add a claim that says so.")


def _is_restated(tree: Tree, old: Claim, new: Claim, path: str) -> bool:
    """New words on the same quotes; or, with more evidence, words that keep something of the old."""
    if {*new.citations} == {*old.citations}:
        return True
    turns = [{(each.path, each.turn) for each in claim.citations} for claim in (old, new)]
    speakers = evidence.speakers_of(tree, old)
    names = " ".join(filter(None, (evidence.statement_of(tree, new, path).subject, "owner", *speakers)))
    shared = (content_roots(markup.plain(old.text)) & content_roots(markup.plain(new.text))) - content_roots(
        names
    )
    return bool(shared) and (not turns[0] or bool(turns[0] & turns[1]))


def _is_reopened(tree: Tree, old: Claim, new: Claim) -> bool:
    """By the writer: bookkeeping reopens what it closed itself, and what a fallen claim had ended."""
    if new.closed or old.closed in (None, "superseded") or old.owner_retracted or is_suspended(old):
        return False
    ender = claims.get(tree, old.by) if old.by else None
    return ender is None or ender.claim.closed in ONCE_TRUE


def _check_handwritten_text(tree: Tree, edit: Edit, old: Document) -> Iterator[Finding]:
    persons_lines = cache(lambda: history.hand_written_lines(tree.git, tree.commit, edit.path))
    for line, what in (
        *_in_body(tree, edit, old, persons_lines),
        *_in_front_matter(old, edit.new, persons_lines),
    ):
        yield Finding(edit.path, line, "persons-text", f"A person wrote {what}.", _REMEDY)


def _in_body(tree: Tree, edit: Edit, old: Document, persons_lines: _Lines) -> Iterator[tuple[int, str]]:
    def is_brains_pointer(block: Block) -> bool:
        return form.is_pointer(tree.base, edit.path, block.prose) and block.line not in persons_lines()

    theirs = [block for block in _uncited(old) if not is_brains_pointer(block)]
    used = {label for block in theirs for label in block.labels}

    def is_theirs(block: Block) -> bool:
        if block.kind == "definition":
            return block.labels[0] in used
        if block.kind in ("heading", "links"):
            # Brain writes these too, without ids, so only Git can tell whose they are.
            return block.line in persons_lines()
        return not (block.claim and block.claim.id) and not is_brains_pointer(block)

    if lost := list(filter(is_theirs, edit.removed)):
        yield from ((block.line, repr(block.raw.strip()[:60])) for block in lost)
    elif edit.new and not _in_order(theirs, _uncited(edit.new)):
        yield theirs[0].line, "these paragraphs in another order"


def _in_front_matter(old: Document, new: Document | None, persons_lines: _Lines) -> Iterator[tuple[int, str]]:
    fields = new.front.fields if new else {}
    for key, value in old.front.fields.items():
        kept = fields.get(key) == value or (new and key == "aliases" and {*old.aliases} <= {*new.aliases})
        if kept or key in _BOOKKEEPING_FIELDS:
            continue
        if persons_lines().intersection(lines := old.front.lines_of(key)):
            yield lines.start, f"the field `{key}`"
    if new:
        for line, text in enumerate(old.front.raw.splitlines(), 1):
            if text.lstrip().startswith("#") and text not in new.front.raw:
                yield line, "this comment"


def _uncited(document: Document) -> list[Block]:
    return [
        block for block in document.blocks if block.kind == "text" or (block.claim and not block.claim.id)
    ]


def _in_order(old: Sequence[Block], new: Sequence[Block]) -> bool:
    remaining = (block.raw.split() for block in new)
    return all(block.raw.split() in remaining for block in old)
