"""Inline Markdown: writing text so that it stays text, and finding the edges in what was written."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from brain.text.words import fold_space

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

# CommonMark and GFM, and what Obsidian adds: tags, ==highlights== and %%comments%%.
_ACTIVE = re.compile(
    r"[\\`*\[\]<~]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)|(?<!\S)#(?=\S)|(?<==)=|=(?==)|(?<=%)%|%(?=%)"
)
_OPENS_BLOCK = re.compile(r"^(?:(\d{1,9})(?=[.)](?:\s|$))|(?=[>#=|+-]))")
_ESCAPED = re.compile(r"\\([!-/:-@\[-`{-~])")

_INLINE = re.compile(
    r"(?P<escape>\\[!-/:-@\[-`{-~])"
    r"|(?P<code>(?P<ticks>`+)(?!`).*?(?<!`)(?P=ticks)(?!`))|`+"
    r"|(?P<comment><!--.*?-->)"
    r"|(?P<link>(?P<embed>!?)\[\[(?P<inside>[^\[\]\n]+)\]\])"
    r"|(?P<cite>\[cite:(?P<label>\d{1,9})\])",
    re.DOTALL | re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Link:
    """`[[target#anchor|label]]`. The target is empty in a link within one file."""

    target: str
    anchor: str | None = None
    label: str | None = None


def escape(text: str) -> str:
    """Markdown, on one line, that renders as exactly this text."""
    return _OPENS_BLOCK.sub(r"\1\\", escape_inline(fold_space(text)))


def escape_inline(text: str) -> str:
    """As `escape`, for a piece of one line that does not start it."""
    text = _ACTIVE.sub(r"\\\g<0>", text)
    return text.replace("$", r"\$") if text.count("$") > 1 else text


def unescape(source: str) -> str:
    return _ESCAPED.sub(r"\1", source)


def is_inert(line: str) -> bool:
    """Whether a line renders as itself without any escape."""
    return not (line[:1].isspace() or _ACTIVE.search(line) or _OPENS_BLOCK.match(line) or line.count("$") > 1)


def fence_for(text: str, least: int = 3) -> str:
    """A run of backticks that the text cannot close."""
    longest = max(map(len, re.findall(r"`+", text)), default=0)
    return "`" * max(least, longest + 1)


def code(text: str) -> str:
    text = fold_space(text)
    fence = fence_for(text, least=1)
    return f"{fence} {text} {fence}" if "`" in text else f"{fence}{text}{fence}"


def wikilink(target: str, label: str | None = None) -> str:
    """A link that shows `label`. Obsidian has no escapes in a label, so one with markup is left off."""
    if label is None or label == target or "|" in label or _ACTIVE.search(label):
        return f"[[{target}]]"
    return f"[[{target}|{label}]]"


def scan(source: str) -> Iterator[re.Match[str]]:
    """Escapes, code spans, comments, wikilinks and citations; `lastgroup` tells which."""
    return _INLINE.finditer(source)


def _link(match: re.Match[str]) -> Link:
    address, _, label = match["inside"].replace("\\|", "|").partition("|")
    target, _, anchor = address.partition("#")
    return Link(target.strip(), anchor.strip() or None, label.strip() or None)


def links(source: str) -> list[Link]:
    return [_link(match) for match in scan(source) if match["link"]] if "[[" in source else []


def replace(source: str, kind: str, by: Callable[[re.Match[str]], str]) -> str:
    """Replace each `link`, `cite`, `code` or `comment`."""
    return _INLINE.sub(lambda match: by(match) if match[kind] else match[0], source)


def replace_links(source: str, by: Callable[[Link], str]) -> str:
    return replace(source, "link", lambda match: by(_link(match)))


def without_code(source: str) -> str:
    """What is left to act as markup: no code spans and no escaped characters."""
    return _INLINE.sub(lambda match: " " if match["code"] or match["escape"] else match[0], source)


@cache
def _inline_parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark").enable("strikethrough")


def plain(source: str, title_of: Callable[[str], str | None] = lambda target: None) -> str:
    """The text that a reader sees. A link without a label reads as its page's title."""
    if "[[" in source:
        source = replace_links(
            source,
            lambda link: escape_inline(
                link.label or title_of(link.target) or link.target or link.anchor or ""
            ),
        )
    if not re.search(r"[`*_\[<~&]", _ESCAPED.sub("", source)):
        return fold_space(unescape(source))
    tokens = _inline_parser().parseInline(source)[0].children or []
    shown = (
        " " if token.type.endswith("break") else token.content
        for token in tokens
        if token.type != "html_inline"
    )
    return fold_space("".join(shown))


def foreign_markup(source: str) -> str | None:
    """The first image or raw HTML in the source: what could load or run something when it is viewed."""
    if "<" not in source and "![" not in source:
        return None
    for token in _inline_parser().parseInline(source)[0].children or []:
        if token.type == "image":
            return f"![{token.content}]"
        if token.type == "html_inline":
            return token.content
    return None
