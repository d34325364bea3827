"""Formats one turn's text as HTML that cannot run or load anything, with its long parts folded.

Markdown is rendered without raw HTML or images, and its links lead only to the web.
"""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

from brain.text.words import counted
from brain.viewer.formatting import external_link
from brain.viewer.marks import Mark, Marker


class Fold(NamedTuple):
    """A text of more than `over` characters shows about `head` of them, and folds the rest."""

    over: int
    head: int


PASTE = Fold(1000, 350)
REPLY = Fold(4000, 1800)

_TAIL_CHARACTERS = 200
_MAX_PASTE_LINES = 16
_HEAD_LINES = 5
_MAX_CODE_LINES = 20
_LINE_END = re.compile(r"\r\n?|\n")
_LINK_TARGET = re.compile(r"\s*\]\((?:[^()\\]|\\.|\([^()]*\))*\)|>", re.DOTALL)
_TEXT_TOKENS = ("text", "text_special", "code_inline", "fence", "code_block")


def plain(text: str, marks: Sequence[Mark], *, fold: bool = False) -> Markup:
    """The text as it was typed. A fold keeps the last line too, since a request often follows a paste."""
    marker, box = Marker(marks), Markup('<div class="plain-text" dir="auto">{}</div>')
    if not fold or (len(text) <= PASTE.over and text.count("\n") < _MAX_PASTE_LINES):
        return box.format(marker.slice(text))
    start = min(len("\n".join(text.split("\n", _HEAD_LINES)[:_HEAD_LINES])), PASTE.head)
    start = next((at + 1 for gap in "\n " if (at := text.rfind(gap, start // 2, start + 1)) > 0), start)
    end = text.rstrip().rfind("\n", max(start + 1, len(text) - _TAIL_CHARACTERS)) + 1 or len(text)
    head, middle, tail = (marker.slice(text, *part) for part in ((0, start), (start, end), (end, None)))
    folded = _folded(f"{_size(text[start:end])} more", box.format(middle))
    return box.format(head) + folded + (box.format(tail) if tail else "")


def markdown(text: str, marks: Sequence[Mark], fold: Fold) -> Markup:
    parser, marker = _parser(), Marker(marks)
    tokens = parser.parse(text)
    # Markdown drops a table's surplus cells, and whatever is nested too deeply.
    if _letters(_all_text(tokens)) < _letters(text):
        return plain(text, marks, fold=True)
    starts = [0, *(match.end() for match in _LINE_END.finditer(text)), len(text)]
    aligner = _Aligner(text, starts, marker)
    for token in tokens:
        aligner.visit(token)
        _make_safe(token)
    # A quote of nothing but markup, such as a link's address, can be seen only in the source.
    if marker.written != {mark.name for mark in marks}:
        return plain(text, marks, fold=True)

    def render(part: Sequence[Token]) -> Markup:
        return Markup(parser.renderer.render(part, parser.options, {}))

    blocks = ((i, starts[token.map[0]]) for i, token in enumerate(tokens) if token.map and not token.level)
    cut, offset = next((pair for pair in blocks if pair[1] >= fold.head), (0, len(text)))
    html = (
        render(tokens[:cut]) + _folded(f"{_size(text[offset:])} more", render(tokens[cut:]))
        if len(text) > fold.over and len(text) - offset > fold.head
        else render(tokens)
    )
    return Markup('<div class="prose" dir="auto">{}</div>').format(html)


def _all_text(tokens: Sequence[Token]) -> str:
    return "".join(
        _all_text(token.children)
        if token.children
        else f"{token.content}{token.info}{token.attrs.get('href', '')}{token.attrs.get('title', '')}"
        for token in tokens
    )


def _letters(text: str) -> int:
    return sum(map(str.isalnum, text))


def _size(text: str) -> str:
    lines = text.strip().count("\n") + 1
    return counted(lines, "line") if lines > _HEAD_LINES else counted(len(text), "character")


def _folded(label: str, html: Markup) -> Markup:
    return Markup('<details class="more"><summary>{}</summary>{}</details>').format(label, html)


@cache
def _parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"])
    # With these off, every character shown is one of the source's, and no line disappears.
    parser.disable(["image", "entity", "reference", "text_join"])
    parser.normalizeLinkText = lambda link: link  # type: ignore[method-assign]
    for name in _TEXT_TOKENS:
        parser.add_render_rule(name, _render_text)
    return parser


def _render_text(renderer: Any, tokens: Sequence[Token], index: int, options: Any, env: Any) -> str:
    token = tokens[index]
    html: Markup = token.meta["html"]
    if token.type == "code_inline":
        html = Markup("<code>{}</code>").format(html)
    elif token.type in ("fence", "code_block"):
        html = Markup("<pre><code>{}</code></pre>").format(html)
        if (lines := token.content.count("\n")) > _MAX_CODE_LINES:
            html = _folded(f"{lines:,} lines of code", html)
    # A plain string, or the renderer's own tags would be escaped when it is added to them.
    return str(html)


def _make_safe(block: Token) -> None:
    # Drop table alignment: the content security policy forbids inline styles.
    block.attrs.pop("style", None)
    if block.type in ("heading_open", "heading_close"):
        block.tag = f"h{min(int(block.tag[1]) + 2, 6)}"
    tag = "a"
    for token in block.children or ():
        if token.type == "link_open":
            target = str(token.attrs["href"])
            attributes = external_link(target)
            tag, token.attrs = "a" if attributes else "span", attributes or {"title": target}
        if token.type in ("link_open", "link_close"):
            token.tag = tag


class _Aligner:
    """Follows the tokens through the source, so that a mark made in the source lands on the same characters.

    markdown-it gives only each block's lines. Within them, text comes in source order, between known markup.
    """

    def __init__(self, source: str, line_starts: Sequence[int], marker: Marker) -> None:
        self._source, self._line_starts, self._marker = source, line_starts, marker
        self._position, self._end = 0, len(source)

    def visit(self, token: Token) -> None:
        if token.map:
            first, after = token.map
            self._position = max(self._position, self._line_starts[first + (token.type == "fence")])
            self._end = self._line_starts[after]
        if token.type in _TEXT_TOKENS:
            ticks = token.markup if token.type == "code_inline" else ""
            self._offsets(ticks)
            token.meta["html"] = self._marker.html(token.content, self._offsets(token.content))
            self._offsets(ticks)
        elif token.type == "list_item_open":
            self._offsets(token.info + token.markup)
        elif token.type == "link_close":
            target = _LINK_TARGET.match(self._source, self._position, self._end)
            self._position = target.end() if target else self._position
        elif token.tag in ("em", "strong", "s") or (token.type == "heading_open" and "#" in token.markup):
            self._offsets(token.markup)
        for child in token.children or ():
            self.visit(child)

    def _offsets(self, text: str) -> list[int]:
        """Move past `text`, and return where each of its characters is in the source."""
        offsets = []
        for char in text if self._marker.marks else ():
            found = -1 if char.isspace() else self._source.find(char, self._position, self._end)
            offsets.append(max(found, self._position))
            self._position = max(found + 1, self._position)
        return offsets
