"""When a model has read a session that was dreamt offline, its claims take the place of the quotes."""

import contextlib
from collections import defaultdict
from collections.abc import Iterable

from brain.errors import FormatError
from brain.formats import layout, markup
from brain.formats.blocks import Block
from brain.formats.claim import Claim
from brain.formats.document import Document
from brain.store.history import hand_written_lines
from brain.wiki import claims, pages, sessions
from brain.wiki.claims import StoredClaim
from brain.wiki.tree import Tree
from brain.write.closings import drop_empty_sections
from dream.offline.wording import sort_of


def is_offline_quote(tree: Tree, claim: Claim) -> bool:
    """Whether the claim is an offline quote from a session that no model had read at the last commit."""
    if not (
        sort_of(claim) and any(sessions.dreamt_offline(tree.base, source.path) for source in claim.citations)
    ):
        return False
    cited = (sessions.by_path(tree, citation.path) for citation in claim.citations)
    return all(info and info.kind != "remember" for info in cited)


def take_quotes_off_pages(tree: Tree, transcripts: Iterable[str]) -> None:
    """Remove offline quotes from pages once a model has read their sessions.

    The quotes stay in their notes, so nothing is lost if the model skipped one.
    """
    read = (path for path in transcripts if not sessions.dreamt_offline(tree, path))
    quotes = {stored.id: stored for path in read for stored in claims.citing(tree, path)}
    take_off_pages(tree, (stored for stored in quotes.values() if is_offline_quote(tree, stored.claim)))


def take_off_pages(tree: Tree, unwanted: Iterable[StoredClaim]) -> None:
    """Remove claims from pages, if a note or summary also holds them. Deletes a page that is left empty."""
    on_page = defaultdict(set)
    for stored in (stored for stored in unwanted if not all(map(layout.is_page, stored.files))):
        for path in filter(layout.is_page, stored.files):
            on_page[path].add(stored.id)
    for path, ids in sorted(on_page.items()):
        page = tree.document(path)
        if page is None or page.problems:
            continue
        with contextlib.suppress(FormatError):
            if not _holds_only(tree, page, ids):
                with page.editing():
                    for claim_id in ids:
                        page.remove(claim_id)
                    drop_empty_sections(tree, page)
                tree.save(page)
            else:
                _delete_page(tree, page)


def _holds_only(tree: Tree, page: Document, ids: set[str]) -> bool:
    """Whether the page holds only these claims, and headings and links that Brain wrote."""
    others = (
        block
        for block in page.blocks
        if block.kind in ("claim", "text") and not (block.claim and block.claim.id in ids)
    )
    return not any(others) and not _hand_written_text(tree, page.path)


def _hand_written_text(tree: Tree, path: str) -> set[str]:
    old = tree.base.parsed(path)
    lines = hand_written_lines(tree.git, tree.commit, path) if old else set()
    text = (tree.base.read(path) or b"").decode(errors="replace").split("\n")
    return {text[line - 1].strip() for line in lines} - {""}


def _delete_page(tree: Tree, page: Document) -> None:
    """Delete a page and Brain's list entries for it, unless other text links to it."""
    names = {page.name, page.title, *page.aliases}
    sources = {path for name in names for path in pages.linking_to(tree, name)} - {page.path}
    entries: list[tuple[Document, Block]] = []
    for source in filter(None, map(tree.document, sorted(sources))):
        for block in (block for block in source.blocks if not (block.claim and block.claim.closed)):
            targets = {pages.resolve(tree, link.target, source.path) for link in markup.links(block.prose)}
            if page.path in targets:
                is_entry = block.kind == "links" and len(targets) == 1 and not source.problems
                if not is_entry or block.raw.strip() in _hand_written_text(tree, source.path):
                    return
                entries.append((source, block))
    for source, block in entries:
        source.remove_at(source.position_of(block))
        drop_empty_sections(tree, source)
        tree.save(source)
    tree.write(page.path, None)
