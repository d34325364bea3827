import pytest
from hypothesis import given
from hypothesis import strategies as st

from brain.errors import FormatError
from brain.text.decoding import clean, decode

WESTERN = "Zoë’s café in São Paulo: größer, 5 €, ação"


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_common_encodings_give_the_same_text(encoding):
    assert decode(WESTERN.encode(encoding)) == WESTERN


@pytest.mark.parametrize(
    "data",
    [
        "Привет, мир".encode("cp1251"),
        "今日は会議です".encode("shift_jis"),
        "今天讨论了部署".encode("gbk"),
        "Byłem w Łodzi".encode("cp1250"),
        "a café".encode("mac_roman"),
        "café ".encode() + b"\xff",
    ],
)
def test_an_uncertain_encoding_is_refused(data):
    with pytest.raises(FormatError, match="UTF-8"):
        decode(data)


def test_clean_mends_line_ends_escapes_and_controls():
    assert clean("a\r\nb\rc\u2028d\x0ce") == "a\nb\nc\nd\ne"
    assert clean("\x1b[1;31mred\x1b[0m\x1b]0;title\x07\tok") == "red\tok"
    assert clean("a\0b\ud800") == "a\ufffdb\ufffd"


@given(st.text(st.characters() | st.sampled_from("\x1b[]0m\r\n\x85\0\ud800")))
def test_clean_text_is_storable_and_stays_as_it_is(text):
    cleaned = clean(text)
    assert clean(cleaned) == cleaned == cleaned.encode().decode()
    assert (cleaned + ".").splitlines() == (cleaned + ".").split("\n")
