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
    "text",
    [
        "",
        "a → b",
        "C++ and 1+AGE-x and ~{braces~}",
        "\x1b[31mred\x1b(B\x1b[m",
        "GIF89a is an image format, à propos",
        'Use <meta charset="iso-8859-1"> for the café page',
        'Use <meta charset="utf-16"> for that page.',
        "# -*- coding: latin-1 -*-\nname = 'Zoë'",
        "a crash left \0\0\0\0 in the café log",
        pytest.param("Plain words. " * 20_000 + "Zoë", id="late accent"),
    ],
)
def test_utf8_that_looks_like_something_else_is_utf8(text):
    assert decode(text.encode()) == text


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff")))
def test_valid_utf8_is_never_misread(text):
    assert decode(text.encode()) == text


@pytest.mark.parametrize("data", [b"\x89PNG\r\n\x1a\n\0\0", b"\xff\xfea\0b"])
def test_binary_or_damaged_data_is_refused(data):
    with pytest.raises(FormatError, match="save the file again as UTF-8"):
        decode(data)


RUSSIAN = "Завтра мы обсудим план работы на следующую неделю и решим, кто поедет на конференцию."


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (RUSSIAN, "cp1251"),
        ("Привет, мир", "cp1251"),
        ("Send me your résumé.", "cp1252"),
        ("It’s the “final” plan.", "cp1252"),
        (RUSSIAN, "koi8-r"),
        ("明日の会議は十時からです。予定表を確認しておいてください。", "shift_jis"),
        ("我们今天讨论了一个新的部署方案，大家认为可以在下个月上线。", "gbk"),
        ("Včera jsme řešili, proč se sestavení nepodařilo a kdo to opraví příští týden.", "cp1250"),
        ("Bugün toplantıda yeni dağıtım planını konuştuk ve çalışmaya başladık.", "cp1254"),
        ("L'élève a été très déçu de la fête, où l'été s'achève déjà.", "cp1252"),
        ("Søren flyttede til Århus, hvor han læser på universitetet.", "cp1252"),
    ],
)
def test_a_code_page_is_read_where_the_text_shows_it(text, encoding):
    assert decode(text.encode(encoding)) == text


@pytest.mark.parametrize("text", [WESTERN, RUSSIAN, "A café.", "明日の会議は十時からです。"])
@pytest.mark.parametrize("stray", [b"\xe9", b"\x92", b"\xff", b"\xe2\x80"])
def test_utf8_with_a_stray_byte_is_refused_and_not_misread(text, stray):
    with pytest.raises(FormatError, match="damaged UTF-8"):
        decode(text.encode() + b" a" + stray + b" b")


@given(st.binary(max_size=60))
def test_any_bytes_give_text_or_a_remedy(data):
    try:
        assert len(decode(data)) <= len(data)
    except FormatError as error:
        assert "as UTF-8" in str(error)


def test_clean_fixes_line_ends_escapes_and_controls():
    assert clean("a\r\nb\rc\u2028d\x0ce") == "a\nb\nc\nd\ne"
    assert clean("\x1b[1;31mred\x1b[0m\x1b]0;title\x07\tok") == "red\tok"
    assert clean("a\0b\ud800") == "a\ufffdb\ufffd"


@given(st.text(st.characters() | st.sampled_from("\x1b[]0m\r\n\x85\0\ud800")))
def test_clean_text_is_storable_and_stays_as_it_is(text):
    cleaned = clean(text)
    assert clean(cleaned) == cleaned == cleaned.encode().decode()
    assert (cleaned + ".").splitlines() == (cleaned + ".").split("\n")
