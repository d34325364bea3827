"""Bookkeeping for the claims that a model closes: the successor, the reason, and the move to History."""

import contextlib
import re
from dataclasses import replace

from brain.errors import FormatError
from brain.formats import layout, markup
from brain.formats.claim import Claim
from brain.formats.document import HISTORY, Document
from brain.gate import evidence
from brain.gate.conservation import closed_by_writer
from brain.gate.edits import Edit
from brain.store import history
from brain.text.words import fold
from brain.wiki import claims, pages
from brain.wiki.tree import Tree

_REASON = re.compile(r"(~~ (?:Ended|Retracted)(?: [\d-]+)?): .*?(?=(?: \[cite:\d+\])* <!-- c:[^<]*$)")


def add_reasons(tree: Tree) -> None:
    """Give each newly closed claim its successor's words as the reason, and its successor's citation."""
    edits = [Edit.of(tree, path) for path in list(tree.change) if layout.holds_claims(path)]
    for claim in {claim.id: claim for edit in edits for _, claim in closed_by_writer(tree, edit)}.values():
        successor = _successor(tree, claim)
        if successor and claim.closed in ("ended", "retracted"):
            claims.update(tree, _explained(tree, claim, successor))
        elif successor:
            claims.update(tree, replace(claim, by=successor.id))


def _successor(tree: Tree, claim: Claim) -> Claim | None:
    """A writer that has no id to give cites the change on both claims."""
    if claim.by:
        held = claims.get(tree, claim.by)
        return held.claim if held and held.id != claim.id else None
    old = claims.get(tree.base, claim.id or "")
    added = [each for each in claim.citations[1:] if not old or each not in old.claim.citations]
    found = (
        held.claim
        for citation in added[-1:]
        for held in claims.citing(tree, citation.path)
        if citation in held.claim.citations and not held.claim.closed
        if not all(map(layout.is_summary, held.files))
    )
    return next(found, None)


def _explained(tree: Tree, claim: Claim, successor: Claim) -> Claim:
    said = evidence.evidence_dates(tree, successor)
    day = (claim.ended or successor.since or max(said, default=""))[:10]
    words = markup.replace_links(
        successor.text,
        lambda link: markup.escape_inline(link.label or pages.title_of(tree, link.target) or link.target),
    )
    head = f"{claim.status.capitalize()} {day}".strip()
    if not set(claim.citations[1:]) & set(successor.citations):
        claim = claim.citing(*successor.citations[-1:])
    ended = claim.ended or day or None if claim.closed == "ended" else None
    return replace(claim, note=f"{head}: {words}", by=successor.id, ended=ended)


def without_reason(line: str) -> str:
    """A closed claim's line without the words that `explain` took from its successor."""
    return _REASON.sub(r"\1.", line)


def update_history_sections(tree: Tree, *, closed_too: bool) -> None:
    """Move a changed page's reopened claims out of History and, with `closed_too`, its closed ones in."""
    for path in filter(layout.is_page, list(tree.change)):
        page = tree.document(path)
        if page is None or page.problems:
            continue
        moves = []
        for section, block in page.sectioned():
            claim, filed = block.claim, fold(section or "") == fold(HISTORY)
            if not (claim and claim.id):
                continue
            if claim.closed and not filed and closed_too:
                moves.append((claim, HISTORY))
            elif filed and not claim.closed and (old := claims.get(tree.base, claim.id)) and old.claim.closed:
                moves.append((claim, ""))
        # A page that is too oddly laid out to edit keeps its claims where they are.
        with contextlib.suppress(FormatError), page.editing():
            for claim, section in moves:
                page.remove(claim.id or "")
                page.add(claim, section or None)
            if moves:
                drop_empty_sections(tree, page)
                tree.save(page)


def drop_empty_sections(tree: Tree, page: Document) -> None:
    """Keeps the headings that a person wrote."""
    if page.empty_sections():
        old = tree.base.parsed(page.path)
        theirs = history.hand_written_lines(tree.git, tree.commit, page.path) if old else set()
        page.drop_empty_sections({block.prose for block in old.blocks if block.line in theirs} if old else ())
