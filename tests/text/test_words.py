import unicodedata

import pytest

from brain.text.words import fold, stems, words


@pytest.mark.parametrize(
    ("first", "second"), [("новый", "новая"), ("Музей", "музея"), ("СИНИЙ", "синяя"), ("ёлка", "елки")]
)
def test_forms_of_a_russian_word_share_a_stem(first, second):
    assert stems(first) == stems(second)


def test_folding_drops_accents_but_keeps_the_short_i():
    assert fold("Café Erdoğan му\u0301зей") == "cafe erdogan музей"
    assert fold(unicodedata.normalize("NFD", "Мой")) == "мой" != fold("мои")


@pytest.mark.parametrize("word", ["กิน", "ข้าว", "น้ำ"])
def test_a_thai_word_is_found_inside_a_sentence(word):
    assert set(words(word)) <= set(words("ฉันกินข้าวและดื่มน้ำทุกวัน"))


def test_thai_vowel_marks_tell_words_apart():
    assert set(words("ดี")).isdisjoint(words("ดู"))
