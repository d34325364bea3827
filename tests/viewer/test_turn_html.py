"""One turn's text as HTML: Markdown, marks and folds."""

import re
from xml.etree import ElementTree

import pytest

from brain.formats.claim import Citation
from brain.viewer import turn_html
from brain.viewer.marks import quote_marks, retraction_marks


def parse(html):
    return ElementTree.fromstring(f"<body>{html}</body>")


def text_of(html, path="."):
    return " ".join(
        "".join(text for found in parse(html).iterfind(path) for text in found.itertext()).split()
    )


def reply(text, *quotes):
    marks = quote_marks(text, [Citation("p", 1, quote) for quote in quotes])
    return turn_html.markdown(text, marks, turn_html.REPLY)


@pytest.mark.parametrize(
    ("source", "quote", "before", "marked"),
    [
        ("Use **the `lock` file** now, use it", "the `lock` file** now", "Use", "the lock file now"),
        ("1. 1 egg\n2. 2 eggs", "2 eggs", "1 egg", "2 eggs"),
        ("[a](https://example.invalid/a_(b)) ab", "ab", "a", "ab"),
        ("<https://example.invalid/%41> then A", "then A", "https://example.invalid/%41", "then A"),
        ("```go\ngo run\n```\ngo on", "run ``` go", "go", "run go"),
        ("| a | b |\n|--:|---|\n| - | x \\| y |", "x \\| y", "a b -", "x | y"),
        ("> one\r\n> - two \\* three", "two \\*", "one", "two *"),
        ("# # one &amp; two", "# one &amp;", "", "# one &amp;"),
    ],
)
def test_a_quote_is_marked_exactly_across_markup(source, quote, before, marked):
    html = reply(source, quote)
    assert 'class="prose"' in html
    assert text_of(html, ".//mark").replace(" ", "") == marked.replace(" ", "")
    assert re.sub("<.*?>", "", html.partition("<span id=")[0]).split() == before.split()
    assert html.count("<span id=") == 1


def test_overlapping_quotes_are_marked_across_line_ends():
    text = "a <b>\n c d"
    html = turn_html.plain(text, quote_marks(text, [Citation("p", 1, "<b> c"), Citation("p", 1, "c d")]))
    assert text_of(html) == "a <b> c d"
    assert [len(mark.get("data-quotes").split()) for mark in parse(html).iter("mark")] == [1, 2, 1]


def test_a_reply_can_run_and_load_nothing():
    html = reply(
        "<script>x()</script> <img src=x onerror=x()> ![pic](https://example.invalid/p.png)"
        " [a](javascript:x()) [b](data:text/html,x) [c](//example.invalid) [d](../index.html)"
        " <vbscript:x>\n\n"
        '```"><b>\n<i>\n```\n\n| a |\n|--:|\n| 1 |\n\n# Title'
    )
    elements = list(parse(html).iter())
    assert not {element.tag for element in elements} & {"script", "img", "b", "i", "h1"}
    assert {name for element in elements for name in element.attrib} <= {
        "class",
        "dir",
        "title",
        "href",
        "rel",
    }
    assert [link.get("href") for link in parse(html).iter("a")] == ["https://example.invalid/p.png"]
    assert "<script>x()</script>" in text_of(html)


@pytest.mark.parametrize(
    "source", ["| a |\n|---|\n| b | kept |", "> " * 30 + "kept", "[kept]: https://example.invalid/"]
)
def test_no_word_of_a_reply_is_dropped(source):
    assert "kept" in text_of(reply(source))


def test_a_quote_of_a_links_address_is_shown_in_the_source():
    html = reply("See [this](https://example.invalid/a).", "example.invalid/a")
    assert text_of(html, ".//mark") == "example.invalid/a"


@pytest.mark.parametrize("paste", ["line\n" * 40, "word " * 400 + "\n", "x" * 2000 + "\n"])
def test_a_paste_is_folded_between_its_first_and_last_words(paste):
    html = turn_html.plain(f"Look:\n{paste}Why?", [], fold=True)
    assert "".join("".join(box.itertext()) for box in parse(html).iter("div")) == f"Look:\n{paste}Why?"
    assert re.fullmatch(r"Look:.{,350}Why\?", text_of(html, "div"))


def test_long_replies_and_code_are_folded():
    assert "<details" not in reply("A paragraph.\n\n" * 50)
    assert text_of(reply("A paragraph.\n\n" * 400 + "The end."), ".//details").endswith("The end.")
    assert text_of(reply("```\n" + "code\n" * 30 + "```"), ".//summary") == "30 lines of code"


def test_a_retraction_counts_in_collapsed_white_space():
    text = "  One.\n\n Two  words. Three."
    assert text_of(turn_html.plain(text, retraction_marks(text, [(5, 15), (90, 99)])), ".//s") == "Two words."
