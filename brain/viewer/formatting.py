"""Formats a memory's Markdown as HTML that cannot run or load anything.

Raw HTML is escaped, an image becomes its alt text, and links lead only to a view or to the web.
"""

import posixpath
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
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
from brain.viewer.site import Site
from brain.viewer.urls import TO_ROOT
from brain.wiki import pages
from brain.wiki.claims import StoredClaim

_BRAIN_SYNTAX = re.compile(
    rf"(?P<link>!?\[\[[^\[\]\n]+\]\])|\[(?i:cite):(?P<label>{markup.LABEL_PATTERN})\]|(?P<comment><!--)"
)
_CLAIM = re.compile(rf"<!--\s*c:({ID_PATTERN})\b")
_EXTERNAL_URL = re.compile(r"https?://|mailto:", re.IGNORECASE)

ClaimTools = Callable[[Site, str, StoredClaim], str]
"""The template macro `claim_tools`."""


@dataclass(frozen=True, slots=True)
class _RenderContext:
    site: Site
    path: str
    citations: Mapping[int, Citation | None]
    tools: ClaimTools | None = None
    root: str = TO_ROOT


def document_html(site: Site, document: Document, tools: ClaimTools) -> Markup:
    source = _RenderContext(site, document.path, document.definitions(), tools)
    return Markup(_parser().render("".join(block.raw for block in document.blocks), {"source": source}))


def inline_html(site: Site, text: str, path: str, root: str = TO_ROOT) -> Markup:
    return Markup(_parser().renderInline(text, {"source": _RenderContext(site, path, {}, root=root)}))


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
        return Markup('<a href="{}">{}</a>').format(source.root + url + anchor, label or "")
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
            token.children = _wrap_claims(source, token.children)


def external_link(target: str) -> dict[str, str | int | float]:
    """The attributes of a link to the web. Empty for any other address."""
    is_external = _EXTERNAL_URL.match(target)
    return {"href": target, "title": target, "rel": "noreferrer", "class": "away"} if is_external else {}


def _sanitize_links(source: _RenderContext, tokens: Sequence[Token]) -> None:
    tag = "a"
    for token in tokens:
        if token.type == "link_open":
            target = str(token.attrs["href"])
            file = posixpath.join(posixpath.dirname(source.path), unquote(target.partition("#")[0]))
            if attributes := external_link(target):
                tag, token.attrs = "a", attributes
            elif url := source.site.url_of(posixpath.normpath(file)):
                tag, token.attrs = "a", {"href": source.root + url}
            else:
                tag, token.attrs = "span", {}
        if token.type in ("link_open", "link_close"):
            token.tag = tag


def _wrap_claims(source: _RenderContext, tokens: list[Token]) -> list[Token]:
    """Wrap each claim in a span. A claim's tokens end at its `<!-- c:ID -->` comment."""
    wrapped: list[Token] = []
    start = 0
    for index, token in enumerate(tokens):
        if stored := "claim" in token.meta and source.site.claim(token.meta["claim"]):
            wrapped += _wrap_claim(source, stored, tokens[start:index])
            start = index + 1
    return wrapped + tokens[start:]


def _wrap_claim(source: _RenderContext, stored: StoredClaim, tokens: list[Token]) -> list[Token]:
    site, claim = source.site, stored.claim
    opening = Markup('<span class="claim{}" id="c-{}">').format(" closed" if claim.closed else "", stored.id)
    if claim.closed:
        opening += Markup('<span class="badge">{}</span> ').format(claim.closed)
    if claim.closed and not claim.has_own_note:
        # Drop the default note, which only repeats the badge.
        for before, token in pairwise(tokens):
            if before.type == "s_close" and token.content.strip() == claim.note:
                token.content = " "
    edited = '<span class="badge quiet">edited by hand</span> ' if site.is_by_hand(stored) else ""
    tools = source.tools(site, TO_ROOT, stored) if source.tools else ""
    return [_html(opening), *tokens, _html(f"{edited}{tools}</span>")]
