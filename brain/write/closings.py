"""When a model marks a claim as no longer true: links its replacement, adds the reason, and archives it."""

import contextlib
import re
from dataclasses import replace

from brain.errors import FormatError
from brain.formats import layout, markup
from brain.formats.claim import Claim
from brain.formats.document import HISTORY, Document
from brain.gate import evidence
from brain.gate.conservation import closed_by_writer
from brain.gate.edits import claim_edits
from brain.store import history
from brain.text.words import fold
from brain.wiki import claims, pages
from brain.wiki.tree import Tree

_REASON = re.compile(r"(~~ (?:Ended|Retracted)(?: [\d-]+)?): .*?(?=(?: \[cite:\d+\])* <!-- c:[^<]*$)")


def add_reasons(tree: Tree) -> None:
    """Link each newly closed claim to its successor, and copy the successor's text and citation into it."""
    edits = claim_edits(tree)
    for claim in {claim.id: claim for edit in edits for _, claim in closed_by_writer(tree, edit)}.values():
        successor = _successor(tree, claim)
        if successor and claim.closed in ("ended", "retracted"):
            claims.update(tree, _with_reason(tree, claim, successor))
        elif successor:
            claims.update(tree, replace(claim, by=successor.id))


def _successor(tree: Tree, claim: Claim) -> Claim | None:
    """Find the claim named by `by=`, or else a current claim that shares the citation just added.

    The second form is for writers that do not know the new claim's id.
    """
    if claim.by:
        stored = claims.get(tree, claim.by)
        return stored.claim if stored and stored.id != claim.id else None
    old = claims.get(tree.base, claim.id or "")
    added = [citation for citation in claim.citations[1:] if not old or citation not in old.claim.citations]
    candidates = (
        stored.claim
        for citation in added[-1:]
        for stored in claims.citing(tree, citation.path)
        if citation in stored.claim.citations and not stored.claim.closed
        if not all(map(layout.is_summary, stored.files))
    )
    return next(candidates, None)


def _with_reason(tree: Tree, claim: Claim, successor: Claim) -> Claim:
    dates = evidence.evidence_dates(tree, successor)
    day = (claim.ended or successor.since or max(dates, default=""))[:10]
    words = markup.replace_links(
        successor.text,
        lambda link: markup.escape_inline(link.label or pages.title_of(tree, link.target) or link.target),
    )
    head = f"{claim.status.capitalize()} {day}".strip()
    if not set(claim.citations[1:]) & set(successor.citations):
        claim = claim.with_citations(*successor.citations[-1:])
    ended = claim.ended or day or None if claim.closed == "ended" else None
    return replace(claim, note=f"{head}: {words}", by=successor.id, ended=ended)


def without_reason(line: str) -> str:
    """Strip from a closed claim's line the reason that `add_reasons` copied from its successor."""
    return _REASON.sub(r"\1.", line)


def update_history_sections(tree: Tree, *, move_closed: bool) -> None:
    """On changed pages, move reopened claims out of History. With `move_closed`, move closed claims in."""
    for path in filter(layout.is_page, list(tree.change)):
        page = tree.document(path)
        if page is None or page.problems:
            continue
        moves = []
        for section, block in page.blocks_with_sections():
            claim, in_history = block.claim, fold(section or "") == fold(HISTORY)
            if not (claim and claim.id):
                continue
            if claim.closed and not in_history and move_closed:
                moves.append((claim, HISTORY))
            elif (
                in_history
                and not claim.closed
                and (old := claims.get(tree.base, claim.id))
                and old.claim.closed
            ):
                moves.append((claim, ""))
        # If the page cannot be edited safely, leave its claims where they are.
        with contextlib.suppress(FormatError), page.editing():
            for claim, section in moves:
                page.remove(claim.id or "")
                page.add(claim, section or None)
            if moves:
                drop_empty_sections(tree, page)
                tree.save(page)


def drop_empty_sections(tree: Tree, page: Document) -> None:
    """Remove the page's empty sections, except those whose heading a person wrote."""
    if page.empty_sections():
        old = tree.base.parsed(page.path)
        handwritten = history.hand_written_lines(tree.git, tree.commit, page.path) if old else set()
        page.drop_empty_sections(
            {block.prose for block in old.blocks if block.line in handwritten} if old else ()
        )
