import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from brain.errors import FormatError
from brain.formats import deletions, markup
from brain.formats.phrases import Phrases, phrase_hash, phrase_variants


def hashed(*texts):
    return Phrases(
        ("s", len(words), phrase_hash("s", words)) for text in texts for words in phrase_variants(text)
    )


@pytest.mark.parametrize(
    ("phrase", "spelt"),
    [
        ("Blue Héron", "BLUE   heron"),
        ("blue heron", "blue\r\n> heron"),
        ("blue heron", "blue\\_heron"),
        ("blue heron", "blue-heron"),
        ("blue heron", "blue&#32;h&eacute;ron"),
        ("blue heron", "blue%20heron"),
        ("blue heron", "blue\\nheron"),
        ("blue heron", "blue he\u0301\xadron"),
        ("blue heron", "\uff42\uff4c\uff55\uff45 heron"),
        ("great heron", "GreatHeron"),
        ("GreatHeron", "great_heron"),
        ("R&D lab", "R&amp;D lab"),
        ("青い鷺", "\\u9752\\u3044\\u9dfa"),
        ("青い鷺", "青い\n鷺"),
    ],
)
def test_a_phrase_is_found_however_it_is_written(phrase, spelt):
    assert hashed(phrase).found_in(f"a {spelt}, b")
    assert hashed(phrase).scrub(f"a {spelt}, b") == "a [forgotten], b"


def test_unspaced_scripts_match_inside_a_run_and_others_only_as_words():
    assert (
        hashed("青い鷺", "นกยาง").scrub("私は青い鷺を見た ฉันเห็นนกยางบิน")
        == "私は[forgotten]を見た ฉันเห็น[forgotten]บิน"
    )
    assert not hashed("blue heron", "ann").found_in("heron blue", "blue herons", "annual planning")


def test_overlapping_phrases_are_scrubbed_together():
    assert hashed("one two", "two three").scrub("one two three four") == "[forgotten] four"


@settings(max_examples=150)
@given(st.text(max_size=20), st.text("abcé青_*&;%\\ -", min_size=1, max_size=12), st.text(max_size=20))
def test_scrubbing_leaves_nothing_to_find(before, phrase, after):
    phrases = hashed(phrase)
    for text in (f"{before} {phrase} {after}", markup.escape(f"{before} {phrase} {after}")):
        assert phrases.found_in(text) == bool(phrases)
        assert not phrases.found_in(phrases.scrub(text))


def test_a_damaged_hash_is_an_error():
    with pytest.raises(FormatError, match=r"deletions\.md:1: a phrase needs"):
        deletions.parse(b"- 2026-01-01 forgotten `words=2 hash=abc salt=1`\n")
