"""The offline engine's quotes: how they are worded, and how they leave pages once a model takes over."""

import contextlib
import re
from collections import defaultdict
from collections.abc import Iterable

from brain.errors import FormatError
from brain.formats import layout, markup
from brain.formats.blocks import Block
from brain.formats.claim import Claim
from brain.formats.document import Document
from brain.formats.session import Session, Turn
from brain.wiki import claims, pages, sessions
from brain.wiki.claims import StoredClaim
from brain.wiki.tree import Tree
from brain.write.closings import drop_empty_sections
from dream.record.lines import hand_written_text

QUOTED = "quoted"
"""The attribute that marks the offline engine's claims. Its value is the statement's sort, such as `rule`."""

_CODE = re.compile(r"`([^`]*)`")
# Text that would mislead `grep`, or run in an editor's plug-in, even inside a code span.
_UNSAFE_CODE = re.compile(r"^$|^[ =]|^\$=| $|<!--|-->|\[\[|\[cite:|~~|<%", re.IGNORECASE)
_SIGNATURE = re.compile(r"” \((?P<name>[^”]*?)(?:(?:, )?(?P<day>\d{4}-\d\d-\d\d))?\)$")
_GAP = "” … “"
_SPAN = "\ufffc"
_BOLD = re.compile(r"(?<![\w*/])\*\*(?=\w)([^*]+)\*\*(?![\w*])")


def sort_of(claim: Claim) -> str | None:
    """The statement's sort, or None unless the claim is a quote that nobody has reworded."""
    return dict(claim.extra).get(QUOTED) if claim.text.startswith("“") and not claim.by_hand else None


def quotation(session: Session, turn: Turn, quote: str) -> str:
    """A claim's text: the words in quotation marks, then the speaker and date. The owner is not named."""
    name = turn.speaker if turn.role == "user" else None
    by = ", ".join(filter(None, (markup.escape_inline(name or ""), session.day_of(turn))))
    return f"“{_escape_quote(quote)}”" + (f" ({by})" if by else "")


def speaker_and_date(claim: Claim) -> tuple[str | None, str | None]:
    """The name and the date that `quotation` put after the words."""
    match = _SIGNATURE.search(claim.text)
    return (markup.plain(match["name"]) or None, match["day"]) if match else (None, None)


def quoted_words(claim: Claim) -> str:
    """The text between the quotation marks, without the gap that `without_item` leaves."""
    return markup.plain(claim.text[1 : claim.text.rfind("”")]).replace(_GAP, " ").strip()


def without_item(text: str, thing: str) -> str:
    """Remove one item from a quoted list. The remaining pieces stay verbatim, as the gate requires."""
    item, space = rf"(?<!\w){re.escape(markup.escape_inline(thing))}(?!\w)", f"(?:{_GAP}| )"
    joint = f"(?:,? and|,){space}"
    shorter, cut = re.subn(f"{space}{item}{joint}", _GAP, text, count=1)
    return shorter if cut else re.sub(f"{joint}{item}[^”]*", "", text, count=1)


def _escape_quote(quote: str) -> str:
    """Escape a quote, keeping well-formed code spans and dropping bold markers."""
    spans = _CODE.findall(quote)
    if quote.count("`") % 2 or "``" in quote or _SPAN in quote or any(map(_UNSAFE_CODE.search, spans)):
        return markup.escape_inline(quote)
    first, *rest = markup.escape_inline(_BOLD.sub(r"\1", _CODE.sub(_SPAN, quote))).split(_SPAN)
    return first + "".join(f"`{span}`{text}" for span, text in zip(spans, rest, strict=True))


def is_offline_quote(tree: Tree, claim: Claim) -> bool:
    """Whether the claim is an offline quote from a session that no model had read at the last commit."""
    if not (
        sort_of(claim)
        and any(sessions.is_dreamt_offline(tree.base, source.path) for source in claim.citations)
    ):
        return False
    cited = (sessions.by_path(tree, citation.path) for citation in claim.citations)
    return all(info and info.kind != "remember" for info in cited)


def remove_quotes_from_pages(tree: Tree, transcripts: Iterable[str]) -> None:
    """Remove offline quotes from pages once a model has read their sessions.

    The quotes stay in their notes, so nothing is lost if the model skipped one.
    """
    read = (path for path in transcripts if not sessions.is_dreamt_offline(tree, path))
    quotes = {stored.id: stored for path in read for stored in claims.citing(tree, path)}
    remove_from_pages(tree, (stored for stored in quotes.values() if is_offline_quote(tree, stored.claim)))


def remove_from_pages(tree: Tree, unwanted: Iterable[StoredClaim]) -> None:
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
    return not any(others) and not hand_written_text(tree, page.path)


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
                if not is_entry or block.raw.strip() in hand_written_text(tree, source.path):
                    return
                entries.append((source, block))
    for source, block in entries:
        source.remove_at(source.position_of(block))
        drop_empty_sections(tree, source)
        tree.save(source)
    tree.write(page.path, None)
