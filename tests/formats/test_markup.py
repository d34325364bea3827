import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_samples import renderings, texts

from brain.formats import markup
from brain.formats.claim_syntax import cite_labels, split_struck
from brain.formats.encoding import storable
from brain.text.words import fold_space


@settings(max_examples=300)
@given(st.lists(st.sampled_from(["`a_b`", "`", "`` ", "`x ", *" \n\t\\*_<&!]a\0\xa0"])).map("".join))
def test_code_spans_read_the_same_with_and_without_the_parser(source):
    # Emphasis sends a text to the parser.
    assert markup.plain(f"a `b` {source}") == markup.plain(f"*a* `b` {source}")


@settings(max_examples=300)
@given(texts)
def test_escaped_text_stays_text(text):
    source, shown = markup.escape(text), fold_space(storable(text))
    assert markup.plain(source) == shown
    assert not (markup.links(source) or cite_labels(source) or markup.foreign_markup(source))
    for opener, tags in (("", {"p"}), ("- ", {"ul", "li"}), ("## ", {"h2"})):
        common, gfm = renderings(f"\n{opener}{source}\n\n[cite:1]: /x\n[x]: /x\n")
        assert common.text == gfm.text == shown
        assert set(common.tags) <= tags and not common.comments
        # GFM links a bare address to itself, and nothing else.
        assert set(gfm.tags) <= tags | {"a"} and not gfm.comments
        assert all("example.com" in link["href"] or "@" in link["href"] for link in gfm.links)


@given(texts.filter(str.split))
def test_code_shows_its_text(text):
    source = markup.code(storable(text))
    assert not (markup.links(source) or cite_labels(source))
    for page in renderings(f"Run {source}"):
        assert (page.tags, page.text) == (["p", "code"], f"Run {fold_space(storable(text))}")


def test_an_address_is_left_for_grep_unless_it_needs_an_escape():
    assert markup.escape("see https://example.com/a_b") == "see https://example.com/a_b"
    assert markup.escape("see https://example.com/~ann") == r"see https\://example.com/\~ann"


def test_links_and_citations_in_code_or_comments_are_ignored():
    source = r"`[[ -f x ]]` ``a ` [cite:1]`` \[[no]] <!-- [[no]] --> ` [[a#b|c]] [cite:2] [cite:03]"
    assert markup.links(source) == [markup.Link("a", "b", "c")]
    assert cite_labels(source) == [2]


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("~~old~~", ("old", "")),
        ("~~old `~~` one~~ Wrong, by ~5.", ("old `~~` one", "Wrong, by ~5.")),
        ("~~a~~ and ~~b~~ are gone", None),
        ("now ~~then~~", None),
        (r"\~\~text\~\~", None),
    ],
)
def test_split_struck(text, parts):
    assert split_struck(text) == parts


def test_a_very_long_paragraph_is_still_read_and_checked():
    text = "a_b & <c> " * 5000
    assert markup.plain(markup.escape(text)) == text.strip()
    assert markup.foreign_markup(markup.escape(text)) is None
    assert markup.foreign_markup(markup.escape(text) + "<img src=x>")
