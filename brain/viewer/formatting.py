"""Formats a memory's Markdown and transcripts as HTML that cannot run or load anything.

Raw HTML is escaped, an image becomes its alt text, and links lead only to a view or to the web.
"""

import posixpath
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby, pairwise
from typing import Any
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markupsafe import Markup, escape

from brain.formats import markup
from brain.formats.claim import ID_PATTERN, Citation
from brain.formats.document import Document
from brain.formats.session import Session, Turn
from brain.viewer.site import Site
from brain.viewer.urls import TO_ROOT, quote_anchor
from brain.wiki import claims, pages
from brain.wiki.claims import StoredClaim

_BRAIN_SYNTAX = re.compile(
    rf"(?P<link>!?\[\[[^\[\]\n]+\]\])|\[(?i:cite):(?P<label>{markup.LABEL_PATTERN})\]|(?P<comment><!--)"
)
_CLAIM = re.compile(rf"<!--\s*c:({ID_PATTERN})\b")
_EXTERNAL_URL = re.compile(r"https?://|mailto:", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class _RenderContext:
    site: Site
    path: str
    citations: Mapping[int, Citation | None]


def document_html(site: Site, document: Document) -> Markup:
    source = _RenderContext(site, document.path, document.definitions())
    return Markup(_parser().render("".join(block.raw for block in document.blocks), {"source": source}))


def inline_html(site: Site, text: str, path: str) -> Markup:
    return Markup(_parser().renderInline(text, {"source": _RenderContext(site, path, {})}))


@cache
def _parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
    parser.inline.ruler.before("link", "brain", _parse_brain_syntax)
    parser.core.ruler.push("brain", _postprocess)
    parser.add_render_rule("image", _image)
    return parser


def _html(content: str) -> Token:
    return Token("html_inline", "", 0, content=content)


def _parse_brain_syntax(state: StateInline, silent: bool) -> bool:
    """The markdown-it inline rule for wikilinks, citations and comments."""
    match = _BRAIN_SYNTAX.match(state.src, state.pos, state.posMax)
    if match is None:
        return False
    end = match.end()
    if match["comment"] and (end := state.src.find("-->", state.pos + 2, state.posMax) + 3) < 3:
        return False
    if not silent:
        source, token = state.env["source"], state.push("html_inline", "", 0)
        if match["link"]:
            token.content = _wikilink(source, markup.links(match["link"])[0])
        elif match["label"]:
            token.content = _citation(source, int(match["label"]))
        elif claim := _CLAIM.match(state.src, state.pos):
            token.meta["claim"] = claim[1]
    state.pos = end
    return True


def _wikilink(source: _RenderContext, link: markup.Link) -> str:
    site = source.site
    path = pages.resolve(site.tree, link.target, source.path)
    label = link.label or pages.title_of(site.tree, link.target, source.path) or link.target or link.anchor
    if url := path and site.url_of(path):
        anchor = f"#{_heading_id(link.anchor)}" if link.anchor else ""
        return Markup('<a href="{}">{}</a>').format(TO_ROOT + url + anchor, label or "")
    return Markup('<span class="broken" title="There is no such page">{}</span>').format(label or "")


def _citation(source: _RenderContext, label: int) -> str:
    citation = source.citations.get(label)
    if citation and (url := source.site.citation_url(citation)):
        link = Markup('<a class="cite" href="{0}" title="{1}" aria-label="Citation {2}: {1}">{2}</a>')
        return link.format(TO_ROOT + url, citation.quote, label)
    return f'<span class="cite broken" title="Its turn is not here">{label}</span>'


def _heading_id(text: str) -> str:
    return "h-" + re.sub(r"\W+", "-", markup.plain(text).casefold()).strip("-")


def _image(renderer: Any, tokens: Sequence[Token], index: int, options: Any, env: Any) -> str:
    return f'<span class="broken">[image: {escape(tokens[index].content)}]</span>'


def _postprocess(state: StateCore) -> None:
    source = state.env["source"]
    for index, token in enumerate(state.tokens):
        # Drop table alignment: the content security policy forbids inline styles.
        token.attrs.pop("style", None)
        if token.type == "heading_open":
            token.attrs["id"] = _heading_id(state.tokens[index + 1].content)
        if token.children:
            _sanitize_links(source, token.children)
            token.children = _wrap_claims(source.site, token.children)


def _sanitize_links(source: _RenderContext, tokens: Sequence[Token]) -> None:
    tag = "a"
    for token in tokens:
        if token.type == "link_open":
            target = str(token.attrs["href"])
            file = posixpath.join(posixpath.dirname(source.path), unquote(target.partition("#")[0]))
            if _EXTERNAL_URL.match(target):
                tag, token.attrs = (
                    "a",
                    {"href": target, "title": target, "rel": "noreferrer", "class": "away"},
                )
            elif url := source.site.url_of(posixpath.normpath(file)):
                tag, token.attrs = "a", {"href": TO_ROOT + url}
            else:
                tag, token.attrs = "span", {}
        if token.type in ("link_open", "link_close"):
            token.tag = tag


def _wrap_claims(site: Site, tokens: list[Token]) -> list[Token]:
    """Wrap each claim in a span. A claim's tokens end at its `<!-- c:ID -->` comment."""
    wrapped: list[Token] = []
    start = 0
    for index, token in enumerate(tokens):
        if stored := "claim" in token.meta and site.claim(token.meta["claim"]):
            wrapped += _wrap_claim(site, stored, tokens[start:index])
            start = index + 1
    return wrapped + tokens[start:]


def _wrap_claim(site: Site, stored: StoredClaim, tokens: list[Token]) -> list[Token]:
    claim = stored.claim
    opening = Markup('<span class="claim{}" id="c-{}">').format(" closed" if claim.closed else "", stored.id)
    if claim.closed:
        opening += Markup('<span class="badge">{}</span> ').format(claim.closed)
    if claim.closed and not claim.has_own_note:
        # Drop the default note, which only repeats the badge.
        for before, token in pairwise(tokens):
            if before.type == "s_close" and token.content.strip() == claim.note:
                token.content = " "
    edited = '<span class="badge quiet">edited by hand</span> ' if site.is_by_hand(stored) else ""
    why = (
        f'<a class="why" href="{TO_ROOT}claim/{stored.id}.html">why</a>'
        if stored.id in site.claim_ids
        else ""
    )
    return [_html(opening), *tokens, _html(f"{edited}{why}</span>")]


@dataclass(frozen=True, slots=True)
class ShownTurn:
    turn: Turn
    html: Markup
    citing: list[StoredClaim]


def format_turns(site: Site, path: str, session: Session) -> Iterator[ShownTurn | int]:
    """Yield each visible turn with its quotes highlighted, and a count for each run of hidden turns."""
    cited: dict[int, list[tuple[StoredClaim, Citation]]] = {}
    for stored in claims.citing(site.tree, path):
        for citation in stored.claim.citations:
            if citation.path == path:
                cited.setdefault(citation.turn, []).append((stored, citation))
    for shown, turns in groupby(session.in_order(), lambda turn: site.shows_turn(path, turn)):
        if not shown:
            yield len(list(turns))
            continue
        for turn in turns:
            pairs = cited.get(turn.number, [])
            citing = {stored.id: stored for stored, _ in pairs if stored.id in site.claim_ids}
            yield ShownTurn(
                turn, highlight_quotes(turn.text, [citation for _, citation in pairs]), list(citing.values())
            )


def highlight_quotes(text: str, citations: Collection[Citation]) -> Markup:
    """Quotes may overlap, so split the text at each boundary and tag each piece with its quotes."""
    spans = {}
    for citation in citations:
        words = citation.quote.split()
        if match := words and re.search(r"\s+".join(map(re.escape, words)), text):
            spans[quote_anchor(citation)] = match.span()
    pieces = []
    for start, end in pairwise(sorted({0, len(text), *(edge for span in spans.values() for edge in span)})):
        covering = [name for name, span in spans.items() if span[0] <= start < span[1]]
        pieces += [
            Markup('<span id="{}"></span>').format(name) for name in covering if spans[name][0] == start
        ]
        piece = Markup('<mark data-quotes="{0}">{1}</mark>' if covering else "{1}")
        pieces.append(piece.format(" ".join(covering), text[start:end]))
    return Markup().join(pieces)
