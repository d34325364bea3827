"""Putting the chosen claims on a page. What leaves a page stays in its note or summary.

Claims that the engine did not write are never moved, nor is one that stays: a person may have placed it.
"""

from collections.abc import Iterable, Sequence

from brain.formats import markup
from brain.formats.document import Document
from brain.gate import evidence
from brain.store.history import persons_lines
from brain.wiki import claims
from brain.wiki.claims import Held
from brain.wiki.tree import Tree
from dream.offline import recalling, wording
from dream.offline.pages import history, linking
from dream.offline.pages.standing import OPEN_WORK, RECENT_WORK, SECTIONS, Standing


def open_page(tree: Tree, path: str | None, blank: Document) -> Document | None:
    """The page at `path` if it is open, or else the blank one. A page that was deleted stays deleted."""
    if path is None:
        return None if was_deleted(tree, blank) else blank
    page = tree.document(path)
    return page if page and linking.is_open(page) else None


def was_deleted(tree: Tree, blank: Document) -> bool:
    return tree.read(blank.path) is None and any(entry.file == blank.path for entry in tree.deletions)


def candidates(tree: Tree, page: Document, offered: Iterable[Held]) -> list[Held]:
    """The offered claims that the owner has not taken off the page, and the engine's that are on it."""
    present = recalling.current(tree, (claim.id for claim in page.claims()))
    allowed = (held for held in offered if not claims.kept_off(tree, held.id, page.path))
    return list({held.id: held for held in (*allowed, *present)}.values())


def room(tree: Tree, page: Document) -> int:
    return max(tree.policy.page_claims - len(page.claims()) + len(_movable(tree, page)), 0)


def compose(
    tree: Tree,
    page: Document,
    chosen: Sequence[Standing],
    *,
    lead: Standing | None = None,
    sectioned: bool = True,
) -> None:
    """Make `chosen` the engine's claims on the page, `lead` among them."""
    movable = _movable(tree, page)
    history.release(page, {each.held.id for each in chosen})
    if lead:
        _introduce(tree, page, lead, movable)
    order = {each.held.id: each for each in chosen}
    for each in sorted(chosen, key=lambda each: each.order):
        if page.claim(each.held.id) is None:
            index = _position(page, each, each.section if sectioned else None, order)
            heading = page.blocks[index - 1] if index else None
            block = page.claim_block(linking.without_dead_links(tree, each.held.claim), "- ")
            page.insert(page.position_of(heading) + 1 if heading else 0, block)
    if page.claims():
        tree.save(page)
        _take_back_refused(tree, page, order.keys() - {held.id for held in movable})
        _shed(tree, page, [held for held in movable if held.id not in order])
        page.drop_empty_sections(keep=_persons_headings(tree, page))
        tree.save(page)
    if not page.claims() and tree.base.read(page.path) is None:
        tree.write(page.path, None)


def tidy(tree: Tree, path: str) -> None:
    """Bring a page's History up to date, whether or not the page was composed."""
    page = tree.document(path)
    if page and not page.problems and any(map(history.is_history, page.claims())):
        history.record(tree, page, ())
        surplus = history.surplus(tree, page)
        _shed(tree, page, [held for held in _movable(tree, page) if held.id in surplus])
        page.drop_empty_sections(keep=_persons_headings(tree, page))
        tree.save(page)


def _take_back_refused(tree: Tree, page: Document, added: set[str]) -> None:
    """On a page a claim has a subject, so its evidence may carry it in a note and not here."""
    for claim in page.claims():
        if claim.id and claim.id in added and evidence.faults(tree, claim, page.path):
            page.remove(claim.id)


def _movable(tree: Tree, page: Document) -> list[Held]:
    """A closed claim stays, unless History has enough later ones or it only told how some work stood."""
    surplus = history.surplus(tree, page)
    return [
        held
        for held in recalling.own(tree, (claim.id for claim in page.claims()))
        if not held.claim.closed or held.id in surplus or wording.is_state_of_work(held.claim)
    ]


def _shed(tree: Tree, page: Document, unwanted: Sequence[Held]) -> None:
    """The gate refuses a page that loses over half of its claims at once, so the rest go next time."""
    old = tree.base.parsed(page.path) if unwanted else None
    least = (min(len(old.claims()), tree.policy.page_claims) + 1) // 2 if old else 0
    for held in sorted(unwanted, key=lambda held: bool(held.claim.closed)):
        if len(page.claims()) > least:
            page.remove(held.id)


def _introduce(tree: Tree, page: Document, lead: Standing, movable: Sequence[Held]) -> None:
    """Open the page with the claim, unless someone else has written an opening."""
    opening = [
        block.claim.id if block.claim else None
        for section, block in page.sectioned()
        if section is None and block.kind in ("claim", "text") and not block.prefix
    ]
    if opening != [lead.held.id] and set(opening) <= {held.id for held in movable}:
        for claim_id in filter(None, (lead.held.id, *opening)):
            page.remove(claim_id)
        page.add(linking.without_dead_links(tree, lead.held.claim), paragraph=True)


def _position(page: Document, new: Standing, section: str | None, order: dict[str, Standing]) -> int:
    """Where a claim goes for its section to read as things were said; work is told newest first."""
    if section and section not in (name for name, _ in page.sectioned()):
        _add_section(page, section)
    index = page.end_of(section)
    while index and (block := page.blocks[index - 1]).claim and block.prefix:
        other = order.get(block.claim.id or "")
        newest_first = section in (OPEN_WORK, RECENT_WORK) and other and other.first != new.first
        if other is None or (other.first > new.first if newest_first else other.order <= new.order):
            break
        index -= 1
    return index


def _add_section(page: Document, section: str) -> None:
    later = SECTIONS[SECTIONS.index(section) + 1 :]
    following = next(
        (block for block in page.blocks if block.level and markup.plain(block.prose) in later), None
    )
    size = len(page.blocks)
    end = page.end_of(section)
    if following and len(page.blocks) > size:
        heading = page.blocks[end - 1]
        page.remove_at(end - 1)
        page.insert(page.position_of(following), heading)


def _persons_headings(tree: Tree, page: Document) -> set[str]:
    old = tree.base.parsed(page.path) if page.empty_sections() else None
    if old is None:
        return set()
    lines = persons_lines(tree.git, tree.commit, page.path)
    return {block.prose for block in old.blocks if block.level and block.line in lines}
