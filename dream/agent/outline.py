"""Shows the wiki to an author compactly: current claims with their ids, and no citations."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from brain.errors import NotFoundError
from brain.formats import layout
from brain.formats.claim import Claim
from brain.formats.document import Document
from brain.text.english import content_roots
from brain.text.words import clip, counted
from brain.wiki import pages, sessions
from brain.wiki.tree import Tree
from brain.write.projects import without_project
from dream.backlog import PendingSession
from dream.digest import digest_of
from dream.offline.quotes import is_offline_quote
from sandbox.exploring.paths import locate

_PAGES_OPENED = 40
_PAGES_NAMED = 150
_HAND_WRITTEN_CHARACTERS = 400


def skim(tree: Tree, name: str, batch: Sequence[PendingSession] = ()) -> str:
    """A page's or note's current claims, or a session's digest, limited to its turns in `batch` if listed."""
    path = locate(tree, name)
    if layout.is_transcript(path):
        waiting = next((session for session in batch if session.path == path), None)
        return (waiting.digest(tree) if waiting else digest_of(tree, path)).text
    page = tree.parsed(path) if layout.holds_claims(path) else None
    if page is None:
        raise NotFoundError(f"{path} is not a session, page or note.")
    return "\n".join(_page_lines(tree, page, {claim.id for claim in page.claims()}))


def outline(tree: Tree, project: str | None, about: str, characters: int) -> str:
    """As much of the wiki as fits in `characters`, preferring claims that share rare words with `about`."""
    wanted = content_roots(about)
    first = (pages.of_project(tree, project) if project else None, pages.of_owner(tree))
    ranked = sorted(
        (page for page in pages.in_folder(tree, "knowledge") if page.project in (None, project)),
        key=lambda page: (
            page.path not in first,
            -len(wanted & content_roots(" ".join((page.title, page.lead, *page.sections)))),
        ),
    )
    opened = list(filter(None, (tree.parsed(page.path) for page in ranked[:_PAGES_OPENED])))
    candidates = [
        (claim, content_roots(claim.text))
        for page in opened
        for claim in page.claims()
        if not claim.closed and claim.project in (None, project) and not is_offline_quote(tree, claim)
    ]
    rarity = {
        root: math.log(1 + len(candidates) / count)
        for root, count in Counter(root for _, roots in candidates for root in roots).items()
    }
    shown = set()
    for claim, _ in sorted(
        candidates, key=lambda pair: -sum(map(rarity.__getitem__, pair[1] & wanted)) / (len(pair[1]) + 5)
    ):
        characters -= len(claim.text) + 30
        if characters < 0:
            break
        shown.add(claim.id)
    lines = [line for page in opened for line in _page_lines(tree, page, shown)]
    if rest := [page.title for page in ranked[_PAGES_OPENED:_PAGES_NAMED]]:
        lines.append(f"Other pages: {'; '.join(rest)}")
    return "\n".join(lines) or "There are no pages yet."


def _page_lines(tree: Tree, page: Document, shown: set[str | None]) -> Iterator[str]:
    hidden = sum(not claim.closed and claim.id not in shown for claim in page.claims())
    about = (page.front.text("type"), *page.aliases, hidden and f"{counted(hidden, 'claim')} not shown")
    link = pages.link_to(tree, page.path, page.title)
    yield f"### {link} ({', '.join(str(part) for part in about if part)})"
    heading = None
    for section, block in page.blocks_with_sections():
        if block.claim and block.claim.id in shown and not block.claim.closed:
            line = _claim_line(tree, block.claim)
        elif block.kind == "text":
            line = f"(no id) {clip(block.raw, _HAND_WRITTEN_CHARACTERS)}"
        else:
            continue
        if section != heading:
            heading = section
            yield f"#### {section}"
        yield line


def _claim_line(tree: Tree, claim: Claim) -> str:
    dates = (info.date for citation in claim.citations if (info := sessions.by_path(tree, citation.path)))
    notes = (
        max(filter(None, dates), default=None),
        *(without_project(fact, claim) for fact in claim.facts),
        "worded by the owner" * claim.by_hand,
    )
    return f"{claim.id} {claim.text} ({', '.join(filter(None, notes))})".removesuffix(" ()")
