"""Keeping a page to its best claims. What leaves a page stays in its note."""

from collections import Counter
from collections.abc import Iterable, Sequence

from brain.formats.document import Document
from brain.store import history
from brain.wiki import claims
from brain.wiki.claims import Held
from brain.wiki.tree import Tree
from dream.offline import wording
from dream.offline.standing import RECENT_WORK, Standing, standing

_LASTING = 0.6
_FEW = 5
_CROWDING = 0.015
_INCUMBENCY = 0.03
_RECENT = 8


def compose(tree: Tree, page: Document, candidates: Iterable[Held], *, sectioned: bool) -> None:
    """Offer claims to a page. Claims that the engine did not write are never moved."""
    on_page = [held for claim in page.claims() if (held := claims.get(tree, claim.id or ""))]
    own = [held for held in on_page if wording.is_own(held.claim, held.files)]
    offered = [
        held
        for held in candidates
        if page.path not in held.files
        and not held.claim.closed
        and not claims.kept_off(tree, held.id, page.path)
    ]
    in_project = page.front.text("type") == "project"
    unique = {held.id: held for held in (*own, *offered) if not held.claim.closed}
    ranked = [standing(tree, held, in_project=in_project) for held in unique.values()]
    chosen = _choose(ranked, tree.policy.page_claims - (len(on_page) - len(own)), page, sectioned)
    keep = {each.held.id for each in chosen}
    for held in own:
        # A closed claim stays as the page's history, unless it is only a session's earlier outcome.
        if held.id not in keep and (not held.claim.closed or held.claim.kind == "outcome"):
            page.remove(held.id)
    if sectioned:
        _introduce(page, chosen, {held.id for held in own})
    sizes = Counter(each.section for each in chosen)
    for each in sorted(chosen, key=lambda each: _order(each, sizes if sectioned else Counter())):
        if page.claim(each.held.id) is None:
            page.add(each.held.claim, each.section if sectioned else None)
    page.drop_empty_sections(keep=_persons_headings(tree, page))
    if page.claims():
        tree.save(page)


def _order(each: Standing, sizes: Counter[str]) -> tuple[bool, int, str, float, int]:
    """The fullest sections first and the catch-all last; within one, as it was said."""
    section = each.section if sizes else ""
    turn = each.held.claim.citations[0].turn if each.held.claim.citations else 0
    return section in ("Other", RECENT_WORK), -sizes[section], section, each.moment, turn


def _choose(ranked: Sequence[Standing], room: int, page: Document, sectioned: bool) -> list[Standing]:
    """The best, with a growing handicap within each section so that one topic cannot fill the page."""
    newest = max((each.moment for each in ranked), default=0)
    recent = sorted((each for each in ranked if each.section == RECENT_WORK), key=lambda each: -each.moment)
    taken: Counter[str] = Counter()
    scored = []
    for each in sorted(ranked, key=lambda each: (-each.score(newest), -each.moment, each.held.id)):
        if each not in recent[_RECENT:]:
            bonus = _INCUMBENCY if page.path in each.held.files else 0
            scored.append((each.score(newest) + bonus - _CROWDING * taken[each.section], each))
            taken[each.section] += 1
    best = [each for _, each in sorted(scored, key=lambda pair: -pair[0])]
    # A subject's own page tells all about it. A person's would be buried, so it takes only what lasts.
    worthy = [
        each for each in best if each.weight >= _LASTING or each.section == RECENT_WORK or not sectioned
    ]
    if len(worthy) < _FEW:
        worthy += [each for each in best if each not in worthy and each.weight >= _LASTING * 0.75][
            : _FEW - len(worthy)
        ]
    return worthy[: max(room, 0)]


def _introduce(page: Document, chosen: Sequence[Standing], own: set[str]) -> None:
    """Open the page with its weightiest plain fact, unless someone else has written an opening."""
    opening = [
        block for section, block in page.sectioned() if section is None and block.kind in ("claim", "text")
    ]
    leads = [
        block.claim for block in opening if block.claim and block.claim.id in own and not block.claim.closed
    ]
    fit = [each for each in chosen if each.introduces]
    if any(not (block.claim and block.claim.id in own) for block in opening) or not fit:
        return
    best = max(fit, key=lambda each: (each.weight, each.moment, each.held.id)).held
    if [claim.id for claim in leads] != [best.id]:
        for claim_id in (best.id, *(claim.id or "" for claim in leads)):
            page.remove(claim_id)
        page.add(best.claim, paragraph=True)


def _persons_headings(tree: Tree, page: Document) -> set[str]:
    old = tree.base.parsed(page.path)
    if old is None or not page.empty_sections():
        return set()
    lines = history.persons_lines(tree.git, tree.commit, page.path)
    return {block.prose for block in old.blocks if block.level and block.line in lines}
