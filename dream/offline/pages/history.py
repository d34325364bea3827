"""A page's History: the latest few of the engine's claims on it that have closed."""

from collections.abc import Container, Iterable

from brain.formats.claim import Claim
from brain.formats.document import HISTORY, Document
from brain.gate import evidence
from brain.wiki import claims
from brain.wiki.claims import Held
from brain.wiki.tree import Tree
from dream.offline import recalling, wording
from dream.offline.pages import choosing, linking
from dream.offline.pages.standing import standing

_KEPT = 5
_CLOSED_READ = 100


def _is_past(claim: Claim) -> bool:
    return (
        claim.closed in ("ended", "superseded")
        and claim.by is not None
        and not wording.is_state_of_work(claim)
    )


def is_history(claim: Claim) -> bool:
    """However it closed, unless it only told how some work stood, or reopens whenever its rule holds."""
    return bool(claim.closed) and not claim.when and not wording.is_state_of_work(claim)


def is_behind(tree: Tree, page: Document) -> bool:
    """Whether a claim on the page has closed, or reopened, since the page was composed."""
    filed = _filed(page)
    moved = (each.id for each in page.claims() if is_history(each) != (each.id in filed))
    return bool(recalling.own(tree, moved))


def with_closed_openings(tree: Tree) -> list[Document]:
    """Of the pages with the latest claims to close, those that still open with one of the engine's."""
    query = (
        "SELECT path FROM {db}.claims WHERE {seen} AND closed IS NOT NULL AND path LIKE 'knowledge/%' "
        "ORDER BY rowid DESC LIMIT ?"
    )
    found = filter(None, (tree.parsed(path) for (path,) in sorted(set(tree.rows(query, _CLOSED_READ)))))
    return [page for page in found if not page.problems and recalling.own(tree, _closed_opening(page))]


def _closed_opening(page: Document) -> list[str | None]:
    opening = (block.claim for section, block in page.sectioned() if section is None and not block.prefix)
    return [claim.id for claim in opening if claim and is_history(claim)]


def past(tree: Tree, ids: Iterable[str | None]) -> list[Held]:
    """Those of the claims that are the engine's own, and that a later claim has closed."""
    return [held for held in recalling.own(tree, ids) if _is_past(held.claim)]


def record(tree: Tree, page: Document, offered: Iterable[Held]) -> None:
    """Move the page's closed claims under History, with any of those offered that is among the latest."""
    present = _on(tree, page)
    worthy = [
        held
        for held in offered
        if page.claim(held.id) is None
        and standing(tree, held).weight >= choosing.LASTING
        and not claims.kept_off(tree, held.id, page.path)
    ]
    latest = {held.id for held in _oldest_first(tree, (*present, *worthy))[-_room(tree) :]}
    wanted = _oldest_first(tree, (*present, *(held for held in worthy if held.id in latest)))
    order = [held.id for held in wanted]
    if order == [each for each in _filed(page) if each in order]:
        return
    for held in wanted:
        page.remove(held.id)
        page.add(linking.without_dead_links(tree, held.claim), HISTORY)
    tree.save(page)
    for held in wanted:
        if held not in present and evidence.faults(tree, held.claim, page.path):
            page.remove(held.id)


def surplus(tree: Tree, page: Document) -> set[str]:
    """The closed claims that later ones have pushed off the page. Their notes keep them."""
    return {held.id for held in _oldest_first(tree, _on(tree, page))[: -_room(tree)]}


def release(page: Document, current: Container[str]) -> None:
    """Take out of History the claims that have reopened, so that they can be placed again."""
    for claim_id in _filed(page):
        if claim_id in current:
            page.remove(claim_id)


def _room(tree: Tree) -> int:
    return max(min(_KEPT, tree.policy.page_claims // 4), 1)


def _on(tree: Tree, page: Document) -> list[Held]:
    return recalling.own(tree, (claim.id for claim in page.claims() if is_history(claim)))


def _filed(page: Document) -> list[str]:
    return [block.claim.id or "" for section, block in page.sectioned() if section == HISTORY and block.claim]


def _oldest_first(tree: Tree, found: Iterable[Held]) -> list[Held]:
    """One that was never true has no end, and so is the first to give way."""

    def ended(held: Held) -> tuple[str, str, str]:
        successor = None if held.claim.ended else claims.get(tree, held.claim.by or "")
        end = successor.claim.since if successor else held.claim.ended
        return end or "", held.claim.since or "", held.id

    return sorted(found, key=ended)
