import json
from dataclasses import replace

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_samples import PAGE, cite, renderings, texts

from brain.errors import FormatError
from brain.formats import markup
from brain.formats.claim import CLOSINGS, KINDS, Claim
from brain.formats.document import Document
from brain.formats.encoding import storable, text_lines

ID = "7hq2m4xk5t"
values = texts.map(storable)
ids = st.text("0123456789abcxyz", min_size=10, max_size=10)
times = st.none() | st.sampled_from(["2026", "2026-06", "2026-06-01", "2026-06-01T09:30:00.250+02:00"])
facts = values.map(lambda text: f"said(ann, {json.dumps(text, ensure_ascii=False)}, -2, 2026-06-01)")


def few(items):
    return st.lists(items, max_size=2, unique=True).map(tuple)


current = st.builds(
    Claim,
    text=texts.map(markup.escape).filter(bool),
    citations=few(st.builds(cite, st.integers(1, 99), values)),
    id=ids,
    facts=few(facts),
    when=st.none() | facts,
    kind=st.none() | st.sampled_from(KINDS),
    project=st.none() | values.filter(bool),
    confidence=st.none() | st.integers(0, 1000).map(lambda number: number / 1000),
    premises=few(ids),
    since=times,
    until=times,
    code=st.none() | texts.map(lambda text: "\n".join(text_lines(text))),
    by_hand=st.booleans(),
    reviewed=st.booleans(),
    extra=st.dictionaries(st.sampled_from(["mood", "v2"]), values).map(lambda named: tuple(named.items())),
)
closed = st.builds(Claim.close, current, st.sampled_from(CLOSINGS), texts.map(markup.escape), st.none() | ids)


def written(claim, **options):
    document = Document(PAGE, b"")
    document.add(claim, **options)
    return document.to_bytes()


@settings(max_examples=150)
@example(Claim("\ufeff", id=ID), True)
@given(current | closed, st.booleans())
def test_any_claim_reads_back_and_renders(claim, paragraph):
    data = written(claim, paragraph=paragraph)
    read = Document(PAGE, data)
    assert (read.claims(), read.problems) == ([claim], ())
    for page in renderings(data.decode()):
        cited = [link.get("title", "").split() for link in page.links if "transcript.md" in link["href"]]
        assert cited == [citation.quote.split() for citation in claim.citations]
        assert len(page.comments) == 1 and page.text.startswith(markup.plain(claim.text))
        assert bool({"s", "del"} & set(page.tags)) == bool(claim.closed)


@settings(max_examples=200)
@given(texts, st.booleans(), st.booleans())
def test_unescaped_text_makes_its_claim_or_a_clear_error(text, paragraph, close):
    claim, document = Claim(text, (cite(1),), ID), Document(PAGE, b"")
    try:
        document.add(claim.close("ended") if close else claim, paragraph=paragraph)
    except FormatError as error:
        assert PAGE in str(error) and document.to_bytes() == b""
    else:
        read = Document(PAGE, document.to_bytes())
        assert read.claims() == document.claims() and not read.problems
        assert [(parsed_claim.id, parsed_claim.citations) for parsed_claim in read.claims()] == [
            (ID, (cite(1),))
        ]


@pytest.mark.parametrize(
    "text",
    [
        "~~all~~",
        "~~Acme~~ Northwind",
        "was ~~x~~ now y",
        "~5 km",
        "`a~~b`",
        "C:\\",
        "[[ann]] runs",
        "[x]: y",
        "",
    ],
)
def test_closing_keeps_the_text_and_strikes_all_of_it(text):
    claim = Claim(text, (cite(1),), ID)
    assert Document(PAGE, written(claim)).claims() == [claim]
    data = written(claim.close("retracted"), paragraph=True)
    assert Document(PAGE, data).claims()[0].reopen() == claim
    for page in renderings(data.decode()):
        assert page.tags[1] in ("s", "del") and page.tags.count(page.tags[1]) == 1


@pytest.mark.parametrize("text", ["[x]:", "# one", "- one", "1. one", "> one", "~~~", "one\n\n## two"])
def test_text_that_would_open_a_block_is_escaped(text):
    (read,) = Document(PAGE, written(Claim(text, id=ID, when="ready"), paragraph=True)).claims()
    assert markup.plain(read.text) == " ".join(text.split())


def test_a_carriage_return_in_code_cannot_leave_the_block():
    claim = Claim("Run:", (cite(1),), ID, code="a\rForged. <!-- c:aaaaaaaaaa -->\r\nb", language="sh")
    expected = replace(claim, code="a\nForged. <!-- c:aaaaaaaaaa -->\nb")
    assert Document(PAGE, written(claim)).claims() == [expected]


@pytest.mark.parametrize(
    "body",
    [
        f"Text. [cite:1] <!-- c:{ID} ->",
        f"Text. [cite:1] <!- c:{ID} -->",
        f"Text. <!-- c:{ID} --> more",
        f"Text. <!-- c:{ID} since=June -->",
        f"Text. <!-- c:{ID} closed=gone -->",
        f"Text. <!-- c:{ID} likes(X) -->",
        f"Text. <!-- c:{ID} -->\n---",
        f"    Text. <!-- c:{ID} -->",
        f"```\n\n- Text. <!-- c:{ID} -->",
        f"<details>\n- Text. <!-- c:{ID} -->",
        f"<!-- to do\n\n- Text. <!-- c:{ID} -->",
    ],
)
def test_a_damaged_or_swallowed_claim_is_reported_with_its_line(body):
    text = f"# Ann\n\n{body}\n"
    document = Document(PAGE, text.encode())
    line = text[: text.index(ID)].count("\n") + 1
    assert [(problem.code, problem.line) for problem in document.problems] == [("bad-claim", line)]
    with pytest.raises(FormatError, match=f"{PAGE}:{line}"):
        document.add(Claim("New.", (cite(1),), "aaaaaaaaaa"))


@pytest.mark.parametrize("body", [f"```\nText. <!-- c:{ID} -->\n```", f"`<!-- c:{ID} -->`", "c:helloworld"])
def test_an_example_is_neither_a_claim_nor_an_error(body):
    document = Document(PAGE, body.encode())
    assert (document.claims(), document.problems) == ([], ())


def test_the_id_in_the_specification():
    claim = Claim("She works at [[acme]].", (cite(1, "I work\nat Acme"),), facts=("works_at(nadia, acme)",))
    assert claim.fresh_id() == "7sf37sdyc7"
