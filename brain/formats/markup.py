"""Inline Markdown: escape text, and find the links, citations, code spans and comments in it."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from brain.formats.encoding import storable
from brain.text.words import fold_space

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

LABEL_PATTERN = "0|[1-9][0-9]{0,8}"

# Text whose only markup is simple code spans. This common case avoids loading the parser.
_ONLY_CODE_SPANS = re.compile(r"(?:[^`*_\[<~&\\\0]|`[^`\s\0][^`\0]*+`(?!`))*+")
# Characters that act as markup in CommonMark, GFM or Obsidian (tags, ==highlights==, %%comments%%), and the
# colon of anything that looks like a claim id.
_ACTIVE = re.compile(
    r"[\\`*\[\]<~]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)|(?<!\S)#(?!\s)|(?<==)=|=(?==)|(?<=%)%|%(?=%)"
    r"|:(?<=c:)(?<![^\W_]c:)(?=[0-9a-z]{10}(?![^\W_]))"
)
# Every character that `_ACTIVE` can match. This is searched many times faster.
_MAY_BE_ACTIVE = re.compile(r"[\\`*\[\]<~_&#=%:]")
_OPENS_BLOCK = re.compile(r"^(?:([0-9]{1,9})(?=[.)](?:\s|$))|(?=[>#=|+-]|:-))")
_LEAVES_PARAGRAPH = re.compile(
    r"^(?:([0-9]{1,9})(?=[.)](?:\s|$))|(?=>|(?:#{1,6}|[-+*])(?:\s|$)|~~~|\[[^\[\]]+\]:$))"
)
_AUTOLINK = re.compile(r":(?=//)|(?<=www)\.", re.IGNORECASE)
_ESCAPED = re.compile(r"\\([!-/:-@\[-`{-~])")

_SELF_CONTAINED = (
    r"(?P<escape>\\[!-/:-@\[-`{-~])"
    r"|(?P<link>(?P<embed>!?)\[\[(?P<inside>[^\[\]\n]+)\]\])"
    rf"|(?P<cite>\[(?i:cite):(?P<label>{LABEL_PATTERN})\])"
)
_START = re.compile(rf"{_SELF_CONTAINED}|(?P<code>`+)|(?P<comment><!--)")
_INLINE = re.compile(rf"{_SELF_CONTAINED}|(?P<code>`.*)|(?P<comment><!--.*)", re.DOTALL)
_TICKS = re.compile(r"`+")
_HTML_OR_IMAGE = re.compile(r"<[A-Za-z/!?]|!\[")

# markdown-it takes quadratic time on some text, so a longer paragraph is read by simpler rules.
_LONGEST_PARSED = 10_000
# The forms of a cross-reference, with ¶ for its links. A `subject` may add one word to the page's name.
_POINTER = re.compile(
    r"(?i)(?:see(?: also)?|more(?: in| at)?):? ¶(?: for (?P<subject>[^,]+))?"
    r"|(?:for|more on|more about) (?P<subject_first>[^,]+?)(?:,? see| in|:) ¶"
    r"|(?P<label>[^,]+?)(?:[:,;] see|:| [-–—]| (?:is|are) in) ¶"
    r"|¶(?::| [-–—]) (?P<label_last>[^,]+)"
)


@dataclass(frozen=True, slots=True)
class Link:
    """`[[target#anchor|label]]`. The target is empty in a link within one file."""

    target: str
    anchor: str | None = None
    label: str | None = None


def escape(text: str) -> str:
    """One line of Markdown that renders as exactly this text."""
    return _OPENS_BLOCK.sub(r"\1\\", escape_inline(fold_space(storable(text))))


def escape_inline(text: str) -> str:
    """Like `escape`, for text that does not start a line."""
    escaped = _ACTIVE.sub(r"\\\g<0>", text)
    if text.count("$") > 1:
        escaped = escaped.replace("$", r"\$")
    # GFM would autolink a bare URL and show its backslashes, so break the autolink in such a URL.
    return " ".join(_AUTOLINK.sub(r"\\\g<0>", word) if "\\" in word else word for word in escaped.split(" "))


def as_paragraph(source: str) -> str:
    """Join inline Markdown into one line, and escape its start if that would open another kind of block."""
    line = " ".join(filter(None, (part.strip() for part in re.split(r"[\r\n]", storable(source)))))
    return _LEAVES_PARAGRAPH.sub(r"\1\\", line)


def unescape(source: str) -> str:
    return _ESCAPED.sub(r"\1", source) if "\\" in source else source


def is_inert(line: str) -> bool:
    """Whether a line renders as itself without escaping."""
    is_active = (first := _MAY_BE_ACTIVE.search(line)) and _ACTIVE.search(line, first.start())
    return not (is_active or line[:1].isspace() or _OPENS_BLOCK.match(line) or line.count("$") > 1)


def fence_for(text: str, least: int = 3) -> str:
    """A run of backticks that the text cannot close."""
    longest = max(map(len, re.findall(r"``*", text)), default=0)  # Far faster than "`+".
    return "`" * max(least, longest + 1)


def code(text: str) -> str:
    text = fold_space(text)
    fence = fence_for(text, least=1)
    return f"{fence} {text} {fence}" if "`" in text else f"{fence}{text}{fence}"


def wikilink(target: str, label: str | None = None) -> str:
    """A wikilink that shows `label`. Obsidian cannot escape a label, so a label with markup is dropped."""
    label = fold_space(label or "")
    if label in ("", target) or "|" in label or _ACTIVE.search(label):
        return f"[[{target}]]"
    return f"[[{target}|{label}]]"


def scan(source: str) -> Iterator[re.Match[str]]:
    """Yield the escapes, code spans, comments, wikilinks and citations. `lastgroup` gives the kind."""
    # Index the closing delimiters first: searching from each unclosed opener takes quadratic time.
    runs: dict[int, list[int]] = {}
    for run in _TICKS.finditer(source):
        runs.setdefault(len(run[0]), []).append(run.end())
    position, last_closer = 0, source.rfind("-->")
    while start := _START.search(source, position):
        position = start.end()
        if start["code"]:
            ends = runs.get(len(start[0]), [])
            index = bisect_left(ends, position + 1)
            if index == len(ends):
                continue
            position = ends[index]
        elif start["comment"]:
            if last_closer < start.start() + 2:
                continue
            position = source.index("-->", start.start() + 2) + 3
        if match := _INLINE.match(source, start.start(), position):
            yield match


def rewrite(
    source: str, on_match: Callable[[re.Match[str]], str], between: Callable[[str], str] = str
) -> str:
    """Map `on_match` over the matches of `scan`, and `between` over the text around them."""
    parts, done = [], 0
    for match in scan(source):
        parts += [between(source[done : match.start()]), on_match(match)]
        done = match.end()
    return "".join((*parts, between(source[done:])))


def _link(match: re.Match[str]) -> Link:
    address, _, label = match["inside"].replace("\\|", "|").partition("|")
    target, _, anchor = address.partition("#")
    return Link(target.strip(), anchor.strip() or None, label.strip() or None)


def links(source: str) -> list[Link]:
    return [_link(match) for match in scan(source) if match["link"]] if "[[" in source else []


def replace(source: str, kind: str, by: Callable[[re.Match[str]], str]) -> str:
    """Replace each `link`, `cite`, `code` or `comment`."""
    return rewrite(source, lambda match: by(match) if match[kind] else match[0])


def replace_links(source: str, by: Callable[[Link], str]) -> str:
    return replace(source, "link", lambda match: by(_link(match)))


def without_code(source: str) -> str:
    """Blank out code spans and escaped characters, leaving only text that can act as markup."""
    return rewrite(source, lambda match: " " if match["code"] or match["escape"] else match[0])


@cache
def _inline_parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark").enable("strikethrough")


def plain(source: str, title_of: Callable[[str], str | None] = lambda target: None) -> str:
    """The rendered text. A wikilink without a label becomes its page's title."""
    if "[[" in source:
        source = replace_links(
            source,
            lambda link: escape_inline(
                link.label or title_of(link.target) or link.target or link.anchor or ""
            ),
        )
    if len(source) > _LONGEST_PARSED or not re.search(r"[`*_\[<~&]", _ESCAPED.sub("", source)):
        return fold_space(unescape(source))
    if _ONLY_CODE_SPANS.fullmatch(source):
        return fold_space(source.replace("`", ""))
    tokens = _inline_parser().parseInline(source)[0].children or []
    shown = (
        " " if token.type.endswith("break") else token.content
        for token in tokens
        if token.type != "html_inline"
    )
    return fold_space("".join(shown))


def foreign_markup(source: str) -> str | None:
    """The first image or raw HTML in the source, which could load or run something when viewed."""
    if "<" not in source and "![" not in source:
        return None
    if len(source) > _LONGEST_PARSED:
        suspect = _HTML_OR_IMAGE.search(_ESCAPED.sub(" ", source))
        return suspect[0] if suspect else None
    for token in _inline_parser().parseInline(source)[0].children or []:
        if token.type == "image":
            return f"![{token.content}]"
        if token.type == "html_inline":
            return token.content
    return None


def pointer_in(prose: str) -> re.Match[str] | None:
    """Match a cross-reference such as "See [[page]].". In the groups, ¶ replaces the links."""
    text = "" if "¶" in prose else plain(replace_links(prose, lambda link: "¶"))
    return _POINTER.fullmatch(re.sub(r"¶(?:(?:,|,? and|,? or) ¶)+", "¶", text).removesuffix("."))
