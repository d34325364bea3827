"""Hypothesis strategies for awkward text and Markdown, and two renderers to check the format against."""

from html.parser import HTMLParser

import cmarkgfm
from cmarkgfm.cmark import Options
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from brain.formats.claim import Citation

PAGE = "knowledge/entities/ann.md"
TRANSCRIPT = "sessions/2026/03/s1/transcript.md"

_PIECES = [
    *"\\`*_[]<>~&#=%$|!:-+()\"'{}^.;/@ \t\n\r\0\x0b\x0c\x1c\x85\xa0\u2028\ufeff",
    *("a", "b c", "1", "1.", "2)", "é", "部署", "😀", "“", "\r\n", "    ", "```", "~~", "~~~", "**", "---"),
    *("[cite:1]", "[cite:1]: x", "[[page]]", "![a](b)", "[x]:", "[^1]", "[ ]", "<b>", "<div>", "<script>"),
    *("<!--", "-->", "<!-- c:7hq2m4xk5t -->", "c:helloworld", "&amp;", "&#35;", "&#126;", "&#x41;", ":-:"),
    *("https://example.com/", "www.example.com", "ann@example.com", "\n## t2\n\nuser\n", "```text", " · "),
]
texts = st.one_of(st.lists(st.sampled_from(_PIECES), max_size=10).map("".join), st.text(max_size=20))

_LINES = [
    *("", "", "", "Plain words.", "  two in", "    four in", "\ttab in", "\xa0", "nul \0 here", "- nul \0"),
    *("# Title", "## Work", "  ## Work", "## History", "### Deeper", "> ## Quoted", "===", "---", "***"),
    *("- item", "  - nested", "    - deeper", "\t- tabbed", "-", "1. one", "2. two", "   under", "* star"),
    *("> quote", ">", "> - both", "| a | b |", "|---|---|", "| x [cite:2] | y |", "- [ ] task", "- [[link]]"),
    *("```", "```sh", "  ```", "~~~", "<!--", "-->", "<div>", "</div>", "<pre>", "<?x", "<!-- remark -->"),
    *("[ref]: /url", '"a title"', "Mine. [cite:1]", "Undefined. [cite:3]", "%% aside %%", "key: value"),
    "- First. [cite:1] <!-- c:aaaaaaaaaa -->",
    "Second. [cite:2] <!-- c:bbbbbbbbbb -->",
    "  - Third. [cite:1] <!-- c:cccccccccc -->",
    "> 1. Fourth. [cite:2] <!-- c:dddddddddd -->",
    "1. Fifth. [cite:2] <!-- c:eeeeeeeeee -->",
    f'[cite:1]: ../../{TRANSCRIPT}#t1 "one"',
    f'[cite:2]: ../../{TRANSCRIPT}#t2 "two"',
]
_FRONTS = ["", "---\ntitle: Ann\n---\n", "\n---\ntitle: Ann\naliases:\n- A\n\n# why\n- B\n---\n\n"]
_CODECS = ["utf-8", "utf-8", "utf-8-sig", "utf-16"]


@st.composite
def markdown_files(draw):
    lines = draw(st.lists(st.sampled_from(_LINES), max_size=12))
    text = draw(st.sampled_from(_FRONTS)) + "\n".join(lines) + draw(st.sampled_from(["\n", ""]))
    ends = draw(st.sampled_from([["\n"], ["\n"], ["\r\n"], ["\r"], ["\n", "\r\n", "\r"]]))
    *ended, last = text.split("\n")
    text = "".join(line + draw(st.sampled_from(ends)) for line in ended) + last
    return text.encode(draw(st.sampled_from(_CODECS)))


def cite(turn, quote="words"):
    return Citation(TRANSCRIPT, turn, quote)


class Rendered(HTMLParser):
    """The tags, links, comments and text of some HTML."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.comments, self.raw_text = [], [], [], ""
        self.feed(html)
        self.close()
        self.text = " ".join(self.raw_text.split())

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        if tag == "a":
            self.links.append(dict(attrs))

    def handle_data(self, data):
        self.raw_text += data

    def handle_comment(self, data):
        self.comments.append(data)


_MARKDOWN_IT = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def renderings(source):
    options = Options.CMARK_OPT_UNSAFE | Options.CMARK_OPT_FOOTNOTES
    gfm = cmarkgfm.github_flavored_markdown_to_html(source, options)
    return Rendered(_MARKDOWN_IT.render(source)), Rendered(gfm)
