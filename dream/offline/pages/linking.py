"""Links: in a claim's words, and between pages."""

import re
from collections.abc import Container, Iterator
from dataclasses import replace

from brain.formats import layout, markup
from brain.formats.claim import Claim
from brain.formats.document import Document
from brain.gate import evidence
from brain.wiki import claims, pages
from brain.wiki.claims import Held
from brain.wiki.tree import Tree
from dream.offline import recalling, wording

_MOST_RELATED = 40


def _places(text: str, name: str) -> Iterator[re.Match[str]]:
    """Where a claim's quoted words have the name: outside links and code, and not in a longer name."""
    taken = [match.span() for match in markup.scan(text) if match["link"] or match["code"]]
    whole = rf"(?<![A-Za-zÀ-ÿА-я0-9_/@\\.-]){re.escape(name)}(?![A-Za-zÀ-ÿА-я0-9_/@+#]|[.-]\w| [A-Z][a-z])"
    for match in re.finditer(whole, text[: text.rfind("”")] if "”" in text else text):
        longer = re.search(r"\w [A-Z][a-z]+ $", text[: match.start()])
        if not longer and not any(start <= match.start() < end for start, end in taken):
            yield match


def names(claim: Claim, name: str) -> bool:
    """Whether a claim has the name, in plain words or as a link."""
    as_link = any((link.label or link.target) == name for link in markup.links(claim.text))
    return as_link or any(_places(claim.text, name))


def linked(claim: Claim, name: str, link: str) -> Claim:
    """The claim with its first mention of the name as a link, where the link reads as the name."""
    place = next(_places(claim.text, name), None)
    if place is None or link in claim.text or markup.plain(link) != name:
        return claim
    before = claim.text[: place.start()]
    # `![[x]]` would embed the page.
    return replace(claim, text=re.sub(r"!$", r"\\!", before) + link + claim.text[place.end() :])


def without_dead_links(tree: Tree, claim: Claim) -> Claim:
    """The claim, in all its copies, with plain words for each link whose page a person has deleted."""
    mended = _unlinked(tree, claim, {None})
    if mended != claim:
        claims.update(tree, mended)
    return mended


def drop_links_to_holders(tree: Tree, page: Document) -> None:
    """Keep the page's claims from linking to a page that they are on. Related joins those pages instead."""
    with_links = (claim.id for claim in page.claims() if markup.links(claim.text))
    for held in recalling.own(tree, () if page.problems else with_links):
        plain = _unlinked(tree, held.claim, held.files)
        quoted = wording.topic_of(held) != wording.REMEMBERED
        if quoted and plain != held.claim and not evidence.faults(tree, plain, page.path):
            claims.update(tree, plain)
            relate_holders(tree, page.path, held)


def _unlinked(tree: Tree, claim: Claim, paths: Container[str | None]) -> Claim:
    """With plain words for each link that leads to one of the paths. None stands for nowhere."""

    def spell(match: re.Match[str]) -> str:
        (link,) = markup.links(match[0])
        if pages.resolve(tree, link.target) in paths:
            return markup.escape_inline(link.label or link.target)
        return match[0]

    return replace(claim, text=markup.replace(claim.text, "link", spell))


def is_open(page: Document) -> bool:
    """Whether the engine may add to a page. One that was dropped in, as a vault's are, is only linked to."""
    filed = page.path.startswith(tuple(f"knowledge/{folder}/" for folder in layout.PAGE_FOLDERS.values()))
    return not page.problems and (
        filed or page.front.text("type") in layout.PAGE_FOLDERS or bool(page.claims())
    )


def relate(tree: Tree, first: str | None, second: str | None) -> None:
    """List two pages on each other. If only one lists the other, a person has taken the link away."""
    if first is None or second is None or first == second:
        return
    one, other = tree.document(first), tree.document(second)
    if one is None or other is None or second in _related(tree, one) or first in _related(tree, other):
        return
    for page, target in ((one, other), (other, one)):
        if is_open(page) and len(_related(tree, page)) < _MOST_RELATED:
            page.add_link(pages.link_to(tree, target.path, target.title))
            tree.save(page)


def relate_holders(tree: Tree, path: str, held: Held) -> None:
    """Relate a page to each other page that holds the claim."""
    for other in filter(layout.is_page, held.files):
        relate(tree, path, other)


def _related(tree: Tree, page: Document) -> list[str | None]:
    listed = (link for block in page.blocks if block.kind == "links" for link in markup.links(block.prose))
    return [pages.resolve(tree, link.target, page.path) for link in listed]
