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
    """Whether the offline engine made the claim, from a session that no model had read at the last commit."""
    if not (sort_of(claim) and any(sessions.dreamt_offline(tree.base, c.path) for c in claim.citations)):
        return False
    cited = (sessions.by_path(tree, citation.path) for citation in claim.citations)
    return all(info and info.kind != "remember" for info in cited)


def take_quotes_off_pages(tree: Tree, transcripts: Iterable[str]) -> None:
    """Their notes keep them, so nothing is lost if the model passed one over."""
    read = (path for path in transcripts if not sessions.dreamt_offline(tree, path))
    quotes = {held.id: held for path in read for held in claims.citing(tree, path)}
    take_off_pages(tree, (held for held in quotes.values() if is_offline_quote(tree, held.claim)))


def take_off_pages(tree: Tree, unwanted: Iterable[StoredClaim]) -> None:
    """Those that a note or summary also holds. A page that this leaves with nothing to say is deleted."""
    on_page = defaultdict(set)
    for held in (held for held in unwanted if not all(map(layout.is_page, held.files))):
        for path in filter(layout.is_page, held.files):
            on_page[path].add(held.id)
    for path, ids in sorted(on_page.items()):
        page = tree.document(path)
        if page is None or page.problems:
            continue
        with contextlib.suppress(FormatError):
            if not _is_all(tree, page, ids):
                with page.editing():
                    for claim_id in ids:
                        page.remove(claim_id)
                    drop_empty_sections(tree, page)
                tree.save(page)
            else:
                _delete(tree, page)


def _is_all(tree: Tree, page: Document, ids: set[str]) -> bool:
    """Whether the page holds nothing but these claims, and Brain's headings and links."""
    others = (b for b in page.blocks if b.kind in ("claim", "text") and not (b.claim and b.claim.id in ids))
    return not any(others) and not _persons_text(tree, page.path)


def _persons_text(tree: Tree, path: str) -> set[str]:
    old = tree.base.parsed(path)
    lines = hand_written_lines(tree.git, tree.commit, path) if old else set()
    text = (tree.base.read(path) or b"").decode(errors="replace").split("\n")
    return {text[line - 1].strip() for line in lines} - {""}


def _delete(tree: Tree, page: Document) -> None:
    """With Brain's list entries for it. If anyone's words link to it, it stays as it is."""
    names = {page.name, page.title, *page.aliases}
    sources = {path for name in names for path in pages.linking_to(tree, name)} - {page.path}
    entries: list[tuple[Document, Block]] = []
    for source in filter(None, map(tree.document, sorted(sources))):
        for block in (block for block in source.blocks if not (block.claim and block.claim.closed)):
            targets = {pages.resolve(tree, link.target, source.path) for link in markup.links(block.prose)}
            if page.path in targets:
                is_entry = block.kind == "links" and len(targets) == 1 and not source.problems
                if not is_entry or block.raw.strip() in _persons_text(tree, source.path):
                    return
                entries.append((source, block))
    for source, block in entries:
        source.remove_at(source.position_of(block))
        drop_empty_sections(tree, source)
        tree.save(source)
    tree.write(page.path, None)
