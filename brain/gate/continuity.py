"""Conservation within a claim: under its id, Dream may only restate it and add to it."""

from collections.abc import Iterator

from brain.errors import Finding
from brain.formats import markup
from brain.formats.claim import Claim
from brain.gate import evidence
from brain.gate.edits import Edit
from brain.gate.grounding import Fault
from brain.text.english import content_roots
from brain.truth.conditions import is_suspended
from brain.truth.timeline import ONCE_TRUE
from brain.wiki import claims
from brain.wiki.tree import Tree


def breaks(tree: Tree, edit: Edit) -> Iterator[Finding]:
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
