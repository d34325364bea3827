"""Pages, rules and brain.toml as editors save them."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from brain import FormatError
from brain.formats.document import Document
from brain.formats.policy import Policy

PAGE = (
    "---\ntitle: Zoë\naliases: [Zo]\n---\n\n- I like café [cite:1] <!-- c:7hq2m4xk5t since=2026-03-22 -->\n\n"
    '[cite:1]: ../sessions/2026/03/s1/transcript.md#t1 "I like café"\n'
)
POLICY = 'format = 1\nowner = "Zoë"\n\n[policy]\nrequire_review = true\n'
RULES = '% Règles\nprice(tea, "3 €").\n'


def saved(text):
    return [text.encode("utf-8-sig"), text.encode("utf-16"), f"\n{text}\n".replace("\n", "\r\n").encode()]


@pytest.mark.parametrize(
    "data",
    [
        *saved(PAGE),
        PAGE.replace("title", "Title").replace("since", "Since").encode(),
        PAGE.replace("aliases", "made: {{date:YYYY}}\naliases").encode(),
        PAGE.replace("-->", "--> ^a1b2").encode(),
    ],
)
def test_a_page_reads_the_same(data):
    page, clean = (Document("knowledge/zoe.md", version) for version in (data, PAGE.encode()))
    assert (page.title, page.aliases, page.claims()) == ("Zoë", ("Zo",), clean.claims())
    assert not page.problems and page.to_bytes() == data


def test_a_page_that_does_not_parse_gives_the_cause():
    for data, cause in (
        (PAGE.encode("cp1252"), "UTF-8"),
        (PAGE.replace("2026-03-22", "3/4/26").encode(), "3/4/26"),
    ):
        assert cause in Document("knowledge/zoe.md", data).problems[0].message


@pytest.mark.parametrize(
    "data",
    [
        *saved(POLICY),
        *(POLICY.replace("require_review", key).encode() for key in ("Require-Review", "requireReview")),
    ],
)
def test_a_policy_reads_the_same(data):
    assert Policy.parse(data) == Policy(owner="Zoë", require_review=True)


@pytest.mark.parametrize(
    ("old", "new", "cause"), [("1", '"1"', "without quotes"), ("= 1", "=\xa01", "no-break")]
)
def test_a_policy_that_does_not_parse_gives_the_cause(old, new, cause):
    with pytest.raises(FormatError, match=cause):
        Policy.parse(POLICY.replace(old, new).encode())


def test_rules_read_the_same_or_name_their_encoding(memory):
    file = memory.path / "knowledge/rules/shop.dl"
    file.parent.mkdir(exist_ok=True)
    for data in (*saved(RULES), RULES.encode("cp1252"), RULES.encode("utf-16-le")):
        file.write_bytes(data)
        assert memory.query("price(tea, P)") == [{"P": "3 €"}]
    file.write_bytes("% Правила\nopen(shop).\n".encode("cp1251"))
    assert memory.query("open(shop)") == [{}]
    file.write_bytes(RULES.encode("utf-16")[:-1])
    finding = memory.lint().findings[0]
    assert finding.file == "knowledge/rules/shop.dl" and "damaged" in finding.message


@settings(max_examples=150)
@given(st.data())
def test_damage_gives_a_result_or_a_cause(draw):
    def damaged(text):
        data = draw.draw(st.sampled_from([text.encode(), *saved(text)]))
        start, cut = draw.draw(st.integers(0, len(data))), draw.draw(st.integers(0, 12))
        noise = st.binary(max_size=4) | st.sampled_from([b"{{", b"{{x}}", b"<% y %>", b" ^z", b"\r", b'"'])
        return data[:start] + draw.draw(noise) + data[start + cut :]

    data = damaged(PAGE)
    assert Document("knowledge/zoe.md", data).to_bytes() == data
    try:
        assert isinstance(Policy.parse(damaged(POLICY)).require_review, bool)
    except FormatError as error:
        assert "brain.toml" in str(error) or "format" in str(error)
