"""When a model has read a session that was dreamt offline, its claims take the place of the quotes."""

import contextlib
from collections.abc import Iterable

from brain.errors import FormatError
from brain.formats import layout
from brain.formats.claim import Claim
from brain.wiki import claims, sessions
from brain.wiki.tree import Tree
from brain.write.closings import drop_empty_sections
from dream.offline.wording import is_own
from dream.record import is_recorded


def is_offline_quote(tree: Tree, claim: Claim) -> bool:
    """Whether the offline engine made the claim, from a session that no model had read at the last commit."""
    if is_recorded(claim):
        return False
    if not any(sessions.dreamt_offline(tree.base, citation.path) for citation in claim.citations):
        return False
    held = claims.get(tree, claim.id or "")
    cited = (sessions.at(tree, citation.path) for citation in claim.citations)
    return held is not None and is_own(held) and all(info and info.kind != "remember" for info in cited)


def take_quotes_off_pages(tree: Tree, transcripts: Iterable[str]) -> None:
    """Their notes keep them, so nothing is lost if the model passed one over."""
    read = (path for path in transcripts if not sessions.dreamt_offline(tree, path))
    quotes = {held.id: held for path in read for held in claims.citing(tree, path)}
    for held in (held for held in quotes.values() if is_offline_quote(tree, held.claim)):
        for page in filter(None, map(tree.document, filter(layout.is_page, held.files))):
            with contextlib.suppress(FormatError), page.editing():
                page.remove(held.id)
                drop_empty_sections(tree, page)
                tree.save(page)
