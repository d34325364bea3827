"""The conservation check: no claim or hand-written text is lost, and nothing deleted comes back."""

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

_AUTOMATIC_FIELDS = ("created", "updated", "through")
_HANDWRITTEN_REMEDY = "Put it back exactly as it was. To disagree with it, add a cited claim."

_LazyLines = Callable[[], set[int]]
"""Returns the line numbers of the old file that a person wrote. It is lazy because it runs Git."""


def check_losses(tree: Tree, edit: Edit) -> Iterator[Finding]:
    yield from _check_removed_claims(tree, edit)
    yield from _check_page_size(tree, edit)
    if edit.old:
        yield from _check_handwritten_text(tree, edit, edit.old)


def _check_removed_claims(tree: Tree, edit: Edit) -> Iterator[Finding]:
    for block, old in edit.removed_claims():
        stored = claims.get(tree, old.id or "")
        if stored is None:
            message = f"Claim {old.id} would vanish: {old.text[:60]!r}."
            remedy = (
                "Put it back. If it no longer holds, keep it and add `closed=ended` or `closed=retracted`."
            )
            yield Finding(edit.path, block.line, "claim-vanished", message, remedy, old.id)
        elif old.by_hand and (stored.claim.text, stored.claim.code or old.code) != (old.text, old.code):
            message = f"A person worded claim {old.id}."
            yield Finding(
                edit.path,
                block.line,
                "persons-text",
                message,
                "Restore its wording. You may close the claim, but not reword it.",
                old.id,
            )
        elif old.owner_retracted and not stored.claim.owner_retracted:
            message = f"Claim {old.id} was retracted."
            yield Finding(
                edit.path, block.line, "deleted", message, "Leave it closed; only `undo` reopens it.", old.id
            )


def _check_page_size(tree: Tree, edit: Edit) -> Iterator[Finding]:
    """Refuse to remove more than half of a page's claims, even if they remain in notes."""
    if edit.old is None or not layout.is_page(edit.path):
        return
    before, after = len(edit.old.claims()), len(edit.new.claims()) if edit.new else 0
    if after * 2 >= min(before, tree.policy.page_claims):
        return
    cited = {
        (citation.path, citation.turn) for _, claim in edit.added_claims() for citation in claim.citations
    }
    # A claim is not lost if a new claim on the page, such as a synthesis, cites the same turn.
    moved = sum(
        _moved_to_a_page(tree, claim.id or "")
        or _is_reread_by_model(tree, claim)
        or _is_old_quote(tree, claim)
        or any((citation.path, citation.turn) in cited for citation in claim.citations)
        for _, claim in edit.removed_claims()
        if not (edit.new and edit.new.claim(claim.id or ""))
    )
    if (after + moved) * 2 < min(before, tree.policy.page_claims):
        message = f"The page would go from {before} claims to {after}."
        yield Finding(
            edit.path, 1, "page-emptied", message, "Put the claims back, or move them to another page."
        )


def _is_reread_by_model(tree: Tree, claim: Claim) -> bool:
    """Whether the claim cites only sessions that were dreamt offline and that a model has now read."""
    return bool(claim.citations) and all(
        sessions.is_dreamt_offline(tree.base, citation.path)
        and not sessions.is_dreamt_offline(tree, citation.path)
        for citation in claim.citations
    )


def _is_old_quote(tree: Tree, claim: Claim) -> bool:
    return bool(tree.base.rows("SELECT 1 FROM {db}.old_quotes WHERE {seen} AND id = ?", claim.id))


def _moved_to_a_page(tree: Tree, claim_id: str) -> bool:
    return any(
        map(layout.is_page, claims.copies(tree, claim_id).keys() - claims.copies(tree.base, claim_id).keys())
    )


def check_deletion_log(tree: Tree, edit: Edit, *, unattended: bool) -> Iterator[Finding]:
    """Refuse claims and quotes that the deletion log blocks."""
    if not tree.deletions:
        return
    for block, claim in edit.added_claims():
        assert claim.id
        earlier = claims.copies(tree.base, claim.id)
        if claim.closed:
            # Deleting the claim closed it. Dream may not put it back, even struck through.
            is_blocked = unattended and any(
                entry.claim == claim.id and entry.file == edit.path for entry in tree.deletions
            )
        else:
            is_blocked = claims.is_deleted_from(tree, claim.id, edit.path)
        if edit.path not in earlier and is_blocked:
            message = "The owner deleted this claim from here."
        elif not claim.closed and any(
            claims.blocking_deletion(tree, citation) for citation in new_citations(claim, earlier)
        ):
            message = "The owner retracted what this claim's quote says."
        else:
            continue
        yield Finding(edit.path, block.line, "deleted", message, "Leave it out; see deletions.md.", claim.id)


def _is_explicit_closing(claim: Claim) -> bool:
    """Whether a writer closed the claim, as opposed to supersession, inference or expiry."""
    superseded = claim.closed == "superseded" and claim.facts and claim.by
    return bool(claim.closed) and not superseded and not is_suspended(claim) and not has_expired(claim)


def closed_by_writer(tree: Tree, edit: Edit) -> Iterator[tuple[Block, Claim]]:
    """Yield the claims that this edit closes in a page or note, unless their evidence was withdrawn."""
    for block, claim in () if layout.is_summary(edit.path) else edit.added_claims():
        old = claims.get(tree.base, claim.id or "")
        if _is_explicit_closing(claim) and not (old and old.claim.closed):
            cited = ((tree.session(citation.path), citation.turn) for citation in claim.citations)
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
    """Limit the share of claims that one unattended change may close.

    Claims that new rules close count. Summaries do not, since a growing session closes its old outcome.
    """
    new_rules = any(map(layout.is_rules, tree.change))
    closed = {
        claim.id: edit.path
        for edit in edits
        if not layout.is_summary(edit.path)
        for _, claim in edit.added_claims()
        if (claim.closed if new_rules else _is_explicit_closing(claim))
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
    """Check that an existing id still holds the same claim: Dream may only reword it or add to it."""
    for block, new in edit.added_claims():
        if stored := claims.get(tree.base, new.id or ""):
            for fault in _rewrite_faults(tree, stored.claim, new, edit.path):
                yield fault.at(edit.path, block.line, new.id)


def _rewrite_faults(tree: Tree, old: Claim, new: Claim, path: str) -> Iterator[Fault]:
    if old.text != new.text and not _is_restated(tree, old, new, path):
        message = f"Another statement has taken this id, so {markup.plain(old.text)[:60]!r} would vanish."
        yield Fault(
            "claim-vanished",
            message,
            "Put the old claim back, close it if needed, and add the new one without an id.",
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
            f"Restore its {lost[0]}. If the claim is wrong, close it.",
        )
    if _is_reopened(tree, old, new) and {*new.citations} <= {*old.citations}:
        message = f"The claim was closed as {old.closed}, and nothing new is cited."
        yield Fault("reopened", message, "Leave it closed. If it holds again, add a claim that says so.")


def _is_restated(tree: Tree, old: Claim, new: Claim, path: str) -> bool:
    """Whether the new text is a rewording: it has the same citations, or shares a turn and a content word."""
    if {*new.citations} == {*old.citations}:
        return True
    turns = [{(citation.path, citation.turn) for citation in claim.citations} for claim in (old, new)]
    speakers = evidence.speakers_of(tree, old)
    names = " ".join(filter(None, (evidence.statement_of(tree, new, path).subject, "owner", *speakers)))
    shared = (content_roots(markup.plain(old.text)) & content_roots(markup.plain(new.text))) - content_roots(
        names
    )
    return bool(shared) and (not turns[0] or bool(turns[0] & turns[1]))


def _is_reopened(tree: Tree, old: Claim, new: Claim) -> bool:
    """Whether the writer reopened the claim.

    Normalization may reopen claims that it closed itself, or whose successor was never true.
    """
    if new.closed or old.closed in (None, "superseded") or old.owner_retracted or is_suspended(old):
        return False
    successor = claims.get(tree, old.by) if old.by else None
    return successor is None or successor.claim.closed in ONCE_TRUE


def _check_handwritten_text(tree: Tree, edit: Edit, old: Document) -> Iterator[Finding]:
    """Refuse changes to paragraphs, headings and front matter that a person wrote."""
    handwritten_lines = cache(lambda: history.hand_written_lines(tree.git, tree.commit, edit.path))
    for line, what in (
        *_changed_blocks(tree, edit, old, handwritten_lines),
        *_changed_fields(old, edit.new, handwritten_lines),
    ):
        yield Finding(edit.path, line, "persons-text", f"A person wrote {what}.", _HANDWRITTEN_REMEDY)


def _changed_blocks(
    tree: Tree, edit: Edit, old: Document, handwritten_lines: _LazyLines
) -> Iterator[tuple[int, str]]:
    def is_brains_pointer(block: Block) -> bool:
        return form.is_pointer(tree.base, edit.path, block.prose) and block.line not in handwritten_lines()

    handwritten = [block for block in _uncited(old) if not is_brains_pointer(block)]
    used = {label for block in handwritten for label in block.labels}

    def is_handwritten(block: Block) -> bool:
        if block.kind == "definition":
            return block.labels[0] in used
        if block.kind in ("heading", "links"):
            # Brain writes these too, without ids, so only Git history shows who wrote them.
            return block.line in handwritten_lines()
        return not (block.claim and block.claim.id) and not is_brains_pointer(block)

    if lost := list(filter(is_handwritten, edit.removed)):
        yield from ((block.line, repr(block.raw.strip()[:60])) for block in lost)
    elif edit.new and not _in_order(handwritten, _uncited(edit.new)):
        yield handwritten[0].line, "these paragraphs in another order"


def _changed_fields(
    old: Document, new: Document | None, handwritten_lines: _LazyLines
) -> Iterator[tuple[int, str]]:
    fields = new.front.fields if new else {}
    for key, value in old.front.fields.items():
        unchanged = fields.get(key) == value or (
            new and key == "aliases" and {*old.aliases} <= {*new.aliases}
        )
        if unchanged or key in _AUTOMATIC_FIELDS:
            continue
        if handwritten_lines().intersection(lines := old.front.lines_of(key)):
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
